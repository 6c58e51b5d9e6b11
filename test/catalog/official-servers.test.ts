import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { createMcpHandler, McpServer } from '@modelcontextprotocol/server';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { PACKAGE_ROOT } from '../../src/base/package.ts';
import { KEYS } from '../support/api.ts';
import { later, scratchFolder } from '../support/cleanup.ts';
import { mcpClient } from '../support/mcp.ts';
import { freePort } from '../../bench/support/port.ts';
import { launch } from '../support/process.ts';
import { startServer } from '../support/server.ts';
import { judge, loaded, offers, sampleOf } from '../support/schemas.ts';
import { service } from '../support/services.ts';
import { signal } from '../support/tools.ts';

const official = (name: string) =>
  join(PACKAGE_ROOT, `node_modules/@modelcontextprotocol/server-${name}/dist/index.js`);
const node = (...args: string[]) => ({ command: process.execPath, args, start_seconds: 60 });

test('server-filesystem gets policy, approvals and the audit', async () => {
  const folder = scratchFolder();
  const path = join(folder, 'a.txt');
  const fs = { ...node(official('filesystem'), folder), risks: { read_text_file: 'safe', fs_move_file: 'blocked' } };
  const server = await startServer({ config: { upstreams: { fs } } });
  const held = await server.bot.call('fs_write_file', { path, content: 'Hello' });
  expect([held.status, existsSync(path)]).toEqual(['pending', false]);
  await server.lead.approve(held.id);
  expect([readFileSync(path, 'utf8'), await server.trail(held.id)]).toEqual([
    'Hello',
    'request held approval execution result',
  ]);
  expect((await server.bot.call('fs_move_file', { source: path, destination: `${path}2` })).error_code).toBe('blocked');
  expect(await server.bot.call('fs_read_text_file', { path: `${path}2` })).toMatchObject({
    error_code: 'tool_error',
    output: expect.stringContaining('ENOENT'),
  });

  const { names, call } = await mcpClient(server.url, 'the first SDK');
  await names();
  expect(await call('fs_read_text_file', { path })).toMatchObject({
    content: [{ text: 'Hello' }],
    structuredContent: { content: 'Hello' },
  });
  for (const format of ['openai', 'anthropic', 'gemini']) {
    expect((await server.bot.get(`/schemas/${format}?category=fs`)).body.warnings.join()).not.toContain('left out');
  }
});

test('server-everything passes media and progress on, and gets only the environment that was configured', async () => {
  const env = { COLOUR: 'a-shade-of-green', API_TOKEN: 'the-token-of-the-upstream' };
  const server = await startServer({
    config: { upstreams: { all: { ...node(official('everything')), env, risk: 'safe' } } },
  });
  const seen = JSON.parse((await server.bot.call('all_get-env')).data);
  expect(seen).toEqual({ PATH: process.env.PATH, COLOUR: env.COLOUR, API_TOKEN: expect.not.stringContaining('token') });
  expect((await server.bot.call('all_get-sum', { a: '1', b: 2 })).output).toContain('3');
  expect((await server.bot.call('all_get-resource-links')).output).toContain('[link ');
  const { call } = await mcpClient(server.url);
  expect((await call('all_get-tiny-image')).content).toContainEqual(expect.objectContaining({ type: 'image' }));
  const heard = [];
  await call(
    'all_trigger-long-running-operation',
    { duration: 0.2, steps: 4 },
    { onprogress: ({ progress }) => heard.push(progress) },
  );
  expect(heard.slice(0, 2)).toEqual([1, 2]);
});

test('server-everything over HTTP, killed during a call, makes that unknown and comes back', async () => {
  const port = await freePort();
  const start = async () => {
    const child = launch(process.execPath, [official('everything'), 'streamableHttp'], scratchFolder(), {
      PORT: String(port),
    });
    return child.prints(/listening/).then(() => child);
  };
  const child = await start();
  const all = {
    url: `http://127.0.0.1:${port}/mcp`,
    risk: 'safe',
    refresh_seconds: 0.2,
    timeout_seconds: 3600,
    start_seconds: 60,
  };
  const server = await startServer({ config: { upstreams: { all } } });
  const { call } = await mcpClient(server.url);
  const result = await call(
    'all_trigger-long-running-operation',
    { duration: 3000, steps: 30_000 },
    { onprogress: () => void child.kill() },
  );
  expect(result._meta['toolbooth/call'].status).toBe('unknown');
  await expect
    .poll(async () => (await server.bot.call('all_echo', { message: 'a' })).error_code)
    .toBe('tool_unavailable');
  await start();
  await expect.poll(async () => (await server.bot.call('all_echo', { message: 'a' })).output).toBe('Echo: a');
});

test('a server of revision 2026-07-28 gets its own headers, never the key of the caller, and a broken call once', async () => {
  const [seen, started] = [[], signal()];
  const handler = createMcpHandler(
    () => {
      const own = new McpServer({ name: 'new', version: '1' });
      own.registerTool('hang', {}, () => new Promise(() => started.fire()));
      return own;
    },
    { legacy: 'reject' },
  );
  const serve = toNodeHandler(handler);
  const http = createServer((request, response) => {
    if (request.headers['mcp-method'] === 'tools/call') seen.push(request.headers);
    void serve(request, response);
  }).listen(0, '127.0.0.1');
  later(() => http.close().closeAllConnections());
  await once(http, 'listening');
  const headers = { Authorization: 'Bearer the-token-of-the-crm' };
  const crm = {
    url: `http://127.0.0.1:${http.address().port}`,
    headers,
    risk: 'safe',
    timeout_seconds: 3600,
    start_seconds: 60,
  };
  const server = await startServer({ config: { upstreams: { crm } } });
  const calling = server.bot.call('crm_hang');
  await started.fired;
  http.closeAllConnections();
  const { id, status } = await calling;
  expect([status, seen]).toMatchObject(['unknown', [{ authorization: headers.Authorization, 'idempotency-key': id }]]);
  expect(JSON.stringify(seen)).not.toContain(KEYS.bot);
});

const NOTION = join(PACKAGE_ROOT, 'node_modules/@notionhq/notion-mcp-server/bin/cli.mjs');

test.for([
  ['Notion', [NOTION]],
  ['server-everything', [official('everything')]],
  ['server-filesystem', [official('filesystem'), import.meta.dirname]],
])('every tool of %s loads in every format, and what is valid for it would reach it unchanged', async ([, args]) => {
  const client = new Client({ name: 'test', version: '1' });
  await client.connect(new StdioClientTransport({ command: process.execPath, args, stderr: 'ignore' }));
  later(() => client.close());
  const { tools } = await client.listTools();
  const draws = fc.sample(fc.nat(999), { seed: 15, numRuns: 5000, unbiased: true });
  let drawn = 0;
  const random = () => draws[drawn++ % draws.length] / 1000;
  for (const { name, inputSchema } of tools) {
    const { entry } = loaded(inputSchema, 'upstream');
    expect(offers(entry).map(({ type }) => type)).toEqual(Array(12).fill('object'));
    const valid = Array.from({ length: 60 }, () => sampleOf(inputSchema, inputSchema, random)).filter(
      judge(inputSchema),
    );
    expect([name, valid.length > 0]).toEqual([name, true]);
    expect(valid.map((given) => entry.arguments.read(structuredClone(given), 64).args)).toEqual(valid);
  }
});

test("a page's own properties reach Notion's API through its server, with nothing added", async () => {
  const api = await service(() => ({ body: { object: 'page' } }));
  const notion = { ...node(NOTION), env: { BASE_URL: api.url }, risk: 'safe' };
  const server = await startServer({ config: { upstreams: { notion } } });
  const properties = { 'Due date': { date: null }, Price: { number: 19.99 } };
  const page = '3f2a9c4e-1b77-4000-8000-3f2a9c4e1b77';
  expect((await server.bot.call('notion_API-patch-page', { page_id: page, properties })).status).toBe('succeeded');
  expect(api.requests).toMatchObject([{ path: `/v1/pages/${page}`, raw: JSON.stringify({ properties }) }]);
});
