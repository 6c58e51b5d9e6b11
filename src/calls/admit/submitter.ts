import { randomUUID } from 'node:crypto';
import type { Caller } from '../../access/keyring.ts';
import { giveRateBack, useRate } from '../../access/rate.ts';
import { endSpan, startSpan } from '../../base/log/tracing.ts';
import { codeOf, RequestError } from '../../contract/errors.ts';
import type { Risk } from '../../contract/risk.ts';
import { persist } from '../../db/persistence.ts';
import type { Tally } from '../../policy/tally.ts';
import { type Ending, rateLimited, storeEnding } from '../ending.ts';
import type { Replica } from '../replica.ts';
import { orphanSeconds } from '../run/claimer.ts';
import type { Runner } from '../run/runner.ts';
import type { Release, SlotPools, Slots } from '../slots.ts';
import type { NewCall } from '../store/create.ts';
import type { EnvelopeRow } from '../store/row.ts';
import { findPendingWorkflow } from '../store/workflow.ts';
import type { Submission } from '../submission.ts';
import type { Waiters } from '../waiters.ts';
import { type Admitted, revisionOf } from './admission.ts';
import { assess, identify, type Identified } from './assess.ts';
import { noteRead } from './gate.ts';
import { PendingQuota } from './pending-quota.ts';
import type { Recorded, Recorder, Replacement } from './recorder.ts';
import { findRepeated, type Identity, keyedOf, pendingDigestsOf } from './repeats.ts';

export interface Submitted {
  /** As it was committed. */
  row: EnvelopeRow;
  /** Present if this request started the tool here. */
  finished?: Promise<EnvelopeRow>;
  /** This request started a workflow, or queued the call for another replica. */
  isHandedOver?: boolean;
  replacement?: Replacement | undefined;
}

export interface SubmitterParts {
  pools: SlotPools;
  recorder: Recorder;
  runner: Runner;
  waiters: Waiters;
  closed: AbortSignal;
}

/** A new call that has been matched to a tool of one runtime. */
interface Arrival extends Identity {
  id: string;
  caller: Caller;
  submission: Submission;
  identified: Identified;
}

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
    // A call is assessed in the intake pool. It is assessed again after a wait for its own pool, and after a reload.
    for (let pool = pools.intake; ; ) {
      let release = pool.takeIfFree(principal);
      if (release === undefined) {
        const waited = await this.#waitForSlot(pool, arrival);
        if (typeof waited !== 'function') return { row: waited };
        release = waited;
      }
      const runtime = runtimes.pin();
      try {
        if (runtime !== arrival.identified.runtime) arrival = this.#arrive(id, caller, submission);
        const assessing = assess(this.#replica, caller, submission, arrival.identified, 'new');
        const assessed = assessing instanceof Promise ? await assessing : assessing;
        if (runtimes.isOutdated(runtime)) continue;
        if (assessed.stop !== undefined) {
          if (assessed.isWorkflowPaused)
            throw new RequestError('overloaded', 'The step is made once its workflow is no longer paused.');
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
        if (verdict.outcome === 'ask') return await this.#hold(arrival, assessed);
        if (kind === 'workflow') return await this.#handOver(arrival, assessed, undefined);

        const isHere = places.has(call.place);
        const own = kind === 'wait' || !isHere ? pools.waiting : pools.running;
        if (pool !== own) {
          release();
          release = (pool = own).takeIfFree(principal);
          if (release === undefined) continue;
        }
        const submitted = await (isHere
          ? this.#start(arrival, assessed, release)
          : this.#handOver(arrival, assessed, release));
        // The call now has the slot, and gives it back when it ends.
        if (submitted.finished || submitted.isHandedOver) release = undefined;
        return submitted;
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

  #start(arrival: Arrival, admitted: Admitted, release: Release): Promise<Submitted> {
    const { call, risk, verdict } = admitted;
    const [{ recorder, runner }, token] = [this.#parts, this.#token];
    const commit = (): Promise<Recorded> =>
      recorder.start(
        Object.assign(newCall(arrival, risk), {
          token,
          lease_seconds: this.#replica.settings.lease_seconds,
          decision: call.redactor.decision(verdict),
        }),
        arrival,
      );
    return this.#withinRate(arrival, admitted, commit).then((recorded) => {
      if (recorded.existing !== undefined) return { row: recorded.existing };
      const row = newRow(arrival, 'running', recorded.createdAt);
      return { row, finished: runner.run({ call, row, token, release }) };
    });
  }

  /** Commits a workflow, or a call for another replica. That call keeps `slot` until it ends, which bounds the queue. */
  async #handOver(arrival: Arrival, admitted: Admitted, slot: Release | undefined): Promise<Submitted> {
    const { call, risk, verdict } = admitted;
    const handed = Object.assign(newCall(arrival, risk), call.parking(), {
      decision: call.redactor.decision(verdict),
      ...(slot ? { orphan_seconds: orphanSeconds(this.#replica) } : { workflow_digest: pendingDigestsOf(call)[0] }),
    });
    const recorded = await this.#withinRate(arrival, admitted, () => this.#parts.recorder.handOver(handed, arrival));
    if (recorded.existing !== undefined) return { row: recorded.existing };
    const row = newRow(arrival, slot ? 'queued' : 'running', recorded.createdAt);
    if (slot) {
      this.#parts.waiters.until(row, { seconds: this.#replica.limits.max_tool_seconds }).then(slot, slot);
      this.#replica.wakeups.everywhere('queued');
    } else this.#replica.wakeups.here('workflow');
    return { row, isHandedOver: true, replacement: recorded.replacement };
  }

  async #hold(arrival: Arrival, admitted: Admitted): Promise<Submitted> {
    const { reads } = this.#replica;
    const { call, risk, verdict, preview } = admitted;
    // An agent's own call must not join a step, which its workflow may cancel.
    const [pendingDigest, earlier] = call.step ? [call.id] : pendingDigestsOf(call);
    const identity = { ...arrival, pendingDigest };
    const held = Object.assign(newCall(arrival, risk), call.parking(preview?.fingerprint), revisionOf(admitted), {
      decision: call.redactor.decision(verdict),
      tally: JSON.stringify({ requirements: verdict.requirements, voters: [] } satisfies Tally),
      pending_digest: pendingDigest,
    });
    const joined = earlier && !arrival.keyed && (await reads.byPendingDigest(arrival.principal, earlier));
    if (joined) return { row: joined };
    const release = await this.#quota.admit(arrival.principal, held.arguments.length + held.hold.length);
    if (release instanceof RequestError)
      return { row: (await findRepeated(reads, identity)) ?? (await Promise.reject(release)) };
    const recorded = await this.#withinRate(identity, admitted, () =>
      this.#parts.recorder.hold(held, identity),
    ).finally(release);
    return { row: recorded.existing ?? newRow(arrival, 'pending', recorded.createdAt) };
  }

  /** Commits a call that nothing else can turn away, or else its refusal by a rate limit. Only a call that is created counts. */
  #withinRate(arrival: Arrival, { call, risk }: Admitted, commit: () => Promise<Recorded>): Promise<Counted> {
    const { db, reads, log, runtimes } = this.#replica;
    const limits = runtimes.current.policy.rateLimitsOf(call.tool);
    if (limits.length === 0) return commit();
    // Replicas that get one keyed request at the same moment count it once.
    const mark = arrival.keyed?.key ?? call.id;
    const counting = async (): Promise<Counted> => {
      const existing = await findRepeated(reads, arrival);
      if (existing !== undefined) return { existing };
      const reached = await useRate(db, arrival.principal, limits, mark);
      if (reached !== undefined) return { existing: (await this.#refuse(arrival, rateLimited(reached), risk)).row };
      const recorded = await commit();
      if (recorded.existing && recorded.existing.id !== call.id) await giveRateBack(db, mark);
      return recorded;
    };
    return counting().catch((error: unknown) => {
      persist(() => giveRateBack(db, mark), this.#parts.closed).catch((err: unknown) =>
        log.warn({ err, call_id: call.id }, 'A call that was turned away may count against its rate limit'),
      );
      throw error;
    });
  }

  async #refuse(arrival: Arrival, refusal: Ending, risk: Risk | undefined): Promise<Submitted> {
    const ending = storeEnding(refusal, arrival.identified.redactor);
    const recorded = await this.#parts.recorder.refuse(Object.assign(newCall(arrival, risk), ending), arrival);
    if (recorded.existing !== undefined) return { row: recorded.existing };
    const row = newRow(arrival, ending.status, recorded.createdAt);
    return { row: { ...row, error_code: refusal.code, outcome: refusal.outcome } };
  }
}

/** `existing` is also the call's own refusal by a rate limit. */
type Counted = Recorded | { existing: EnvelopeRow };

function newCall({ id, principal, submission, identified, keyed }: Arrival, risk: Risk | undefined): NewCall {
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
