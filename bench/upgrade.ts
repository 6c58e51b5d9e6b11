// Times `toolbooth migrate` on a database as release 0.1.0 leaves it. BENCH_CALLS sets how many calls it holds.
// The rows are written with SQL, which is much faster than making the calls, and have the shape that the release stores.
import { execFile } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { PACKAGE_ROOT } from '../src/base/package.ts';
import { table } from './support/report.ts';
import { countRows, type Stage, setting, sql, storedBytes } from './support/stage.ts';
import { timed } from './support/statistics.ts';

const CALLS = setting('BENCH_CALLS', 1_000_000);
/** The newest calls still wait for a person. */
const PENDING = Math.min(1000, Math.floor(CALLS / 10));
const LAST_MIGRATION_OF_RELEASE = '0009-figures.sql';
const CALLS_PER_STATEMENT = 10_000;
/** The calls are a millisecond apart, and the release seals four times a second. */
const EVENTS_PER_BATCH = 1000;

/** SQL for a SHA-256 digest in base64url, which differs with the text of `seed`. */
function digest(seed: string): string {
  return `translate(encode(sha256(convert_to(${seed}, 'UTF8')), 'base64'), '+/=', '-_')`;
}

const ASK_REASON = 'The balanced preset asks a person about calls rated dangerous.';

// Inserts the calls numbered $1 to $2 with their votes and events. The calls after number $3 are pending, and call 0
// would have been made at $4. One call in 49 was held, and one in 5 has a key and a session, which holds 20 calls.
// A call that was held has a fifth event, `held`, and a pending call has only its first two.
const INSERT_CALLS = `
  WITH numbered AS (
    SELECT n, n > $3::int AS is_pending, n > $3::int OR n % 49 = 0 AS is_held, n % 5 = 0 AS is_keyed,
      $4::timestamptz + n * interval '1 ms' AS at, round((0.02 + random() / 5)::numeric, 3) AS ms
    FROM generate_series($1::int, $2::int) n
  ), made AS (
    INSERT INTO calls (
      id, created_at, finished_at, duration_ms, status, tool_name, principal, session_id, attributes, risk, arguments,
      outcome, size, idempotency_key, request_digest, approval_status, revision, tally, votes_cast, expires_at, hold,
      tool_fingerprint, credential, pending_digest
    )
    SELECT
      (lpad(to_hex((extract(epoch FROM at) * 1000)::bigint), 12, '0') || '70008' || left(md5(n::text), 15))::uuid,
      at,
      CASE WHEN NOT is_pending THEN at + interval '1 ms' END,
      CASE WHEN NOT is_pending THEN ms END,
      CASE WHEN is_pending THEN 'pending' ELSE 'succeeded' END,
      CASE WHEN is_held THEN 'held_add' ELSE 'add' END,
      'agent',
      CASE WHEN is_keyed THEN md5((n / 100)::text)::uuid::text END,
      '{}',
      CASE WHEN is_held THEN 'dangerous' ELSE 'safe' END,
      format('{"a":%s,"b":1}', n)::json,
      CASE WHEN NOT is_pending THEN format(
        '{"data":{"sum":%1$s},"output":"{\\"sum\\":%1$s}","error":null,"metadata":{},"ends_turn":false,"execution_time_ms":%2$s}',
        n + 1, ms
      )::json END,
      CASE WHEN is_pending THEN 300 WHEN is_held THEN 420 ELSE 140 END,
      CASE WHEN is_keyed THEN ${digest(`'key' || n`)} END,
      CASE WHEN is_keyed THEN ${digest(`'request' || n`)} END,
      held.*,
      CASE WHEN is_pending THEN ${digest(`'pending' || n`)} END
    FROM numbered LEFT JOIN LATERAL (
      SELECT
        CASE WHEN is_pending THEN 'pending' ELSE 'approved' END AS approval_status,
        1 AS revision,
        format(
          '{"requirements":[{"rule":"balanced","quorum":1,"approvers":[]}],"voters":[%s]}',
          CASE WHEN NOT is_pending THEN '{"name":"admin","groups":[]}' END
        )::json AS tally,
        (NOT is_pending)::int AS votes_cast,
        at + interval '1 day' AS expires_at,
        format(
          '{"description":"Add two numbers.","reason":"${ASK_REASON}","preview":null,"preview_fingerprint":null,'
          '"principal":{"name":"agent","roles":["agent"],"groups":[]},"source":{"request_id":"%s"}}',
          md5('source' || n)::uuid
        )::json AS hold,
        ${digest(`'tool'`)} AS tool_fingerprint,
        'key:' || ${digest(`'agent'`)} AS credential
      WHERE is_held
    ) held ON true
    ORDER BY n
    RETURNING *
  ), voted AS (
    INSERT INTO votes (call_id, revision, principal, id, decision, created_at)
    SELECT id, 1, 'admin', gen_random_uuid(), 'approve', created_at FROM made WHERE approval_status = 'approved'
  )
  INSERT INTO audit_events (
    timestamp, call_id, duration_ms, event_type, tool_name, principal, actor, session_id, arguments, decision, result, metadata
  )
  SELECT
    CASE WHEN type = 'result' THEN finished_at ELSE created_at END,
    id,
    CASE WHEN type = 'result' THEN duration_ms END,
    type,
    tool_name,
    principal,
    CASE WHEN type = 'approval' AND hold IS NOT NULL THEN 'admin' END,
    session_id,
    CASE WHEN type = 'request' THEN arguments END,
    CASE
      WHEN type = 'held' THEN '{"outcome":"ask","via":"preset","rule":"balanced","reason":"${ASK_REASON}"}'
      WHEN type = 'approval' AND hold IS NOT NULL THEN '{"outcome":"allow","via":"vote","rule":"balanced","reason":null}'
      WHEN type = 'approval'
        THEN '{"outcome":"allow","via":"preset","rule":"balanced","reason":"The balanced preset allows calls rated safe."}'
    END::json,
    CASE WHEN type = 'result' THEN outcome->'data' END,
    CASE
      WHEN type = 'request' THEN format('{"risk":"%s"}', risk)
      WHEN type = 'approval' AND hold IS NOT NULL THEN '{"revision":1,"final":true}'
    END::json
  FROM made, unnest('{request,held,approval,execution,result}'::text[]) WITH ORDINALITY events (type, place)
  WHERE CASE WHEN status = 'pending' THEN place <= 2 ELSE type <> 'held' OR hold IS NOT NULL END
  ORDER BY id, place`;

// Does what the release's sealer and counter would have done. Event ids have no gaps here, so each event's position is
// its id. The seals have the size of real ones, but do not verify.
const SEAL_AND_COUNT = `
  TRUNCATE audit_backlog;
  INSERT INTO audit_positions (position, event_id) SELECT id, id FROM audit_events ORDER BY id;

  CREATE TEMPORARY TABLE batches AS
  SELECT min(id) AS first, max(id) AS last, max(timestamp) AS latest
  FROM audit_events GROUP BY (id - 1) / ${EVENTS_PER_BATCH} ORDER BY 1;

  INSERT INTO audit_times (latest, last) SELECT latest, last FROM batches;
  UPDATE audit_head SET (position, latest) = (SELECT max(last), max(latest) FROM batches);

  INSERT INTO audit_terms (term, last, distances)
  SELECT term, last, distances FROM batches, LATERAL (
    SELECT term, array_agg((last - id)::int) AS distances
    FROM audit_events, unnest(ARRAY[
      'tool_name=' || tool_name, 'event_type=' || event_type, 'principal=' || principal, 'actor=' || actor,
      'session_id=' || session_id
    ]) term
    WHERE id BETWEEN first AND last AND term IS NOT NULL GROUP BY term
  ) terms;

  INSERT INTO audit_seals (first, last, sealed_at, previous, hash, key_id, signature, digests)
  SELECT first, last, latest,
    CASE WHEN first = 1 THEN repeat('0', 64) ELSE encode(sha256(int8send(first - 1)), 'hex') END,
    encode(sha256(int8send(last)), 'hex'),
    left(md5('key'), 16),
    replace(encode(sha512(int8send(last)), 'base64'), chr(10), ''),
    (SELECT string_agg(sha256(int8send(position)), '') FROM generate_series(first, last) position)
  FROM batches;

  INSERT INTO call_figures (span_seconds, starts_at, tool_name, measure, class, calls, total_ms)
  SELECT span, to_timestamp(floor(extract(epoch FROM created_at) / span) * span), tool_name, status,
    floor(4 * ln(duration_ms) / ln(2)), count(*), sum(duration_ms)
  FROM calls, unnest('{60,3600,86400}'::int[]) span WHERE status = 'succeeded' GROUP BY 1, 2, 3, 4, 5;
  UPDATE call_figures_head SET position = (SELECT position FROM audit_head)`;

async function createSchemaOfRelease(database: string): Promise<void> {
  const folder = join(PACKAGE_ROOT, 'migrations');
  const names = readdirSync(folder)
    .sort()
    .filter((name) => name.endsWith('.sql') && name <= LAST_MIGRATION_OF_RELEASE);
  await sql(
    database,
    'CREATE TABLE toolbooth_migrations (name text PRIMARY KEY, applied_at timestamptz NOT NULL DEFAULT now())',
  );
  for (const name of names) {
    await sql(database, readFileSync(join(folder, name), 'utf8'));
    await sql(database, 'INSERT INTO toolbooth_migrations (name) VALUES ($1)', [name]);
  }
}

async function fill(database: string): Promise<void> {
  const start = new Date(Date.now() - CALLS - 1);
  for (let first = 1; first <= CALLS; first += CALLS_PER_STATEMENT) {
    const last = Math.min(CALLS, first + CALLS_PER_STATEMENT - 1);
    await sql(database, INSERT_CALLS, [first, last, CALLS - PENDING, start]);
  }
  await sql(database, 'ANALYZE');
  await sql(database, SEAL_AND_COUNT);
  // A database in service has been vacuumed and written to disk, so the migration must not be charged for either.
  await sql(database, 'VACUUM ANALYZE');
  const [superuser] = await sql(database, `SELECT WHERE current_setting('is_superuser') = 'on'`);
  if (superuser !== undefined) await sql(database, 'CHECKPOINT');
}

interface Contents {
  calls: number;
  events: number;
  megabytes: number;
}

async function contentsOf(database: string): Promise<Contents> {
  return {
    calls: await countRows(database, 'calls'),
    events: await countRows(database, 'audit_events'),
    megabytes: (await storedBytes(database)) / 1e6,
  };
}

export async function run(stage: Stage): Promise<void> {
  const database = await stage.database();
  await createSchemaOfRelease(database);
  await fill(database);

  const before = await contentsOf(database);
  const command = [join(PACKAGE_ROOT, 'dist/cli/main.js'), 'migrate', '--config', stage.configuration(database)];
  // The rest of the environment is left out, because it could name another database.
  const ms = await timed(() => promisify(execFile)(process.execPath, command, { env: { PATH: process.env.PATH } }));
  const after = await contentsOf(database);

  for (const kind of ['calls', 'events'] as const) {
    if (after[kind] !== before[kind])
      throw new Error(
        `The database had ${before[kind]} ${kind} before the migration, and has ${after[kind]} after it.`,
      );
  }
  const applied = await sql<{ name: string }>(
    database,
    'SELECT name FROM toolbooth_migrations WHERE name > $1 ORDER BY name',
    [LAST_MIGRATION_OF_RELEASE],
  );
  if (applied.length === 0) throw new Error('"toolbooth migrate" applied no migration, so there was nothing to time.');
  table(
    `"toolbooth migrate" on a database of release 0.1.0, applying ${applied.map(({ name }) => name).join(', ')}`,
    ['Calls', 'Events', 'Seconds', 'Size before, MB', 'Size after, MB'],
    [[before.calls, before.events, ms / 1000, before.megabytes, after.megabytes]],
  );
}
