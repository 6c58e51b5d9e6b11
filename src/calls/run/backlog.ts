import type { Soon } from '../../base/timing/soon.ts';

/** One call's part in the backlog. */
export interface Share {
  /**
   * Runs `make` once there is room, and counts what it adds. `make` must not await, so that a crowd of results which end
   * together cannot all find the same room. A small result does not wait behind other callers' large ones.
   */
  add<Made>(make: () => Made, sizeOf: (made: Made) => number, isSmall: () => boolean): Soon<Made>;
  /** The result is stored, or lost. */
  release(): void;
}

/**
 * Bounds the results that are on their way to the database. Each is copied several times on that way, so those beyond the
 * bound wait as their tools gave them.
 */
export class Backlog {
  readonly #limit: number;
  readonly #waiting = new Set<{ go: () => void; onAway: () => void }>();
  #size = 0;
  #isAway = false;

  constructor(limit: number) {
    this.#limit = limit;
  }

  /** `onAway` is told if the result has to wait while the database is away. */
  share(onAway: () => void): Share {
    let own = 0;
    const add: Share['add'] = (make, sizeOf, isSmall) => {
      if (this.#size >= this.#limit) {
        if (isSmall()) return make();
        if (this.#isAway) onAway();
        return new Promise<void>((go) => this.#waiting.add({ go, onAway })).then(() => add(make, sizeOf, () => false));
      }
      const made = make();
      const size = sizeOf(made);
      own += size;
      this.#size += size;
      return made;
    };
    return {
      add,
      release: () => {
        this.#size -= own;
        own = 0;
        this.#isAway = false;
        if (this.#size >= this.#limit) return;
        for (const { go } of this.#waiting) go();
        this.#waiting.clear();
      },
    };
  }

  /** A result could not be stored for now. */
  databaseIsAway(): void {
    this.#isAway = true;
    for (const { onAway } of this.#waiting) onAway();
  }
}
