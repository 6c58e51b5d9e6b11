import { GroupCommit } from '../../db/group-commit.ts';
import { persist } from '../../db/persistence.ts';
import { endSpan, inSpan, startSpan } from '../../base/log/tracing.ts';
import { Loop } from '../../base/timing/loop.ts';
import { Backlog } from './backlog.ts';
import type { Stop } from './deadline.ts';
import { type Ending, failure, storeEnding } from '../ending.ts';
import { Execution } from './execution.ts';
import type { Invocation } from '../invocation.ts';
import { findCall } from '../store/read.ts';
import type { EnvelopeRow } from '../store/row.ts';
import type { Services } from '../services.ts';
import type { Release } from '../slots.ts';
import { States } from './state.ts';
import { type Finish, finishCallsIfHeld } from '../store/finish.ts';
import { renewLeasesIfHeld } from '../store/renew.ts';

/** A call whose `running` row has committed with this replica's token. */
export interface Job {
  call: Invocation;
  row: EnvelopeRow;
  token: string;
  approvedFingerprint?: string | undefined;
  /** Called once the result has committed. */
  release: Release;
}

/** Runs the calls that this replica holds, keeps their leases, and commits their results. */
export class Runner {
  readonly #services: Services;
  readonly #closed: AbortSignal;
  readonly #onEnded: (row: EnvelopeRow) => void;
  readonly #held = new Map<string, { token: string; execution: Execution }>();
  readonly #results: GroupCommit<Finish, boolean>;
  readonly #leases: Loop;
  readonly #states: States;
  readonly #backlog: Backlog;

  constructor(services: Services, closed: AbortSignal, onEnded: (row: EnvelopeRow) => void) {
    const { db, log, settings } = services;
    this.#services = services;
    this.#closed = closed;
    this.#onEnded = onEnded;
    this.#backlog = new Backlog(2 * services.limits.data_bytes);
    this.#states = new States(services, closed);
    this.#results = new GroupCommit((finishes) => finishCallsIfHeld(db.batches, finishes));
    const seconds = Math.min(settings.poll_seconds, settings.lease_seconds / 4);
    this.#leases = new Loop('Renewing leases', seconds, log, () => this.#renew());
  }

  /**
   * Gives the call as its result left it. If the database is away by then, it gives the running call instead, and goes
   * on trying the write. It never runs the tool again, and never rejects.
   */
  run(job: Job): Promise<EnvelopeRow> {
    return new Promise((answer) => void this.#see(job, answer));
  }

  interrupt(id: string, stop: Stop): void {
    this.#held.get(id)?.execution.interrupt(stop);
  }

  interruptAll(stop: Stop): void {
    for (const id of this.#held.keys()) this.interrupt(id, stop);
  }

  /** Looks for requests to cancel now, rather than at the next poll. */
  wake(): void {
    this.#leases.wake();
  }

  stop(): Promise<void> {
    return this.#leases.stop();
  }

  async #see(job: Job, answer: (row: EnvelopeRow) => void): Promise<void> {
    const { call, token } = job;
    const lost = (error: unknown): void => call.log.error({ err: error }, 'The result could not be stored');
    const share = this.#backlog.share(() => answer(job.row));
    try {
      const execution = new Execution(call, share, this.#states, job.approvedFingerprint);
      this.#held.set(call.id, { token, execution });
      const traced = startSpan(`execute_tool ${call.tool.name}`, call.source);
      const { ending, late } = await inSpan(traced, () => execution.run());
      if (traced)
        endSpan(
          traced,
          { 'gen_ai.operation.name': 'execute_tool', 'gen_ai.tool.name': call.tool.name, 'toolbooth.call.id': call.id },
          ending.code,
        );
      const onAway = (): void => {
        answer(job.row);
        this.#backlog.databaseIsAway();
      };
      answer(await this.#commit(job, ending, onAway));
      late
        ?.then((lateEnding) => (this.#closed.aborted ? undefined : this.#commit(job, lateEnding)))
        .catch(lost)
        .finally(() => share.release());
    } catch (error) {
      // The lease now lapses, and the call becomes unknown.
      lost(error);
      answer(job.row);
    } finally {
      this.#held.delete(call.id);
      share.release();
      job.release();
    }
  }

  async #commit(job: Job, ending: Ending, onAway?: () => void): Promise<EnvelopeRow> {
    const { call, token } = job;
    const stored = storeEnding(ending, call.redactor);
    const write = async (): Promise<EnvelopeRow | undefined> =>
      (await this.#results.write({ id: call.id, token, ending: stored }, stored.outcome.length))
        ? { ...job.row, status: stored.status, error_code: stored.code, outcome: ending.outcome }
        : findCall(this.#services.db, 'id', call.id);
    const row = (await persist(write, this.#closed, onAway)) ?? job.row;
    if (row.status === 'unknown' && stored.status === 'cancelled') {
      // An unknown call can only settle as a success or a failure.
      return this.#commit(job, failure('tool_error', ending.outcome.output), onAway);
    }
    this.#onEnded(row);
    return row;
  }

  async #renew(): Promise<void> {
    if (this.#held.size === 0) return;
    const leases = [...this.#held].map(([id, { token }]) => ({ id, token }));
    const cancelled = await renewLeasesIfHeld(this.#services.db, leases, this.#services.settings.lease_seconds);
    for (const { id, cancel_requested_by: by } of cancelled) this.interrupt(id, { cause: 'cancel', by });
  }
}
