import { randomUUID } from 'node:crypto';
import { Loop } from '../../base/timing/loop.ts';
import { RequestError } from '../../contract/errors.ts';
import { Contact } from '../../db/contact.ts';
import { isInDoubt } from '../../db/database.ts';
import { GroupCommit } from '../../db/group-commit.ts';
import { persist } from '../../db/persistence.ts';
import type { Standing } from '../../policy/budgets.ts';
import { admit, barrierTo, pastBudget, type Stopped } from '../admit/admission.ts';
import { pendingDigestsOf } from '../admit/repeats.ts';
import { type Ending, failure, storeEnding } from '../ending.ts';
import { resumed } from '../invocation.ts';
import { takeoverSeconds } from '../places.ts';
import type { Replica, Runtime } from '../replica.ts';
import type { Release, Slots } from '../slots.ts';
import { refuseCallIfQueued, refuseCallsIfOrphaned } from '../store/end.ts';
import {
  CALLS_OF_A_LANE,
  type Claim,
  claimCallsIfQueued,
  LANES_AT_ONCE,
  type QueuedCall,
  readQueue,
  vouchForLanes,
} from '../store/parked.ts';
import type { CallRow } from '../store/row.ts';
import { startWorkflowIfQueued } from '../store/workflow.ts';
import type { Job, Runner } from './runner.ts';

export interface ClaimerParts {
  slots: Slots;
  runner: Runner;
  closed: AbortSignal;
}

/** Finds the queued calls that this replica can run, admits each once more, and claims it when it has a slot. */
export class Claimer {
  readonly loop: Loop;
  readonly #replica: Replica;
  readonly #parts: ClaimerParts;
  readonly #contact: Contact;
  readonly #claims: GroupCommit<Claim, CallRow | Standing[] | undefined>;
  readonly #beingClaimed = new Set<string>();
  /** Principals with a queued call that waits for a slot. One call each keeps their turn, and leaves room for new calls. */
  readonly #awaitingSlot = new Set<string>();

  constructor(replica: Replica, parts: ClaimerParts) {
    const { db, log, wakeups, settings } = replica;
    this.#replica = replica;
    this.#parts = parts;
    this.#claims = new GroupCommit((claims) => claimCallsIfQueued(db.batches, claims, settings.lease_seconds));
    this.#contact = new Contact(settings.poll_seconds);
    this.loop = new Loop('Looking for queued calls', settings.poll_seconds, log, () => this.#look());
    for (const wakeup of ['queued', 'access', 'runtime'] as const) wakeups.on(wakeup, () => this.loop.wake());
    this.loop.wake();
  }

  async #look(): Promise<void> {
    const { db, access, places, settings } = this.#replica;
    const grace = orphanSeconds(this.#replica);
    for (let after: string | undefined = ''; after !== undefined; ) {
      const lanes: Lane[] = await this.#contact.through(readQueue(db.batches, after));
      if (lanes.length > 0 && access.isStale) await access.refresh();
      const vouched: string[] = [];
      for (const lane of lanes) {
        const [oldest] = lane;
        const barrier = this.#barrierTo(oldest);
        if (barrier?.stop === 'absent') {
          if (oldest.seconds_left <= 0 && this.#contact.hasLasted(grace)) await this.#refuseOrphans(lane, barrier);
          continue;
        }
        // A replica that lacks the place speaks for its calls only as long as a takeover could take.
        const mayRunIt = places.has(oldest.place ?? undefined) || oldest.seconds_overdue < takeoverSeconds(settings);
        if (mayRunIt && db.shared && oldest.seconds_left < grace / 2 + settings.poll_seconds) vouched.push(oldest.lane);
        if (barrier?.stop !== 'paused') this.#begin(lane);
      }
      if (vouched.length > 0) await vouchForLanes(db, vouched, grace + settings.poll_seconds);
      after = lanes[LANES_AT_ONCE - 1]?.[0].lane;
    }
  }

  #barrierTo(call: QueuedCall): Stopped | undefined {
    if (!this.#replica.places.mayGet(call.place ?? undefined)) {
      const gone = 'No replica has the workspace that this call was made for.';
      return { stop: 'absent', ending: failure('stale_approval', gone) };
    }
    // The caller's rights are stored with the rest of the call, so they are left to the claim.
    const caller = { credential: call.credential, principal: { name: call.principal, roles: [], groups: [] } };
    return barrierTo(this.#replica, caller, { name: call.tool_name, fingerprint: call.tool_fingerprint });
  }

  async #refuseOrphans(lane: Lane, { ending }: Stopped): Promise<void> {
    const { db, runtimes, wakeups } = this.#replica;
    const ids = lane.map(({ id }) => id);
    if (!(await refuseCallsIfOrphaned(db, ids, storeEnding(ending, runtimes.current.redactor)))) return;
    wakeups.everywhere('ended');
    this.loop.wake();
  }

  #begin(lane: Lane): void {
    const { log, places, runtimes } = this.#replica;
    const [{ tool_name: name, place, principal }] = lane;
    const tool = runtimes.current.catalog.all.find(name);
    if (tool === undefined || !places.has(place ?? undefined)) return;
    const needsSlot = tool.executor.kind !== 'workflow';
    for (const { id } of lane.filter((call) => !this.#beingClaimed.has(call.id))) {
      if (needsSlot && !this.#parts.slots.hasRoom(principal) && this.#awaitingSlot.has(principal)) return;
      this.#beingClaimed.add(id);
      this.#runWhenThereIsRoom(id, needsSlot ? principal : undefined, lane.length === CALLS_OF_A_LANE)
        .catch((error: unknown) => {
          // A full queue, a shutdown or an outage leaves the call queued for the next look.
          if (!(error instanceof RequestError)) log.error({ err: error, call_id: id }, 'A claim failed');
        })
        .finally(() => this.#beingClaimed.delete(id));
    }
  }

  /** A call that takes a slot has a `principal` here. `hasMore` says that its lane has calls which were not read. */
  async #runWhenThereIsRoom(id: string, principal: string | undefined, hasMore: boolean): Promise<void> {
    const { runtimes, wakeups } = this.#replica;
    const release = principal === undefined ? (): void => {} : await this.#takeSlot(principal);
    let isRunning = false;
    try {
      await runtimes.using(async (runtime) => {
        const claimed = await this.#claim(runtime, id);
        if (claimed === 'not claimed') return;
        if (hasMore) this.loop.wake();
        if (claimed === 'settled') return wakeups.everywhere('ended');
        isRunning = true;
        await this.#parts.runner.run({ ...claimed, release });
        // The runner has told the requests that wait here.
        wakeups.here('workflow');
        wakeups.elsewhere('ended');
      });
    } finally {
      if (!isRunning) release();
    }
  }

  async #takeSlot(principal: string): Promise<Release> {
    const { slots } = this.#parts;
    if (slots.hasRoom(principal)) return slots.take(principal, () => 0);
    this.#awaitingSlot.add(principal);
    const release = await slots.take(principal, () => 0).finally(() => this.#awaitingSlot.delete(principal));
    this.loop.wake();
    return release;
  }

  /** A call is `settled` if it was refused or started as a workflow, and `not claimed` if it stays queued or another replica took it. */
  async #claim(runtime: Runtime, id: string): Promise<Omit<Job, 'release'> | 'settled' | 'not claimed'> {
    const { db, reads, places, runtimes } = this.#replica;
    const parked = await reads.waiting(id);
    const call = parked && resumed(this.#replica, runtime, parked);
    if (parked === undefined || call === undefined) return 'not claimed';
    // The call is left to the replica that has its home.
    const lost = await call.where.locate();
    if (lost === undefined && !places.has(call.where.place)) return 'not claimed';
    const admission = lost
      ? ({ stop: 'refused', ending: lost } as const)
      : await admit(call, parked.hold ? { kind: 'start', held: parked } : { kind: 'handed' });
    if (runtimes.isOutdated(runtime)) return 'not claimed';
    const refuse = (ending: Ending): Promise<'settled'> =>
      refuseCallIfQueued(db, id, storeEnding(ending, call.redactor)).then(() => 'settled');
    if (admission.stop === 'refused') return refuse(admission.ending);
    if (admission.stop !== undefined || !places.has(call.where.place)) return 'not claimed';
    // A preview that another replica took lacks the fingerprint that the handler needs.
    if (admission.preview && admission.preview.rawFingerprint === undefined) return 'not claimed';
    // Its rate limits counted it when it was made.
    const charges = admission.verdict.charges?.filter(({ budget }) => !budget.rate);
    if (call.tool.executor.kind === 'workflow') {
      const standings = await startWorkflowIfQueued(db, { id, charges }, pendingDigestsOf(call)[0]);
      return standings ? refuse(pastBudget(admission, standings)) : 'settled';
    }
    const token = randomUUID();
    const row = await this.#claims.write({ id, token, charges }, 0).catch((error: unknown) => {
      if (!isInDoubt(error)) throw error;
      // Only the token can tell whether the claim committed.
      return persist(() => reads.byId(id), this.#parts.closed);
    });
    if (Array.isArray(row)) return refuse(pastBudget(admission, row));
    if (row?.status !== 'running' || row.token !== token) return 'not claimed';
    return {
      call,
      row,
      token,
      approvedFingerprint: admission.preview?.rawFingerprint,
      isCharged: Boolean(charges?.length),
    };
  }
}

type Lane = [QueuedCall, ...QueuedCall[]];

/** With the embedded database there is no other replica to wait for. */
export function orphanSeconds({ db, settings }: Pick<Replica, 'db' | 'settings'>): number {
  return db.shared ? settings.orphan_seconds : 0;
}
