import { once } from 'node:events';
import { createServer } from 'node:http';
import { PassThrough } from 'node:stream';
import { json } from 'node:stream/consumers';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { Gatherer } from '../../src/catalog/sources/upstream/gatherer.ts';
import { logStderr } from '../../src/catalog/sources/upstream/stderr.ts';
import { later } from '../support/cleanup.ts';
import { startServer } from '../support/server.ts';
import { listed, scripted } from '../support/upstream.ts';

const HUGE = 40e6;
const TOO_LARGE = expect.stringContaining('ran the call, but its answer was too large');
const textResult = (text: string) => ({ content: [{ type: 'text', text }] });
const ANSWER = `{"jsonrpc":"2.0","id":ID,"result":${JSON.stringify(textResult('fine'))}}\n`;

/** An MCP server on HTTP. It opens each stream with an event id, as one does whose streams can be resumed. */
async function httpUpstream(revision: string, tools: unknown[]) {
  const seen = { waiting: [], resumed: 0, abandoned: 0 };
  const isNew = revision === '2026-07-28';
  const http = createServer(async (request, response) => {
    if (request.headers['last-event-id']) seen.resumed++;
    if (request.method !== 'POST') return response.writeHead(405).end();
    const { id, method, params } = await json(request);
    if (id === undefined) return response.writeHead(202).end();
    const body = (result: object) =>
      JSON.stringify({ result: { ...result, ...(isNew && { resultType: 'complete' }) }, jsonrpc: '2.0', id });
    const send = (text: string) => response.writeHead(200, { 'content-type': 'application/json' }).end(text);
    const [capabilities, cache] = [{ tools: {} }, { ttlMs: 0, cacheScope: 'private' }];
    if (method === 'server/discover' && isNew)
      return send(body({ supportedVersions: [revision], capabilities, ...cache }));
    if (method === 'initialize')
      return send(body({ protocolVersion: revision, capabilities, serverInfo: { name: 'web', version: '1' } }));
    if (method === 'tools/list') return send(body({ tools, ...(isNew && cache) }));
    if (method !== 'tools/call')
      return send(JSON.stringify({ jsonrpc: '2.0', id, error: { code: -32601, message: 'No' } }));
    const { size = 1, isStream, logged = 0, isGarbled } = params.arguments;
    const answer = isGarbled ? '{"result":' : body(textResult('x'.repeat(size)));
    if (params.name === 'wait') return seen.waiting.push(() => send(answer));
    if (!isStream) return send(answer);
    response.writeHead(200, { 'content-type': 'text/event-stream' }).write('id: 1\r\nretry: 1\r\ndata:\r\n\r\n');
    if (params.name === 'hang') return response.on('close', () => seen.abandoned++);
    const note = {
      jsonrpc: '2.0',
      method: 'notifications/message',
      params: { level: 'info', data: 'x'.repeat(logged) },
    };
    return response.end(`data: ${JSON.stringify(note)}\r\n\r\nid: 2\r\ndata: ${answer}\r\n\r\n`);
  }).listen(0, '127.0.0.1');
  // This shares the process of the server under test. After a long pause there, it would close connections as they are reused.
  http.keepAliveTimeout = 0;
  later(() => http.close().closeAllConnections());
  await once(http, 'listening');
  return { seen, settings: { url: `http://127.0.0.1:${http.address().port}`, risk: 'safe', start_seconds: 60 } };
}

const program = scripted({ tools: ['wait', 'release', 'spew'].map((name) => listed(name)) });
const web = await httpUpstream(
  '2025-11-25',
  ['wait', 'get', 'put', 'hang'].map((name) => listed(name)),
);
const modern = await httpUpstream('2026-07-28', [
  listed('get'),
  { name: 'bare' },
  listed('odd', { description: 7, inputSchema: 7 }),
]);
const { bot } = await startServer({
  config: {
    upstreams: {
      ...program.upstreams,
      web: { ...web.settings, risks: { put: 'caution' } },
      hasty: { ...web.settings, timeout_seconds: 0.5 },
      modern: modern.settings,
    },
    policy: { preset: 'trusting' },
  },
});

const statusesOf = async (calls) => (await Promise.all(calls)).map(({ status }) => status);

describe('on stdio, the other calls in flight finish beside', () => {
  const [open, close] = ['"result":{"id":0,"content":[{"type":"text","text":"\\"id\\":0,', '"}]}'];
  test.for([
    [
      'a huge answer with its id first',
      { parts: [`{"jsonrpc": "2.0", "id": ID, ${open}`, ['x', HUGE], `${close}}\n`] },
      { error_code: 'tool_error', output: TOO_LARGE },
    ],
    [
      'a huge answer with its id last',
      { parts: [`{${open}`, ['x', HUGE], `${close},"jsonrpc":"2.0","id":ID}\r\n`] },
      { error_code: 'tool_error', output: TOO_LARGE },
    ],
    ['a huge line that answers nothing', { parts: [['x', HUGE], '\n', ANSWER] }, { output: 'fine' }],
    [
      'an answer that breaks off',
      { parts: [`${ANSWER.slice(0, 50)}\n`] },
      { status: 'unknown', output: expect.stringContaining('not valid JSON-RPC') },
    ],
    ["the program's own log of an answer", { parts: [`Sending ${ANSWER}`, ANSWER] }, { output: 'fine' }],
    ['floods on stdout and stderr', { parts: [['y\n', 1e6], ANSWER], noise: 1e6 }, { output: 'fine' }],
  ])('%s', async ([, args, expected]) => {
    const before = program.calls().length;
    const others = Array.from({ length: 5 }, () => bot.call('up_wait'));
    await expect.poll(() => program.calls().length).toBe(before + 5);
    expect(await bot.call('up_spew', args)).toMatchObject(expected);
    await bot.call('up_release');
    expect(await statusesOf(others)).toEqual(Array(5).fill('succeeded'));
  });
});

describe('on HTTP', () => {
  test.for([
    ['a huge body', 'web_get', { size: HUGE }, { error_code: 'tool_error', output: TOO_LARGE }],
    ['a huge event', 'web_get', { size: HUGE, isStream: true }, { error_code: 'tool_error', output: TOO_LARGE }],
    ['a huge answer to a write', 'web_put', { size: HUGE }, { status: 'unknown', output: TOO_LARGE }],
    ['a huge notification', 'web_get', { logged: HUGE, isStream: true }, { output: 'x' }],
    ['a garbled body', 'web_get', { isGarbled: true }, { status: 'unknown' }],
  ])('the other calls in flight finish beside %s', async ([, name, args, expected]) => {
    const others = Array.from({ length: 5 }, () => bot.call('web_wait'));
    await expect.poll(() => web.seen.waiting).toHaveLength(5);
    expect(await bot.call(name, args)).toMatchObject(expected);
    for (const answer of web.seen.waiting.splice(0)) answer();
    expect([await statusesOf(others), web.seen.resumed]).toEqual([Array(5).fill('succeeded'), 0]);
  });

  test('more large answers than are read at once all arrive whole', async () => {
    const calls = Array.from({ length: 10 }, (_, at) => bot.call('web_get', { size: 1.5e6, isStream: at % 2 === 0 }));
    expect((await Promise.all(calls)).map(({ data }) => data.length)).toEqual(Array(10).fill(1.5e6));
  });

  test('a call that times out gives up its connection', async () => {
    expect((await bot.call('hasty_hang', { isStream: true })).error_code).toBe('timeout');
    await expect.poll(() => web.seen.abandoned).toBe(1);
  });

  test('a malformed tool costs only itself on the newer revision too', async () => {
    expect((await bot.get('/tools?category=modern')).body.tools).toMatchObject([{ name: 'modern_get' }]);
    expect((await bot.call('modern_get')).output).toBe('x');
  });
});

test('the id of a message that is too large is found wherever it is split, and none is kept', () => {
  const tricky = fc.oneof(fc.jsonValue(), fc.constant({ id: 1, method: '\\', text: '"},"id":2,' }));
  const finds = fc.property(
    tricky,
    fc.nat(),
    fc.integer({ min: 1, max: 9 }),
    fc.boolean(),
    (result, id, step, isRequest) => {
      const message = isRequest
        ? { params: result, method: 'ping', jsonrpc: '2.0', id }
        : { result, jsonrpc: '2.0', id };
      const [bytes, gatherer] = [Buffer.from(JSON.stringify(message, null, step % 2)), new Gatherer(10)];
      for (let at = 0; at < bytes.length; at += step) gatherer.add(bytes.subarray(at, at + step));
      expect([gatherer.held, gatherer.finish()]).toEqual([0, { answers: isRequest ? undefined : id }]);
    },
  );
  fc.assert(finds, { seed: 1 });
});

test('stderr is logged in whole lines, and a flood is cut short with one warning', async () => {
  const [stderr, said, warnings] = [new PassThrough(), [], []];
  logStderr(stderr, { info: (fields) => said.push(fields.stderr), warn: (message) => warnings.push(message) });
  for (const chunk of ['token=first-half', '-second-half\n', ...Array(1000).fill('noise\n'.repeat(1000))])
    stderr.write(chunk);
  await once(stderr.end(), 'end');
  expect([said[0], warnings.length]).toEqual(['token=first-half-second-half', 1]);
  expect(said.join('').length).toBeLessThan(300_000);
});
