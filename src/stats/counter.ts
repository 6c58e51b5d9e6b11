import type { Logger } from 'pino';
import { WAIT_TOOL } from '../catalog/catalog.ts';
import { type Queryable, theRow } from '../db/database.ts';
import { sharedRuns } from '../db/group-commit.ts';
import { Loop } from '../base/timing/loop.ts';

const [MINUTE, HOUR, DAY] = [60, 3600, 86_400];

/** Finest first. Figures by the day are kept for good. */
export const SPANS = [
  { seconds: MINUTE, keptSeconds: DAY },
  { seconds: HOUR, keptSeconds: 35 * DAY },
  { seconds: DAY, keptSeconds: Number.POSITIVE_INFINITY },
] as const;

export interface Counted {
  tool_name: string;
  measure: string;
  class: number;
  calls: number;
  total_ms: number;
}

export const DID_NOT_RUN = -100;
const EVERY_SECONDS = 5;
const BATCH = 10_000;

// Each call has exactly one event of these types. The positions say which are new, whatever order they committed in.
// A call that only waits for another has no run time.
const COUNT = `
  WITH head AS (
    SELECT position AS first, least(position + ${BATCH}, (SELECT position FROM audit_head)) AS last
    FROM call_figures_head WHERE position < (SELECT position FROM audit_head) FOR UPDATE
  ), moved AS (UPDATE call_figures_head SET position = last FROM head),
  ended AS (
    SELECT id, created_at, status, duration_ms, approval_status, CASE WHEN error_code = 'unknown_tool' THEN '' ELSE tool_name END AS tool_name
    FROM calls WHERE id = ANY (ARRAY (
      SELECT call_id FROM head, audit_between(head.first, head.last)
      WHERE event_type = ANY ('{result,error,denial,blocked,expired,cancelled,resolved}')
    ))
  ), measured AS (
    SELECT created_at, tool_name, status AS measure, CASE WHEN tool_name <> '${WAIT_TOOL}' THEN duration_ms END AS ms FROM ended
    UNION ALL
    SELECT created_at, tool_name, 'decided', 1000 * extract(epoch FROM decided_at - created_at)::float8
    FROM ended, LATERAL (SELECT max(created_at) AS decided_at FROM votes WHERE call_id = ended.id) latest
    WHERE approval_status = ANY ('{approved,denied}') AND decided_at IS NOT NULL
  ), minutes AS (
    SELECT date_bin('1 minute', created_at, 'epoch') AS minute, tool_name, measure, count(*) AS calls, coalesce(sum(ms), 0) AS total_ms,
      CASE WHEN ms IS NULL THEN ${DID_NOT_RUN} ELSE floor(4 * ln(greatest(ms, 0.001)) / ln(2::float8)) END AS class
    FROM measured GROUP BY minute, tool_name, measure, class
  ), counted AS (
    INSERT INTO call_figures AS old
    SELECT span, date_bin(span * interval '1 second', minute, 'epoch'), tool_name, measure, class, sum(calls), sum(total_ms)
    FROM minutes, unnest('{${MINUTE},${HOUR},${DAY}}'::integer[]) AS span GROUP BY 1, 2, 3, 4, 5
    ON CONFLICT (span_seconds, starts_at, tool_name, measure, class)
    DO UPDATE SET calls = old.calls + excluded.calls, total_ms = old.total_ms + excluded.total_ms
  )
  SELECT coalesce((SELECT last - first FROM head), 0) AS taken, coalesce(json_agg(minutes), '[]') AS counted FROM minutes`;

// Under the counter's own lock, so that the two cannot deadlock.
const FORGET = `
  DELETE FROM call_figures WHERE EXISTS (SELECT FROM call_figures_head FOR UPDATE) AND (${SPANS.slice(0, -1)
    .map(
      (span) => `span_seconds = ${span.seconds} AND starts_at < now() - interval '${span.keptSeconds + DAY} seconds'`,
    )
    .join(' OR ')})`;

/** Adds the calls that have ended to `call_figures`, each once, on any replica. */
export class Counter {
  readonly #db: Queryable;
  readonly #loop: Loop;
  readonly #onCounted: (counted: Counted[]) => Promise<void>;
  /** Counts up to the last event that has a position. */
  readonly catchUp: () => Promise<void> = sharedRuns(() => this.#round());
  #forgetsAt = 0;
  #isStopped = false;

  constructor(db: Queryable, log: Logger, onCounted: (counted: Counted[]) => Promise<void>) {
    this.#onCounted = onCounted;
    this.#db = db;
    this.#loop = new Loop('Counting calls', EVERY_SECONDS, log, () => this.catchUp());
  }

  stop(): Promise<void> {
    this.#isStopped = true;
    return this.#loop.stop();
  }

  async #round(): Promise<void> {
    for (let isFull = true; isFull && !this.#isStopped; ) {
      const { taken, counted } = theRow(await this.#db.query<{ taken: number; counted: Counted[] }>(COUNT));
      if (counted.length > 0) await this.#onCounted(counted);
      isFull = taken === BATCH;
    }
    if (performance.now() < this.#forgetsAt) return;
    this.#forgetsAt = performance.now() + HOUR * 1000;
    await this.#db.query(FORGET);
  }
}
