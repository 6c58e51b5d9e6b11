import { sql } from '../bench/support/stage.ts';
import type { Verification } from '../src/contract/proof.ts';
import { LARGE_AMOUNT } from './configuration.ts';
import { isDenied, type Order } from './load.ts';
import type { Outage } from './outages.ts';
import type { Effect } from './witness.ts';

export interface Stored {
  id: string;
  tool_name: string;
  memo: string;
  status: string;
  error_code: string | null;
  is_open: boolean;
  executions: Date[];
  is_approved: boolean;
  /** Of its last event. */
  ending: string;
}

export function readCalls(database: string): Promise<Stored[]> {
  return sql(
    database,
    `SELECT id, tool_name, arguments->>'memo' AS memo, status, error_code, finished_at IS NULL AS is_open, events.* FROM calls, LATERAL (
       SELECT coalesce(array_agg(timestamp) FILTER (WHERE event_type = 'execution'), '{}') AS executions,
         coalesce(bool_or(event_type = 'approval' AND actor IS NOT NULL), false) AS is_approved,
         (array_agg(event_type ORDER BY id DESC) FILTER (WHERE event_type <> 'decision_refused'))[1] AS ending
       FROM audit_events WHERE call_id = calls.id
     ) events`,
  );
}

/** For each promise, the memos of the calls that broke it. */
export function breaches(
  orders: Order[],
  effects: Effect[],
  calls: Stored[],
  log: Verification,
): Record<string, string[]> {
  const byId = new Map(calls.map((call) => [call.id, call]));
  const counts = new Map<string, number>();
  for (const { memo } of effects) counts.set(memo, (counts.get(memo) ?? 0) + 1);
  const where = <Item extends { memo: string }>(items: Item[], isBad: (item: Item) => unknown): string[] =>
    items.filter(isBad).map(({ memo }) => memo);
  const authors = new Set(effects.map(({ callId }) => callId));
  // By id, since a call that got 503 shares its memo with its retry. A workflow acts through its last step.
  const hadEffect = ({ id, tool_name: name, memo }: Stored): boolean =>
    name === 'errand' ? counts.has(`${memo}.3`) : authors.has(id);
  const isFinal = ({ done, status }: Order['answers'][number]): boolean => done && status !== 'unknown';
  return {
    'No effect happened twice': [...counts].flatMap(([memo, count]) => (count > 1 ? memo : [])),
    // Postgres rounds the event's time to the millisecond.
    'Every effect came after its one execution event': where(effects, ({ callId, memo, at }) => {
      const call = byId.get(callId);
      return call?.memo !== memo || call.executions.length !== 1 || Number(call.executions[0]) > at + 1;
    }),
    'Nothing ran that needed an approval and lacked it': where(effects, ({ callId, memo, cents }) => {
      const call = byId.get(callId);
      const name = call?.tool_name;
      const isHeld = name === 'pay' || name === 'lend' || (name === 'bank_send' && cents > 100 * LARGE_AMOUNT);
      return isHeld && (!call?.is_approved || isDenied(memo));
    }),
    'No acknowledged call was lost, or ended otherwise than was said': where(orders, ({ answers }) =>
      answers.some(
        (answer) => !byId.has(answer.id) || (isFinal(answer) && byId.get(answer.id)?.status !== answer.status),
      ),
    ),
    'Every success had its effect, and only an unknown call may have had one too': where(calls, (call) =>
      call.status === 'succeeded' ? !hadEffect(call) : call.status !== 'unknown' && hadEffect(call),
    ),
    'No call is left open, or without its last event': where(
      calls,
      (call) => call.is_open || /request|held|approval|execution/.test(call.ending),
    ),
    'The log verifies, signed, against a checkpoint from the middle of the run':
      log.ok && log.signed ? [] : [String(log.problem)],
  };
}

/** For each promise, the outages that broke it. */
export function outageBreaches(
  outages: Outage[],
  effects: Effect[],
  allowedSessions: number,
): Record<string, string[]> {
  // Behind PgBouncer the other replicas may hold every session for a time, but never to see one means a wrong count.
  const isBlind = outages.every(({ mostSessions }) => mostSessions === 0);
  const where = (isBad: (outage: Outage) => boolean): string[] => outages.filter(isBad).map(({ name }) => name);
  return {
    'The canary had no more sessions on the server than its bound': where(
      ({ mostSessions }) => isBlind || mostSessions > allowedSessions,
    ),
    'Calls got 503 during an outage, and none of those ran': where(
      ({ refused }) => refused.length === 0 || effects.some(({ memo }) => refused.includes(memo)),
    ),
    'Every /ready was 503 during an outage, and 200 after it': where(
      ({ during, after }) => during.some((status) => status !== 503) || after.some((status) => status !== 200),
    ),
  };
}
