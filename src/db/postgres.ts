import pg from 'pg';
import type { Logger } from 'pino';
import { messageOf, StartupError } from '../contract/errors.ts';
import { within } from '../base/timing/within.ts';
import { adviceFor } from './client.ts';
import { Connections } from './connections.ts';
import { type Database, DatabaseUnavailable, type Queryable, theRow } from './database.ts';
import { startHints } from './hints.ts';
import { proveWrites, rehearseCall } from './readiness.ts';
import { type Access, Session } from './session.ts';
import type { DatabaseSettings } from './settings.ts';
import { Stragglers } from './stragglers.ts';
import { describeTarget, readUrl } from './url.ts';

/** One for each kind of batch, apart from the rest, so that slow reads never hold up a call. */
const BATCH_CONNECTIONS = 4;
/** A batch that takes longer than this may be waiting for a commit that will not come. */
const SLOW_SECONDS = 1;
const CLOSING_SECONDS = 0.5;
/** In `options`, a backslash keeps the next character in the value. */
const SEARCH_PATH = /(?<=^|\s)(?:-c\s*|--)search[_-]path=((?:\\.|[^\s\\])*)/gi;

/** Why a database cannot be used, with what to do about it kept apart for `toolbooth doctor`. */
export class UnusableDatabase extends StartupError {
  readonly reason: string;
  readonly advice: string;

  constructor(description: string, reason: string, advice: string) {
    super(`Cannot use ${description}: ${reason}. ${advice}`);
    this.reason = `${description}: ${reason}`;
    this.advice = advice;
  }
}

export async function openPostgres(url: string, settings: DatabaseSettings, log: Logger): Promise<Database> {
  const access = accessTo(url, settings.timeout_seconds);
  const description = describeTarget(access.target);
  const stragglers = new Stragglers(access, log);
  const pool = (size: number, keepsPlans: boolean): Connections =>
    new Connections({ size, seconds: access.seconds, stragglers, open: () => new Session(access, keepsPlans) });
  // The last of `pool_size` is the one that looks for stragglers.
  const [general, batching] = [pool(Math.max(1, settings.pool_size - 1), false), pool(BATCH_CONNECTIONS, true)];

  /** Whether a statement has failed in a way that a rehearsal might not show, since writes were last proved to work. */
  let isSuspect = false;
  function suspect(error: unknown): never {
    if (error instanceof DatabaseUnavailable) isSuspect = true;
    throw error;
  }
  const queriesOn = (connections: Connections): Queryable => ({
    query: <Row>(sql: string, parameters?: readonly unknown[]) =>
      connections.use((session) => session.query<Row>(sql, parameters)).catch(suspect),
  });
  const [queries, batches] = [queriesOn(general), queriesOn(batching)];
  const hints = startHints(access, stragglers, queries, log);

  const db: Database = {
    description,
    shared: true,
    query: (sql, parameters) => queries.query(sql, parameters),
    batches,
    transaction: (work) => general.use((session) => session.transaction(work)).catch(suspect),
    hint: hints.send,
    onHint: hints.subscribe,
    async checkWritable(): Promise<void> {
      await rehearseCall(batches);
      if (isSuspect || batching.isSlowerThan(SLOW_SECONDS)) await proveWrites(batches);
      isSuspect = false;
    },
    settled: () => batching.settled(),
    async close(): Promise<void> {
      const parts = [hints, general, batching];
      await within(CLOSING_SECONDS, Promise.all([stragglers.stop(), ...parts.map((part) => part.close())]));
      for (const part of parts) part.destroy();
    },
  };
  try {
    await checkServer(db, log);
    return db;
  } catch (error) {
    await db.close();
    throw error instanceof UnusableDatabase ? error : unusable(description, error);
  }
}

function unusable(description: string, error: unknown): UnusableDatabase {
  const cause = error instanceof DatabaseUnavailable ? error.cause : error;
  return new UnusableDatabase(description, messageOf(cause), adviceFor(cause));
}

function accessTo(url: string, seconds: number): Access {
  const types = new pg.TypeOverrides();
  types.setTypeParser(pg.types.builtins.INT8, Number);
  try {
    const target = readUrl(url);
    // A pooler refuses or drops `options`, so each session sets the schema for itself.
    const searchPath = [...(target.options ?? '').matchAll(SEARCH_PATH)].at(-1)?.[1]?.replace(/\\(.)/g, '$1');
    const options = target.options?.replace(SEARCH_PATH, '').trim();
    return { target: { ...target, options }, searchPath, name: 'toolbooth', seconds, types };
  } catch (error) {
    throw unusable('the database URL', error);
  }
}

async function checkServer(db: Database, log: Logger): Promise<void> {
  const server = theRow(
    await db.query<{ version: number; encoding: string; syncs: boolean; schema: string | null; path: string }>(`
      SELECT current_setting('server_version_num')::integer AS version, current_setting('server_encoding') AS encoding,
        current_setting('fsync') = 'on' AS syncs, current_schema() AS schema, current_setting('search_path') AS path`),
  );
  function refuse(reason: string, advice: string): never {
    throw new UnusableDatabase(db.description, reason, advice);
  }
  if (server.version < 150_000) refuse('version 15 or later is needed', 'Upgrade PostgreSQL.');
  // SQL_ASCII stores bytes as they come. Any other encoding would refuse some of the text that agents send.
  if (!['UTF8', 'SQL_ASCII'].includes(server.encoding))
    refuse(`its encoding is ${server.encoding}, not UTF8`, "Create a database with ENCODING 'UTF8'.");
  if (server.schema === null)
    refuse(`it has no schema ${server.path} that this user may use`, 'Create the schema, and grant USAGE on it.');
  if (!server.syncs) log.warn('fsync is off: after a power cut at the database, a call could run twice');
}
