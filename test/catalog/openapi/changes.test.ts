import { expect, test } from 'vitest';
import { bodyOf, documentOf, json, object, save } from '../../support/openapi.ts';
import { reloading } from '../../support/reloading.ts';
import { startServer } from '../../support/server.ts';
import { page, redirect, webSite } from '../../support/site.ts';

const KEY = { 'X-Key': 'the-key-of-the-shop' };

const listOf = async (server) => (await server.bot.get('/tools?category=shop')).body;
const leftOutIn = async (server) => (await listOf(server)).unavailable.filter(({ category }) => category === 'shop');
const namesIn = async (server) => (await listOf(server)).tools.map(({ name }) => name);
const changesIn = async (server) =>
  (await server.auditor.get('/audit?limit=1000')).body.events
    .filter(({ event_type: type }) => type.startsWith('tool_'))
    .map((event) => `${event.event_type} ${event.tool_name}`)
    .sort();

test('a reload reads the files again, and a held call goes stale only if its operation has changed', async () => {
  const service = await webSite({}, json({}));
  const names = ['same', 'reworded', 'retyped', 'moved', 'rehosted'];
  function documentWith(changes: object) {
    const paths = names.map((name) => {
      const { path = `/${name}`, description = 'Old.', type = 'number', servers } = changes[name] ?? {};
      const requestBody = bodyOf(object({ amount: { type, description }, note: { $ref: 'note.json' } }));
      return [path, { post: { operationId: name, description, servers, requestBody } }];
    });
    return JSON.stringify(
      documentOf({ ...Object.fromEntries(paths), ...changes.paths }, { servers: [{ url: service.url }] }),
    );
  }
  const server = await reloading(
    {
      workspace: 'api',
      upstreams: { shop: { openapi: 'api/shop.json' } },
      policy: { preset: 'trusting', rules: [{ name: 'all', tools: ['shop.*'], decision: 'ask' }] },
    },
    { files: { 'api/shop.json': documentWith({}), 'api/note.json': '{}' } },
  );
  for (const path of ['shop.json', 'note.json'])
    expect((await server.bot.call('write_file', { path, content: '{}' })).output).toMatch(
      /something that the server loads/,
    );
  const held = await Promise.all(names.map((name) => server.bot.call(`shop_${name}`, { amount: 1 })));
  const { version } = (await server.reload()).body;

  server.write('api/shop.json', '{"openapi": ');
  expect((await server.reload()).status).toBe(422);
  server.write('api/shop.json', documentWith({}));
  expect((await server.reload()).body.version).toBe(version);
  server.write(
    'api/shop.json',
    documentWith({
      reworded: { description: 'New.' },
      retyped: { type: 'integer' },
      moved: { path: '/elsewhere' },
      rehosted: { servers: [{ url: `${service.url}/v2` }] },
      paths: { '/more': { get: { operationId: 'more' }, trace: { operationId: 'never' } } },
    }),
  );
  expect((await server.reload()).body.version).not.toBe(version);
  const ends = await Promise.all(held.map(async ({ id }) => (await server.lead.approve(id)).error_code));
  expect(ends).toEqual([null, null, 'stale_approval', 'stale_approval', 'stale_approval']);
  expect(await leftOutIn(server)).toMatchObject([{ name: 'shop_never', reason: expect.stringMatching(/TRACE/) }]);
  expect(await namesIn(server)).toContain('shop_more');
});

test('a document that is down at the start joins later, is watched, and outlasts its own absence', async () => {
  let answer = page('text/plain', 'Starting', 503);
  const service = await webSite({ '/openapi.json': (response) => answer(response) }, json({}));
  const shop = { openapi: `${service.url}/openapi.json`, headers: KEY, risk: 'safe', refresh_seconds: 0.05 };
  const server = await startServer({ config: { upstreams: { shop } } });
  expect(await server.bot.call('shop_a')).toMatchObject({
    error_code: 'tool_unavailable',
    output: expect.stringMatching(/503/),
  });

  answer = json(documentOf({ '/a': { get: { operationId: 'a' } }, '/b': { get: { operationId: 'b' } } }), 200, {
    etag: '"1"',
  });
  await expect.poll(() => namesIn(server)).toEqual(['shop_a', 'shop_b']);
  await expect
    .poll(() => service.requests.at(-1).headers)
    .toMatchObject({ 'if-none-match': '"1"', 'x-key': KEY['X-Key'] });
  answer = json(documentOf({ '/a2': { get: { operationId: 'a' } }, '/c': { get: { operationId: 'c' } } }));
  await expect.poll(() => namesIn(server)).toEqual(['shop_a', 'shop_c']);
  expect(await changesIn(server)).toEqual([
    'tool_added shop_a',
    'tool_added shop_b',
    'tool_added shop_c',
    'tool_changed shop_a',
    'tool_removed shop_b',
  ]);

  answer = page('text/html', '<h1>Down for repairs</h1>');
  const asked = service.requests.length;
  await expect.poll(() => service.requests.length).toBeGreaterThan(asked + 1);
  expect((await server.bot.call('shop_a')).status).toBe('succeeded');
  expect(service.requests.map(({ url }) => url)).toContain('/a2');
});

test('a fetched document can neither move the credentials nor read a file', async () => {
  const elsewhere = await webSite({}, json({}));
  const servers = [{ url: elsewhere.url }];
  const paths = {
    '/a': { get: { operationId: 'a' }, put: { operationId: 'own_server', servers } },
    [`@${elsewhere.host}/b`]: { get: { operationId: 'b' } },
  };
  let document = documentOf(paths, { servers: [...servers, { url: '/v1' }] });
  const service = await webSite({ '/openapi.json': (response) => json(document)(response) }, json({}));
  const shop = { openapi: `${service.url}/openapi.json`, headers: KEY, risk: 'safe', refresh_seconds: 0.05 };
  const server = await startServer({ config: { upstreams: { shop } } });
  const file = save(server.site.root, 'local.json', { type: 'string' });
  paths['/c'] = { post: { operationId: 'local', requestBody: bodyOf({ $ref: `file://${file}` }) } };
  await expect
    .poll(() => leftOutIn(server))
    .toMatchObject([
      { name: 'shop_local', reason: expect.stringMatching(/never fetched/) },
      { name: 'shop_own_server', reason: expect.stringMatching(/not where the document came from/) },
    ]);
  document = documentOf(paths, { servers });
  const asked = service.requests.length;
  await expect.poll(() => service.requests.length).toBeGreaterThan(asked + 1);
  for (const name of ['shop_a', 'shop_b']) expect((await server.bot.call(name)).status).toBe('succeeded');
  expect(service.requests.map(({ url }) => url)).toContain('/v1/a');
  expect(elsewhere.requests).toEqual([]);
});

test("a document that is not at the service's origin is fetched with no credentials", async () => {
  const shelf = await webSite({ '/shop.json': json(documentOf({ '/a': { get: { operationId: 'a' } } })) });
  const service = await webSite({ '/openapi.json': redirect(302, `${shelf.url}/shop.json`) });
  const upstreams = {
    shop: { openapi: `${shelf.url}/shop.json`, url: service.url, headers: KEY },
    moved: { openapi: `${service.url}/openapi.json`, headers: KEY },
  };
  const { app } = await startServer({ config: { upstreams } });
  const { all } = app.replica.runtimes.current.catalog;
  expect(['shop_a', 'moved_a'].map((name) => all.find(name).definition.target)).toEqual([service.url, service.url]);
  expect(shelf.requests.map(({ headers }) => headers['x-key'])).toEqual([undefined, undefined]);
});

test('a reload keeps a fetched document that is down, and a new query in the url makes a held call stale', async () => {
  let answer = json(documentOf({ '/pay': { post: { operationId: 'pay' } } }));
  const service = await webSite({ '/openapi.json': (response) => answer(response) }, json({}));
  const config = (key: string, account: string) => ({
    upstreams: {
      shop: {
        openapi: `${service.url}/openapi.json`,
        url: `${service.url}?account=${account}`,
        headers: { 'X-Key': key },
      },
    },
  });
  const { bot, lead, reload } = await reloading(config('the-first-key-of-the-shop', 'test'));
  const held = await Promise.all(
    ['a', 'b'].map((session) => bot.call('shop_pay', {}, { 'toolbooth-session': session })),
  );
  answer = page('text/plain', 'Down', 503);
  await reload(config('the-second-key-of-the-shop', 'test'));
  expect((await lead.approve(held[0].id)).status).toBe('succeeded');
  await reload(config('the-second-key-of-the-shop', 'live'));
  expect((await lead.approve(held[1].id)).error_code).toBe('stale_approval');
  expect(service.requests.filter(({ method }) => method === 'POST')).toMatchObject([
    { url: '/pay?account=test', headers: { 'x-key': 'the-second-key-of-the-shop' } },
  ]);
});
