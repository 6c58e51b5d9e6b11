import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from 'prom-client';
import type { ProblemCode } from '../contract/errors.ts';
import { type Queryable, theRow } from '../db/database.ts';
import { type Counted, DID_NOT_RUN } from './counter.ts';
import { readLag } from './read.ts';

/** A catalog can have thousands of tools, and each name costs a dozen series or more. */
const MAX_TOOLS = 200;

/** Powers of two milliseconds, which no class of the counter straddles. */
const buckets = (first: number, count: number): number[] =>
  Array.from({ length: count }, (_, at) => 2 ** (first + 2 * at) / 1000);

const OPEN = `
  SELECT count(*) FILTER (WHERE approval_status = 'pending') AS pending, count(*) FILTER (WHERE status = 'queued') AS queued,
    (SELECT count(*) FROM running_calls) AS running, count(*) FILTER (WHERE status = 'unknown') AS unknown,
    coalesce(extract(epoch FROM now() - min(created_at) FILTER (WHERE approval_status = 'pending'))::float8, 0) AS oldest,
    (SELECT coalesce(sum(cardinality(event_ids)), 0) FROM audit_backlog) AS unplaced
  FROM calls WHERE waiting_status IS NOT NULL`;

export interface Load {
  running: number;
  waiting: number;
}

/** No label comes from what an agent wrote. */
export class Metrics {
  readonly #registers = [new Registry()] as const;
  readonly #tools = new Set<string>();
  readonly #calls = new Counter({
    ...this.#about('calls_total', 'Calls that have ended. Each is counted by one replica.'),
    labelNames: ['tool', 'status'],
  });
  readonly #runs = new Histogram({
    ...this.#about('tool_duration_seconds', 'How long tools ran.'),
    labelNames: ['tool'],
    buckets: buckets(0, 10),
  });
  readonly #waits = new Histogram({
    ...this.#about('decision_seconds', 'From a request to the vote that decided it.'),
    buckets: buckets(10, 10),
  });
  readonly #refusals = new Counter({
    ...this.#about('requests_refused_total', 'Requests that got a problem document.'),
    labelNames: ['code'],
  });
  readonly #slots = new Gauge({
    ...this.#about('slots', 'Calls that have a slot on this replica, or wait for one.'),
    labelNames: ['state'],
  });
  readonly #up = new Gauge(
    this.#about('database_up', 'Whether the database answered. If not, the gauges from it are as they last were.'),
  );
  readonly #open = new Gauge({
    ...this.#about('open_calls', 'Calls of all replicas that are not settled.'),
    labelNames: ['status'],
  });
  readonly #oldest = new Gauge(
    this.#about('oldest_approval_seconds', 'How long the oldest pending approval has waited.'),
  );
  readonly #unsealed = new Gauge(this.#about('unsealed_events', 'Audit events that no seal covers yet.'));
  readonly #lag = new Gauge({
    ...this.#about('sink_lag_seconds', 'The age of the oldest event that a reader of the log lacks.'),
    labelNames: ['sink'],
  });

  constructor() {
    collectDefaultMetrics({ register: this.#registers[0], eventLoopMonitoringPrecision: 50 });
  }

  ended({ tool_name: name, measure: status, class: timeClass, calls, total_ms: total }: Counted): void {
    if (this.#tools.size < MAX_TOOLS) this.#tools.add(name);
    const tool = name === '' ? '(unknown)' : this.#tools.has(name) ? name : '(other)';
    const histogram =
      status === 'decided' ? this.#waits.labels() : timeClass === DID_NOT_RUN ? undefined : this.#runs.labels(tool);
    if (status !== 'decided') this.#calls.inc({ tool, status }, calls);
    for (let left = calls; histogram && left > 0; left--) histogram.observe(total / calls / 1000);
  }

  refused(code: ProblemCode): void {
    this.#refusals.inc({ code });
  }

  /** Throws if the database is away. */
  async refresh(db: Queryable, readers: readonly string[]): Promise<void> {
    type Open = Record<'pending' | 'queued' | 'running' | 'unknown' | 'oldest' | 'unplaced', number>;
    const { oldest, unplaced, ...statuses } = theRow(await db.query<Open>(OPEN));
    const { audit, sinks } = await readLag(db, readers);
    for (const [status, count] of Object.entries(statuses)) this.#open.set({ status }, count);
    this.#oldest.set(oldest);
    this.#unsealed.set(unplaced + audit.position - audit.sealed);
    this.#lag.reset();
    for (const { name, lag_seconds: seconds } of sinks) this.#lag.set({ sink: name }, seconds);
  }

  text(load: Load, isDatabaseUp: boolean): Promise<string> {
    for (const [state, count] of Object.entries(load)) this.#slots.set({ state }, count);
    this.#up.set(Number(isDatabaseUp));
    return this.#registers[0].metrics();
  }

  #about(name: string, help: string): { name: string; help: string; registers: Registry[] } {
    return { name: `toolbooth_${name}`, help, registers: [...this.#registers] };
  }
}
