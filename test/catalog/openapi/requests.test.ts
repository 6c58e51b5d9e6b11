import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { bodyOf, documentOf, object, parameter, ref, save, shopOf } from '../../support/openapi.ts';

const FORM = 'application/x-www-form-urlencoded';
const STRING = { type: 'string' };
const FILE = { type: 'string', format: 'binary' };
const VALUES = ['blue', ['blue', 'black', 'brown'], { R: 100, G: 200, B: 150 }];

/** Each row has what a text, a list and an object become. A cell that the specification leaves undefined is null. */
const STYLES = [
  ['path', 'matrix', false, ';color=blue', ';color=blue,black,brown', ';color=R,100,G,200,B,150'],
  ['path', 'matrix', true, ';color=blue', ';color=blue;color=black;color=brown', ';R=100;G=200;B=150'],
  ['path', 'label', false, '.blue', '.blue,black,brown', '.R,100,G,200,B,150'],
  ['path', 'label', true, '.blue', '.blue.black.brown', '.R=100.G=200.B=150'],
  ['path', 'simple', false, 'blue', 'blue,black,brown', 'R,100,G,200,B,150'],
  ['path', 'simple', true, 'blue', 'blue,black,brown', 'R=100,G=200,B=150'],
  ['path', undefined, undefined, 'blue', 'blue,black,brown', 'R,100,G,200,B,150'],
  ['header', 'simple', false, 'blue', 'blue,black,brown', 'R,100,G,200,B,150'],
  ['header', 'simple', true, 'blue', 'blue,black,brown', 'R=100,G=200,B=150'],
  ['cookie', 'form', false, 'color=blue', 'color=blue,black,brown', 'color=R,100,G,200,B,150'],
  ['cookie', 'form', true, 'color=blue', 'color=blue; color=black; color=brown', 'R=100; G=200; B=150'],
  ...['query', 'body'].flatMap((where) => [
    [where, 'form', false, 'color=blue', 'color=blue,black,brown', 'color=R,100,G,200,B,150'],
    [where, 'form', undefined, 'color=blue', 'color=blue&color=black&color=brown', 'R=100&G=200&B=150'],
    [where, 'spaceDelimited', false, null, 'color=blue%20black%20brown', 'color=R%20100%20G%20200%20B%20150'],
    [where, 'pipeDelimited', false, null, 'color=blue%7Cblack%7Cbrown', 'color=R%7C100%7CG%7C200%7CB%7C150'],
    [where, 'deepObject', true, null, null, 'color%5BR%5D=100&color%5BG%5D=200&color%5BB%5D=150'],
  ]),
];

test('each style is written as in the table of the specification', async () => {
  const paths = STYLES.map(([where, style, explode], at) => {
    const takes =
      where === 'body'
        ? { requestBody: bodyOf(object({ color: {} }), FORM, { encoding: { color: { style, explode } } }) }
        : { parameters: [parameter('color', where, {}, { style, explode })] };
    return [`/${at}/${where === 'path' ? '{color}' : ''}`, { post: { operationId: `row${at}`, ...takes } }];
  });
  const shop = await shopOf(documentOf(Object.fromEntries(paths)));
  const rows = [];
  for (const [at, [where, style, explode, ...cells]] of STYLES.entries()) {
    const written = [];
    for (const [column, color] of VALUES.entries()) {
      const { url, headers, body } = await shop.sent(`row${at}`, { color });
      const found = { header: headers.color, cookie: headers.cookie, body }[where] ?? url.replace(/^\/\d+\/\??/, '');
      written.push(cells[column] === null ? null : found);
    }
    rows.push([where, style, explode, ...written]);
  }
  expect(rows).toEqual(STYLES);
  expect((await shop.sent('row0', { color: '' })).url).toBe('/0/;color');
  expect((await shop.sent('row11', { color: '' })).url).toBe('/11/?color=');
  expect((await shop.sent('row11', { color: ['a,b', 'c d', 'é'] })).url).toBe('/11/?color=a%2Cb,c%20d,%C3%A9');
  expect(await shop.refused('row13', { color: ['light blue'] })).toMatch(/has an item with " " in it/);
  expect(await shop.refused('row7', { color: ['a,b'] })).toMatch(/has an item with "," in it/);
  expect(await shop.refused('row12', { color: [] })).toMatch(/empty list/);
  expect(await shop.refused('row12', { color: [[1]] })).toMatch(/can only carry text/);
  const nested = await shop.sent('row15', { color: { a: { b: [1, 2] } } });
  expect(decodeURIComponent(nested.url)).toBe('/15/?color[a][b][0]=1&color[a][b][1]=2');
});

test("Swagger's lists, bodies and forms are written as it says", async () => {
  const list = (name: string, where: string, collectionFormat?: string) => ({
    name,
    in: where,
    type: 'array',
    items: STRING,
    collectionFormat,
  });
  const formats = ['csv', 'ssv', 'tsv', 'pipes', 'multi'];
  const shop = await shopOf({
    swagger: '2.0',
    paths: {
      '/lists/{ids}': {
        post: {
          operationId: 'lists',
          parameters: [
            list('ids', 'path', 'pipes'),
            list('plain', 'query'),
            ...formats.map((format) => list(format, 'query', format)),
            list('X-Tags', 'header', 'ssv'),
            list('tags', 'formData', 'multi'),
            list('sizes', 'formData'),
          ],
        },
      },
      '/pets': { post: { operationId: 'add', parameters: [{ $ref: '#/parameters/pet' }] } },
      '/photo': { post: { operationId: 'photo', parameters: [{ name: 'photo', in: 'formData', type: 'file' }] } },
    },
    parameters: { pet: { name: 'pet', in: 'body', schema: { $ref: '#/definitions/Pet' } } },
    definitions: { Pet: object({ name: { ...STRING, 'x-nullable': true } }) },
  });
  const names = ['ids', 'plain', ...formats, 'X-Tags', 'tags', 'sizes'];
  expect(await shop.sent('lists', Object.fromEntries(names.map((name) => [name, ['a', 'b']])))).toMatchObject({
    url: '/lists/a%7Cb?plain=a,b&csv=a,b&ssv=a%20b&tsv=a%09b&pipes=a%7Cb&multi=a&multi=b',
    headers: { 'x-tags': 'a b', 'content-type': FORM },
    body: 'tags=a&tags=b&sizes=a,b',
  });
  expect((await shop.sent('add', { name: null })).body).toBe('{"name":null}');
  save(shop.site.workspace, 'rex.txt', 'woof');
  expect((await shop.sent('photo', { photo: 'rex.txt' })).body).toMatch(/filename="rex.txt"[^]*\r\n\r\nwoof\r\n/);
});

test('an argument cannot change the path, another parameter or a header', async () => {
  const asJson = { schema: undefined, content: { 'application/json': { schema: {} } } };
  const shop = await shopOf(
    documentOf({
      '/orders/export': { get: {} },
      '/orders/{id}': { get: { operationId: 'order', parameters: [parameter('id', 'path')] } },
      '/files/{name}.{type}': { get: { operationId: 'file' } },
      '/branches/{name}/rules': { get: {} },
      '/branches/{name}': {
        get: { operationId: 'branch', parameters: [parameter('name', 'path', STRING, { 'x-multi-segment': true })] },
      },
      '/search?kind=order': {
        post: {
          operationId: 'search',
          parameters: [
            parameter('customer_id', 'query'),
            parameter('filter', 'query', { type: 'object' }),
            parameter('page', 'query', object({ size: {} })),
            parameter('deep', 'query', { type: 'object' }, { style: 'deepObject' }),
            parameter('raw', 'query', STRING, { allowReserved: true }),
            parameter('where', 'query', {}, asJson),
            parameter('X-Where', 'header', {}, asJson),
            parameter('X-Note', 'header'),
            parameter('Idempotency-Key', 'header'),
            parameter('theme', 'cookie'),
            ...['kind', 'key'].map((name) => parameter(name, 'query')),
            parameter('login', 'cookie'),
            ...['x_tenant', 'Host', 'Authorization', 'Cookie', 'Toolbooth-Principal', 'X-HTTP-Method-Override'].map(
              (name) => parameter(name, 'header', STRING, { required: true }),
            ),
          ],
        },
      },
    }),
    { settings: ({ url }) => ({ url: `${url}/v1/?key=1`, headers: { 'X-Tenant': 'acme', Cookie: 'login=ours' } }) },
  );
  for (const id of ['', '.', '..', '%2e%2E', 'a/b', 'a\\b', 'a%2fb', '../admin', '..;x', ';x', 'a\n', '\ud800'])
    expect(await shop.refused('order', { id })).toMatch(/"id"/);
  expect(await shop.refused('file', { name: '.', type: '' })).toMatch(/cannot be empty/);
  expect(await shop.refused('order', { id: 'Export' })).toMatch(/another operation, GET \/orders\/export/);
  expect((await shop.sent('order', { id: 'a?b#c@d e%' })).url).toBe('/v1/orders/a%3Fb%23c%40d%20e%25?key=1');
  expect((await shop.sent('branch', { name: 'fix/typo' })).url).toBe('/v1/branches/fix%2Ftypo?key=1');
  for (const name of ['a/../b', '/a', 'a//b', 'main/rules']) await shop.refused('branch', { name });

  for (const name of ['customer_id', 'customerId', 'customer_id[]', 'key', 'kind', '_method'])
    expect(await shop.refused('search', { filter: { [name]: 'x' } })).toMatch(/take for another parameter/);
  expect(await shop.refused('search', { page: { admin: true } })).toMatch(/has no member "admin"/);
  expect(await shop.refused('search', { deep: { 'a]&key[': 1 } })).toMatch(/bracket/);
  expect(await shop.refused('search', { 'X-Note': 'a\r\nX-Tenant: other' })).toMatch(/one line of ASCII/);
  for (const name of ['kind', 'key', 'login', 'x_tenant', 'Host', 'Authorization', 'Toolbooth-Principal', 'other'])
    expect(await shop.refused('search', { [name]: 'x' })).toMatch(/unknown name/);
  const { url, headers } = await shop.sent('search', {
    filter: { 'a&key': '2&b=3' },
    raw: '/a:b,c%20d%&key=2#+',
    where: { a: [1] },
    'X-Where': 'é',
    theme: 'dark; login=theirs',
  });
  expect(url).toBe(
    '/v1/search?kind=order&a%26key=2%26b%3D3&raw=/a:b,c%20d%25%26key%3D2%23%2B&where=%7B%22a%22%3A%5B1%5D%7D&key=1',
  );
  expect(headers).toMatchObject({
    'x-tenant': 'acme',
    'x-where': '"\\u00e9"',
    cookie: 'login=ours; theme=dark%3B%20login%3Dtheirs',
  });
  expect(headers).not.toHaveProperty('idempotency-key');
});

test('a body is made of exactly the arguments that were given', async () => {
  const post = (operationId: string, requestBody: object, ...parameters: object[]) => ({
    [`/${operationId}`]: { post: { operationId, requestBody, parameters } },
  });
  const id = parameter('id', 'query', { type: 'integer' });
  const shop = await shopOf(
    documentOf(
      {
        ...post('flat', bodyOf({ allOf: [ref('Node'), object({ size: { type: 'integer', default: 1 } })] }), id),
        ...post('clash', bodyOf(object({ id: STRING })), id, parameter('body', 'header')),
        ...post('list', bodyOf({ type: 'array' }, 'application/merge-patch+json')),
        ...post('open', bodyOf({ ...ref('Node'), additionalProperties: STRING }), id),
        ...post('optional', { ...bodyOf(ref('Node')), required: false }),
        ...post('text', bodyOf(STRING, 'text/csv')),
        ...post('form', bodyOf(object({ a: STRING, b: {}, c: {} }), FORM)),
      },
      {
        components: {
          schemas: {
            Node: object(
              { made: { ...STRING, readOnly: true }, name: STRING, children: { type: 'array', items: ref('Node') } },
              { required: ['made', 'name'] },
            ),
          },
        },
      },
    ),
  );
  const tree = { name: 'a', children: [{ name: 'b', children: [] }] };
  expect(await shop.sent('flat', { id: 1, ...tree })).toMatchObject({ url: '/flat?id=1', body: JSON.stringify(tree) });
  expect(await shop.refused('flat', { name: 'a', children: [{}] })).toMatch(/children\[0\].name: is required/);
  for (const name of ['made', 'sise'])
    expect(await shop.refused('flat', { name: 'a', [name]: 'x' })).toMatch(/unknown name/);
  const long = '{"name":"shop_flat","arguments":{"id":12345678901234567891,"name":"a","size":12345678901234567892}}';
  await shop.bot.send('POST', '/execute', long, { 'content-type': 'application/json' });
  expect(shop.service.requests.at(-1)).toMatchObject({
    url: '/flat?id=12345678901234567891',
    body: '{"name":"a","size":12345678901234567892}',
  });
  expect(await shop.sent('clash', { id: 1, body_: 'h', body: { id: 'a' } })).toMatchObject({
    url: '/clash?id=1',
    headers: { body: 'h' },
    body: '{"id":"a"}',
  });
  expect(await shop.refused('clash', { body: { id: 'a', admin: true } })).toMatch(/body.admin: unknown name/);
  expect(await shop.refused('open', { name: 'a', _method: 'DELETE' })).toMatch(/another method/);
  expect(await shop.sent('list', { body: [1] })).toMatchObject({
    headers: { 'content-type': 'application/merge-patch+json' },
    body: '[1]',
  });
  expect((await shop.sent('open', { name: 'a', more: 'b' })).body).toBe('{"name":"a","more":"b"}');
  expect(await shop.refused('open', { name: 'a', made: 'b' })).toMatch(/is read-only/);
  expect(await shop.refused('open', { name: 'a', ID: '2' })).toMatch(/could be taken for "id"/);
  expect((await shop.sent('optional')).headers).not.toHaveProperty('content-type');
  expect((await shop.sent('text', { body: 'a,b\n' })).body).toBe('a,b\n');
  expect((await shop.sent('form', { a: 'x&y=é', b: [1, 2], c: { d: true } })).body).toBe(
    'a=x%26y%3D%C3%A9&b=1&b=2&c=%7B%22d%22%3Atrue%7D',
  );
});

test('a bound argument is set wherever an operation has it', async () => {
  const post = {
    operationId: 'move',
    parameters: [parameter('customer', 'header'), parameter('customer', 'query')],
    requestBody: bodyOf(object({ customer: STRING, note: STRING })),
  };
  const tool_options = [{ tools: ['shop.*'], bind: { customer: 'principal.name' } }];
  const shop = await shopOf(documentOf({ '/customers/{customer}': { post } }), { config: { tool_options } });
  const { url, headers, body } = await shop.sent('move', { body: { note: 'a' } });
  expect([url, headers.customer, JSON.parse(body)]).toEqual([
    '/customers/bot?customer=bot',
    'bot',
    { note: 'a', customer: 'bot' },
  ]);
  expect(await shop.refused('move', { customer_: 'ann', body: {} })).toMatch(/is set by the server/);
});

const UPLOADS = documentOf({
  '/album': {
    post: {
      operationId: 'album',
      requestBody: bodyOf(
        object({
          cover: FILE,
          pages: { type: 'array', items: FILE },
          note: STRING,
          meta: { type: 'object' },
          tags: {},
        }),
        'multipart/form-data',
        { encoding: { cover: { contentType: 'text/markdown' }, tags: { style: 'form', explode: false } } },
      ),
    },
  },
  '/raw': { put: { operationId: 'raw', requestBody: bodyOf(undefined, 'image/*') } },
});

test('an upload is a file of the workspace, and no other', async () => {
  const policy = {
    preset: 'unrestricted',
    rules: [{ name: 'hr', tools: ['shop_raw'], when: 'args.body.startsWith("hr/")', decision: 'deny' }],
  };
  const shop = await shopOf(UPLOADS, { config: { policy } });
  const { workspace, root } = shop.site;
  for (const [name, text] of Object.entries({ 'a.md': '# A', 'b.gif': 'GIF89a', 'hr/pay.txt': '1', '.env': 'A=1' }))
    save(workspace, name, text);
  symlinkSync(join(root, 'shop.json'), join(workspace, 'out'));
  const args = { cover: './a.md', pages: ['b.gif', 'a.md'], note: 'one\ntwo', meta: { a: 1 }, tags: ['x', 'y'] };
  const { headers, body } = await shop.sent('album', args);
  const parts = [...(await new Response(body, { headers }).formData())];
  const described = async (value) => (typeof value === 'string' ? value : [value.name, value.type, await value.text()]);
  expect(await Promise.all(parts.map(async ([name, value]) => [name, await described(value)]))).toEqual([
    ['cover', ['a.md', 'text/markdown', '# A']],
    ['pages', ['b.gif', 'image/gif', 'GIF89a']],
    ['pages', ['a.md', 'application/octet-stream', '# A']],
    ['note', 'one\ntwo'],
    ['meta', '{"a":1}'],
    ['tags', 'x,y'],
  ]);
  expect(body).toMatch(/name="meta"\r\nContent-Type: application\/json/);
  expect(await shop.sent('raw', { body: 'b.gif' })).toMatchObject({
    headers: { 'content-type': 'image/gif' },
    body: 'GIF89a',
  });
  for (const path of ['../shop.json', 'out', '.env', 'hr', 'absent.txt']) {
    expect(await shop.refused('album', { cover: path })).toContain(path);
    expect(await shop.refused('album', { pages: [path] })).toContain(path);
  }
  expect(await shop.refused('album', { pages: ['./hr/pay.txt'] })).toMatch(/plain path/);
  expect((await shop.bot.call('shop_raw', { body: 'x/../hr/pay.txt' })).status).toBe('denied');
  expect(shop.app.replica.runtimes.current.catalog.all.find('shop_album')).toMatchObject({
    reach: 'files',
    definition: { paths: ['cover'] },
  });
});

test('an approval holds for the content that the file had', async () => {
  const shop = await shopOf(UPLOADS, { config: { policy: { preset: 'balanced' } } });
  for (const name of ['a.md', 'b.md']) save(shop.site.workspace, name, 'one');
  const [kept, changed] = [
    await shop.bot.call('shop_raw', { body: 'a.md' }),
    await shop.bot.call('shop_album', { pages: ['b.md'] }),
  ];
  expect((await shop.lead.get(`/approvals/${changed.id}`)).body.preview.text).toMatch(
    /pages: \[the file "b.md": 3 bytes/,
  );
  save(shop.site.workspace, 'b.md', 'two');
  expect((await shop.lead.approve(changed.id)).error_code).toBe('stale_approval');
  expect((await shop.lead.approve(kept.id)).status).toBe('succeeded');
  expect(shop.service.requests.map(({ body }) => body)).toEqual(['one']);
});
