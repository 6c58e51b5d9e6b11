import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { BRAVE_KEY, fakeBrave, fakeSearxng, fakeWikipedia, lookupServices } from '../support/lookup.ts';
import { freePort } from '../../bench/support/port.ts';
import { startServer } from '../support/server.ts';
import { service } from '../support/services.ts';

async function toolOf(name: string, { config }: { config: object }) {
  const { bot } = await startServer({ config });
  return (query = 'locks', rest = {}) => bot.call(name, { query, ...rest });
}
const failure = (said: RegExp) => ({ error_code: 'tool_error', output: expect.stringMatching(said) });
const ENGINES = [
  ['SearXNG', fakeSearxng],
  ['Brave', fakeBrave],
];

test('with no service, web_search names the settings', async () => {
  expect(await (await toolOf('web_search', { config: {} }))()).toMatchObject({
    error_code: 'tool_unavailable',
    output: expect.stringMatching(/search.searxng.url or search.brave.api_key/),
  });
});

test('the examples work', async () => {
  const { bot, app } = await startServer({ config: await lookupServices() });
  for (const name of ['web_search', 'wikipedia_search']) {
    const [example] = app.replica.runtimes.current.catalog.all.find(name).definition.examples;
    expect((await bot.call(name, example.arguments)).output).toContain('https://');
  }
});

test.for(ENGINES)('%s gives as many results as are asked for, from a private address', async ([, fake]) => {
  const engine = await fake();
  const search = await toolOf('web_search', engine);
  expect((await search()).data).toHaveLength(5);
  const query = 'c++ & é #1&format=csv';
  expect(await search(query, { num_results: 1 })).toMatchObject({
    data: [{ title: 'Locks, part 1', url: 'https://docs.example.com/locks/1', snippet: 'What part 1 says.' }],
    output: '1. Locks, part 1\nhttps://docs.example.com/locks/1\nWhat part 1 says.',
  });
  expect(new URL(engine.requests[1].path, engine.url).searchParams.get('q')).toBe(query);
  for (const bad of [' ', 'a'.repeat(401)]) expect((await search(bad)).error_code).toBe('invalid_arguments');
});

test.for(ENGINES)('%s with no results gives an empty list', async ([, fake]) => {
  const search = await toolOf('web_search', await fake({ pages: [] }));
  expect(await search()).toMatchObject({ success: true, data: [], output: expect.stringContaining('No results') });
});

test('snippets lose their markup and keep their code, and a long one says that it is cut', async () => {
  const texts = [
    ['<strong>Lock</strong>s &amp; keys<br/>it&#x27;s&nbsp;<a href="/a">caf&eacute;</a>', "Locks & keys it's café"],
    ['vector<int> if a<b and c > d, ?a=1&copy=2', 'vector<int> if a<b and c > d, ?a=1&copy=2'],
    ['&lt;b&gt; is bold, &amp;lt; is less', '<b> is bold, &lt; is less'],
    ['10<sup>6</sup> litres of H<sub>2</sub>O', '10<sup>6</sup> litres of H<sub>2</sub>O'],
    [undefined, ''],
    ['x'.repeat(5000), `${'x'.repeat(999)}…`],
  ];
  const pages = texts.map(([text]) => ({ title: 'Q&amp;A', url: 'https://example.com/?a=1&amp=2', text }));
  const search = await toolOf('web_search', await fakeBrave({ pages }));
  expect(await search('locks', { num_results: texts.length })).toMatchObject({
    data: texts.map(([, snippet]) => ({ title: 'Q&A', url: pages[0].url, snippet })),
    metadata: { truncated: true },
    output: expect.stringContaining('[Truncated'),
  });
});

test("SearXNG's plain-text 403 is reported with the setting that ends it", async () => {
  const search = await toolOf('web_search', await fakeSearxng({ formats: ['html'] }));
  expect(await search()).toMatchObject(failure(/403[^]*search\.formats/));
});

test("SearXNG's failed engines are named only if there are no results", async () => {
  const unresponsive = [['google', 'CAPTCHA']];
  const search = await toolOf('web_search', await fakeSearxng({ pages: [], unresponsive }));
  expect(await search()).toMatchObject(failure(/google: CAPTCHA/));
  expect((await (await toolOf('web_search', await fakeSearxng({ unresponsive })))()).data).toHaveLength(5);
});

test('SearXNG comes before Brave, and gets its own login and no key', async () => {
  const [{ url, requests }, brave] = [await fakeSearxng(), await fakeBrave()];
  const searxng = { url: `${url}/search`, authorization: 'Basic YW5uOnBhc3M=' };
  await (await toolOf('web_search', { config: { search: { ...brave.config.search, searxng } } }))();
  expect(requests).toMatchObject([
    { path: '/search?q=locks&format=json', headers: { authorization: searxng.authorization } },
  ]);
  expect([requests[0].headers['x-subscription-token'], brave.requests]).toEqual([undefined, []]);
});

test("Brave's wrong key, wrong query and spent quota are told apart", async () => {
  const brave = await fakeBrave({ quota: 0 });
  const search = await toolOf('web_search', brave);
  expect(await search('a\n'.repeat(51))).toMatchObject(failure(/at most 50 words, and this query has 51/));
  expect(brave.requests).toEqual([]);
  expect(await search('a '.repeat(50).trim())).toMatchObject(failure(/429[^]*in 86400 seconds/));
  expect(brave.requests).toHaveLength(1);
  const wrong = await toolOf('web_search', { config: { search: { brave: { url: brave.url, api_key: 'wrong' } } } });
  expect(await wrong()).toMatchObject(failure(/422[^]*search\.brave\.api_key/));
});

const at = (name: string, url: string, rest = {}) => ({
  config: { search: { [name]: { url, ...(name === 'brave' && { api_key: BRAVE_KEY }) }, ...rest } },
});

test.for([
  ['searxng', 'web_search'],
  ['brave', 'web_search'],
  ['wikipedia', 'wikipedia_search'],
])('what is no answer from %s is reported as it came, once', async ([name, tool]) => {
  const elsewhere = await service();
  const cases = [
    [{ status: 403, body: 'Go away' }, /403 Forbidden\.\nGo away/],
    [{ status: 429, headers: { 'retry-after': '7' } }, /429.*Retry-After: 7/],
    [{ status: 422 }, /422[^]*simpler query/],
    [{ status: 502 }, /502[^]*later/],
    [{ status: 301, headers: { location: elsewhere.url } }, /301[^]*No redirect/],
    [{ body: '<html>Log in' }, /<html>Log in/],
    [{ body: {} }, /did not answer with search results/],
    [{ body: '' }, /did not answer with search results/],
    [{ body: gzipSync(Buffer.alloc(20e6)), headers: { 'content-encoding': 'gzip' } }, /over \d+ bytes/],
  ];
  const { url, requests } = await service(() => cases[requests.length - 1][0]);
  const search = await toolOf(tool, at(name, url));
  for (const [, said] of cases) expect(await search()).toMatchObject(failure(said));
  expect([requests.length, elsewhere.requests]).toEqual([cases.length, []]);
});

test('a service that is down or silent is named', async () => {
  const down = await toolOf('web_search', at('searxng', `http://127.0.0.1:${await freePort()}`));
  expect(await down()).toMatchObject(failure(/ECONNREFUSED.*search\.searxng\.url/));
  const { url } = await service(() => new Promise(() => {}));
  const silent = await toolOf('wikipedia_search', at('wikipedia', url, { timeout_seconds: 0.2 }));
  expect(await silent()).toMatchObject({ error_code: 'timeout', output: expect.stringContaining('did not answer') });
});

test('Wikipedia gives the first sentences of the best match, or says that there is none', async () => {
  const search = await toolOf('wikipedia_search', await fakeWikipedia());
  expect((await search('toll')).data).toEqual({
    found: true,
    title: 'Toll road',
    summary: 'A toll road costs money to use. Fees pay for it. Many are old.',
    url: 'https://en.wikipedia.org/wiki/Toll_road',
  });
  expect((await search('toll', { sentences: 1 })).data.summary).toBe('A toll road costs money to use.');
  expect((await search('at&t')).data.title).toBe('AT&T');
  expect((await search('mercury')).output).toMatch(/several meanings[^]*Other matches: Mercury \(planet\)/);
  for (const query of ['nothing like it', 'just deleted'])
    expect((await search(query)).data).toEqual({ found: false, title: null, summary: null, url: null });
});

test("Wikipedia's error under a 200 is a failure, and it is told the contact", async () => {
  const { url, requests } = await fakeWikipedia({ fault: { code: 'ratelimited', info: 'Slow down.' } });
  const search = await toolOf('wikipedia_search', {
    config: { search: { wikipedia: { url, contact: 'ops@example.com' } } },
  });
  expect(await search('toll')).toMatchObject(failure(/ratelimited: Slow down/));
  expect(requests[0].headers['user-agent']).toMatch(/^Toolbooth\/\S+ \(ops@example\.com\)$/);
});
