import { RequestError } from '../../contract/errors.ts';
import { DatabaseUnavailable, isInDoubt } from '../../db/database.ts';
import { GroupCommit } from '../../db/group-commit.ts';
import { persist } from '../../db/persistence.ts';
import { findCall } from '../store/read.ts';
import { findRepeated } from './repeats.ts';
import type { CallRow } from '../store/row.ts';
import type { Services } from '../services.ts';
import { withdrawUnstartedCall } from '../store/cancel.ts';
import type { Create, NewCall } from '../store/create.ts';

/** For a call whose commit is in doubt: the call or the refusal that turns out to take its place, if any does. */
export type Replacement = Promise<CallRow | RequestError | undefined>;

/** The call was created at this time, or another call stands for it. */
export type Recorded = { createdAt: Date; existing?: undefined; replacement?: Replacement } | { existing: CallRow };

/** Commits new calls of one kind in batches, and finds out what happened where the plain answer is not "created". */
export class Recorder<Item extends NewCall> {
  readonly #services: Services;
  readonly #closed: AbortSignal;
  readonly #commits: GroupCommit<Item, Date | undefined>;

  constructor(services: Services, closed: AbortSignal, create: Create<Item>) {
    this.#services = services;
    this.#closed = closed;
    this.#commits = new GroupCommit((calls) => create(services.db.batches, calls));
  }

  async record(call: Item, size: number): Promise<Recorded> {
    try {
      return await this.#attempt(call, size);
    } catch (error) {
      if (!isInDoubt(error)) throw error;
    }
    const again = { ...call, mayExist: true };
    try {
      // The insert is safe to repeat, and waits for the first one if that is still on its way.
      return await this.#attempt(again, size);
    } catch (error) {
      if ('flow' in call) return this.#insist(again, size);
      this.#withdraw(call);
      throw error;
    }
  }

  async #attempt(call: Item, size: number): Promise<Recorded> {
    const { db } = this.#services;
    for (;;) {
      const createdAt = await this.#commits.write(call, size);
      if (createdAt !== undefined) return { createdAt };
      const own = call.mayExist ? await findCall(db, 'id', call.id) : undefined;
      // A lease that lapsed meanwhile has made the call unknown, and it must not start.
      if (own !== undefined) return isUntouched(own) ? { createdAt: own.created_at } : { existing: own };
      if ((call.keyed ?? call.pendingDigest) === undefined)
        throw new Error('a new call was not created, and nothing is in its way');
      const existing = await findRepeated(this.#services, call);
      if (existing !== undefined) return { existing };
      if (call.parent !== undefined) throw new RequestError('already_decided', 'The workflow takes no more steps.');
      // The call that was in the way has been decided or withdrawn since.
    }
  }

  /** A workflow that did commit may be started by any replica, so a 503 could be a lie. Its caller gets it as open. */
  #insist(call: Item, size: number): Recorded {
    const replacement = persist(() => this.#attempt(call, size), this.#closed).then(
      ({ existing }) => existing,
      (error: unknown) => {
        this.#services.log.warn(
          { err: error, call_id: call.id },
          'A workflow that was answered as open may not be on record',
        );
        return error instanceof RequestError && !(error instanceof DatabaseUnavailable) ? error : undefined;
      },
    );
    return { createdAt: new Date(), replacement };
  }

  /** The caller gets a 503, which promises that nothing ran. So a row that did commit must never run or be approved. */
  #withdraw({ id, parent }: Item): void {
    const { db, log, redactor } = this.#services;
    const withdraw = (): Promise<void> =>
      persist(() => withdrawUnstartedCall(db, { id, parent }, redactor), this.#closed);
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

function isUntouched({ status, approval_status }: CallRow): boolean {
  return status === 'running' && approval_status === null;
}
