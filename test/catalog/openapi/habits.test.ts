import { expect, test } from 'vitest';
import { bodyOf, documentOf, json, object, parameter, ref, shopOf, toolsOf } from '../../support/openapi.ts';
import { page, redirect } from '../../support/site.ts';

// The habits of real generators and routers.

const [TEXT, FORM] = [{ type: 'string' }, 'application/x-www-form-urlencoded'];
const get = (operationId: string, ...parameters: object[]) => ({ get: { operationId, parameters } });
const post = (operationId: string, requestBody: object, ...parameters: object[]) => ({
  post: { operationId, requestBody, parameters },
});
const inPath = (...names: string[]) => names.map((name) => parameter(name, 'path'));

test('a member of an object cannot set another parameter', async () => {
  const open = { type: 'object', additionalProperties: TEXT };
  const { sent, refused } = await shopOf(
    documentOf({
      '/a': get(
        'deep',
        parameter('filter', 'query', open, { style: 'deepObject' }),
        parameter('filter[tenant]', 'query'),
      ),
      '/b': post(
        'form',
        bodyOf(object({ extra: open }), FORM, { encoding: { extra: { explode: true } } }),
        parameter('tenant', 'query'),
      ),
    }),
  );
  expect(await refused('deep', { filter: { tenant: 'other' } })).toContain('would set "filter[tenant]"');
  expect(await refused('form', { extra: { tenant: 'other' } })).toContain('another parameter');
  expect(decodeURI((await sent('deep', { filter: { state: 'open' }, 'filter[tenant]': 'a' })).url)).toBe(
    '/a?filter[state]=open&filter[tenant]=a',
  );
});

test('a value cannot reach another route, or shift its neighbour in a segment', async () => {
  const { sent, refused } = await shopOf(
    documentOf({
      '/users/{id}/posts': get('posts', ...inPath('id')),
      '/users/me/{section}': get('mine', ...inPath('section')),
      '/orders/{id}': get('order', ...inPath('id')),
      '/orders/export/': get('export'),
      '/range/{from}-{to}': get('range', ...inPath('from', 'to')),
      '/files/{proxy+}': get('file', ...inPath('proxy')),
    }),
  );
  expect(await refused('posts', { id: 'me' })).toContain('/users/me/{section}');
  expect(await refused('order', { id: 'export' })).toContain('/orders/export/');
  expect(await refused('range', { from: '1', to: '9-2' })).toContain('"to" cannot hold "-"');
  const requests = [
    await sent('mine', { section: 'posts' }),
    await sent('range', { from: '1', to: '2' }),
    await sent('file', { proxy: 'a/b' }),
  ];
  expect(requests.map(({ url }) => url)).toEqual(['/users/me/posts', '/range/1-2', '/files/a%2Fb']);
});

test('multi_segment lets a path parameter hold slashes, but still no step upwards', async () => {
  const document = documentOf({ '/raw/{repo}/{filepath}': get('raw', ...inPath('repo', 'filepath')) });
  const { sent, refused } = await shopOf(document, { settings: { multi_segment: ['filepath'] } });
  expect((await sent('raw', { repo: 'r', filepath: 'docs/a.md' })).url).toBe('/raw/r/docs%2Fa.md');
  expect(await refused('raw', { repo: 'r/x', filepath: 'a' })).toContain('multi_segment');
  expect(await refused('raw', { repo: 'r', filepath: '../other/a.md' })).toContain('would change the path');
  await expect(toolsOf(document, { multi_segment: ['filepaht'] })).rejects.toThrow(
    'multi_segment: no path has the parameter "filepaht"',
  );
});

test('the configured query outlasts a redirect, hides only its own name, and a body keeps its type', async () => {
  const pageable = parameter('pageable', 'query', object({ sort: TEXT }), { required: true });
  const meta = { type: 'string', contentMediaType: 'application/json' };
  const { sent } = await shopOf(
    documentOf({
      '/old': get('list', parameter('page[number]', 'query'), pageable),
      '/form': post('form', bodyOf(object({ meta }), FORM)),
    }),
    {
      pages: { '/old': redirect(301, '/new?from=old') },
      settings: ({ url }) => ({ url: `${url}?page%5Bsize%5D=50`, headers: { 'Content-Type': 'application/json' } }),
    },
  );
  expect((await sent('list', { 'page[number]': '2', pageable: {} })).url).toBe('/new?from=old&page%5Bsize%5D=50');
  const { headers, body } = await sent('form', { meta: '{"a":1}' });
  expect([headers['content-type'], new URLSearchParams(body).get('meta')]).toEqual([FORM, '{"a":1}']);
});

test('subclasses can be sent, whether their schemas are closed, have a discriminator or make a property read-only', async () => {
  const closed = { additionalProperties: false };
  const schemas = {
    Base: object({ id: { type: 'integer' } }, { ...closed, required: ['id'] }),
    Dog: { allOf: [ref('Base'), object({ bark: TEXT }, closed)] },
    New: { allOf: [ref('Base'), object({ id: { readOnly: true }, name: TEXT })] },
    Pet: object({ kind: TEXT }, { discriminator: { propertyName: 'kind' } }),
  };
  const { sent, refused } = await shopOf(
    documentOf(
      {
        '/nested': post('nested', bodyOf(object({ dog: ref('Dog'), fresh: ref('New'), base: ref('Base') }))),
        '/pets': post('pet', bodyOf(ref('Pet'))),
        '/search': post('search', { ...bodyOf(object({ text: TEXT })), required: false }),
      },
      { components: { schemas } },
    ),
  );
  for (const [name, args] of [
    ['nested', { dog: { id: 1, bark: 'x' }, fresh: { name: 'y' } }],
    ['pet', { kind: 'Cat', lives: 9 }],
    ['search', {}],
  ])
    expect(JSON.parse((await sent(name, args)).body)).toEqual(args);
  expect(await refused('nested', { base: { id: 1, bark: 'x' } })).toContain('base.bark: unknown name');
});

test('a write that is turned away by a listed redirect or a 304 has failed', async () => {
  const write = (operationId: string) => ({ post: { operationId, responses: { 304: {}, 307: {} } } });
  const pages = { '/a': page('text/plain', '', 304), '/b': json({}, 307, { location: '/c' }) };
  const { bot } = await shopOf(documentOf({ '/a': write('a'), '/b': write('b') }), { pages });
  expect([(await bot.call('shop_a')).status, (await bot.call('shop_b')).status]).toEqual(['failed', 'failed']);
});

test.for([
  ['openapi: 3.0.3\ninfo: {}\n', '#/paths must be an object'],
  ['openapi: 3.1.0\ncomponents: {}\nPaths: {}\n', '"Paths" stands at its top'],
  ['openapi: 3.0.3\npaths:\n/orders:\n  get: {}\n', '"/orders" stands at its top'],
  ['openapi: 3.0.3\npaths:\n  /orders: *orders\n', 'line 3 has *orders, which names no anchor'],
])('a document that would lose its operations stops the start: %j', async ([document, fault]) => {
  await expect(toolsOf(document)).rejects.toThrow(fault);
});

test('a body whose schema is outside content is left out, and not sent empty', async () => {
  const tools = await toolsOf(documentOf({ '/a': post('a', { required: true, schema: object({ n: TEXT }) }) }));
  expect(tools.shop_a.definition.available).toContain('schema outside content');
});
