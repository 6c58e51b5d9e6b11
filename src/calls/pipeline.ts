import { setMaxListeners } from 'node:events';
import { type Caller, requireRole } from '../access/caller.ts';
import type { Loop } from '../base/timing/loop.ts';
import { within } from '../base/timing/within.ts';
import { WAIT_TOOL } from '../catalog/catalog.ts';
import { type Call, type Envelope, isOpen, type PolicyCheck, type Resolution } from '../contract/call.ts';
import { RequestError } from '../contract/errors.ts';
import { assess, identify, policyCheckOf } from './admit/assess.ts';
import { answerHook, type HookErrand } from './admit/errands.ts';
import { Recorder, type Replacement } from './admit/recorder.ts';
import { Submitter } from './admit/submitter.ts';
import { failure, inPersonsWords, type StoredEnding, storeEnding } from './ending.ts';
import { serveErrands } from './errands.ts';
import { carryOut, type Order } from './homes/oversight.ts';
import { toldOfPause } from './paused.ts';
import type { Replica, Runtime } from './replica.ts';
import { Claimer } from './run/claimer.ts';
import { describeStop } from './run/deadline.ts';
import { Runner } from './run/runner.ts';
import { startSweeper } from './run/sweeper.ts';
import { type SlotPools, Slots } from './slots.ts';
import {
  cancelCallIfOnlyAskedBy,
  cancelCallIfWaiting,
  endWorkOfRevokedKeys,
  joinCallIfWaiting,
  reapLeases,
  resolveCallIfUnknown,
} from './store/end.ts';
import { notFound } from './store/read.ts';
import { maySee } from './store/sight.ts';
import { type CallRow, callOf, type EnvelopeRow, envelopeOf } from './store/row.ts';
import { requestCancelIfRunning } from './store/running.ts';
import { ITS_WORKFLOW, requestCancelIfWorkflow } from './store/workflow.ts';
import type { Submission } from './submission.ts';
import { type Wait, Waiters } from './waiters.ts';

/** How long, at shutdown, the results of interrupted tools have to commit. */
const FLUSH_SECONDS = 3;

function cancelledBy(by: string, { redactor }: Runtime): StoredEnding {
  const happened = `${describeStop({ cause: 'cancel', by })} Nothing ran.`;
  return storeEnding({ ...failure('cancelled', happened), actor: by }, redactor);
}

/** Every door's one way to make, read, cancel and resolve calls. */
export class Pipeline {
  readonly #replica: Replica;
  readonly #closing = new AbortController();
  readonly #pools: SlotPools;
  readonly #waiters: Waiters;
  readonly #runner: Runner;
  readonly #submitter: Submitter;
  readonly #claimer: Claimer;
  readonly #loops: Loop[];
  #idle: Promise<unknown> | undefined;

  static async start(replica: Replica): Promise<Pipeline> {
    if (!replica.db.shared) await reapLeases(replica.db, replica.runtimes.current.redactor, 'every');
    return new Pipeline(replica);
  }

  private constructor(replica: Replica) {
    const { settings } = replica;
    const closed = this.#closing.signal;
    // In an outage, every result that waits to be stored listens to it.
    setMaxListeners(0, closed);
    const pools = { intake: new Slots(settings), running: new Slots(settings), waiting: new Slots(settings) };
    const [recorder, waiters] = [new Recorder(replica, closed), new Waiters(replica)];
    const runner = new Runner(replica, { recorder, waiters, closed });
    this.#replica = replica;
    this.#pools = pools;
    this.#waiters = waiters;
    this.#runner = runner;
    this.#submitter = new Submitter(replica, { pools, recorder, runner, waiters });
    this.#claimer = new Claimer(replica, { slots: pools.running, runner, closed });
    const answer = (errand: HookErrand | Order): Promise<object> =>
      'hook' in errand ? answerHook(replica, errand) : carryOut(replica, errand);
    this.#loops = [startSweeper(replica), serveErrands(replica, answer)];
  }

  get load(): Slots['load'] {
    return this.#pools.running.load;
  }

  get draining(): boolean {
    return this.#idle !== undefined;
  }

  /** With no `wait`, an allowed call answers when it has finished, and any other at once. */
  async execute(caller: Caller, submission: Submission, wait?: Wait): Promise<Envelope> {
    requireRole(caller, 'agent');
    const { row, finished, isHeld, isHandedOver, replacement } = await this.#submitter.submit(caller, submission);
    if (row.status === 'pending' && !isHeld && !(await this.#join(row.id)))
      return this.execute(caller, submission, wait);
    if (isHandedOver) return this.#follow(row, wait, replacement);
    // `wait_for_call` has been given the door's time limit, and keeps to it by itself.
    const keepsTime = finished && submission.longestWait !== undefined && row.tool_name === WAIT_TOOL;
    return this.#told(
      wait === undefined || keepsTime ? ((await finished) ?? row) : await this.#waiters.until(row, wait, finished),
    );
  }

  /** Settles once the step is on record. */
  async submitStep(caller: Caller, submission: Submission): Promise<void> {
    const { wakeups } = this.#replica;
    requireRole(caller, 'agent');
    const { finished } = await this.#submitter.submit(caller, submission);
    wakeups.here('workflow');
    void finished?.then(() => wakeups.here('workflow'));
  }

  async check(caller: Caller, submission: Submission): Promise<PolicyCheck> {
    const replica = this.#replica;
    const leave = await this.#pools.intake.take(caller.principal.name, () => JSON.stringify(submission).length);
    const checking = async (): Promise<PolicyCheck> => {
      const identified = identify(replica, replica.newId(), caller, submission);
      return policyCheckOf(await assess(replica, caller, submission, identified, 'trial'));
    };
    return replica.runtimes.using(checking).finally(leave);
  }

  /** A call that the caller may not see looks like one that does not exist. */
  async read(caller: Caller, id: string): Promise<CallRow> {
    const { db, reads, runtimes } = this.#replica;
    const row = await reads.byId(id);
    if (row !== undefined && (await maySee(db, runtimes.current.catalog, caller, row))) return row;
    throw notFound('call', id);
  }

  async get(caller: Caller, id: string, wait?: Wait): Promise<Call> {
    const row = await this.#waiters.untilWhole(await this.read(caller, id), wait);
    return toldOfPause(this.#replica, row, callOf(row));
  }

  async settled(row: EnvelopeRow, wait: Wait | undefined): Promise<Envelope> {
    return this.#told(await this.#waiters.until(row, wait));
  }

  /** Ends the grants and the waiting calls of keys that have just been revoked. */
  async afterRevoking(): Promise<void> {
    const { db, runtimes, wakeups } = this.#replica;
    if (await endWorkOfRevokedKeys(db, runtimes.current.redactor)) wakeups.everywhere('ended');
  }

  async cancel(caller: Caller, id: string): Promise<Call> {
    const { settings } = this.#replica;
    const row = await this.read(caller, id);
    const by = caller.principal.name;
    if (row.principal !== by) requireRole(caller, 'admin');
    if (!isOpen(row.status)) return callOf(row);
    const cancelled = await this.stop(row.id, by);
    return cancelled
      ? callOf(cancelled)
      : this.get(caller, id, { seconds: settings.poll_seconds + settings.abort_grace_seconds + 1 });
  }

  /** Cancels the held call that an MCP request made, unless it has been decided or another request has joined it. */
  async withdraw({ principal: { name: by } }: Caller, request: string): Promise<void> {
    const { db, runtimes, wakeups } = this.#replica;
    if (await cancelCallIfOnlyAskedBy(db, request, cancelledBy(by, runtimes.current))) wakeups.everywhere('ended');
  }

  /** Gives the call if that has ended it. One that is under way is told to stop. */
  async stop(id: string, by: string): Promise<CallRow | undefined> {
    const { db, runtimes, wakeups } = this.#replica;
    const cancelled = await cancelCallIfWaiting(db, id, cancelledBy(by, runtimes.current));
    if (cancelled !== undefined || (await requestCancelIfWorkflow(db, id, by))) {
      wakeups.everywhere('ended');
      return cancelled;
    }
    // After a failure, a step that is under way may finish, since stopping it could leave its work half done.
    if (by === ITS_WORKFLOW) return undefined;
    await requestCancelIfRunning(db, id, by);
    this.#runner.interrupt(id, { cause: 'cancel', by });
    wakeups.everywhere('cancel');
    return undefined;
  }

  async resolve(caller: Caller, id: string, { status, reason }: Resolution): Promise<Call> {
    requireRole(caller, 'admin');
    const { redactor, scrubber, catalog } = this.#replica.runtimes.current;
    if (reason.trim() === '') throw new RequestError('invalid_request', 'Invalid body: reason: say how you know.');
    const row = await this.read(caller, id);
    const actor = caller.principal.name;
    const found = `${actor} checked, and found that the call ${status}: ${scrubber.text(reason)}`;
    const { mask } = catalog.all.find(row.tool_name) ?? {};
    const ending = inPersonsWords(status === 'succeeded' ? null : 'tool_error', found, mask);
    ending.outcome.metadata.resolved_by = actor;
    const stored = storeEnding({ ...ending, actor, event: 'resolved', eventMetadata: { status, reason } }, redactor);
    const resolved = await resolveCallIfUnknown(this.#replica.db, row.id, stored);
    if (resolved !== undefined) return callOf(resolved);
    const call = envelopeOf(await this.read(caller, id));
    throw new RequestError('not_unknown', `Only an unknown call can be resolved, and this one is ${call.status}.`, {
      call,
    });
  }

  /** Answers the requests that wait for a call, and lets no other wait. Gives a way to undo the latter. */
  suspendWaiting(): () => void {
    return this.#waiters.suspend();
  }

  /** Takes no more work and releases waiting requests. Running calls have this long to end, then are told to stop. */
  async close(seconds: number): Promise<void> {
    const pools = Object.values(this.#pools).map((pool: Slots) => pool.close());
    const idle = (this.#idle ??= Promise.all([...pools, this.#waiters.close(), this.#claimer.loop.stop()]));
    if ((await within(seconds, idle)) === undefined) {
      this.#runner.interruptAll({ cause: 'shutdown' });
      await within(this.#replica.settings.abort_grace_seconds + FLUSH_SECONDS, idle);
    }
    this.#closing.abort(new Error('the server has shut down'));
    await Promise.all([this.#runner, ...this.#loops].map((each) => each.stop()));
  }

  #told(row: EnvelopeRow): Envelope {
    return toldOfPause(this.#replica, row, envelopeOf(row));
  }

  /** False if the call was cancelled just as this request found it. A client that sends a broken request again causes both at once. */
  async #join(id: string): Promise<boolean> {
    const { db, reads } = this.#replica;
    return (await joinCallIfWaiting(db, id)) || (await reads.byId(id))?.status !== 'cancelled';
  }

  /** Waits for a call that was handed over. If its commit was in doubt, another call may turn out to stand for it. */
  async #follow(row: EnvelopeRow, wait: Wait | undefined, replacement: Replacement | undefined): Promise<Envelope> {
    const began = performance.now();
    let other: Awaited<Replacement>;
    void replacement?.then((found) => {
      other = found;
      if (found !== undefined) this.#waiters.ended(row.id);
    });
    const own = await this.settled(row, wait ?? { seconds: this.#replica.limits.max_tool_seconds, untilPending: true });
    if (other === undefined) return own;
    if (other instanceof RequestError) throw other;
    const spent = (performance.now() - began) / 1000;
    return this.settled(other, wait && { ...wait, seconds: Math.max(0, wait.seconds - spent) });
  }
}
