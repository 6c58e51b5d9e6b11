import type { Soon } from '../../base/timing/soon.ts';
import { endSpan, inSpan, startSpan } from '../../base/log/tracing.ts';
import { Loop } from '../../base/timing/loop.ts';
import type { OwnCalls } from '../../catalog/entry.ts';
import { persist, persistAfter } from '../../db/persistence.ts';
import type { Tool } from '../../sdk/define-tool.ts';
import { noteRead } from '../admit/gate.ts';
import type { Recorder } from '../admit/recorder.ts';
import { type Ending, failure, storeEnding } from '../ending.ts';
import type { Invocation } from '../invocation.ts';
import { toldOfPause } from '../paused.ts';
import type { Replica } from '../replica.ts';
import type { Release } from '../slots.ts';
import { isOwn } from '../store/read.ts';
import { type CallRow, type EnvelopeRow, envelopeOf } from '../store/row.ts';
import { type Lease, renewLeasesIfHeld } from '../store/running.ts';
import type { Waiters } from '../waiters.ts';
import { Backlog } from './backlog.ts';
import type { Stop } from './deadline.ts';
import { Execution } from './execution.ts';
import { wholeOutputOf } from './long-output.ts';
import { States } from './state.ts';

/** A call whose `running` row has committed with this replica's token. */
export interface Job {
  call: Invocation;
  row: EnvelopeRow;
  token: string;
  approvedFingerprint?: string | undefined;
  /** Whether its start took anything from a budget. */
  isCharged: boolean;
  /** Called once the result has committed. */
  release: Release;
}

export interface RunnerParts {
  recorder: Recorder;
  waiters: Waiters;
  closed: AbortSignal;
}

type Needs = Pick<Replica, 'db' | 'reads' | 'log' | 'runtimes' | 'access' | 'wakeups' | 'limits' | 'settings'>;

/** Runs the calls that this replica holds, keeps their leases, and commits their results. */
export class Runner {
  readonly #replica: Needs;
  readonly #parts: RunnerParts;
  /** This is a list, because a busy Map keeps what has left it alive for long enough to reach V8's old space. */
  readonly #held: (Lease & { execution: Execution })[] = [];
  readonly #leases: Loop;
  readonly #states: States;
  readonly #backlog: Backlog;

  constructor(replica: Needs, parts: RunnerParts) {
    const { db, log, wakeups, limits, settings } = replica;
    this.#replica = replica;
    this.#parts = parts;
    this.#backlog = new Backlog(2 * limits.data_bytes);
    this.#states = new States(db, parts.closed);
    const seconds = Math.min(settings.poll_seconds, settings.lease_seconds / 4);
    this.#leases = new Loop('Renewing leases', seconds, log, () => this.#renew());
    wakeups.on('cancel', () => this.#leases.wake());
  }

  /**
   * Gives the call as its result left it. If the database is away by then, it gives the running call instead, and goes
   * on trying the write. It never runs the tool again, and never rejects. The call's runtime must be pinned when this is called.
   */
  run(job: Job): Promise<EnvelopeRow> {
    return new Promise((answer) => void this.#runAndCommit(job, answer));
  }

  interrupt(id: string, stop: Stop): void {
    this.#held.find((held) => held.id === id)?.execution.interrupt(stop);
  }

  interruptAll(stop: Stop): void {
    for (const { execution } of this.#held) execution.interrupt(stop);
  }

  stop(): Promise<void> {
    return this.#leases.stop();
  }

  async #runAndCommit(job: Job, answer: (row: EnvelopeRow) => void): Promise<void> {
    const { call, token, approvedFingerprint } = job;
    const { runtimes } = this.#replica;
    const lost = (error: unknown): void => call.log.error({ err: error }, 'The result could not be stored');
    const share = this.#backlog.share(() => answer(job.row));
    runtimes.pin(call.runtime);
    try {
      const execution = new Execution(
        { call, handler: this.#handlerOf(call), approvedFingerprint },
        share,
        this.#states,
      );
      this.#held.push({ id: call.id, token, execution });
      const traced = startSpan(`execute_tool ${call.tool.name}`, call.source);
      const running = inSpan(traced, () => execution.run());
      const { ending, late } = running instanceof Promise ? await running : running;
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
        ?.then((lateEnding) => (this.#parts.closed.aborted ? undefined : this.#commit(job, lateEnding)))
        .catch(lost)
        .finally(() => share.release());
    } catch (error) {
      // The lease now lapses, and the call becomes unknown.
      lost(error);
      answer(job.row);
    } finally {
      const at = this.#held.findIndex(({ id }) => id === call.id);
      if (at >= 0) this.#held.splice(at, 1);
      runtimes.unpin(call.runtime);
      share.release();
      job.release();
    }
  }

  #handlerOf(call: Invocation): Tool['run'] {
    const { executor } = call.tool;
    if (!('run' in executor)) throw new TypeError(`a ${executor.kind} has no handler`);
    if (executor.kind === 'function' || executor.kind === 'upstream') return executor.run;
    return (args, ctx) => executor.run(args, ctx, this.#ownCallsOf(call));
  }

  #ownCallsOf(call: Invocation): OwnCalls {
    const { reads } = this.#replica;
    // A workflow's steps keep what its own mask hides.
    const isUnderMask = async ({ parent_id: id }: CallRow): Promise<boolean> => {
      const parent = id === null || !call.runtime.catalog.hasMasks ? undefined : await reads.byId(id);
      return (
        parent !== undefined &&
        (call.runtime.catalog.all.find(parent.tool_name)?.mask !== undefined || isUnderMask(parent))
      );
    };
    const find = (id: string): Promise<EnvelopeRow | undefined> =>
      reads.byId(id).then(async (row) => (row && isOwn(row, call) && !(await isUnderMask(row)) ? row : undefined));
    return {
      selection: call.selection,
      outputOf: (id) => find(id).then((row) => row && row.outcome && wholeOutputOf(row.outcome)),
      waitFor: async (id, wait) => {
        const row = await find(id);
        const last = row && (await this.#parts.waiters.until(row, wait));
        return last && toldOfPause(this.#replica, last, envelopeOf(last));
      },
      // The model may never see what a workflow's step was shown.
      noteShown: async (tools) => (call.step ? undefined : noteRead(this.#replica, call.audience, tools)),
    };
  }

  #commit(job: Job, ending: Ending, onAway?: () => void): Promise<EnvelopeRow> {
    const { call, token } = job;
    const { recorder, waiters, closed } = this.#parts;
    const finish = Object.assign(storeEnding(ending, call.redactor), { id: call.id, token });
    const ended = (row: EnvelopeRow): EnvelopeRow => {
      waiters.ended(row.id, row);
      return row;
    };
    const settle = (isStored: unknown): Soon<EnvelopeRow> => {
      if (isStored)
        return ended({ ...job.row, status: finish.status, error_code: ending.code, outcome: ending.outcome });
      return persist(() => this.#replica.reads.byId(call.id), closed, onAway).then((row) =>
        // An unknown call can only settle as a success or a failure.
        row?.status === 'unknown' && finish.status === 'cancelled'
          ? this.#commit(job, asFailure(ending), onAway)
          : ended(row ?? job.row),
      );
    };
    const write = (): Promise<unknown> => recorder.finish(finish, job.isCharged);
    return write().then(settle, (error: unknown) => persistAfter(error, write, closed, onAway).then(settle));
  }

  async #renew(): Promise<void> {
    if (this.#held.length === 0) return;
    const leases = this.#held.map(({ id, token }) => ({ id, token }));
    const cancelled = await renewLeasesIfHeld(this.#replica.db, leases, this.#replica.settings.lease_seconds);
    for (const { id, cancel_requested_by: by } of cancelled) this.interrupt(id, { cause: 'cancel', by });
  }
}

function asFailure({ outcome: { output, may_have_acted: mayHaveActed } }: Ending): Ending {
  const ending = failure('tool_error', output);
  ending.outcome.may_have_acted = mayHaveActed;
  return ending;
}
