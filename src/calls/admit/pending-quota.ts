import { RequestError } from '../../contract/errors.ts';
import { batchedReads } from '../../db/group-commit.ts';
import type { Database } from '../../db/database.ts';
import type { LimitSettings } from '../../contract/settings.ts';

interface Usage {
  id: string;
  calls: number;
  bytes: number;
}

type InFlight = Usage & { committed: Promise<void> };

const USAGE = `
  SELECT principal AS id, count(*) AS calls, sum(size) AS bytes FROM calls
  WHERE pending_digest IS NOT NULL AND principal = ANY ($1::text[]) GROUP BY principal`;

/** Bounds what one principal has waiting for approval. Replicas can pass it by what they commit at one moment. */
export class PendingQuota {
  readonly #limits: LimitSettings;
  readonly #read: (principal: string) => Promise<Usage | undefined>;
  /** Calls that were let in here and are being committed. */
  readonly #admitted = new Set<InFlight>();
  /** For each count that is under way, the calls that were being committed at any time since it began. */
  readonly #counts = new Set<Set<InFlight>>();

  constructor(db: Database, limits: LimitSettings) {
    this.#limits = limits;
    this.#read = batchedReads((principals) => db.batches.query<Usage>(USAGE, [principals]));
  }

  /** Gives a function to call once the call is committed, or else the refusal. */
  async admit(principal: string, bytes: number): Promise<(() => void) | RequestError> {
    const { pending_calls: maxCalls, pending_bytes: maxBytes } = this.#limits;
    // One that commits during the count may be missing from it, even if it was let in after the count began.
    const seen = new Set(this.#admitted);
    this.#counts.add(seen);
    const stored = await this.#read(principal).finally(() => this.#counts.delete(seen));
    const own = { id: principal, calls: 1, bytes };
    const inFlight = [...new Set([...seen, ...this.#admitted])].filter(({ id }) => id === principal);
    const all = [...inFlight, own, stored];
    const total = (field: 'calls' | 'bytes'): number => all.reduce((sum, usage) => sum + (usage?.[field] ?? 0), 0);
    const passed =
      (total('calls') > maxCalls && `limits.pending_calls is ${maxCalls}`) ||
      (total('bytes') > maxBytes && `limits.pending_bytes is ${maxBytes}`);
    if (passed && inFlight.length > 0) {
      // A call that was being committed may have been counted twice, so a refusal waits for an exact count.
      await Promise.all(inFlight.map(({ committed }) => committed));
      return this.admit(principal, bytes);
    }
    if (passed) {
      return new RequestError(
        'too_many_pending',
        `"${principal}" has too much waiting for approval (${passed}). Nothing ran. Wait for decisions, or cancel some calls.`,
      );
    }
    let settle = (): void => {};
    const admitted = { ...own, committed: new Promise<void>((resolve) => (settle = resolve)) };
    for (const each of [this.#admitted, ...this.#counts]) each.add(admitted);
    return () => {
      this.#admitted.delete(admitted);
      settle();
    };
  }
}
