/** A page ends early, with a cursor, rather than hold more JSON than this. Its first row may have any size. */
export const MAX_PAGE_BYTES = 16 * 1024 * 1024;

/** The conditions of a query and their parameters. A condition whose value is undefined is left out. */
export class Conditions {
  readonly parameters: unknown[];
  readonly #clauses: string[] = [];

  /** `first` are the parameters that the query has before these conditions. */
  constructor(first: readonly unknown[] = []) {
    this.parameters = [...first];
  }

  /** `?` in the clause stands for the value. */
  and(clause: string, value: unknown): this {
    if (value !== undefined) this.#clauses.push(this.bind(clause, value));
    return this;
  }

  /** Gives the clause with its parameter in place, for use elsewhere in the query. */
  bind(clause: string, value: unknown): string {
    return clause.replace('?', () => `$${this.parameters.push(value)}`);
  }

  /** `since` is inclusive and `until` exclusive. */
  during(column: string, { since, until }: { since?: string; until?: string }): this {
    return this.and(`${column} >= to_timestamp(?)`, epoch(since)).and(`${column} < to_timestamp(?)`, epoch(until));
  }

  get sql(): string {
    return this.#clauses.join(' AND ') || 'true';
  }
}

/** Postgres refuses some times that RFC 3339 allows, such as year 0, and Date refuses leap seconds and short offsets. */
export function epoch(time: string | undefined): number | undefined {
  if (time === undefined) return undefined;
  const whole = time.replace(/\s/, 'T').replace(/:60(?=[.z+-])/i, ':59');
  return Date.parse(whole.replace(/([+-]\d\d)$/, '$1:00')) / 1000;
}

/**
 * Wraps a query, whose rows have `id` and `size`, so that it gives one page. Each row gains `more`, which says whether
 * another follows it.
 */
export function pageOf(query: string, direction: 'ASC' | 'DESC', limit: number): string {
  return `
    SELECT * FROM (
      SELECT *, sum(size) OVER ordered - size AS size_before, lead(id) OVER ordered IS NOT NULL AS more
      FROM (${query} ORDER BY id ${direction} LIMIT ${limit + 1}) candidates
      WINDOW ordered AS (ORDER BY id ${direction})
    ) sized
    WHERE size_before = 0 OR size_before + size <= ${MAX_PAGE_BYTES} ORDER BY id ${direction} LIMIT ${limit}`;
}

export function nextAfter(rows: readonly { id: string; more: boolean }[]): string | null {
  const last = rows.at(-1);
  return last?.more ? last.id : null;
}
