/** Runs pieces of work one after another. */
export class Queue {
  #last: Promise<unknown> = Promise.resolve();

  add<Value>(work: () => Promise<Value>): Promise<Value> {
    const done = this.#last.then(work);
    this.#last = done.catch(() => {});
    return done;
  }
}

/** Runs the pieces of work that have the same key one after another. It forgets a key that has no work left. */
export class Queues<Key> {
  readonly #last = new Map<Key, Promise<unknown>>();

  add<Value>(key: Key, work: () => Promise<Value>): Promise<Value> {
    const done = (this.#last.get(key) ?? Promise.resolve()).then(work);
    const over: Promise<unknown> = done
      .catch(() => {})
      .then(() => this.#last.get(key) === over && this.#last.delete(key));
    this.#last.set(key, over);
    return done;
  }

  /** Waits for all the work that has been added until now, whether it succeeds or not. */
  async idle(): Promise<void> {
    await Promise.all(this.#last.values());
  }
}
