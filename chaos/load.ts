import { setTimeout as sleep } from 'node:timers/promises';
import { type Envelope, RequestError } from '../src/client/index.ts';
import type { Fleet } from './fleet.ts';

export interface Order {
  memo: string;
  name: string;
  customer: string;
  amount: number;
  /** Whether it goes to two replicas at once, as a double click would. */
  isDoubled: boolean;
  /** Every envelope that a server gave for it. */
  answers: Envelope[];
}

const RETRY_MS = 100;
/** A customer has this many orders in a row, so they race for its budget. They ask for a little more than it has. */
const ORDERS_OF_A_CUSTOMER = 20;

/** Each tool, as often as it is called in twenty orders. The bank's comes from an OpenAPI document, and the till's from an MCP server. */
const MIX = Object.entries({ tip: 9, pay: 2, errand: 2, lend: 1, bank_send: 4, till_ring: 2 }).flatMap(
  ([name, times]) => Array<string>(times).fill(name),
);

/** `random` gives the same number for the same name. */
export function orderAt(n: number, random: (name: string) => number): Order {
  return {
    memo: `m${n}`,
    name: String(MIX[Math.floor(MIX.length * random(`kind ${n}`))]),
    customer: `c${Math.floor(n / ORDERS_OF_A_CUSTOMER)}`,
    amount: Math.ceil(1000 * random(`amount ${n}`)) / 100,
    isDoubled: random(`doubled ${n}`) < 0.1,
    answers: [],
  };
}

/** One in ten is denied. */
export const isDenied = (memo: unknown): boolean => /^m\d*7(?:\.|$)/.test(String(memo));

/** Silence, 429 and 503 are what faults may cause. Any other refusal is a finding. */
export function tolerate(error: unknown, ...more: number[]): Promise<undefined> {
  if (error instanceof RequestError && ![429, 503, ...more].includes(error.status)) throw error;
  return sleep(RETRY_MS);
}

/** Sends it under one idempotency key, to one replica after another, until one answers. */
export async function place(fleet: Fleet, order: Order): Promise<void> {
  const { name, memo, amount, customer } = order;
  async function send(): Promise<void> {
    for (;;) {
      const answer = await fleet
        .client('agent')
        .execute({ name, arguments: { memo, amount }, attributes: { customer } }, { idempotencyKey: memo })
        .catch(tolerate);
      if (answer) return void order.answers.push(answer);
    }
  }
  await Promise.all(order.isDoubled ? [send(), send()] : [send()]);
}

/** Votes on whatever is pending and theirs to decide, each time on two replicas at once. The admin leaves the loans to the others. */
export async function decide(fleet: Fleet, voter: 'admin' | 'clerk' | 'manager', until: AbortSignal): Promise<void> {
  const voting = new Set<string>();
  const filter = { decidable: true, limit: 100, ...(voter !== 'admin' && { tool_name: 'lend' }) };
  while (!until.aborted) {
    const page = await fleet
      .client(voter)
      .approvals({ ...filter, signal: AbortSignal.timeout(1000) })
      .catch(tolerate);
    for (const { id, arguments: args } of page?.approvals ?? []) {
      if (voting.has(id)) continue;
      voting.add(id);
      const verb = isDenied(args.memo) ? 'deny' : 'approve';
      const vote = (as: typeof voter, ...refusals: number[]): Promise<unknown> =>
        fleet
          .client(as)
          [verb](id)
          .catch((error: unknown) => tolerate(error, ...refusals));
      // The manager also tries before the loan is escalated, which must not count.
      const early = voter === 'clerk' && vote('manager', 403, 404, 409);
      void Promise.all([vote(voter, 409), vote(voter, 409), early]).then(() => voting.delete(id));
    }
    await sleep(RETRY_MS);
  }
}
