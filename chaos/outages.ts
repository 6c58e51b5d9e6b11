import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { KEYS, type Running, sql } from '../bench/support/stage.ts';
import { createClient, RequestError } from '../src/client/index.ts';
import type { Fleet } from './fleet.ts';

/** What was seen of a time in which the database was up, and could take no call. */
export interface Outage {
  name: string;
  /** The most that the server had for the canary. */
  mostSessions: number;
  /** The memos of the canary's calls that got 503. */
  refused: string[];
  /** The status of each replica's /ready. */
  during: number[];
  after: number[];
}

const POLL_MS = 200;
const PATIENCE_SECONDS = 20;
const SESSIONS = `SELECT FROM pg_stat_activity WHERE application_name = 'canary'`;

const setting = (change: string): string[] => [`ALTER SYSTEM ${change}`, 'SELECT pg_reload_conf()'];

/** The statements that begin and end each, and how long it lasts before /ready is asked. */
const OUTAGES: Record<string, { begin: string[]; end: string[]; seconds: number }> = {
  'a held lock': { begin: ['BEGIN; LOCK TABLE calls'], end: ['COMMIT'], seconds: 2 },
  // Every commit waits for a standby that is not there, and no timeout of the server's ends that wait.
  'a hang of every commit': {
    begin: setting(`SET synchronous_standby_names = 'absent'`),
    end: setting('RESET synchronous_standby_names'),
    seconds: 3,
  },
  'a read-only database': {
    begin: setting('SET default_transaction_read_only = on'),
    end: setting('RESET default_transaction_read_only'),
    seconds: 1,
  },
};

/** Faults that add what they saw to `seen`. `database` leads straight to the run's own PostgreSQL. */
export function outagesOf(
  fleet: Fleet,
  canary: Running,
  database: string,
  seen: Outage[],
): Record<string, () => Promise<void>> {
  const agent = createClient({ url: canary.url, key: KEYS.agent, retries: 0 });
  let sent = 0;
  const readiness = (): Promise<number[]> =>
    Promise.all([canary, ...fleet.replicas].map(async ({ url }) => (await fetch(`${url}/ready`)).status));

  async function call({ refused }: Outage): Promise<void> {
    const memo = `canary${sent++}`;
    await agent
      .execute({ name: 'tip', arguments: { memo, amount: 0.01 }, attributes: { customer: 'canary' } })
      .catch((error: unknown) => {
        if (!(error instanceof RequestError && error.status === 503)) throw error;
        refused.push(memo);
      });
  }

  async function strike(name: string, { begin, end, seconds }: (typeof OUTAGES)[string]): Promise<void> {
    const outage: Outage = { name, mostSessions: 0, refused: [], during: [], after: [] };
    const owner = await new pg.Client(database).connect();
    for (const statement of begin) await owner.query(statement);
    const asked = sleep(seconds * 1000).then(async () => (outage.during = await readiness()));
    const calls: Promise<void>[] = [];
    const deadline = performance.now() + PATIENCE_SECONDS * 1000;
    while (outage.during.length === 0 || (outage.refused.length === 0 && performance.now() < deadline)) {
      calls.push(call(outage));
      outage.mostSessions = Math.max(outage.mostSessions, (await sql(database, SESSIONS)).length);
      await sleep(POLL_MS);
    }
    for (const statement of end) await owner.query(statement);
    await Promise.all([asked, owner.end(), ...calls]);
    const recovery = performance.now() + PATIENCE_SECONDS * 1000;
    do {
      await sleep(POLL_MS);
      outage.after = await readiness();
    } while (outage.after.some((status) => status !== 200) && performance.now() < recovery);
    seen.push(outage);
  }
  return Object.fromEntries(Object.entries(OUTAGES).map(([name, outage]) => [name, () => strike(name, outage)]));
}
