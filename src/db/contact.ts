/**
 * How long this replica has had the database without a break. After an outage or a restart, other replicas have had no
 * chance to speak for their calls, so their silence means nothing yet.
 */
export class Contact {
  readonly #longestGapMs: number;
  #since = Number.POSITIVE_INFINITY;
  #last = Number.NEGATIVE_INFINITY;

  constructor(pollSeconds: number) {
    this.#longestGapMs = (2 * pollSeconds + 1) * 1000;
  }

  /** Runs a query of a loop, and notes how it went. */
  async through<Result>(query: Promise<Result>): Promise<Result> {
    try {
      const result = await query;
      const now = performance.now();
      if (now - this.#last > this.#longestGapMs) this.#since = now;
      this.#last = now;
      return result;
    } catch (error) {
      this.#last = Number.NEGATIVE_INFINITY;
      throw error;
    }
  }

  hasLasted(seconds: number): boolean {
    return this.#last - this.#since >= seconds * 1000;
  }
}
