import { randomUUID } from 'node:crypto';
import { Client } from 'undici';
import { KEYS } from './stage.ts';
import { quantile } from './statistics.ts';

export interface Answer {
  status: number;
  text: string;
}

/** One keep-alive connection. */
export class Connection {
  /** The session id for work that sends one. */
  readonly session: string = randomUUID();
  readonly #client: Client;

  constructor(url: string) {
    this.#client = new Client(url);
  }

  /** Uses undici's lowest layer, because the generator shares its cores with what it measures. */
  send(path: string, body?: object, key: string = KEYS.agent, headers: Record<string, string> = {}): Promise<Answer> {
    const request = {
      path,
      method: body === undefined ? 'GET' : 'POST',
      headers: { authorization: `Bearer ${key}`, 'content-type': 'application/json', ...headers },
      body: body === undefined ? null : JSON.stringify(body),
    };
    return new Promise((resolve, reject) => {
      const chunks: Buffer[] = [];
      let status = 0;
      this.#client.dispatch(request, {
        onRequestStart: () => {},
        onResponseStart: (_controller, code) => void (status = code),
        onResponseData: (_controller, chunk) => void chunks.push(chunk),
        onResponseEnd: () => resolve({ status, text: Buffer.concat(chunks).toString() }),
        onResponseError: (_controller, error) => reject(error),
      });
    });
  }

  close(): Promise<void> {
    return this.#client.close();
  }
}

/** One unit of work. `n` differs each time. It throws if an answer is wrong. */
export type Work = (connection: Connection, n: number) => Promise<void>;

export function expectAnswer(isRight: boolean, { status, text }: Answer): void {
  if (!isRight) throw new Error(`A wrong answer, with status ${status}: ${text.slice(0, 500)}`);
}

async function add(connection: Connection, n: number, headers?: Record<string, string>): Promise<void> {
  const answer = await connection.send('/execute', { name: 'add', parameters: { a: n, b: 1 } }, KEYS.agent, headers);
  expectAnswer(answer.status === 200 && JSON.parse(answer.text).data?.sum === n + 1, answer);
}

/** The trivial call. Its sum differs each time, so no server can answer without doing it. */
export const addition: Work = (connection, n) => add(connection, n);

/** The same call with the headers that Toolbooth's client sends: a fresh idempotency key, and a session id. */
export const keyedAddition: Work = (connection, n) =>
  add(connection, n, { 'idempotency-key': randomUUID(), 'toolbooth-session': connection.session });

/** The same call, made for one of 50,000 customers. */
export const attributedAddition: Work = (connection, n) =>
  add(connection, n, { 'toolbooth-attributes': `{"customer":"c-${n % 50_000}"}` });

export interface Load {
  done: number;
  perSecond: number;
  medianMs: number;
  p99Ms: number;
}

let sequence = 0;

/**
 * Keeps each connection busy with one unit of work after another. Then it waits for `finish`, if given, whose time
 * counts in the rate but not in the latencies.
 */
export async function drive(
  url: string,
  work: Work,
  connections: number,
  seconds: number,
  finish?: () => Promise<void>,
): Promise<Load> {
  const times: number[] = [];
  const start = performance.now();
  const loop = async (): Promise<void> => {
    const connection = new Connection(url);
    for (let before = performance.now(); before - start < seconds * 1000; before = performance.now()) {
      await work(connection, sequence++);
      times.push(performance.now() - before);
    }
    await connection.close();
  };
  await Promise.all(Array.from({ length: connections }, loop));
  await finish?.();
  return {
    done: times.length,
    perSecond: times.length / ((performance.now() - start) / 1000),
    medianMs: quantile(times, 0.5),
    p99Ms: quantile(times, 0.99),
  };
}
