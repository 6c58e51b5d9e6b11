import { RequestError } from '../../contract/errors.ts';
import { DatabaseUnavailable, isInDoubt } from '../../db/database.ts';
import { GroupCommit } from '../../db/group-commit.ts';
import { persist } from '../../db/persistence.ts';
import type { Charge, Standing } from '../../policy/budgets.ts';
import type { Replica } from '../replica.ts';
import {
  type AllowedCall,
  type Charged,
  type Created,
  type Finish,
  type HandedCall,
  type HeldCall,
  handOverCalls,
  holdCalls,
  isFinish,
  type NewCall,
  type RefusedCall,
  refuseCalls,
  startAndFinishCalls,
} from '../store/create.ts';
import { endCallWithoutEffectIfHeld, withdrawCallIfUnstarted } from '../store/end.ts';
import type { CallRow } from '../store/row.ts';
import { findRepeated, type CallIdentity } from './repeats.ts';

/** For a call whose commit is in doubt: the call or the refusal that turns out to take its place, if any does. */
export type Replacement = Promise<CallRow | RequestError | undefined>;

/** The call was created at this time, or another call stands for it. */
export type Recorded = { createdAt: Date; existing?: undefined; replacement?: Replacement } | { existing: CallRow };
/** Nothing was stored if a budget or a rate limit refused the call. This then says how they all stand. */
export type Attempted = Recorded | Standing[];

type Parts = Pick<Replica, 'db' | 'reads' | 'log' | 'runtimes'>;
/** One try at committing a new call. */
type Write = () => Promise<Created>;
type LateRefusal = (standings: Standing[]) => RefusedCall;
type Charges = readonly Charge[] | undefined;

/** Commits new calls and results in batches, and finds out what happened when a new call was not simply created. */
export class Recorder {
  readonly #replica: Parts;
  readonly #closed: AbortSignal;
  readonly #running: GroupCommit<Charged<AllowedCall> | Finish, Created>;
  readonly #held: GroupCommit<Charged<HeldCall>, Created>;
  readonly #handed: GroupCommit<Charged<HandedCall>, Created>;
  readonly #refused: GroupCommit<Charged<RefusedCall>, Created>;

  constructor(replica: Parts, closed: AbortSignal) {
    const { db } = replica;
    this.#replica = replica;
    this.#closed = closed;
    this.#running = new GroupCommit((writes) => startAndFinishCalls(db.batches, writes), isFinish);
    this.#held = new GroupCommit((calls) => holdCalls(db.batches, calls));
    this.#handed = new GroupCommit((calls) => handOverCalls(db.batches, calls));
    this.#refused = new GroupCommit((calls) => refuseCalls(db.batches, calls));
  }

  start(call: AllowedCall, identity: CallIdentity, charges: Charges): Promise<Attempted> {
    return this.#record(call, identity, () => this.#running.write({ call, charges }, call.arguments.length));
  }

  hold(call: HeldCall, identity: CallIdentity, charges: Charges): Promise<Attempted> {
    const size = 2 * call.arguments.length + call.hold.length;
    return this.#record(call, identity, () => this.#held.write({ call, charges }, size));
  }

  /** `lateRefusal` is stored if a budget refuses the call only after it has been answered as open. */
  handOver(call: HandedCall, identity: CallIdentity, charges: Charges, lateRefusal: LateRefusal): Promise<Attempted> {
    const write: Write = () => this.#handed.write({ call, charges }, 2 * call.arguments.length);
    return this.#record(call, identity, write, lateRefusal);
  }

  async refuse(call: RefusedCall, identity: CallIdentity): Promise<Recorded> {
    const size = call.arguments.length + call.outcome.length;
    const recorded = await this.#record(call, identity, () => this.#refused.write({ call }, size));
    if (Array.isArray(recorded)) throw new Error('a refusal has no charges, and yet one did not fit');
    return recorded;
  }

  /** Truthy if the token was still good, so that the result is stored. */
  finish(finish: Finish, isCharged: boolean): Promise<unknown> {
    if (finish.error_code === 'stale_approval' || (isCharged && finish.gives_back))
      return endCallWithoutEffectIfHeld(this.#replica.db, finish);
    return this.#running.write(finish, finish.outcome.length);
  }

  /** Only a call that another replica may start has a `lateRefusal`. */
  #record(call: NewCall, identity: CallIdentity, write: Write, lateRefusal?: LateRefusal): Promise<Attempted> {
    const again = (): Promise<Attempted> => this.#record(call, identity, write, lateRefusal);
    return write().then(
      (created) =>
        created ? attempted(created) : this.#whatWasInTheWay(call, identity).then((found) => found ?? again()),
      (error: unknown) => {
        if (!isInDoubt(error)) throw error;
        return this.#retry(call, identity, write).catch((second: unknown) => {
          if (lateRefusal) return this.#answerOpenAndRetry(call, identity, write, lateRefusal);
          this.#withdraw(call.id);
          throw second;
        });
      },
    );
  }

  /** For a call whose first insert got no answer. The insert is safe to repeat, and waits for the first if that is on its way. */
  async #retry(call: NewCall, identity: CallIdentity, write: Write): Promise<Attempted> {
    for (;;) {
      const created = await write();
      if (created !== undefined) return attempted(created);
      const own = await this.#replica.reads.byId(call.id);
      // A lease that lapsed meanwhile has made the call unknown, and it must not start.
      if (own !== undefined) return isUntouched(own) ? { createdAt: own.created_at } : { existing: own };
      const found = await this.#whatWasInTheWay(call, identity);
      if (found !== undefined) return found;
    }
  }

  /** Undefined if the call that was in the way has been decided or withdrawn since, so that the insert can be tried again. */
  async #whatWasInTheWay(call: NewCall, identity: CallIdentity): Promise<Recorded | undefined> {
    if ((identity.keyed ?? identity.pendingDigest) === undefined)
      throw new Error('a new call was not created, and nothing is in its way');
    const existing = await findRepeated(this.#replica.reads, identity);
    if (existing !== undefined) return { existing };
    if (call.parent_id !== undefined) throw new RequestError('already_decided', 'The workflow takes no more steps.');
    return undefined;
  }

  /** If the call did commit, any replica may start it, so a 503 could be a lie. Its caller gets it as open. */
  #answerOpenAndRetry(call: NewCall, identity: CallIdentity, write: Write, lateRefusal: LateRefusal): Recorded {
    const retry = (): Promise<Recorded> =>
      this.#retry(call, identity, write).then((tried) =>
        Array.isArray(tried) ? this.refuse(lateRefusal(tried), identity) : tried,
      );
    const replacement = persist(retry, this.#closed).then(
      ({ existing }) => existing,
      (error: unknown) => {
        this.#replica.log.warn(
          { err: error, call_id: call.id },
          'A call that was answered as open may not be on record',
        );
        return error instanceof RequestError && !(error instanceof DatabaseUnavailable) ? error : undefined;
      },
    );
    return { createdAt: new Date(), replacement };
  }

  /** The caller gets a 503, which promises that nothing ran. So a row that did commit must never run or be approved. */
  #withdraw(id: string): void {
    const { db, log, runtimes } = this.#replica;
    const withdraw = (): Promise<void> =>
      persist(() => withdrawCallIfUnstarted(db, id, runtimes.current.redactor), this.#closed);
    // A stalled session may still commit the row after the first try has found none.
    withdraw()
      .then(() => db.settled())
      .then(withdraw)
      .catch((error: unknown) => {
        log.warn(
          { err: error, call_id: id },
          'A call that was answered with 503 may be on record as open. It never ran',
        );
      });
  }
}

const attempted = (created: Date | Standing[]): Attempted =>
  Array.isArray(created) ? created : { createdAt: created };

function isUntouched({ status, approval_status }: CallRow): boolean {
  return (status === 'running' || status === 'queued') && approval_status === null;
}
