import { setMaxListeners } from 'node:events';
import type { Caller } from '../access/keyring.ts';
import { requireRole } from '../access/roles.ts';
import { WAIT_TOOL } from '../catalog/catalog.ts';
import { type Call, type Envelope, isOpen, type PolicyCheck, type Resolution } from '../contract/call.ts';
import { RequestError } from '../contract/errors.ts';
import type { Hint } from '../db/database.ts';
import type { Loop } from '../base/timing/loop.ts';
import { within } from '../base/timing/within.ts';
import type { Conversation } from '../sdk/context.ts';
import { assess, identify, policyCheckOf } from './admit/assess.ts';
import { describeStop } from './run/deadline.ts';
import { failure, storeEnding, success } from './ending.ts';
import { Claimer } from './run/claimer.ts';
import { startSweeper } from './run/sweeper.ts';
import { isOwn, readCallAs } from './store/read.ts';
import type { Replacement } from './admit/recorder.ts';
import { type CallRow, callOf, type EnvelopeRow, envelopeOf } from './store/row.ts';
import { Runner } from './run/runner.ts';
import type { Services } from './services.ts';
import { Slots } from './slots.ts';
import type { Submission } from './submission.ts';
import { type Lanes, Submitter } from './admit/submitter.ts';
import { cancelCallIfWaiting, requestCancelIfRunning } from './store/cancel.ts';
import { reapEveryLease } from './store/lapse.ts';
import { resolveCallIfUnknown } from './store/resolve.ts';
import { endWorkOfRevokedKeys } from './store/revoke.ts';
import { ITS_WORKFLOW, requestCancelIfWorkflow } from './store/workflow.ts';
import { type Wait, Waiters } from './waiters.ts';

/** How long, at shutdown, the results of interrupted tools have to commit. */
const FLUSH_SECONDS = 3;

/** Every door's one way to make, read, cancel and resolve calls. */
export class Pipeline {
  readonly #services: Services;
  readonly #closing = new AbortController();
  readonly #lanes: Lanes;
  readonly #waiters: Waiters;
  readonly #runner: Runner;
  readonly #submitter: Submitter;
  readonly #claimer: Claimer;
  readonly #sweeper: Loop;
  #idle: Promise<unknown> | undefined;
  /** Is told when this replica has changed a call that a workflow may be following. */
  onMoved: (() => void) | undefined;

  static async start(services: Services): Promise<Pipeline> {
    if (!services.db.shared) await reapEveryLease(services.db, services.redactor);
    return new Pipeline(services);
  }

  private constructor(services: Services) {
    const { db, settings } = services;
    const closed = this.#closing.signal;
    // In an outage, every result that waits to be stored listens to it.
    setMaxListeners(0, closed);
    this.#services = services;
    this.#lanes = { intake: new Slots(settings), running: new Slots(settings), waiting: new Slots(settings) };
    this.#waiters = new Waiters(services);
    this.#runner = new Runner(services, closed, (row) => this.#waiters.ended(row.id, row));
    this.#submitter = new Submitter(services, this.#lanes, this.#runner, closed);
    const onEnded = (): void => this.announce('ended');
    this.#claimer = new Claimer(services, { slots: this.#lanes.running, runner: this.#runner, closed, onEnded });
    this.#sweeper = startSweeper(services, onEnded);
    db.onHint((hint) => this.#heed(hint));
  }

  get load(): Slots['load'] {
    return this.#lanes.running.load;
  }

  get draining(): boolean {
    return this.#idle !== undefined;
  }

  /** With no `wait`, an allowed call answers when it has finished, and any other at once. */
  async execute(caller: Caller, submission: Submission, wait?: Wait): Promise<Envelope> {
    requireRole(caller, 'agent');
    const { row, finished, isFollowed, replacement } = await this.#submitter.submit(caller, submission);
    if (isFollowed) return this.#follow(row, wait, replacement);
    // The tool that waits has been told the door's limit, and keeps it itself.
    const keepsTime = finished && submission.longestWait !== undefined && row.tool_name === WAIT_TOOL;
    return envelopeOf(
      wait === undefined || keepsTime ? ((await finished) ?? row) : await this.#waiters.until(row, wait, finished),
    );
  }

  /** Settles once the step is on record. */
  async submitStep(caller: Caller, submission: Submission): Promise<void> {
    requireRole(caller, 'agent');
    const { finished } = await this.#submitter.submit(caller, submission);
    this.onMoved?.();
    void finished?.then(() => this.onMoved?.());
  }

  async check(caller: Caller, submission: Submission): Promise<PolicyCheck> {
    const leave = await this.#lanes.intake.take(caller.principal.name, () => JSON.stringify(submission).length);
    try {
      const subject = identify(this.#services, this.#services.newId(), caller, submission);
      return policyCheckOf(await assess(this.#services, caller, submission, subject, 'trial'));
    } finally {
      leave();
    }
  }

  async get(caller: Caller, id: string, wait?: Wait): Promise<Call> {
    return callOf(await this.#waiters.until(await readCallAs(this.#services, caller.principal, id), wait));
  }

  async settled(row: EnvelopeRow, wait: Wait | undefined): Promise<Envelope> {
    return envelopeOf(await this.#waiters.until(row, wait));
  }

  /** Undefined unless the call is of this very conversation. */
  async awaitOwn(asker: Conversation, id: string, wait: Wait): Promise<Envelope | undefined> {
    const row = await this.#services.readCall(id);
    return row && isOwn(row, asker) ? this.settled(row, wait) : undefined;
  }

  /** Ends the grants and the waiting calls of keys that have just been revoked. */
  async afterRevoking(): Promise<void> {
    const { db, redactor } = this.#services;
    if (await endWorkOfRevokedKeys(db, redactor)) this.announce('ended');
  }

  async cancel(caller: Caller, id: string): Promise<Call> {
    const { settings } = this.#services;
    const row = await readCallAs(this.#services, caller.principal, id);
    const by = caller.principal.name;
    if (row.principal !== by) requireRole(caller, 'admin');
    if (!isOpen(row.status)) return callOf(row);
    const cancelled = await this.stop(row.id, by);
    return cancelled
      ? callOf(cancelled)
      : this.get(caller, id, { seconds: settings.poll_seconds + settings.abort_grace_seconds + 1 });
  }

  /** Gives the call if that has ended it. One that is under way is told to stop. */
  async stop(id: string, by: string): Promise<CallRow | undefined> {
    const { db, redactor } = this.#services;
    const stop = { cause: 'cancel', by } as const;
    const ending = { ...failure('cancelled', `${describeStop(stop)} Nothing ran.`), actor: by };
    const cancelled = await cancelCallIfWaiting(db, id, storeEnding(ending, redactor));
    if (cancelled !== undefined || (await requestCancelIfWorkflow(db, id, by))) {
      this.announce('ended');
      return cancelled;
    }
    // After a failure, a step that is under way may finish: stopping it could leave its work half done.
    if (by === ITS_WORKFLOW) return undefined;
    await requestCancelIfRunning(db, id, by);
    this.#runner.interrupt(id, stop);
    db.hint('cancel');
    return undefined;
  }

  async resolve(caller: Caller, id: string, { status, reason }: Resolution): Promise<Call> {
    requireRole(caller, 'admin');
    const { db, redactor, scrubber } = this.#services;
    const row = await readCallAs(this.#services, caller.principal, id);
    const actor = caller.principal.name;
    const found = `${actor} checked, and found that the call ${status}: ${scrubber.text(reason)}`;
    const ending = status === 'succeeded' ? success(found) : failure('tool_error', found);
    ending.outcome.metadata = { resolved_by: actor };
    const stored = storeEnding({ ...ending, actor, event: 'resolved', eventMetadata: { status, reason } }, redactor);
    const resolved = await resolveCallIfUnknown(db, row.id, stored);
    if (resolved !== undefined) return callOf(resolved);
    const call = envelopeOf(await readCallAs(this.#services, caller.principal, id));
    throw new RequestError('not_unknown', `Only an unknown call can be resolved, and this one is ${call.status}.`, {
      call,
    });
  }

  /** Tells this replica and the others that a held call has changed. Polling would find that too, later. */
  announce(hint: Hint): void {
    this.#heed(hint);
    this.onMoved?.();
    this.#services.db.hint(hint);
  }

  /** Answers the requests that are waiting for a call now. */
  releaseWaiting(): void {
    this.#waiters.release();
  }

  /** Takes no more work and releases waiting requests. Running calls have this long to end, then are told to stop. */
  async close(seconds: number): Promise<void> {
    const { intake, running, waiting } = this.#lanes;
    this.#idle ??= Promise.all([
      intake.close(),
      running.close(),
      waiting.close(),
      this.#waiters.close(),
      this.#claimer.loop.stop(),
    ]);
    const idle = this.#idle;
    if ((await within(seconds, idle)) === undefined) {
      this.#runner.interruptAll({ cause: 'shutdown' });
      await within(this.#services.settings.abort_grace_seconds + FLUSH_SECONDS, idle);
    }
    this.#closing.abort(new Error('the server has shut down'));
    await Promise.all([this.#runner.stop(), this.#sweeper.stop()]);
  }

  async #follow(row: EnvelopeRow, wait: Wait | undefined, replacement: Replacement | undefined): Promise<Envelope> {
    const began = performance.now();
    let other: Awaited<Replacement>;
    this.onMoved?.();
    void replacement?.then((found) => {
      other = found;
      if (found !== undefined) this.#waiters.ended(row.id);
    });
    const own = await this.settled(
      row,
      wait ?? { seconds: this.#services.limits.max_tool_seconds, untilPending: true },
    );
    if (other === undefined) return own;
    if (other instanceof RequestError) throw other;
    const spent = (performance.now() - began) / 1000;
    return this.settled(other, wait && { ...wait, seconds: Math.max(0, wait.seconds - spent) });
  }

  #heed(hint: string): void {
    if (hint === 'queued' || hint === 'access') this.#claimer.loop.wake();
    else if (hint === 'ended') this.#waiters.wake();
    else if (hint === 'cancel') this.#runner.wake();
  }
}
