import { randomUUID } from 'node:crypto';
import { giveRateBack, useRate } from '../../access/rate.ts';
import type { Caller } from '../../access/keyring.ts';
import { codeOf, RequestError } from '../../contract/errors.ts';
import { persist } from '../../db/persistence.ts';
import { endSpan, startSpan } from '../../base/log/tracing.ts';
import type { Tally } from '../../policy/tally.ts';
import type { Admitted } from './admission.ts';
import { assess, identify, type Subject } from './assess.ts';
import { type Ending, rateLimited, storeEnding } from '../ending.ts';
import { noteRead } from './gate.ts';
import { revisionOf } from './hold.ts';
import type { Invocation } from '../invocation.ts';
import { flowOf, newCall, newRow } from './new-call.ts';
import { PendingQuota } from './pending-quota.ts';
import { Recorder, type Replacement } from './recorder.ts';
import { findRepeated, type Keyed, keyedOf, pendingDigestOf } from './repeats.ts';
import type { EnvelopeRow } from '../store/row.ts';
import type { Runner } from '../run/runner.ts';
import type { Services } from '../services.ts';
import type { Release, Slots } from '../slots.ts';
import type { Submission } from '../submission.ts';
import {
  type AllowedCall,
  createAllowedCalls,
  createHeldCalls,
  createRefusedCalls,
  createWorkflows,
  type HeldCall,
  type NewCall,
  type RefusedCall,
  type StartedWorkflow,
} from '../store/create.ts';
import { findPendingWorkflow } from '../store/workflow.ts';

export interface Submitted {
  /** As it was committed. */
  row: EnvelopeRow;
  /** Present if this request started the tool. */
  finished?: Promise<EnvelopeRow>;
  /** This request started a workflow. */
  isFollowed?: boolean;
  replacement?: Replacement | undefined;
}

export interface Lanes {
  /** For calls that are being assessed, held or refused. Slow tools never keep those waiting. */
  intake: Slots;
  running: Slots;
  /** For calls that only wait for others, which would otherwise keep those from starting. */
  waiting: Slots;
}

interface Arrival {
  id: string;
  caller: Caller;
  submission: Submission;
  subject: Subject;
  keyed: Keyed | undefined;
}

type Accepted = Admitted & { call: Invocation };

/** Assesses a new call and commits it: running, held or refused. */
export class Submitter {
  readonly #services: Services;
  readonly #lanes: Lanes;
  readonly #runner: Runner;
  readonly #closed: AbortSignal;
  readonly #quota: PendingQuota;
  readonly #allowed: Recorder<AllowedCall>;
  readonly #held: Recorder<HeldCall>;
  readonly #refused: Recorder<RefusedCall>;
  readonly #workflows: Recorder<StartedWorkflow>;

  constructor(services: Services, lanes: Lanes, runner: Runner, closed: AbortSignal) {
    this.#services = services;
    this.#lanes = lanes;
    this.#runner = runner;
    this.#closed = closed;
    this.#quota = new PendingQuota(services);
    this.#allowed = new Recorder(services, closed, createAllowedCalls);
    this.#held = new Recorder(services, closed, createHeldCalls);
    this.#refused = new Recorder(services, closed, createRefusedCalls);
    this.#workflows = new Recorder(services, closed, createWorkflows);
  }

  submit(caller: Caller, submission: Submission): Promise<Submitted> {
    const { log } = this.#services;
    const traced = startSpan('submit_call', submission.source);
    if (traced === undefined && !log.isLevelEnabled('debug')) return this.#submit(caller, submission);
    const source = traced?.source ?? submission.source;
    return this.#submit(caller, { ...submission, source }).then(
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

  /** A commit finds the call that a request repeats. So must whatever would turn the request away before its commit. */
  async #submit(caller: Caller, submission: Submission): Promise<Submitted> {
    const id = this.#services.newId();
    const subject = identify(this.#services, id, caller, submission);
    const keyed = keyedOf(caller.principal.name, submission, subject);
    try {
      return await this.#place({ id, caller, submission, subject, keyed });
    } catch (error) {
      const isTurnedAway = codeOf(error) === 'overloaded' || codeOf(error) === 'shutting_down';
      const row = isTurnedAway && (await findRepeated(this.#services, { keyed }));
      if (row) return { row };
      throw error;
    }
  }

  async #place(arrival: Arrival): Promise<Submitted> {
    const { id, caller, submission, subject, keyed } = arrival;
    const { name } = caller.principal;
    let lane = this.#lanes.intake;
    for (;;) {
      const row = !lane.hasRoom(name) && (await findRepeated(this.#services, { keyed }));
      if (row) return { row };
      let release: Release | undefined = await lane.take(name, () => subject.shownJson.length);
      try {
        // The wait may have been long, so the call is assessed after it, each time.
        const assessed = await assess(this.#services, caller, submission, subject, 'new');
        const call = newCall(id, name, submission, subject, keyed, assessed.risk ?? null);
        if (assessed.stop && assessed.isWorkflowPaused)
          throw new RequestError('overloaded', 'The step is made once its workflow is no longer paused.');
        if (assessed.stop !== undefined) {
          const submitted = await this.#refuse(call, subject, assessed.ending);
          const { sessionId, turn } = submission;
          if (assessed.documented && submitted.row.id === id)
            await noteRead(this.#services, { principal: name, sessionId, turn }, [assessed.documented]);
          return submitted;
        }
        const { tool } = assessed.call;
        const joined =
          tool.workflow && !keyed && (await findPendingWorkflow(this.#services.db, pendingDigestOf(assessed.call)));
        if (joined) return { row: joined };
        if (assessed.verdict.outcome === 'ask') return await this.#hold(call, assessed);
        if (tool.workflow) return await this.#counted(call, assessed, () => this.#follow(call, assessed));

        const own = tool.waits ? this.#lanes.waiting : this.#lanes.running;
        const slot = lane === own ? release : own.takeIfFree(name);
        if (slot === release) release = undefined;
        if (slot !== undefined) return await this.#start(call, assessed, slot);
        lane = own;
      } finally {
        release?.();
      }
    }
  }

  /** It gives the slot back, unless it starts the tool. */
  async #start(call: NewCall, accepted: Accepted, release: Release): Promise<Submitted> {
    const token = randomUUID();
    const allowed = Object.assign(call, {
      token,
      leaseSeconds: this.#services.settings.lease_seconds,
      decision: accepted.call.redactor.decision(accepted.verdict),
    });
    let finished: Promise<EnvelopeRow> | undefined;
    try {
      return await this.#counted(call, accepted, async () => {
        const recorded = await this.#allowed.record(allowed, call.arguments.length);
        if (recorded.existing !== undefined) return { row: recorded.existing };
        const row = newRow(call, 'running', recorded.createdAt);
        finished = this.#runner.run({ call: accepted.call, row, token, release });
        return { row, finished };
      });
    } finally {
      if (finished === undefined) release();
    }
  }

  async #follow(call: NewCall, { call: invocation, verdict }: Accepted): Promise<Submitted> {
    const { exactJson, shownJson, tool, redactor, caller } = invocation;
    const started: StartedWorkflow = Object.assign(call, {
      decision: redactor.decision(verdict),
      flow: JSON.stringify(flowOf(invocation)),
      toolFingerprint: tool.fingerprint,
      credential: caller.credential,
      exactArguments: exactJson === shownJson ? undefined : exactJson,
    });
    const recorded = await this.#workflows.record(started, 2 * exactJson.length);
    return recorded.existing
      ? { row: recorded.existing }
      : { row: newRow(call, 'running', recorded.createdAt), isFollowed: true, replacement: recorded.replacement };
  }

  async #hold(call: NewCall, accepted: Accepted): Promise<Submitted> {
    const { call: invocation, verdict } = accepted;
    const revision = revisionOf(this.#services, invocation, accepted);
    const held: HeldCall = Object.assign(call, revision, {
      decision: invocation.redactor.decision(verdict),
      tally: JSON.stringify({ requirements: verdict.requirements, voters: [] } satisfies Tally),
      toolFingerprint: invocation.tool.fingerprint,
      credential: invocation.caller.credential,
      // A call of the agent's own must not join a step, which its workflow may cancel.
      pendingDigest: call.parent ? call.id : pendingDigestOf(invocation),
    });
    const size = call.arguments.length + revision.hold.length;
    const release = await this.#quota.admit(call.principal, size);
    if (release instanceof RequestError) {
      const row = await findRepeated(this.#services, held);
      return row ? { row } : Promise.reject(release);
    }
    return this.#counted(held, accepted, async () => {
      const recorded = await this.#held.record(held, size + invocation.exactJson.length);
      return { row: recorded.existing ?? newRow(call, 'pending', recorded.createdAt) };
    }).finally(release);
  }

  /** Commits a call that nothing else can turn away, under its rate limits. They count it only if the commit creates it. */
  #counted(call: NewCall, { call: invocation }: Accepted, commit: () => Promise<Submitted>): Promise<Submitted> {
    const { db, policy, log } = this.#services;
    const limits = policy.rateLimitsOf(invocation.tool);
    if (limits.length === 0) return commit();
    // Replicas that get one keyed request at the same moment count it once.
    const mark = call.keyed?.key ?? call.id;
    const counting = async (): Promise<Submitted> => {
      const row = await findRepeated(this.#services, call);
      if (row !== undefined) return { row };
      const reached = await useRate(db, call.principal, limits, mark);
      if (reached !== undefined) return this.#refuse(call, invocation, rateLimited(reached));
      const submitted = await commit();
      if (submitted.row.id !== call.id) await giveRateBack(db, mark);
      return submitted;
    };
    return counting().catch((error: unknown) => {
      persist(() => giveRateBack(db, mark), this.#closed).catch((err: unknown) =>
        log.warn({ err, call_id: call.id }, 'A call that was turned away may count against its rate limit'),
      );
      throw error;
    });
  }

  async #refuse(call: NewCall, { redactor }: Pick<Subject, 'redactor'>, refusal: Ending): Promise<Submitted> {
    const ending = storeEnding(refusal, redactor);
    const recorded = await this.#refused.record({ ...call, ending }, call.arguments.length + ending.outcome.length);
    if (recorded.existing !== undefined) return { row: recorded.existing };
    const row = newRow(call, ending.status, recorded.createdAt);
    return { row: { ...row, error_code: ending.code, outcome: refusal.outcome } };
  }
}
