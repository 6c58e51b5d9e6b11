import type { Figures, Stats, StatsFilter, Times } from '../contract/stats.ts';
import { type Queryable, theRow } from '../db/database.ts';
import { CALL_STATUSES } from '../contract/call.ts';
import { RequestError } from '../contract/errors.ts';
import { epoch } from '../db/page.ts';
import { DID_NOT_RUN, SPANS } from './counter.ts';

interface Tally {
  /** Each row has either a time, or a tool and a class. */
  starts_at: Date | null;
  tool_name: string | null;
  measure: string;
  class: number | null;
  calls: number;
  total_ms: number;
}

const MAX_POINTS = 200;

// Calls that are open or unknown may still change, so they are counted as they stand.
const TALLIES = `
  SELECT starts_at, tool_name, measure, class, sum(calls)::bigint AS calls, sum(total_ms) AS total_ms FROM (
    SELECT starts_at, tool_name, measure, class, calls, total_ms FROM call_figures
    WHERE span_seconds = $1 AND starts_at >= to_timestamp($2) AND starts_at < to_timestamp($3)
    UNION ALL
    SELECT date_bin($1 * interval '1 second', created_at, 'epoch'), tool_name, status, ${DID_NOT_RUN}, 1, 0 FROM (
      SELECT created_at, tool_name, status FROM calls WHERE waiting_status IS NOT NULL
      UNION ALL SELECT created_at, tool_name, 'running' FROM running_calls
    ) unsettled WHERE created_at >= to_timestamp($2) AND created_at < to_timestamp($3)
  ) figures GROUP BY GROUPING SETS ((starts_at, measure), (tool_name, measure, class)) ORDER BY starts_at, class`;

/** The period is widened to whole minutes, hours or days, whichever gives a readable number of points. */
export async function readFigures(db: Queryable, filter: StatsFilter): Promise<Omit<Stats, 'audit' | 'sinks'>> {
  const now = Date.now() / 1000;
  const [asked, until] = [Math.max(0, epoch(filter.since) ?? now - 86_400), Math.min(epoch(filter.until) ?? now, now)];
  if (filter.hourly && now - asked > SPANS[1].keptSeconds)
    throw new RequestError(
      'invalid_request',
      'Hourly figures go back 35 days. Give a later `since`, or leave `hourly` out.',
    );
  const { seconds: step } = filter.hourly
    ? SPANS[1]
    : (SPANS.find(({ seconds, keptSeconds }) => until - asked <= MAX_POINTS * seconds && now - asked <= keptSeconds) ??
      SPANS[2]);
  const [first, end] = [Math.floor(asked / step) * step, Math.ceil(until / step) * step];
  // With no `until`, a database whose clock is ahead must not hide the newest calls.
  const tallies = await db.query<Tally>(TALLIES, [step, first, filter.until === undefined ? end + step : end]);
  const classes = tallies.filter((tally) => tally.starts_at === null);
  return {
    since: new Date(first * 1000).toISOString(),
    step_seconds: step,
    ...figuresOf(classes),
    tools: [...groupBy(classes, (tally) => tally.tool_name)]
      .map(([name, own]) => ({ tool_name: name, ...figuresOf(own) }))
      .sort((a, b) => b.calls - a.calls || (a.tool_name < b.tool_name ? -1 : 1)),
    series: [...groupBy(tallies, (tally) => tally.starts_at?.toISOString())].map(([at, own]) => {
      const decided = own.find(({ measure }) => measure === 'decided');
      return {
        at,
        statuses: statusesOf(own),
        decisions: decided?.calls ?? 0,
        decision_ms: decided ? rounded(decided.total_ms / decided.calls) : null,
      };
    }),
  };
}

/** Leaves out the tallies that have no key. */
function groupBy(tallies: readonly Tally[], keyOf: (tally: Tally) => string | null | undefined): Map<string, Tally[]> {
  const groups = new Map<string, Tally[]>();
  for (const tally of tallies) {
    const key = keyOf(tally);
    if (key && groups.get(key)?.push(tally) === undefined) groups.set(key, [tally]);
  }
  return groups;
}

const sum = (tallies: readonly Tally[], field: 'calls' | 'total_ms'): number =>
  tallies.reduce((total, tally) => total + tally[field], 0);
const rounded = (value: number): number => Math.round(value * 1000) / 1000;

function statusesOf(tallies: readonly Tally[]): Record<string, number> {
  return Object.fromEntries(
    CALL_STATUSES.map((status) => [
      status,
      sum(
        tallies.filter(({ measure }) => measure === status),
        'calls',
      ),
    ]),
  );
}

function figuresOf(tallies: readonly Tally[]): Figures {
  const statuses = statusesOf(tallies);
  const { succeeded = 0, failed = 0, unknown = 0 } = statuses;
  const [calls, decisions] = [
    tallies.filter(({ measure }) => measure !== 'decided'),
    tallies.filter(({ measure }) => measure === 'decided'),
  ];
  return {
    calls: sum(calls, 'calls'),
    statuses,
    success_rate: succeeded + failed + unknown > 0 ? succeeded / (succeeded + failed + unknown) : null,
    latency_ms: timesOf(calls.filter((tally) => tally.class !== DID_NOT_RUN)),
    decisions: sum(decisions, 'calls'),
    decision_ms: timesOf(decisions),
  };
}

/** The tallies come fastest class first. A percentile is the mean of the tally that it falls in. */
function timesOf(tallies: readonly Tally[]): Times {
  const count = sum(tallies, 'calls');
  const percentile = (fraction: number): number | null => {
    let left = count * fraction;
    const tally = tallies.find(({ calls }) => (left -= calls) <= 0);
    return tally ? rounded(tally.total_ms / tally.calls) : null;
  };
  return {
    mean: count > 0 ? rounded(sum(tallies, 'total_ms') / count) : null,
    p50: percentile(0.5),
    p95: percentile(0.95),
    p99: percentile(0.99),
  };
}

/** How far the sealer and each reader of the log have come. A notice counts as lag until it is delivered. */
export async function readLag(db: Queryable, readers: readonly string[]): Promise<Pick<Stats, 'audit' | 'sinks'>> {
  const audit = await db.query<Stats['audit']>(
    'SELECT position, coalesce((SELECT max(last) FROM audit_seals), 0) AS sealed FROM audit_head',
  );
  const sinks = await db.query<Stats['sinks'][number]>(
    `SELECT reader AS name, own.position, greatest(head.position - own.position, 0) + notices.waiting AS lag,
       coalesce(extract(epoch FROM now() - least(
         (SELECT timestamp FROM audit_between(own.position, own.position + 1) LIMIT 1),
         -- The JSON operators refuse a value that holds a NUL anywhere.
         (SELECT substring(event::text FROM '"timestamp":"([^"]+)"')::timestamptz FROM audit_retries
          WHERE reader = own.reader AND position = notices.oldest)
       ))::float8, 0) AS lag_seconds,
       notices.retrying, last_error
     FROM audit_cursors own, audit_head head, LATERAL (
       SELECT count(*) AS waiting, count(*) FILTER (WHERE attempts > 1) AS retrying, min(position) AS oldest
       FROM audit_retries WHERE reader = own.reader
     ) notices
     WHERE reader = ANY ($1::text[]) OR lease_expires_at > now() ORDER BY reader`,
    [readers],
  );
  return { audit: theRow(audit), sinks };
}
