import { DatabaseUnavailable } from './database.ts';

interface Waiting<Item, Result> {
  item: Item;
  size: number;
  resolve(result: Result): void;
  reject(error: unknown): void;
}

const MAX_BATCH_ITEMS = 512;
const MAX_BATCH_SIZE = 4 * 1024 * 1024;
/** Fewer first writes than this are not worth a statement of their own. */
const LEAST_SHARE = 16;

/**
 * Lets concurrent writes share one statement and one commit. There is no timer: a lone write goes at once, and a batch
 * is whatever gathered while the one before it was in flight. A second batch in flight would make both smaller, and
 * gains nothing.
 *
 * Requests that write twice would come to move as one crowd, with this process and the database taking turns to be idle.
 * So they are kept in three groups: one makes its first write, one its second, and the third is answered meanwhile.
 */
export class GroupCommit<Item, Result> {
  readonly #write: (items: Item[]) => Promise<Result[]>;
  readonly #isSecond: (item: Item) => boolean;
  #waiting: Waiting<Item, Result>[] = [];
  /** Second writes that have committed. They settle once the next batch is on its way. */
  readonly #committed: (() => void)[] = [];
  #isBusy = false;

  /** `write` commits all its items or none, and gives one result for each, in order. `isSecond` picks the writes that end a request. */
  constructor(write: (items: Item[]) => Promise<Result[]>, isSecond: (item: Item) => boolean = () => false) {
    this.#write = write;
    this.#isSecond = isSecond;
  }

  /** Settles when the item is committed. `size` is about how many characters it adds to the statement. */
  write(item: Item, size: number): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.#waiting.push({ item, size, resolve, reject });
      if (this.#isBusy) return;
      this.#isBusy = true;
      // After this turn of the event loop, so that requests which were read together are written together.
      setImmediate(this.#next);
    });
  }

  readonly #next = (): void => {
    this.#isBusy = this.#waiting.length > 0;
    if (this.#isBusy) void this.#commit(this.#take()).then(() => setImmediate(this.#next));
    for (const settle of this.#committed.splice(0)) settle();
  };

  #take(): Waiting<Item, Result>[] {
    const all = this.#waiting;
    const isMixed = all.some(({ item }) => this.#isSecond(item));
    let firsts = isMixed ? Math.max(LEAST_SHARE, (all.length + this.#committed.length) / 3) : all.length;
    let size = 0;
    const batch: Waiting<Item, Result>[] = [];
    this.#waiting = [];
    for (const waiting of all) {
      const hasTurn = this.#isSecond(waiting.item) || firsts-- > 0;
      if (hasTurn) size += waiting.size;
      const fits = batch.length === 0 || (batch.length < MAX_BATCH_ITEMS && size <= MAX_BATCH_SIZE);
      (hasTurn && fits ? batch : this.#waiting).push(waiting);
    }
    return batch;
  }

  async #commit(batch: Waiting<Item, Result>[]): Promise<void> {
    try {
      const results = await this.#write(batch.map((waiting) => waiting.item));
      results.forEach((result, at) => {
        const waiting = batch[at];
        if (waiting && this.#isSecond(waiting.item)) this.#committed.push(() => waiting.resolve(result));
        else waiting?.resolve(result);
      });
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
