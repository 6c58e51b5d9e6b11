import { idBefore } from '../calls/store/id.ts';
import { plainAgent, recordedRights, recordingSince } from '../calls/known-callers.ts';
import type { Principal } from '../contract/principal.ts';
import type { Runtime } from '../calls/replica.ts';
import type { Queryable } from '../db/database.ts';
import type { Hold } from '../calls/store/parked.ts';
import type { Decision } from '../contract/audit.ts';
import { RequestError } from '../contract/errors.ts';
import type { JsonObject } from '../contract/fields.ts';
import { PolicySchema, type Replay, type ReplayRequest, type Requirement } from '../contract/policy.ts';
import type { Risk } from '../contract/risk.ts';
import { Conditions, epoch, nextAfter, pageOf } from '../db/page.ts';
import { hadNoEffect, type Outcome } from '../calls/ending.ts';
import type { ErrorCode } from '../contract/call.ts';
import { withBudgets } from '../policy/budgets.ts';
import { Ledger } from '../policy/ledger.ts';
import { createPolicy, type Verdict } from '../policy/policy.ts';
import { spellingsOf } from '../policy/spellings.ts';
import { escalatedTo } from '../policy/escalation.ts';
import { type Tally, withOwner } from '../policy/tally.ts';
import { orRefuse, validatorFor } from '../schema/validator.ts';
import { objectOf } from '../base/values.ts';
import { pace } from '../base/timing/pace.ts';

interface Past {
  id: string;
  created_at: Date;
  tool_name: string;
  principal: string;
  arguments: unknown;
  session_id: string | null;
  attributes: JsonObject;
  error_code: ErrorCode | null;
  is_waiting: boolean;
  /** Null unless it failed or was cancelled. */
  outcome: Pick<Outcome, 'may_have_acted'> | null;
  risk: Risk;
  tally: Tally | null;
  hold: Hold | null;
  more: boolean;
}

const PAGE = 1000;
const drafts = validatorFor(PolicySchema);

const PAST = `
  SELECT id, created_at, tool_name, principal, arguments, session_id, attributes, risk, tally, hold, size, error_code,
    status IN ('pending', 'queued') AND NOT is_workflow AS is_waiting, CASE WHEN status IN ('failed', 'cancelled') THEN outcome END AS outcome
  FROM calls LEFT JOIN approvals USING (id) WHERE risk IS NOT NULL`;

/** Decides past calls again under a draft, a page at a time, with the risk and the time that each had. */
export async function replayPolicy(
  db: Queryable,
  runtime: Runtime,
  request: ReplayRequest & { policy: JsonObject },
  signal: AbortSignal,
): Promise<Replay> {
  const { catalog, keyring, sites } = runtime;
  const settings = orRefuse(drafts.normalise(request.policy, { maxDepth: 64, anyCase: true }), 'policy');
  const draft = await createPolicy(
    settings,
    catalog.selectable,
    (faults) => new RequestError('invalid_request', `Invalid policy: ${faults.join('\n')}`),
    runtime.config.approvals.expires_seconds,
  );
  const replay: Replay = { checked: 0, changed: 0, changes: [], calls: [] };
  const changes = new Map<string, Replay['changes'][number]>();
  const giveWay = pace(signal);
  const [ledger, recorded] = [new Ledger(), await recordingSince(db)];
  // What was spent before `since` counts against the first calls, so those of one window earlier are decided too.
  const begins = 1000 * (epoch(request.since) ?? 0);
  const longest = Math.max(0, ...draft.budgets.map((budget) => budget.per_seconds));
  const since = new Date(Math.max(0, begins - 1000 * longest)).toISOString();
  for (let after: string | null = idBefore(since); after !== null && !signal.aborted; ) {
    const where = new Conditions().and('id > ?', after).during('created_at', { since, until: request.until });
    const page: Past[] = await db.query(pageOf(`${PAST} AND ${where.sql}`, 'ASC', PAGE), where.parameters);
    const { decided, requests } = await eventsOf(db, page);
    for (const call of page) {
      const [tool, said] = [catalog.all.find(call.tool_name), decided.get(call.id)];
      if (tool === undefined || said === undefined) continue;
      const { id, tool_name, arguments: args, session_id: sessionId, attributes, risk, created_at: now } = call;
      const keyed = keyring.byName(call.principal)?.principal;
      const principal: Principal =
        recordedRights(call.principal, requests.get(id)) ??
        call.hold?.principal ??
        (now >= recorded ? plainAgent(call.principal) : (keyed ?? keyring.asTokenHolder(plainAgent(call.principal))));
      const { paths } = tool.definition;
      const { workspace } = keyed?.workspace && sites.has(keyed.workspace) ? sites.of(keyed.workspace) : sites.main;
      const spellings = paths && (await spellingsOf(workspace, paths, objectOf(args)));
      const question = { tool, args, spellings, sessionId, attributes, principal, risk, riskReason: undefined, now };
      const verdict = withOwner(spend(ledger, withOwner(draft.decide(question), principal), call, said), principal);
      await giveWay();
      if (Number(now) < begins) continue;
      replay.checked++;
      // A held call meets its budgets when it starts, and here it meets them when it is made.
      const from = call.error_code === 'over_budget' && verdict.past ? 'deny' : said;
      if (isSame(from, call.tally, verdict)) continue;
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

/** The verdict with its budgets. The call is charged if it did take effect, or would run under the draft without being asked about. */
function spend(ledger: Ledger, ruled: Verdict, call: Past, said: Decision['outcome']): Verdict {
  const [{ charges }, now] = [ruled, Number(call.created_at)];
  if (charges === undefined) return ruled;
  const verdict = withBudgets(
    ruled,
    charges.map((charge) => ledger.standing(charge, now)),
  );
  if (verdict.outcome === 'deny') return verdict;
  const didAct = !call.is_waiting && !hadNoEffect({ code: call.error_code, outcome: call.outcome ?? {} });
  const wouldAct = didAct || (verdict.outcome === 'allow' && said !== 'allow');
  for (const charge of charges) if (wouldAct || charge.budget.rate) ledger.charge(charge, now);
  return verdict;
}

/**
 * Gives the metadata of each call's request, and what policy said of its last arguments. It said nothing of a call that a pause or
 * its own preview stopped.
 */
async function eventsOf(
  db: Queryable,
  page: readonly Past[],
): Promise<{ decided: Map<string, Decision['outcome']>; requests: Map<string, unknown> }> {
  const events = await db.query<{ call_id: string; decision: Decision | null; metadata: JsonObject | null }>(
    `SELECT call_id, decision, metadata FROM audit_events WHERE call_id = ANY ($1::uuid[])
       AND (event_type = 'request' OR decision IS NOT NULL AND (actor IS NULL OR event_type = 'edited')) ORDER BY id`,
    [page.map(({ id }) => id)],
  );
  const requests = new Map<string, unknown>();
  const held = new Set(page.filter(({ tally }) => tally !== null).map(({ id }) => id));
  const decided = new Map<string, Decision['outcome']>();
  for (const { call_id: id, decision, metadata } of events) {
    if (decision === null) requests.set(id, metadata);
    // A denial just before the start is a later policy's word, and a grant answered an ask.
    else if (metadata?.error_code !== 'paused' && !(held.has(id) && decision.outcome === 'deny'))
      decided.set(id, decision.via === 'grant' ? 'ask' : decision.outcome);
  }
  return { decided, requests };
}

function isSame(outcome: Decision['outcome'], tally: Tally | null, verdict: Verdict): boolean {
  const demands = (each: readonly Omit<Requirement, 'rule'>[]): string =>
    [...new Set(each.map(({ quorum, approvers }) => JSON.stringify([quorum, approvers.toSorted()])))].sort().join();
  return (
    outcome === verdict.outcome &&
    (outcome !== 'ask' ||
      demands(tally?.requirements ?? [{ quorum: 1, approvers: [] }]) ===
        demands(escalatedTo(verdict.requirements, tally?.escalated_seconds)))
  );
}
