import { expect, test } from 'vitest';
import { sqlitePets } from '../support/databases.ts';
import { WEBHOOK_SECRET } from '../support/messages.ts';
import { startServer, toolboxOf } from '../support/server.ts';
import { service } from '../support/services.ts';

const KINDS = {
  query_database: {
    section: 'databases',
    entry: async () => ({ url: sqlitePets().url, writable: true }),
    args: (connection: string) => ({ connection, sql: 'UPDATE pets SET age = 1', write: true }),
  },
  webhook: {
    section: 'webhooks',
    entry: async () => ({ url: (await service()).url, secret: WEBHOOK_SECRET, events: [] }),
    args: (target: string) => ({ target, payload: {} }),
  },
};
const REMEMBER = { remember: { scope: 'tool', expires_seconds: 600 } };

async function twoTargets(name: keyof typeof KINDS) {
  const { section, entry, args } = KINDS[name];
  const [a, b, other] = [await entry(), await entry(), await entry()];
  const having = (entries: object) => ({ [section]: entries, calls: { orphan_seconds: 0.2 } });
  const first = await startServer({ config: having({ a, b }) });
  return {
    first,
    args,
    call: ({ bot }, target: string) => bot.call(name, args(target)),
    /** The next server has one more entry, and its `b` leads elsewhere. */
    restart: () => first.stop().then(() => startServer({ site: first.site, config: having({ a, b: other, c: b }) })),
  };
}

test.for(['query_database', 'webhook'] as const)(
  'a held call of %s depends only on the entry that it names',
  async (name) => {
    const { first, call, restart } = await twoTargets(name);
    const [steady, moved] = [await call(first, 'a'), await call(first, 'b')];
    const next = await restart();
    expect((await call(next, 'a')).id).toBe(steady.id);
    expect((await next.lead.approve(steady.id)).status).toBe('succeeded');
    expect((await next.lead.approve(moved.id)).error_code).toBe('stale_approval');
  },
);

test.for(['query_database', 'webhook'] as const)('a grant for %s never passes to another target', async (name) => {
  const { first, call, restart } = await twoTargets(name);
  const statuses = (server, targets: string[]) =>
    Promise.all(targets.map(async (target) => (await call(server, target)).status));
  await first.lead.approve((await call(first, 'a')).id, REMEMBER);
  expect(await statuses(first, ['a', 'b'])).toEqual(['succeeded', 'pending']);
  await first.lead.approve((await call(first, 'b')).id, REMEMBER);
  expect(await statuses(await restart(), ['a', 'b', 'c'])).toEqual(['succeeded', 'pending', 'pending']);
});

test('an edit that names another target moves the call and its grant there', async () => {
  const { first, call, args } = await twoTargets('query_database');
  const { id } = await call(first, 'a');
  expect((await first.lead.approve(id, { arguments: args('b'), ...REMEMBER })).status).toBe('succeeded');
  expect([(await call(first, 'a')).status, (await call(first, 'b')).status]).toEqual(['pending', 'succeeded']);
});

test('what release 0.1.0 stored holds for each target, until the list changes', async () => {
  const databases = { a: { url: 'postgres://app@127.0.0.1:9/a' }, b: { url: 'postgres://app@127.0.0.1:9/b' } };
  const webhooks = { a: { url: 'http://127.0.0.1:9/a', secret: WEBHOOK_SECRET, events: [] } };
  const stored = {
    query_database: 'l_9p2vH85goBq4xX4fimrNjrV3Nhw5QSnfgukkIMo6Q',
    webhook: '_82TP1TcHXPc-tpFsPXb1aXzwHfmLxw3D-vwBqqBWSE',
  };
  const { catalog } = await toolboxOf({ config: { databases, webhooks } });
  const longer = await toolboxOf({
    config: { databases: { ...databases, c: databases.a }, webhooks: { ...webhooks, c: webhooks.a } },
  });
  for (const [name, fingerprint] of Object.entries(stored)) {
    expect(catalog.findSame(name, fingerprint)?.fingerprintsFor(KINDS[name].args('a'))).toContain(fingerprint);
    expect(longer.catalog.findSame(name, fingerprint)).toBeUndefined();
  }
});

test('the argument of targets must be a string of the schema', async () => {
  const targets = { argument: 'acount', byName: { eu: '1' } };
  const inputSchema = { type: 'object', properties: { account: { type: 'string' } } };
  const tools = [{ name: 'pay', description: 'Pays.', inputSchema, targets, run: () => 1 }];
  await expect(toolboxOf({ tools })).rejects.toThrow('targets: "acount" must be a string property');
});
