import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import pg from 'pg';
import { writeKeyPair } from '../../src/audit/proof/keys.ts';
import { PACKAGE_ROOT } from '../../src/base/package.ts';

export const KEYS = { agent: randomBytes(24).toString('hex'), admin: randomBytes(24).toString('hex') };

export interface Running {
  url: string;
  pid: number;
  signal: (name: NodeJS.Signals) => void;
  /** With SIGKILL, unless another is given. */
  stop: (name?: NodeJS.Signals) => unknown;
}

export async function sql<Row>(url: string, text: string, values: unknown[] = []): Promise<Row[]> {
  const client = new pg.Client(url);
  await client.connect();
  try {
    return (await client.query(text, values)).rows;
  } finally {
    await client.end();
  }
}

/** The bytes that a database's own tables take on disk, with their indexes and TOAST data. */
export async function storedBytes(database: string): Promise<number> {
  const [found] = await sql<{ bytes: number }>(
    database,
    'SELECT coalesce(sum(pg_total_relation_size(relid)), 0)::float8 AS bytes FROM pg_stat_user_tables',
  );
  return found?.bytes ?? Number.NaN;
}

export async function countRows(database: string, table: 'calls' | 'audit_events'): Promise<number> {
  const [found] = await sql<{ count: number }>(database, `SELECT count(*)::int AS count FROM ${table}`);
  return found?.count ?? Number.NaN;
}

/** A positive number from an environment variable, or `fallback` if the variable is unset. */
export function setting(name: string, fallback: number, kind: 'number' | 'integer' = 'integer'): number {
  const value = Number(process.env[name] || fallback);
  if (value > 0 && (kind === 'integer' ? Number.isInteger(value) : Number.isFinite(value))) return value;
  throw new Error(`${name} is "${process.env[name]}". Set it to a positive ${kind}, or unset it to use ${fallback}.`);
}

/** The folders, databases and processes of one benchmark. */
export class Stage {
  readonly #undo: (() => unknown)[] = [];
  /** The stem of the key pair that every server here signs with. */
  readonly auditKey: string = join(this.folder(), 'audit');

  constructor() {
    writeKeyPair(this.auditKey);
  }

  later(undo: () => unknown): void {
    this.#undo.push(undo);
  }

  folder(): string {
    const folder = mkdtempSync(join(tmpdir(), 'toolbooth-bench-'));
    this.#undo.push(() => rmSync(folder, { recursive: true, force: true }));
    return folder;
  }

  /** An empty database, on a server whose commits are durable. */
  async database(): Promise<string> {
    const server = process.env.TEST_DATABASE_URL ?? '';
    const [durable] = await sql(
      server,
      `SELECT WHERE current_setting('fsync') = 'on' AND current_setting('synchronous_commit') = 'on'`,
    );
    if (durable === undefined) throw new Error('Turn fsync and synchronous_commit on. Figures without them mislead.');
    const url = new URL(server);
    const name = `toolbooth_bench_${randomBytes(6).toString('hex')}`;
    await sql(server, `CREATE DATABASE ${name}`);
    this.#undo.push(() => sql(server, `DROP DATABASE ${name} WITH (FORCE)`));
    url.pathname = name;
    return url.href;
  }

  /** Starts a Node program, and waits until it prints its address. */
  async server(args: string[], env: NodeJS.ProcessEnv = {}): Promise<Running> {
    const child = spawn(process.execPath, args, {
      env: { PATH: process.env.PATH, ...env },
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    const exited = once(child, 'exit');
    const signal = (name: NodeJS.Signals): boolean => child.kill(name);
    const stop = (name: NodeJS.Signals = 'SIGKILL'): unknown => signal(name) && exited;
    this.#undo.push(stop);
    for await (const line of createInterface(child.stdout)) {
      const url = /listening on (\S+)/.exec(line)?.[1];
      if (url !== undefined && child.pid !== undefined) return { url, pid: child.pid, signal, stop };
    }
    throw new Error(`${args.join(' ')} ended before it listened.`);
  }

  /** A server from `bench/peers/`. */
  peer(name: string, env?: NodeJS.ProcessEnv): Promise<Running> {
    return this.server(['--import', 'jiti/register', join(PACKAGE_ROOT, 'bench/peers', `${name}.ts`)], env);
  }

  /** Writes a configuration with the default policy and the full audit, and gives its path. */
  configuration(database: string, settings: object = {}): string {
    const folder = this.folder();
    const file = join(folder, 'toolbooth.yaml');
    mkdirSync(join(folder, 'workspace'));
    const modules = [join(PACKAGE_ROOT, 'bench/support/tools.ts')];
    writeFileSync(
      file,
      JSON.stringify({
        workspace: 'workspace',
        data_dir: 'data',
        modules,
        database,
        audit: { signing_key: `${this.auditKey}.pem` },
        ...settings,
      }),
    );
    return file;
  }

  /** `toolbooth serve` with an agent key and an admin key, from the package that is built in `root`. */
  toolbooth(
    database: string,
    settings: object = {},
    env: NodeJS.ProcessEnv = {},
    root: string = PACKAGE_ROOT,
  ): Promise<Running> {
    return this.serve(this.configuration(database, settings), env, root);
  }

  /** Does the same for a configuration file that is already written. */
  serve(file: string, env: NodeJS.ProcessEnv = {}, root: string = PACKAGE_ROOT): Promise<Running> {
    return this.server([join(root, 'dist/cli/main.js'), 'serve', '--config', file, '--port', '0'], {
      ...env,
      TOOLBOOTH_AGENT_KEY: KEYS.agent,
      TOOLBOOTH_ADMIN_KEY: KEYS.admin,
    });
  }

  async clear(): Promise<void> {
    for (const undo of this.#undo.splice(0).reverse()) await undo();
  }
}
