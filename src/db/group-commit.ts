import { DatabaseUnavailable } from './database.ts';

interface Waiting<Item, Result> {
  item: Item;
  size: number;
  resolve(result: Result): void;
  reject(error: unknown): void;
}

const MAX_BATCH_ITEMS = 512;
const MAX_BATCH_SIZE = 4 * 1024 * 1024;

/**
 * Lets concurrent writes share one statement and one commit. There is no timer: a lone write goes at once, and a batch
 * is whatever gathered while the one before it was in flight. A second batch in flight would make both smaller, and
 * costs a sixth of the throughput.
 */
export class GroupCommit<Item, Result> {
  readonly #write: (items: Item[]) => Promise<Result[]>;
  readonly #waiting: Waiting<Item, Result>[] = [];
  #isBusy = false;

  /** `write` commits all its items or none, and gives one result for each, in order. */
  constructor(write: (items: Item[]) => Promise<Result[]>) {
    this.#write = write;
  }

  /** Settles when the item is committed. `size` is about how many characters it adds to the statement. */
  write(item: Item, size: number): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.#waiting.push({ item, size, resolve, reject });
      this.#schedule();
    });
  }

  #schedule(): void {
    if (this.#isBusy || this.#waiting.length === 0) return;
    this.#isBusy = true;
    // After this turn of the event loop, so that requests which were read together are written together.
    setImmediate(() => {
      void this.#commit(this.#take()).then(() => {
        this.#isBusy = false;
        this.#schedule();
      });
    });
  }

  #take(): Waiting<Item, Result>[] {
    let size = 0;
    const end = this.#waiting.findIndex((waiting, at) => {
      size += waiting.size;
      return at === MAX_BATCH_ITEMS || (at > 0 && size > MAX_BATCH_SIZE);
    });
    return this.#waiting.splice(0, end === -1 ? this.#waiting.length : end);
  }

  async #commit(batch: Waiting<Item, Result>[]): Promise<void> {
    try {
      const results = await this.#write(batch.map((waiting) => waiting.item));
      results.forEach((result, at) => batch[at]?.resolve(result));
    } catch (error) {
      if (batch.length === 1 || error instanceof DatabaseUnavailable) {
        for (const waiting of batch) waiting.reject(error);
        return;
      }
      // The database refused something in the batch. Halving finds it, so that it fails alone.
      const half = batch.length >> 1;
      await this.#commit(batch.slice(0, half));
      await this.#commit(batch.slice(half));
    }
  }
}

/** Lets concurrent look-ups by `id` share one call of `read`. A look-up sees whatever was committed before it was asked for. */
export function batchedReads<Row extends { id: string }>(
  read: (ids: string[]) => Promise<Row[]>,
): (id: string) => Promise<Row | undefined> {
  const reads = new GroupCommit<string, Row | undefined>(async (ids) => {
    const rows = new Map((await read([...new Set(ids)])).map((row) => [row.id, row]));
    return ids.map((id) => rows.get(id));
  });
  return (id) => reads.write(id, 0);
}

/** Gives a function that settles after a run of `work` which began after it was called. Those who call during one run share the next. */
export function sharedRuns(work: () => Promise<void>): () => Promise<void> {
  const runs = new GroupCommit<undefined, undefined>((asked) => work().then(() => asked));
  return () => runs.write(undefined, 0);
}
