interface Sharer {
  holding: number;
  /** Each function starts one piece of work. The oldest comes first. */
  waiting: Set<() => void>;
}

/**
 * A fixed number of places, such as sessions or workers, that principals share. The last quarter of the places is kept
 * for principals that hold none, so a newcomer need not wait for the slow work of others. A place that comes free goes
 * to the waiting principal that holds the fewest.
 *
 * It sets no limit on how many wait, because each of them is a call that already has one of the server's slots.
 */
export class Shares {
  readonly #kept: number;
  /** Only principals that hold or wait. The one that was served longest ago comes first. */
  readonly #sharers = new Map<string, Sharer>();
  #free: number;

  constructor(places: number) {
    this.#free = places;
    this.#kept = Math.max(1, Math.floor(places / 4));
  }

  /** Runs `work` when the principal has a place. If `signal` aborts before then, it throws the signal's reason. */
  async use<Value>(principal: string, signal: AbortSignal, work: () => Promise<Value>): Promise<Value> {
    signal.throwIfAborted();
    const sharer = this.#sharers.get(principal) ?? { holding: 0, waiting: new Set() };
    this.#sharers.set(principal, sharer);
    await new Promise<void>((resolve, reject) => {
      const start = (): void => {
        signal.removeEventListener('abort', giveUp);
        resolve();
      };
      const giveUp = (): void => {
        sharer.waiting.delete(start);
        this.#forgetIfIdle(principal, sharer);
        reject(signal.reason);
      };
      signal.addEventListener('abort', giveUp, { once: true });
      sharer.waiting.add(start);
      this.#handOut();
    });
    try {
      return await work();
    } finally {
      sharer.holding--;
      this.#free++;
      this.#forgetIfIdle(principal, sharer);
      this.#handOut();
    }
  }

  /** Each arrival and each departure can let in at most one piece of work. */
  #handOut(): void {
    let next: [string, Sharer] | undefined;
    for (const entry of this.#sharers) {
      const { holding, waiting } = entry[1];
      if (waiting.size > 0 && holding < (next?.[1].holding ?? Number.POSITIVE_INFINITY)) next = entry;
    }
    if (next === undefined) return;
    const [principal, sharer] = next;
    const [start] = sharer.waiting;
    if (start === undefined || this.#free <= (sharer.holding === 0 ? 0 : this.#kept)) return;
    sharer.waiting.delete(start);
    sharer.holding++;
    this.#free--;
    this.#sharers.delete(principal);
    this.#sharers.set(principal, sharer);
    start();
  }

  #forgetIfIdle(principal: string, { holding, waiting }: Sharer): void {
    if (holding === 0 && waiting.size === 0) this.#sharers.delete(principal);
  }
}
