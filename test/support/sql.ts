import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { expect } from 'vitest';
import { later } from './cleanup.ts';
import { startServer } from './server.ts';
import type { Site } from './storage.ts';

/** A server whose default connection is `url`. `locked` is the same but read-only, and `brief` soon times out. */
export async function sqlServer(url: string, { config, site }: { config?: object; site?: Site } = {}) {
  const databases = {
    default: { url, writable: true },
    locked: { url },
    brief: { url, writable: true, timeout_seconds: 1 },
  };
  const server = await startServer({ site, config: { databases, ...config } });
  const query = (sql: string, rest = {}) => server.bot.call('query_database', { sql, ...rest });
  const hold = async (sql: string, rest = {}) => {
    const held = await query(sql, { write: true, ...rest });
    expect(held.status, held.output).toBe('pending');
    return held.id;
  };
  return {
    ...server,
    query,
    hold,
    rows: async (sql: string, rest = {}) => {
      const answer = await query(sql, rest);
      expect(answer.success, answer.output).toBe(true);
      return answer.data.rows;
    },
    write: async (sql: string, rest = {}) => {
      const id = await hold(sql, rest);
      await server.lead.approve(id);
      return server.bot.outcome(id);
    },
    preview: async (sql: string, rest = {}) =>
      (await server.lead.get(`/approvals/${await hold(sql, rest)}`)).body.preview.text,
    rate: async (sql: string, rest = {}) =>
      (await server.bot.post('/policy/check', { name: 'query_database', arguments: { sql, ...rest } })).body,
  };
}

/** A way to PostgreSQL that goes down for good in place of passing on the news of a commit. Gives its URL. */
export async function linkCutAtCommit(databaseUrl: string) {
  const url = new URL(databaseUrl);
  const [port, host] = [Number(url.port || 5432), url.hostname];
  const relay = createServer((near) => {
    const far = connect(port, host).on('error', () => {});
    near.on('error', () => {}).pipe(far);
    far.on('end', () => near.end());
    far.on('data', (bytes) => {
      if (!bytes.includes('COMMIT\0')) return void near.write(bytes);
      for (const each of [near, far]) each.destroy();
      relay.close();
    });
  });
  await once(relay.listen(0, '127.0.0.1'), 'listening');
  later(() => relay.close());
  return Object.assign(url, { host: `127.0.0.1:${relay.address().port}` }).href;
}
