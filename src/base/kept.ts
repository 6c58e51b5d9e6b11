import { isDeepStrictEqual } from 'node:util';

type Closer = () => Promise<unknown>;

/** Something that has state or is costly to make, with the settings that it was made from. */
export interface Kept<Value> {
  readonly settings: unknown;
  readonly value: Value;
  readonly closers: readonly Closer[];
}

/** Collects the parts of one load of the configuration, and takes over those of the load before whose settings are the same. */
export class Keeper {
  readonly #parts = new Set<Kept<unknown>>();

  isSame(before: Kept<unknown> | undefined, settings: unknown): boolean {
    return before !== undefined && isDeepStrictEqual(before.settings, settings);
  }

  keep<Value>(
    before: Kept<Value> | undefined,
    settings: unknown,
    make: (atClose: (closer: Closer) => void) => Value,
  ): Kept<Value> {
    const closers: Closer[] = [];
    const part =
      before && this.isSame(before, settings)
        ? before
        : { settings, closers, value: make((closer) => void closers.push(closer)) };
    this.#parts.add(part);
    return part;
  }

  /** Closes its parts, but for those that `other` has too. */
  async closeAllBut(other?: Keeper): Promise<void> {
    const own = [...this.#parts].filter((part) => other === undefined || !other.#parts.has(part));
    await Promise.allSettled(own.flatMap(({ closers }) => closers.map((close) => close())));
  }
}
