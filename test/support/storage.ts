import { randomBytes } from 'node:crypto';
import { cpSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { inject, type TestContext } from 'vitest';
import { later, scratchFolder } from './cleanup.ts';

export const postgresUrl = inject('postgresUrl');

export function needsPostgres(context: TestContext) {
  context.skip(postgresUrl === undefined, 'needs PostgreSQL');
}

export async function sql(url: string, text: string, values: unknown[] = []) {
  const client = new pg.Client(url);
  await client.connect();
  return client
    .query(text, values)
    .then((result) => result.rows)
    .finally(() => client.end());
}

export interface Site {
  /** A temporary folder that holds the other two. */
  root: string;
  workspace: string;
  dataDir: string;
  /** Empty with the embedded database. */
  url: string;
}

/** A site that has no database. */
export function foldersOfSite(): Site {
  const root = scratchFolder();
  mkdirSync(join(root, 'ws'));
  return { root, workspace: join(root, 'ws'), dataDir: join(root, 'data'), url: '' };
}

/**
 * An empty workspace, a data directory and a copy of a migrated database. Servers that start on one site share them.
 * An `empty` site is as a new user has it: PostgreSQL has no tables, and the embedded database does not exist yet.
 */
export async function newSite({ embedded = false, empty = false } = {}): Promise<Site> {
  const site = foldersOfSite();
  if (embedded || postgresUrl === undefined) {
    if (!empty) cpSync(inject('embeddedTemplate'), site.dataDir, { recursive: true });
    return site;
  }
  const url = new URL(postgresUrl);
  const name = `toolbooth_test_${randomBytes(6).toString('hex')}`;
  await sql(postgresUrl, `CREATE DATABASE ${name} ${empty ? '' : `TEMPLATE ${inject('postgresTemplate')}`}`);
  later(() => sql(postgresUrl, `DROP DATABASE ${name} WITH (FORCE)`));
  url.pathname = name;
  return { ...site, url: url.href };
}

/** Every row that the server keeps about calls, as text. */
export const ALL_ABOUT_CALLS = ['calls', 'approvals', 'parked_calls', 'workflows', 'errands', 'audit_events']
  .map((table) => `SELECT whole::text FROM ${table} whole`)
  .join(' UNION ALL ');
