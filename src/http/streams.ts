import { Readable } from 'node:stream';
import type { Exchange } from './exchange.ts';
import { piecesOf } from './memory.ts';

/** The next piece is made only when the client has taken the last. A failure on the way cuts the connection. */
export function streamOf({ budget, answer }: Exchange, source: AsyncIterable<string | Uint8Array>): Readable {
  async function* pieces(): AsyncGenerator<Uint8Array> {
    for await (const whole of source) {
      const reserved = answer.bytes;
      budget.set(answer, Math.max(reserved, Buffer.byteLength(whole)));
      try {
        yield* piecesOf(whole);
      } finally {
        budget.set(answer, Math.min(reserved, answer.bytes));
      }
    }
  }
  return Readable.from(pieces(), { objectMode: false });
}
