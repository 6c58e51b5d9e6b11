import { randomBytes } from 'node:crypto';
import { type App, createApp } from '../app.ts';
import { type Client, createClient } from '../client/client.ts';
import type { Config } from '../config/schema.ts';
import { listen } from '../http/server.ts';
import type { Side } from './connect.ts';

export interface Throwaway extends Record<Side, Client> {
  app: App;
}

/** Runs `work` beside a server in this process, whose log lives in memory and reaches no sink. */
export async function withThrowaway<Result>(
  given: Config,
  work: (server: Throwaway) => Promise<Result>,
): Promise<Result> {
  const config: Config = {
    ...given,
    database: { ...given.database, url: 'memory' },
    server: { ...given.server, host: '127.0.0.1', port: 0, log_level: 'silent', shutdown_seconds: 0 },
    sinks: [],
    drafts: { ...given.drafts, enabled: false },
    auth: { ...given.auth, keys: given.auth.keys.map(({ drafts: _drafts, ...key }) => key) },
  };
  // What a user's module prints is no part of the result.
  process.stdout.write = process.stderr.write.bind(process.stderr);
  const keys = { admin: randomBytes(24).toString('hex'), agent: randomBytes(24).toString('hex') };
  const standardKeys = (['admin', 'agent'] as const).map((role) => ({ role, key: keys[role] }));
  const app = await createApp(config, { standardKeys, mayBeLocal: false });
  try {
    const server = await listen(app.plugin, config.server);
    const as = (side: Side): Client => createClient({ url: server.url, key: keys[side], retries: 0 });
    return await work({ app, admin: as('admin'), agent: as('agent') }).finally(() => server.close());
  } finally {
    await app.close();
  }
}
