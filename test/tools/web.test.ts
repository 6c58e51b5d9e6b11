import { brotliCompressSync, constants, gzipSync } from 'node:zlib';
import iconv from 'iconv-lite';
import { describe, expect, test } from 'vitest';
import { Type } from '../../src/sdk/index.ts';
import { freePort } from '../../bench/support/port.ts';
import { startProcess } from '../support/process.ts';
import { startServer } from '../support/server.ts';
import { page, redirect, webSite } from '../support/site.ts';
import { newSite } from '../support/storage.ts';
import { tool } from '../support/tools.ts';

const TOKEN = 'sesame-7';
const json = (text: string, status = 200) => page('application/json', text, status);
const reaching = (hosts: string[], network = {}, preset = 'unrestricted', tools = []) =>
  startServer({ tools, config: { policy: { preset }, network: { allow_private: hosts, ...network } } });

describe('the guard', () => {
  test('refuses a private host by address, by name and after a redirect, before a byte is sent', async () => {
    const inner = await webSite();
    const outer = await webSite({
      '/number': redirect(302, `${inner.url}/echo`),
      '/name': redirect(307, `http://localhost:${inner.port}/echo`),
      '/file': redirect(302, 'file:///a.txt'),
    });
    const { bot } = await reaching([outer.host]);
    for (const name of ['fetch_json', 'call_api', 'scrape_webpage']) {
      for (const url of [
        inner.url,
        `http://localhost:${inner.port}`,
        `http://0x7f.1:${inner.port}`,
        `${outer.url}/number`,
        `${outer.url}/name`,
      ]) {
        expect((await bot.call(name, { url })).output, url).toContain('network.allow_private');
      }
    }
    expect((await bot.call('call_api', { url: `http://localhost:${inner.port}`, method: 'POST' })).error_code).toBe(
      'tool_error',
    );
    expect((await bot.call('fetch_json', { url: `${outer.url}/file` })).output).toContain('must start with http');
    expect(inner.requests).toEqual([]);
    expect((await bot.call('fetch_json', { url: `http://localhost:${outer.port}/echo` })).status).toBe('succeeded');
  });

  test('lets no credential follow a redirect to another origin, or be gained by one', async () => {
    const other = await webSite();
    const api = await webSite({
      '/away': redirect(302, `${other.url}/echo`),
      '/here': redirect(301, '/echo'),
      '/round': redirect(302, '/round'),
    });
    const credentials = { [api.host]: { 'X-Key': TOKEN }, [other.host]: { 'X-Other': 'another-secret' } };
    const { bot } = await reaching([api.host, other.host], { credentials, redirects: 3 });
    await bot.call('call_api', { url: `${api.url}/here`, headers: { 'x-key': 'mine' } });
    expect(api.requests.map(({ headers }) => headers['x-key'])).toEqual([TOKEN, TOKEN]);
    const { data } = await bot.call('call_api', {
      url: `${api.url}/away`,
      headers: { 'X-Mine': 'a', Cookie: 'b', Authorization: 'c' },
    });
    expect(Object.keys(data.body).filter((name) => /^x-|cookie|authorization/.test(name))).toEqual([]);
    expect((await bot.call('fetch_json', { url: `${api.url}/round` })).output).toContain('more than 3 times');
    expect((await bot.call('call_api', { url: api.url, headers: { Host: 'other.test' } })).output).toContain(
      'cannot be set',
    );
    expect((await bot.call('call_api', { url: api.url, headers: { a: 'b\r\nc: d' } })).output).toContain('line break');
  });

  test('keeps credentials out of results, previews, events and logs', async () => {
    const api = await webSite({ '/deny': page('text/plain', `${TOKEN} is not valid`, 401) });
    const network = { allow_private: [api.host], credentials: { [api.host]: { Authorization: `Bearer ${TOKEN}` } } };
    const server = await startProcess(await newSite(), { network, server: { log_level: 'debug' } });
    const seen = [];
    for (const [name, path] of [
      ['call_api', '/echo'],
      ['fetch_json', '/echo'],
      ['fetch_json', '/deny'],
      ['scrape_webpage', '/echo'],
    ]) {
      const { id } = await server.bot.call(name, { url: api.url + path });
      seen.push(
        (await server.lead.get(`/approvals/${id}`)).body,
        await server.lead.approve(id),
        await server.events(id),
      );
    }
    expect(api.requests.map(({ headers }) => headers.authorization)).toEqual(Array(4).fill(`Bearer ${TOKEN}`));
    expect(seen[0].preview.text).toContain("Authorization: (the server's own)");
    expect(JSON.stringify([seen, await server.kill('SIGTERM')])).not.toMatch(new RegExp(`${TOKEN}|session=opened`));
  });

  test('stops a compressed flood, an endless body and a slow one', async () => {
    const zeros = Buffer.alloc(200_000_000, '0');
    const site = await webSite({
      '/gzip': page('application/json', gzipSync(gzipSync(zeros, { level: 1 })), 200, {
        'content-encoding': 'gzip, gzip',
      }),
      '/br': page(
        'application/json',
        brotliCompressSync(zeros, { params: { [constants.BROTLI_PARAM_QUALITY]: 1 } }),
        200,
        { 'content-encoding': 'br' },
      ),
      '/endless'(response) {
        const more = () => void response.write('0'.repeat(65_536));
        response.on('drain', more);
        more();
      },
      '/silent'() {},
      '/stalled': (response) => response.write('['),
    });
    const { bot } = await reaching([site.host], { response_bytes: 100_000 });
    for (const path of ['/gzip', '/br', '/endless']) {
      expect((await bot.call('fetch_json', { url: site.url + path })).output).toContain('larger than 100000 bytes');
    }
    const cut = await bot.call('call_api', { url: `${site.url}/gzip` });
    expect([cut.data.body.length, cut.metadata.truncated, cut.output.includes('network.response_bytes')]).toEqual([
      100_000,
      true,
      true,
    ]);
    for (const path of ['/silent', '/stalled']) {
      expect((await bot.call('fetch_json', { url: site.url + path, timeout: 0.2 })).error_code).toBe('timeout');
    }
  });

  test("is open to users' tools as ctx.fetch", async () => {
    const [site, closed] = [
      await webSite({ '/drop': (response) => response.destroy(), '/none': page('text/plain', '', 204) }),
      await webSite(),
    ];
    const post = tool('post', {
      inputSchema: Type.Object({ url: Type.String() }),
      async run({ url }, { fetch }) {
        const [first, second] = [
          await fetch(url, { method: 'POST', body: 'a' }),
          await fetch(url, { method: 'post', body: 'b' }),
        ];
        return [first.status, second.url, await second.text()];
      },
    });
    const { bot } = await reaching([site.host], {}, 'balanced', [post]);
    const { id, data } = await bot.call('post', { url: `${site.url}/echo` });
    expect(data).toEqual([200, `${site.url}/echo`, expect.stringContaining('user-agent')]);
    expect(site.requests.map(({ headers, body }) => [headers['idempotency-key'], body])).toEqual([
      [id, 'a'],
      [`${id}-2`, 'b'],
    ]);
    expect((await bot.call('post', { url: `${site.url}/none` })).data[0]).toBe(204);
    expect((await bot.call('post', { url: `${site.url}/drop` })).status).toBe('unknown');
    expect([(await bot.call('post', { url: closed.url })).error_code, closed.requests]).toEqual(['tool_error', []]);
  });
});

test('a GET is safe only on a safe host, which cannot redirect it elsewhere', async () => {
  const other = await webSite();
  const docs = await webSite({ '/out': redirect(302, `${other.url}/echo`) });
  const { bot } = await reaching([docs.host, other.host], { safe_hosts: [docs.host] }, 'balanced');
  const risk = async (args: object) =>
    (await bot.post('/policy/check', { name: 'call_api', arguments: args })).body.risk;
  expect([
    await risk({ url: docs.url }),
    await risk({ url: other.url, method: 'HEAD' }),
    await risk({ url: docs.url, method: 'DELETE' }),
    await risk({ url: docs.url, headers: { 'X-HTTP-Method-Override': 'DELETE' } }),
    await risk({ url: `${docs.url}?_method=DELETE` }),
  ]).toEqual(['safe', 'caution', 'dangerous', 'dangerous', 'dangerous']);
  for (const name of ['fetch_json', 'scrape_webpage'])
    expect((await bot.call(name, { url: `${docs.url}?_method=DELETE` })).status).toBe('pending');
  expect((await bot.call('fetch_json', { url: `${docs.url}/out` })).output).toContain(`redirects to ${other.url}/echo`);
  expect(other.requests).toEqual([]);
});

describe('call_api', () => {
  test('shows the request, sends it once approved, and gives any status', async () => {
    const site = await webSite({
      '/orders': json('{"error":"no stock"}', 409),
      '/logo': page('image/png', Buffer.from([0x89, 0, 1])),
    });
    const { bot, lead } = await reaching([site.host], {}, 'trusting');
    const post = async (args: object) =>
      lead.approve((await bot.call('call_api', { url: `${site.url}/orders`, method: 'POST', ...args })).id);
    const { id, data } = await post({ body: { item: 'é' } });
    expect((await lead.get(`/approvals/${id}`)).body.preview.text).toBe(
      `POST ${site.url}/orders\ncontent-type: application/json\n\n{"item":"é"}`,
    );
    expect(data).toMatchObject({ success: false, status_code: 409, body: { error: 'no stock' } });
    await post({ body: '{ "a": 1 }' });
    await post({ body: { a: ['1 2', 3] }, headers: { 'Content-Type': 'application/x-www-form-urlencoded' } });
    expect(site.requests.map(({ body }) => body)).toEqual(['{"item":"é"}', '{ "a": 1 }', 'a=1+2&a=3']);
    expect((await bot.call('call_api', { url: `${site.url}/logo` })).data.body).toContain('3 bytes of image/png');
    expect((await bot.call('call_api', { url: site.url, body: { a: 1 } })).output).toContain('has no body');
  });

  test('is unknown only if a request with effects may have arrived, and keeps that to its own origin', async () => {
    const other = await webSite();
    const site = await webSite({
      '/drop': (response) => response.destroy(),
      '/silent'() {},
      '/away': redirect(307, other.url),
      '/here': redirect(308, '/echo'),
    });
    const nobody = `127.0.0.1:${await freePort()}`;
    const { bot } = await reaching([site.host, other.host, nobody]);
    const send = (url: string, method = 'POST', timeout = 30) => bot.call('call_api', { url, method, timeout });
    const outcomes = [
      await send(`${site.url}/drop`),
      await send(`${site.url}/silent`, 'PUT', 1),
      await send(`${site.url}/drop`, 'GET'),
      await send(`http://${nobody}`),
    ];
    expect(outcomes.map(({ status }) => status)).toEqual(['unknown', 'unknown', 'failed', 'failed']);
    expect(site.requests).toHaveLength(3);
    expect([
      (await send(`${site.url}/away`)).data.status_code,
      (await send(`${site.url}/here`)).data.status_code,
      other.requests,
    ]).toEqual([307, 200, []]);
  });

  test('sends a GET with a method override as a request with effects', async () => {
    const site = await webSite({ '/drop': (response) => response.destroy(), '/done': redirect(302, '/echo') });
    const { bot } = await reaching([site.host]);
    const send = (path: string) =>
      bot.call('call_api', { url: site.url + path, headers: { 'X-HTTP-Method-Override': 'DELETE' } });
    const [lost, redirected] = [await send('/drop'), await send('/done')];
    expect([lost.status, redirected.data.status_code]).toEqual(['unknown', 302]);
    expect(site.requests.map(({ headers }) => headers['idempotency-key'])).toEqual([lost.id, redirected.id]);
  });
});

describe('nothing is changed in silence', () => {
  const FORM = { 'Content-Type': 'application/x-www-form-urlencoded' };

  test('in a request', async () => {
    const site = await webSite();
    const { bot, lead } = await reaching([site.host], { credentials: { [site.host]: { 'X-Key': TOKEN } } }, 'trusting');
    const post = (args: object) => bot.call('call_api', { url: `${site.url}/echo`, method: 'POST', ...args });
    for (const [args, why] of [
      [{ headers: FORM, body: { a: null } }, 'A form cannot hold'],
      [{ headers: FORM, body: { a: [] } }, 'A form cannot hold'],
      [{ headers: FORM, body: { a: { b: 1 } } }, 'A form cannot hold'],
      [{ headers: FORM, body: ['a'] }, 'this body is a list'],
      [{ headers: { 'Content-Type': 'multipart/form-data' }, body: { a: 1 } }, 'would be sent as JSON'],
      [{ headers: { 'Content-Type': 'text/plain; charset=ISO-8859-1' }, body: 'café' }, 'sent in UTF-8'],
      [{ body: 'a\ud83d' }, 'surrogate pair'],
      [{ url: `${site.url}/echo?text=a\nb` }, 'line break'],
    ] as const)
      expect((await post(args)).error).toContain(why);
    expect(site.requests).toEqual([]);

    const { id } = await post({ headers: { 'x-key': 'mine' }, body: 'a' });
    expect((await lead.get(`/approvals/${id}`)).body.preview.text).toBe(
      `POST ${site.url}/echo\ncontent-type: text/plain;charset=UTF-8\nX-Key: (the server's own)\n\na`,
    );
    expect((await lead.approve(id)).output).toMatch(
      /its own X-Key header in place of yours[^]*set-cookie: \[redacted\]/,
    );
  });

  test('in an answer', async () => {
    const exact = '{"id": 9007199254740993, "amount": 1234567890.123456789}';
    const spelt = '{"10": 2.50, "9": 1.0, "a": -0, "a": 1e3}';
    const site = await webSite({
      '/exact': json(exact),
      '/spelt': json(spelt),
      '/old': redirect(302, '/cookies'),
      '/cookies': page('text/plain', '', 200, { 'set-cookie': ['a=1', 'b=2'] }),
      '/feed': page('application/xml', Buffer.from('<?xml version="1.0" encoding="ISO-8859-1"?><a>café</a>', 'latin1')),
      '/broken': page('application/json', Buffer.from('"café"', 'latin1')),
      '/letter': page(
        'application/vnd.openxmlformats-officedocument.wordprocessingml.document',
        Buffer.from([80, 0xff]),
      ),
    });
    const { bot } = await reaching([site.host]);
    const get = (path: string, name = 'call_api') => bot.call(name, { url: site.url + path });
    expect(await get('/exact')).toMatchObject({
      data: { body: { id: '9007199254740993', amount: '1234567890.123456789' } },
      output: expect.stringContaining(exact),
    });
    expect((await get('/spelt')).output).toContain(`\n\n${spelt}`);
    expect((await get('/old')).output).toMatch(/redirected to \S+\/cookies[^]*set-cookie: a=1\nset-cookie: b=2/);
    expect((await get('/feed')).data.body).toContain('café');
    for (const name of ['call_api', 'fetch_json', 'scrape_webpage'])
      expect((await get('/broken', name)).output).toContain('not valid in');
    expect((await get('/letter')).data.body).toContain('2 bytes of');
  });
});

test('a credential that a service repeats is scrubbed where the answer is cut, and in Markdown', async () => {
  const key = 'open_sesame_at_the_door';
  const cutAt = (length: number) => `${'x'.repeat(length - key.length)} ${key} is not valid`;
  const site = await webSite({
    '/error': page('text/plain', cutAt(500), 401),
    '/long': page('text/plain', cutAt(2000)),
    '/short': page('text/plain', cutAt(80)),
    '/page': page('text/html', `<p>Your key is ${key} (data: from the vault).`),
  });
  const { bot } = await reaching([site.host], { credentials: { [site.host]: { 'X-Key': key } }, response_bytes: 2000 });
  for (const [name, path] of [
    ['fetch_json', '/error'],
    ['call_api', '/long'],
    ['fetch_json', '/short'],
  ]) {
    const { output } = await bot.call(name, { url: site.url + path });
    expect([output.includes('xxxx'), output.includes('sesame')], path).toEqual([true, false]);
  }
  expect((await bot.call('scrape_webpage', { url: `${site.url}/page` })).data.text).toBe(
    'Your key is [redacted] (data: from the vault).',
  );
});

test('fetch_json reports a status before a parse, decodes by charset, and rounds no id', async () => {
  const site = await webSite({
    '/forbidden': page('text/plain', 'Go away', 403),
    '/busy': page('text/plain', '', 429, { 'retry-after': '30' }),
    '/html': page('text/html', '<p>Sign in'),
    '/bom': json(
      '\uFEFF{"id":9007199254740993,"near":[9007199254740991,0.10000000000000001,0.12345678901234567,1e400,1e-400,2.50],"text":"\\"12345678901234567890"}',
    ),
    '/latin': page('application/json; charset="ISO-8859-1"', Buffer.from('"café"', 'latin1')),
  });
  const { bot } = await reaching([site.host]);
  const get = (path: string) => bot.call('fetch_json', { url: site.url + path });
  expect((await get('/forbidden')).error).toBe(`${site.host} answered 403 Forbidden.\nGo away`);
  expect((await get('/busy')).error).toContain('Retry-After: 30');
  expect((await get('/html')).error).toContain('text/html that cannot be read as JSON');
  expect((await get('/bom')).data).toEqual({
    id: '9007199254740993',
    near: [9007199254740991, 0.1, '0.12345678901234567', '1e400', '1e-400', 2.5],
    text: '"12345678901234567890',
  });
  expect((await get('/latin')).data).toBe('café');
});

test('scrape_webpage gives the main content as Markdown, in any charset, and fetches nothing else', async () => {
  const prose = 'Tea is steeped in water just off the boil, and poured after three minutes. '.repeat(8);
  const site = await webSite({
    '/old': redirect(301, '/guide/tea'),
    '/guide/tea': page(
      'text/html',
      `<!doctype html><html><head><title>Tea &amp; more</title><script src="/a.js"></script></head><body>
      <nav><a href="/shop">Shop</a><a href="javascript:go()">Go</a></nav>
      <main><article><p>${prose}</p><h2>Water</h2><p>${prose} See <a href="kettles">kettles</a>.</p><ul><li>Soft</li></ul></article></main>
      <script>track()</script><footer>All rights reserved</footer></body></html>`,
    ),
    '/meta': page(
      'text/html',
      iconv.encode('<meta charset="shift_jis"><title>お茶</title><p>緑茶を飲む</p>', 'shift_jis'),
    ),
    '/header': page('text/html; charset=windows-1251', iconv.encode('<P>Чай', 'windows-1251')),
    '/app': page('text/html', '<html><body><div id="root"></div><script>start()</script></body></html>'),
    '/empty': page('text/html', ''),
    '/plain': page('text/plain', 'a < b'),
    '/paper': page('application/pdf', '%PDF-1.4'),
  });
  const { bot } = await reaching([site.host]);
  const scrape = (path: string, more = {}) => bot.call('scrape_webpage', { url: site.url + path, ...more });
  const { data } = await scrape('/old', { extract_links: true });
  expect(data).toMatchObject({
    url: `${site.url}/guide/tea`,
    title: 'Tea & more',
    status_code: 200,
    text_length: data.text.length,
  });
  expect(data.text).toMatch(new RegExp(`## Water[^]*\\[kettles\\]\\(${site.url}/guide/kettles\\)[^]*- Soft$`));
  expect(data.text).not.toMatch(/Shop|track|rights/);
  expect(data.links).toEqual([
    { text: 'Shop', url: `${site.url}/shop` },
    { text: 'kettles', url: `${site.url}/guide/kettles` },
  ]);
  expect(site.requests).toHaveLength(2);
  expect((await scrape('/meta')).data).toMatchObject({ title: 'お茶', text: expect.stringContaining('緑茶を飲む') });
  expect([(await scrape('/header')).data.text, (await scrape('/plain')).data.text]).toEqual(['Чай', 'a < b']);
  for (const path of ['/app', '/empty']) expect((await scrape(path)).output).toContain('has no text');
  expect((await scrape('/paper')).error).toContain('read_pdf');
  expect((await scrape('/gone')).error).toContain('404');
});

describe('scrape_webpage', () => {
  const moved = (target: string, status = 200) =>
    page('text/html', `<meta http-equiv="refresh" content="0; url=${target}">Redirecting...`, status);

  test('follows a refresh, and counts it with the HTTP redirects', async () => {
    const site = await webSite({
      '/a': moved('/b'),
      '/b': redirect(302, '/c'),
      '/c': page('text/plain', '', 200, { refresh: '0;url=/d' }),
      '/d': page('text/html', '<p>Arrived'),
      '/ping': moved('/pong'),
      '/pong': redirect(302, '/ping'),
      '/gone': moved('/d', 404),
    });
    const { bot } = await reaching([site.host], { redirects: 3 });
    const scrape = (path: string) => bot.call('scrape_webpage', { url: site.url + path });
    expect((await scrape('/a')).data).toMatchObject({ url: `${site.url}/d`, text: 'Arrived' });
    expect((await scrape('/ping')).error).toContain('more than 3 times');
    expect(site.requests).toHaveLength(8);
    expect((await scrape('/gone')).error).toBe(
      `${site.host} answered 404 Not Found.\n[A browser goes on to ${site.url}/d .]\nRedirecting...`,
    );
  });

  test('keeps a refresh to the rules on addresses, safe hosts and credentials', async () => {
    const [closed, unsafe, other] = [await webSite(), await webSite(), await webSite()];
    const site = await webSite({
      '/closed': moved(closed.url),
      '/unsafe': moved(`${unsafe.url}/echo`),
      '/other': moved(`${other.url}/echo`),
    });
    const { bot } = await reaching([site.host, unsafe.host, other.host], {
      safe_hosts: [site.host, closed.host, other.host],
      credentials: { [site.host]: { 'X-Key': TOKEN }, [other.host]: { 'X-Other': 'another-secret' } },
    });
    const scrape = (path: string) => bot.call('scrape_webpage', { url: site.url + path });
    expect((await scrape('/closed')).error).toContain('network.allow_private');
    expect((await scrape('/unsafe')).error).toContain(`redirects to ${unsafe.url}/echo`);
    expect([closed.requests, unsafe.requests]).toEqual([[], []]);
    await scrape('/other');
    expect(Object.keys(other.requests[0].headers).filter((name) => name.startsWith('x-'))).toEqual([]);
  });

  test('gives all of a long page, all of its links, and its menus when asked', async () => {
    const lines = Array.from({ length: 4000 }, (_, at) => `This is paragraph ${at}.`);
    const menu = lines.map((_, at) => `<a href="/${at}">Link</a>`).join('');
    const site = await webSite({ '/': page('text/html', `<nav>${menu}</nav><p>${lines.join('<p>')}`) });
    const { bot } = await startServer({
      config: {
        network: { allow_private: [site.host], safe_hosts: [site.host] },
        limits: { output_characters: 500_000 },
      },
    });
    const { data, output } = await bot.call('scrape_webpage', { url: site.url, extract_links: true });
    expect([data.text, data.links.length]).toEqual([lines.join('\n\n'), 4000]);
    expect([output.includes(data.text), output.includes('whole_page'), output.endsWith('/3999')]).toEqual([
      true,
      true,
      true,
    ]);
    expect((await bot.call('scrape_webpage', { url: site.url, whole_page: true })).data.text).toContain('/3999)');
  });
});
