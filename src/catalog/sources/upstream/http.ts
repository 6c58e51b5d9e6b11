import type { FetchLike, Transport } from '@modelcontextprotocol/client';
import { HttpTransport, tooLargeAnswer, tooLargeError, withLongNumbers } from '../mcp-client.ts';
import { Gatherer } from './gatherer.ts';
import { forSdk } from './message.ts';
import type { Tokens } from './oauth.ts';

const [NEWLINE, RETURN] = [10, 13];
/** Only this many answers of one server are read beyond `SMALL_BYTES` at a time. The others wait in their sockets. */
const [LARGE_AT_ONCE, SMALL_BYTES] = [4, 1024 * 1024];

export function overHttp(url: string, headers: Record<string, string>, maxBytes: number, tokens?: Tokens): Transport {
  const send = tokens ? withToken(tokens) : fetch;
  const large = new LargeAnswers();
  const bounded = async (address: string | URL, init?: RequestInit): Promise<Response> => {
    const response = await send(address, init);
    if (response.body === null) return response;
    const isStream = /^text\/event-stream/i.test(response.headers.get('content-type') ?? '');
    return new Response((isStream ? boundedEvents : boundedBody)(response.body, maxBytes, large.claim()), response);
  };
  return new HttpTransport(new URL(url), { requestInit: { headers }, fetch: withLongNumbers(bounded, forSdk) });
}

/** A request that is refused with 401 has not run, so it is sent once more, with a new token. */
function withToken(tokens: Tokens): FetchLike {
  const send: FetchLike = async (address, init) => {
    const [headers, header] = [new Headers(init?.headers), await tokens.header(init?.signal ?? undefined)];
    headers.set('authorization', header);
    const response = await fetch(address, { ...init, headers });
    if (response.status === 401) tokens.refused(header);
    return response;
  };
  return async (address, init) => {
    const first = await send(address, init);
    if (first.status !== 401) return first;
    await first.body?.cancel().catch(() => {});
    return send(address, init);
  };
}

/** Is told how many bytes a reader holds, and settles when it may hold more. */
type Claim = (bytes: number) => Promise<void>;

class LargeAnswers {
  #free = LARGE_AT_ONCE;
  readonly #waiting: (() => void)[] = [];

  claim(): Claim {
    let hasPlace = false;
    return async (bytes) => {
      if (hasPlace === bytes > SMALL_BYTES) return;
      hasPlace = !hasPlace;
      if (!hasPlace) {
        this.#free++;
        this.#waiting.shift()?.();
      } else if (--this.#free < 0) await new Promise<void>((resolve) => this.#waiting.push(resolve));
    };
  }
}

async function* boundedBody(
  body: AsyncIterable<Uint8Array>,
  maxBytes: number,
  hold: Claim,
): AsyncGenerator<Uint8Array> {
  let size = 0;
  try {
    for await (const chunk of body) {
      size += chunk.length;
      if (size > maxBytes) throw tooLargeError(maxBytes);
      await hold(size);
      yield chunk;
    }
  } finally {
    await hold(0);
  }
}

/**
 * Bounds each event, since a stream may rightly live long. One that is too large becomes an error for the request that it
 * answers. To break the stream off instead would make the SDK resume it, and be sent the same event again.
 */
async function* boundedEvents(
  body: AsyncIterable<Uint8Array>,
  maxBytes: number,
  hold: Claim,
): AsyncGenerator<Uint8Array> {
  const event = new Gatherer(maxBytes);
  function* finish(): Generator<Uint8Array> {
    const gathered = event.finish();
    if ('bytes' in gathered) yield gathered.bytes;
    else if (gathered.answers !== undefined)
      yield Buffer.from(`data: ${JSON.stringify(tooLargeAnswer(gathered.answers, maxBytes))}\n\n`);
  }
  // An event ends with an empty line.
  let isLineEmpty = true;
  try {
    for await (const chunk of body) {
      let [eventStart, lineStart] = [0, 0];
      const isEmptyUpTo = (end: number): boolean =>
        isLineEmpty && (end === lineStart || (end === lineStart + 1 && chunk[lineStart] === RETURN));
      for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, lineStart)) {
        if (isEmptyUpTo(end)) {
          event.add(chunk.subarray(eventStart, end + 1));
          eventStart = end + 1;
          yield* finish();
        }
        [isLineEmpty, lineStart] = [true, end + 1];
      }
      isLineEmpty = isEmptyUpTo(chunk.length);
      event.add(chunk.subarray(eventStart));
      await hold(event.held);
    }
    yield* finish();
  } finally {
    await hold(0);
  }
}
