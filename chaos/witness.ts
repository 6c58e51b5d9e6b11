import { once } from 'node:events';
import { createServer } from 'node:http';
import { portOf } from '../bench/support/port.ts';

export interface Effect {
  memo: string;
  callId: string;
  customer: string;
  cents: number;
  at: number;
}

/** Long enough for a fault to find tools in mid-run. */
const ANSWER_MS = 25;

/** Stands for the outside world. It notes every request, and shares nothing with the servers or their database. */
export async function startWitness(): Promise<{ url: string; effects: Effect[] }> {
  const effects: Effect[] = [];
  const server = createServer(({ url = '', headers }, response) => {
    const [customer, cents] = [String(headers.customer), Math.round(100 * Number(headers.amount))];
    effects.push({ memo: url.slice(1), callId: String(headers['idempotency-key']), customer, cents, at: Date.now() });
    setTimeout(() => response.end('done'), ANSWER_MS);
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return { url: `http://127.0.0.1:${portOf(server)}`, effects };
}
