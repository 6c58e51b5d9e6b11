import { pipeline, Readable } from 'node:stream';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { freePort } from '../../../bench/support/port.ts';
import { bodyOf, documentOf, json, object, parameter, shopOf } from '../../support/openapi.ts';
import { page, redirect, webSite } from '../../support/site.ts';

const SHOP = documentOf({
  '/orders/{id}': {
    parameters: [parameter('id', 'path')],
    get: { operationId: 'getOrder', parameters: [parameter('expand', 'query', { type: 'boolean', default: true })] },
  },
  '/orders/{id}/refund': {
    post: {
      operationId: 'refund',
      parameters: [parameter('id', 'path')],
      requestBody: bodyOf(
        object({ amount: { type: 'number' }, reason: { type: 'string', default: 'none' } }, { required: ['amount'] }),
      ),
    },
  },
});

test('a read runs at once, and a write waits with its request as the preview', async () => {
  const shop = await shopOf(SHOP, {
    pages: { '/orders/7': json({ id: 7, total: 30 }), '/orders/7/refund': json({ refunded: 5 }, 201) },
    settings: { risks: { get: 'safe' }, headers: { Authorization: 'Bearer the-token-of-the-shop' } },
    config: { policy: { preset: 'balanced' } },
  });
  expect(await shop.bot.call('shop_getOrder', { id: '7' })).toMatchObject({
    status: 'succeeded',
    data: { id: 7, total: 30 },
    output: '{"id":7,"total":30}',
    metadata: { status: 200 },
  });
  const held = await shop.bot.call('shop_refund', { id: '7', amount: 5 });
  expect((await shop.lead.get(`/approvals/${held.id}`)).body.preview).toMatchObject({
    kind: 'http',
    text: `POST ${shop.service.url}/orders/7/refund\nContent-Type: application/json\nAuthorization: (the server's own)\n\n{"amount":5}`,
  });
  expect(shop.service.requests).toHaveLength(1);
  await shop.lead.approve(held.id);
  expect(await shop.bot.outcome(held.id)).toMatchObject({ data: { refunded: 5 }, metadata: { status: 201 } });
  const authorization = 'Bearer the-token-of-the-shop';
  expect(shop.service.requests).toMatchObject([
    { method: 'GET', url: '/orders/7', headers: { authorization } },
    { method: 'POST', body: '{"amount":5}', headers: { authorization, 'idempotency-key': held.id } },
  ]);
  expect(shop.service.requests[0].headers).not.toHaveProperty('idempotency-key');
});

const PIXEL = Buffer.from(
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==',
  'base64',
);

/** A service on which each page is both a read and a write, named `read_PAGE` and `write_PAGE`. */
function serviceOf(pages: object, { responses = {}, ...options } = {}) {
  const paths = Object.keys(pages).map((name) => [
    `/${name}`,
    { get: { operationId: `read_${name}`, responses }, post: { operationId: `write_${name}`, responses } },
  ]);
  const byPath = Object.entries(pages).map(([name, answer]) => [`/${name}`, answer]);
  return shopOf(documentOf(Object.fromEntries(paths)), { pages: Object.fromEntries(byPath), ...options });
}

test('an answer is given as what it is', async () => {
  const next = '<https://shop.test/list?page=2>; rel="next"';
  const shop = await serviceOf(
    {
      list: json('[{"id": 12345678901234567890, "price": 1.10}]', 200, {
        link: next,
        'x-total-count': '90',
        'x-stock': '3',
        'x-powered-by': 'steam',
        'set-cookie': 'session=opened',
      }),
      empty: (response) => response.writeHead(204).end(),
      later: json({ job: 1 }, 202, { location: '/jobs/1' }),
      latin: page('text/csv; charset=iso-8859-1', Buffer.from('café', 'latin1')),
      mangled: page('text/plain', Buffer.from('café', 'latin1')),
      broken: json('{"id": '),
      packed: page('application/json', gzipSync('{"a":1}'), 200, { 'content-encoding': 'gzip' }),
      image: page('image/png; charset=utf-8', PIXEL),
      sound: page('audio/wav', 'RIFF'),
      archive: page('text/plain', Buffer.from([0x50, 0x4b, 0, 0xff])),
    },
    { responses: { 200: { headers: { 'X-Stock': {}, 'Set-Cookie': {} } } } },
  );
  const read = (name: string) => shop.bot.call(`shop_read_${name}`);
  const list = await read('list');
  expect([list.data, list.metadata, list.output]).toEqual([
    [{ id: '12345678901234567890', price: 1.1 }],
    { status: 200, headers: { link: next, 'x-total-count': '90', 'x-stock': '3' } },
    `[link: ${next}]\n[x-total-count: 90]\n[x-stock: 3]\n[{"id": 12345678901234567890, "price": 1.10}]`,
  ]);
  expect(await read('empty')).toMatchObject({
    data: null,
    output: expect.stringMatching(/204 No Content, with no body/),
  });
  expect((await read('later')).output).toBe(
    '[The service shop answered 202 Accepted.]\n[location: /jobs/1]\n{"job":1}',
  );
  expect((await read('latin')).data).toBe('café');
  expect((await read('mangled')).output).toMatch(/not valid in the answer's character set/);
  expect(await read('broken')).toMatchObject({
    data: '{"id": ',
    output: expect.stringMatching(/cannot be read as that/),
  });
  expect((await read('packed')).data).toEqual({ a: 1 });
  expect(await read('image')).toMatchObject({
    data: { content_type: 'image/png', bytes: PIXEL.length },
    content: [{ type: 'text' }, { type: 'image', mimeType: 'image/png', data: PIXEL.toString('base64') }],
  });
  expect((await read('sound')).content[1]).toMatchObject({ type: 'audio', data: btoa('RIFF') });
  expect(await read('archive')).toMatchObject({
    output: expect.stringMatching(/^\[The answer is 4 bytes of text\/plain, which is not text/),
    content: [{ type: 'text' }, { type: 'resource', resource: { blob: 'UEsA/w==' } }],
  });
});

test('a write fails only if it is certain that nothing happened, and is never sent twice', async () => {
  const statuses = [301, 302, 303, 307, 308, 400, 401, 404, 408, 409, 421, 429, 500, 501, 502, 503, 504];
  const cutOff = (response) =>
    response.writeHead(200, { 'content-length': 99 }).write('{"id"', () => response.destroy());
  const shop = await serviceOf(
    {
      ...Object.fromEntries(
        statuses.map((status) => [status, json({ detail: 'No stock.' }, status, { location: '/ok' })]),
      ),
      reset: (response) => response.destroy(),
      cut: cutOff,
      huge: page('application/json', gzipSync(Buffer.alloc(40_000_000, ' ')), 200, { 'content-encoding': 'gzip' }),
      endless: (response) => pipeline(Readable.from(endless()), response, () => {}),
    },
    // A write that needs no approval is still a write.
    { settings: { risk: 'safe' } },
  );
  const ends = {};
  for (const name of [...statuses, 'reset', 'cut', 'huge', 'endless']) {
    const { status } = await shop.bot.call(`shop_write_${name}`);
    ends[status] = [...(ends[status] ?? []), name];
    expect(shop.service.requests.splice(0).map(({ url }) => url)).toEqual([`/${name}`]);
  }
  expect(ends).toEqual({
    failed: [301, 307, 308, 400, 401, 404, 409, 421, 429, 501],
    unknown: [302, 303, 408, 500, 502, 503, 504, 'reset'],
    succeeded: ['cut', 'huge', 'endless'],
  });
  expect(await shop.bot.call('shop_write_409')).toMatchObject({
    error_code: 'tool_error',
    output: expect.stringMatching(/409 Conflict[^]*\{"detail":"No stock."\}/),
  });
  expect(await shop.bot.call('shop_write_cut')).toMatchObject({
    data: null,
    metadata: { truncated: true },
    output: expect.stringMatching(/was cut off.*Do not repeat the call/),
  });
  for (const name of [500, 'reset', 'cut', 'huge'])
    expect(await shop.bot.call(`shop_read_${name}`)).toMatchObject({ status: 'failed', error_code: 'tool_error' });
});

test('a budget gets back the charge of a refusal, and keeps that of a write in doubt', async () => {
  const budgets = [{ name: 'writes', tools: ['shop.*'], max: 1, per_seconds: 3600 }];
  const config = { policy: { preset: 'unrestricted', budgets } };
  const shop = await serviceOf({ refused: json({}, 409), lost: json({}, 502) }, { config });
  const codes = [];
  for (const name of ['refused', 'lost', 'lost']) codes.push((await shop.bot.call(`shop_write_${name}`)).error_code);
  expect(codes).toEqual(['tool_error', 'outcome_unknown', 'over_budget']);
});

function* endless() {
  for (;;) yield Buffer.alloc(1 << 20, ' ');
}

test('a write that times out is unknown, and one that never left has failed', async () => {
  const pages = { slow: () => {} };
  const shop = await serviceOf(pages, { settings: { timeout_seconds: 0.3 } });
  expect(await shop.bot.call('shop_write_slow')).toMatchObject({ status: 'unknown' });
  expect(await shop.bot.call('shop_read_slow')).toMatchObject({ status: 'failed', error_code: 'timeout' });
  const down = await serviceOf(pages, { settings: { url: `http://127.0.0.1:${await freePort()}` } });
  expect(await down.bot.call('shop_write_slow')).toMatchObject({
    status: 'failed',
    output: expect.stringMatching(/ECONNREFUSED.*Nothing was sent/),
  });
});

test('a write has a connection of its own, so one that the service is closing cannot put it in doubt', async () => {
  const ports = [];
  const shop = await serviceOf({
    port: (response, request) => response.end(String(ports.push(request.socket.remotePort))),
  });
  for (const name of ['read', 'write', 'write']) await shop.sent(`${name}_port`);
  expect(new Set(ports).size).toBe(3);
});

test('a read follows a redirect within its origin, and no request leaves that', async () => {
  const other = await webSite();
  const pages = {
    near: redirect(302, '/there'),
    there: json([1]),
    far: redirect(302, other.url),
    loop: redirect(307, '/loop'),
  };
  const shop = await serviceOf(pages, { settings: { headers: { 'X-Key': 'the-key-of-the-shop' } } });
  expect((await shop.bot.call('shop_read_near')).data).toEqual([1]);
  expect((await shop.bot.call('shop_read_far')).error).toContain(`not followed.\n[location: ${other.url}]`);
  expect((await shop.bot.call('shop_read_loop')).error).toContain('307');
  const listed = await serviceOf(pages, { responses: { 302: {} } });
  for (const name of ['read', 'write'])
    expect(await listed.bot.call(`shop_${name}_far`)).toMatchObject({
      status: 'succeeded',
      metadata: { status: 302, headers: { location: other.url } },
    });
  expect(other.requests).toEqual([]);
});

test('the context is forwarded, and a token is renewed after a 401 and never shown', async () => {
  let issued = 0;
  const token = (response) => json({ access_token: `token-number-${++issued}-of-the-shop` })(response);
  const shop = await serviceOf(
    { token, echo: (response, { headers }) => json(headers)(response), closed: json({}, 401) },
    {
      settings: ({ url }) => ({
        forward: ['principal', 'session'],
        oauth: { token_url: `${url}/token`, client_id: 'booth', client_secret: 'the-secret-of-the-booth' },
      }),
    },
  );
  const echoed = await shop.bot.call('shop_read_echo', {}, { 'toolbooth-session': 'one' });
  expect(JSON.stringify(echoed)).not.toContain('token-number');
  expect(shop.service.requests.at(-1).headers).toMatchObject({
    authorization: 'Bearer token-number-1-of-the-shop',
    'toolbooth-principal': 'bot',
    'toolbooth-session': 'one',
  });
  expect((await shop.bot.call('shop_write_closed')).status).toBe('failed');
  expect((await shop.sent('read_echo')).headers.authorization).toBe('Bearer token-number-2-of-the-shop');
  expect(shop.service.requests.map(({ url }) => url)).toEqual(['/token', '/echo', '/closed', '/token', '/echo']);
});

test("a key in the service's address is sent, and shown nowhere", async () => {
  const key = 'c0ffee5eed8badf00d42';
  const shop = await serviceOf(
    { self: (response, { url }) => json({ url })(response) },
    { settings: ({ url }) => ({ url: `${url}?appid=${key}` }), config: { policy: { preset: 'balanced' } } },
  );
  const { id } = await shop.bot.call('shop_write_self');
  const { preview } = (await shop.lead.get(`/approvals/${id}`)).body;
  expect(preview.text).toBe(`POST ${shop.service.url}/self?appid=(the server's own)`);
  expect(JSON.stringify(await shop.lead.approve(id))).not.toContain(key);
  expect(shop.service.requests[0].url).toBe(`/self?appid=${key}`);
});
