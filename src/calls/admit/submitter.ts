import { randomUUID } from 'node:crypto';
import type { Caller } from '../../access/caller.ts';
import { endSpan, startSpan } from '../../base/log/tracing.ts';
import { codeOf, RequestError } from '../../contract/errors.ts';
import type { Risk } from '../../contract/risk.ts';
import type { Standing } from '../../policy/budgets.ts';
import { nextDue } from '../../policy/escalation.ts';
import type { Verdict } from '../../policy/policy.ts';
import type { Tally } from '../../policy/tally.ts';
import { type Ending, storeEnding } from '../ending.ts';
import { rightsToRecord } from '../known-callers.ts';
import type { Replica } from '../replica.ts';
import { orphanSeconds } from '../run/claimer.ts';
import type { Runner } from '../run/runner.ts';
import type { Release, SlotPools, Slots } from '../slots.ts';
import type { NewCall, RefusedCall } from '../store/create.ts';
import type { EnvelopeRow } from '../store/row.ts';
import { findPendingWorkflow } from '../store/workflow.ts';
import type { Submission } from '../submission.ts';
import type { Waiters } from '../waiters.ts';
import { type Admitted, pastBudget, revisionOf } from './admission.ts';
import { assess, identify, type Identified } from './assess.ts';
import { noteRead } from './gate.ts';
import { PendingQuota } from './pending-quota.ts';
import type { Recorder, Replacement } from './recorder.ts';
import { findRepeated, type CallIdentity, keyedOf, pendingDigestsOf } from './repeats.ts';

export interface Submitted {
  /** As it was committed. */
  row: EnvelopeRow;
  /** Present if this request started the tool here. */
  finished?: Promise<EnvelopeRow>;
  /** This request made the call, which is pending. */
  isHeld?: boolean;
  /** This request started a workflow, or queued the call for another replica. */
  isHandedOver?: boolean;
  replacement?: Replacement | undefined;
}

export interface SubmitterParts {
  pools: SlotPools;
  recorder: Recorder;
  runner: Runner;
  waiters: Waiters;
}

/** A new call that has been matched to a tool of one runtime. */
interface Arrival extends CallIdentity {
  id: string;
  caller: Caller;
  submission: Submission;
  identified: Identified;
}

/** The call as it was committed or, if a budget or a rate limit refused that commit, how they all stand. */
type Attempt = Submitted | Standing[];

/** Assesses a new call and commits it: running, held, handed over or refused. */
export class Submitter {
  readonly #replica: Replica;
  readonly #parts: SubmitterParts;
  readonly #quota: PendingQuota;
  /** Only its creator can ever start an allowed call, so they can all have one token. */
  readonly #token = randomUUID();

  constructor(replica: Replica, parts: SubmitterParts) {
    this.#replica = replica;
    this.#parts = parts;
    this.#quota = new PendingQuota(replica.db, replica.limits);
  }

  submit(caller: Caller, submission: Submission): Promise<Submitted> {
    const { log, newId } = this.#replica;
    const traced = startSpan('submit_call', submission.source);
    if (traced === undefined && !log.isLevelEnabled('debug')) return this.#submit(newId(), caller, submission);
    const source = traced?.source ?? submission.source;
    return this.#submit(newId(), caller, { ...submission, source }).then(
      (submitted) => {
        const { id, tool_name: tool, status, error_code: code } = submitted.row;
        log.debug({ request_id: source?.request_id, call_id: id, tool, status }, 'Took a call');
        if (traced)
          endSpan(traced, { 'toolbooth.call.id': id, 'gen_ai.tool.name': tool, 'toolbooth.call.status': status }, code);
        return submitted;
      },
      (error: unknown) => {
        if (traced) endSpan(traced, {}, codeOf(error) ?? 'internal_error');
        throw error;
      },
    );
  }

  #arrive(id: string, caller: Caller, submission: Submission): Arrival {
    const [identified, { name }] = [identify(this.#replica, id, caller, submission), caller.principal];
    return { id, caller, submission, identified, principal: name, keyed: keyedOf(name, submission, identified) };
  }

  async #submit(id: string, caller: Caller, submission: Submission): Promise<Submitted> {
    const [{ runtimes, places }, { pools }] = [this.#replica, this.#parts];
    let arrival = this.#arrive(id, caller, submission);
    const { principal } = arrival;
    let standings: Standing[] | undefined;
    // A call is assessed in the intake pool. It is assessed again after a wait for its own pool, after a reload, and once
    // its commit has found that it is past a budget.
    for (let pool = pools.intake; ; ) {
      let release = pool.takeIfFree(principal);
      if (release === undefined) {
        const waited = await this.#waitForSlot(pool, arrival);
        if (typeof waited !== 'function') return { row: waited };
        release = waited;
      }
      const runtime = runtimes.pin();
      try {
        if (runtime !== arrival.identified.runtime)
          [arrival, standings] = [this.#arrive(id, caller, submission), undefined];
        const assessing = assess(this.#replica, caller, submission, arrival.identified, 'new', standings);
        const assessed = assessing instanceof Promise ? await assessing : assessing;
        if (runtimes.isOutdated(runtime)) continue;
        if (assessed.stop !== undefined) {
          if (assessed.isWorkflowPaused)
            throw new RequestError('overloaded', 'The step is made once its workflow is no longer paused.');
          const joined = assessed.verdict?.past && (await this.#findPendingTwin(arrival));
          if (joined) return { row: joined };
          const submitted = await this.#refuse(arrival, assessed.ending, assessed.risk);
          const { sessionId, turn } = submission;
          if (assessed.documented && submitted.row.id === id)
            await noteRead(this.#replica, { principal, sessionId, turn }, [assessed.documented]);
          return submitted;
        }
        const { call, verdict } = assessed;
        const { kind } = call.tool.executor;
        const joined =
          kind === 'workflow' &&
          !arrival.keyed &&
          (await findPendingWorkflow(this.#replica.db, pendingDigestsOf(call)));
        if (joined) return { row: joined };

        const isHere = places.has(call.where.place);
        const needsSlot = verdict.outcome !== 'ask' && kind !== 'workflow';
        const own = kind === 'wait' || !isHere ? pools.waiting : pools.running;
        if (needsSlot && pool !== own) {
          release();
          release = (pool = own).takeIfFree(principal);
          if (release === undefined) continue;
        }
        const attempt = await (verdict.outcome === 'ask'
          ? this.#hold(arrival, assessed)
          : needsSlot && isHere
            ? this.#start(arrival, assessed, release)
            : this.#handOver(arrival, assessed, needsSlot ? release : undefined));
        if (Array.isArray(attempt)) {
          [standings, pool] = [attempt, pools.intake];
          continue;
        }
        // The call now has the slot, and gives it back when it ends.
        if (needsSlot && (attempt.finished || attempt.isHandedOver)) release = undefined;
        return attempt;
      } finally {
        release?.();
        runtimes.unpin(runtime);
      }
    }
  }

  /** Waits for a slot. A retry of a stored call gets that call in place of one, even when the queue is full. */
  async #waitForSlot(pool: Slots, arrival: Arrival): Promise<Release | EnvelopeRow> {
    const { reads } = this.#replica;
    const repeated = await findRepeated(reads, arrival);
    if (repeated !== undefined) return repeated;
    return pool
      .take(arrival.principal, () => arrival.identified.shownJson.length)
      .catch(async (error: unknown) => (await findRepeated(reads, arrival)) ?? Promise.reject(error));
  }

  /** A repeat of a call that is waiting must not be told that it is denied, while that call may yet run. */
  async #findPendingTwin({ identified: { call }, keyed, principal }: Arrival): Promise<EnvelopeRow | undefined> {
    if (call === undefined || call.step || keyed) return undefined;
    return this.#replica.reads.byPendingDigest(principal, pendingDigestsOf(call)[0]);
  }

  #start(arrival: Arrival, { call, risk, verdict }: Admitted, release: Release): Promise<Attempt> {
    const [{ recorder, runner }, token] = [this.#parts, this.#token];
    const allowed = Object.assign(newCall(arrival, risk), {
      token,
      lease_seconds: this.#replica.settings.lease_seconds,
      decision: call.redactor.decision(verdict),
    });
    return recorder.start(allowed, arrival, verdict.charges).then((recorded) => {
      if (Array.isArray(recorded)) return recorded;
      if (recorded.existing !== undefined) return { row: recorded.existing };
      const row = newRow(arrival, 'running', recorded.createdAt);
      const isCharged = verdict.charges?.some(({ budget }) => !budget.rate) ?? false;
      return { row, finished: runner.run({ call, row, token, release, isCharged }) };
    });
  }

  /** Commits a workflow, or a call for another replica. That call keeps `slot` until it ends, which bounds the queue. */
  async #handOver(arrival: Arrival, admitted: Admitted, slot: Release | undefined): Promise<Attempt> {
    const { call, risk, verdict } = admitted;
    const handed = Object.assign(newCall(arrival, risk), call.parking(), {
      decision: call.redactor.decision(verdict),
      ...(slot ? { orphan_seconds: orphanSeconds(this.#replica) } : { workflow_digest: pendingDigestsOf(call)[0] }),
    });
    const charges = slot ? ratesOf(verdict) : verdict.charges;
    const recorded = await this.#parts.recorder.handOver(handed, arrival, charges, (standings) =>
      refusedCall(arrival, pastBudget(admitted, standings), risk),
    );
    if (Array.isArray(recorded)) return recorded;
    if (recorded.existing !== undefined) return { row: recorded.existing };
    const row = newRow(arrival, slot ? 'queued' : 'running', recorded.createdAt);
    if (slot) {
      this.#parts.waiters.until(row, { seconds: this.#replica.limits.max_tool_seconds }).then(slot, slot);
      this.#replica.wakeups.everywhere('queued');
    } else this.#replica.wakeups.here('workflow');
    return { row, isHandedOver: true, replacement: recorded.replacement };
  }

  async #hold(arrival: Arrival, admitted: Admitted): Promise<Attempt> {
    const { reads } = this.#replica;
    const { call, risk, verdict, preview } = admitted;
    // An agent's own call must not join a step, which its workflow may cancel.
    const [pendingDigest, earlier] = call.step ? [call.id] : pendingDigestsOf(call);
    const identity = { ...arrival, pendingDigest };
    const { hold, seconds, remind } = revisionOf(admitted);
    const tally: Tally = { requirements: verdict.requirements, voters: [], owner: call.principal.owner, remind };
    const held = Object.assign(newCall(arrival, risk), call.parking(preview?.fingerprint), {
      hold,
      expires_seconds: seconds,
      due_seconds: nextDue(tally, { age: 0, left: seconds }),
      sole_request: arrival.submission.request,
      decision: call.redactor.decision(verdict),
      tally: JSON.stringify(tally),
      pending_digest: pendingDigest,
    });
    const joined = earlier && !arrival.keyed && (await reads.byPendingDigest(arrival.principal, earlier));
    if (joined) return { row: joined };
    const release = await this.#quota.admit(arrival.principal, held.arguments.length + held.hold.length);
    if (release instanceof RequestError)
      return { row: (await findRepeated(reads, identity)) ?? (await Promise.reject(release)) };
    const recorded = await this.#parts.recorder.hold(held, identity, ratesOf(verdict)).finally(release);
    if (Array.isArray(recorded)) return recorded;
    if (recorded.existing !== undefined) return { row: recorded.existing };
    return { row: { ...newRow(arrival, 'pending', recorded.createdAt), tally }, isHeld: true };
  }

  async #refuse(arrival: Arrival, refusal: Ending, risk: Risk | undefined): Promise<Submitted> {
    const refused = refusedCall(arrival, refusal, risk);
    const recorded = await this.#parts.recorder.refuse(refused, arrival);
    if (recorded.existing !== undefined) return { row: recorded.existing };
    const row = newRow(arrival, refused.status, recorded.createdAt);
    return { row: { ...row, error_code: refusal.code, outcome: refusal.outcome } };
  }
}

/** A call that has to wait counts against its rate limits at once, and against its budgets when it starts. */
const ratesOf = ({ charges }: Verdict): Verdict['charges'] => charges?.filter(({ budget }) => budget.rate);

function refusedCall(arrival: Arrival, refusal: Ending, risk: Risk | undefined): RefusedCall {
  return Object.assign(newCall(arrival, risk), storeEnding(refusal, arrival.identified.redactor));
}

function newCall({ id, caller, principal, submission, identified, keyed }: Arrival, risk: Risk | undefined): NewCall {
  const { sessionId, toolCallId, attributes, parent } = submission;
  const { toolName, shownJson, redactor } = identified;
  const [attributesJson, redacted] = [JSON.stringify(attributes), redactor.json(shownJson)];
  return {
    id,
    tool_name: toolName,
    principal,
    session_id: sessionId ?? undefined,
    tool_call_id: toolCallId ?? undefined,
    attributes: attributesJson,
    risk,
    arguments: shownJson,
    idempotency_key: keyed?.key,
    request_digest: keyed?.request,
    parent_id: parent?.id,
    step: parent?.step,
    redacted: redacted === shownJson ? undefined : redacted,
    request_metadata: redactor.fields({
      risk: risk ?? null,
      tool_call_id: toolCallId ?? undefined,
      parent_id: parent?.id,
      step: parent && parent.step + 1,
      attributes: attributesJson === '{}' ? undefined : attributes,
      caller: rightsToRecord(caller),
    }),
  };
}

/** What was committed, without reading it back. */
function newRow({ id, identified, submission }: Arrival, status: EnvelopeRow['status'], createdAt: Date): EnvelopeRow {
  return {
    id,
    status,
    error_code: null,
    tool_name: identified.toolName,
    session_id: submission.sessionId,
    tool_call_id: submission.toolCallId,
    created_at: createdAt,
    outcome: null,
  };
}
