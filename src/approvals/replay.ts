import { idBefore } from '../calls/store/id.ts';
import type { Runtime } from '../calls/replica.ts';
import type { Queryable } from '../db/database.ts';
import type { Hold } from '../calls/store/parked.ts';
import type { Decision } from '../contract/audit.ts';
import { RequestError } from '../contract/errors.ts';
import type { JsonObject } from '../contract/fields.ts';
import { PolicySchema, type Replay, type ReplayRequest, type Requirement } from '../contract/policy.ts';
import type { Risk } from '../contract/risk.ts';
import { Conditions, nextAfter, pageOf } from '../db/page.ts';
import { createPolicy, type Verdict } from '../policy/policy.ts';
import { spellingsOf } from '../policy/spellings.ts';
import type { Tally } from '../policy/tally.ts';
import { orRefuse, validatorFor } from '../schema/validator.ts';
import { objectOf } from '../base/values.ts';
import { pace } from '../base/timing/pace.ts';

interface Past {
  id: string;
  created_at: Date;
  tool_name: string;
  principal: string;
  arguments: unknown;
  attributes: JsonObject;
  risk: Risk;
  tally: Tally | null;
  hold: Hold | null;
  more: boolean;
}

const PAGE = 1000;
const drafts = validatorFor(PolicySchema);

const PAST = `
  SELECT id, created_at, tool_name, principal, arguments, attributes, risk, tally, hold, size
  FROM calls LEFT JOIN approvals USING (id)  WHERE risk IS NOT NULL`;

/** Decides past calls again under a draft, a page at a time, with the risk and the time that each had. */
export async function replayPolicy(
  db: Queryable,
  runtime: Runtime,
  request: ReplayRequest,
  signal: AbortSignal,
): Promise<Replay> {
  const { catalog, keyring, workspace } = runtime;
  const settings = orRefuse(drafts.normalise(request.policy, { maxDepth: 64, anyCase: true }), 'policy');
  const draft = await createPolicy(
    settings,
    catalog.selectable,
    (faults) => new RequestError('invalid_request', `Invalid policy: ${faults.join('\n')}`),
  );
  const replay: Replay = { checked: 0, changed: 0, changes: [], calls: [] };
  const changes = new Map<string, Replay['changes'][number]>();
  const giveWay = pace(signal);
  for (let after: string | null = idBefore(request.since); after !== null && !signal.aborted; ) {
    const where = new Conditions().and('id > ?', after).during('created_at', request);
    const page: Past[] = await db.query(pageOf(`${PAST} AND ${where.sql}`, 'ASC', PAGE), where.parameters);
    const decided = await decisionsOf(db, page);
    for (const call of page) {
      const [tool, from] = [catalog.all.find(call.tool_name), decided.get(call.id)];
      if (tool === undefined || from === undefined) continue;
      const { id, tool_name, arguments: args, attributes, risk, created_at: now } = call;
      const principal = keyring.byName(call.principal)?.principal ??
        call.hold?.principal ?? { name: call.principal, roles: ['agent'], groups: [] };
      const { paths } = tool.definition;
      const spellings = paths && (await spellingsOf(workspace, paths, objectOf(args)));
      const verdict = draft.decide({ tool, args, spellings, attributes, principal, risk, riskReason: undefined, now });
      replay.checked++;
      await giveWay();
      if (isSame(from, call.tally?.requirements, verdict)) continue;
      const change = { tool_name, from, to: verdict.outcome, rule: verdict.rule };
      const key = JSON.stringify(change);
      changes.set(key, { ...change, count: (changes.get(key)?.count ?? 0) + 1 });
      if (++replay.changed > (request.limit ?? 100)) continue;
      replay.calls.push({
        id,
        created_at: now.toISOString(),
        principal: call.principal,
        ...change,
        reason: verdict.reason,
      });
    }
    after = nextAfter(page);
  }
  return { ...replay, changes: [...changes.values()].sort((a, b) => b.count - a.count) };
}

/** What policy said of each call's last arguments. It said nothing of one that a brake or its own preview stopped. */
async function decisionsOf(db: Queryable, page: readonly Past[]): Promise<Map<string, Decision['outcome']>> {
  const events = await db.query<{ call_id: string; decision: Decision; metadata: JsonObject | null }>(
    `SELECT call_id, decision, metadata FROM audit_events
     WHERE call_id = ANY ($1::uuid[]) AND decision IS NOT NULL AND (actor IS NULL OR event_type = 'edited') ORDER BY id`,
    [page.map(({ id }) => id)],
  );
  const held = new Set(page.filter(({ tally }) => tally !== null).map(({ id }) => id));
  const decided = new Map<string, Decision['outcome']>();
  for (const { call_id: id, decision, metadata } of events) {
    const isBrake = metadata?.error_code === 'paused' || metadata?.error_code === 'rate_limited';
    // A denial just before the start is a later policy's word, and a grant answered an ask.
    if (!isBrake && !(held.has(id) && decision.outcome === 'deny'))
      decided.set(id, decision.via === 'grant' ? 'ask' : decision.outcome);
  }
  return decided;
}

function isSame(
  outcome: Decision['outcome'],
  requirements: readonly Requirement[] | undefined,
  verdict: Verdict,
): boolean {
  const demands = (each: readonly Omit<Requirement, 'rule'>[]): string =>
    [...new Set(each.map(({ quorum, approvers }) => JSON.stringify([quorum, approvers.toSorted()])))].sort().join();
  return (
    outcome === verdict.outcome &&
    (outcome !== 'ask' || demands(requirements ?? [{ quorum: 1, approvers: [] }]) === demands(verdict.requirements))
  );
}
