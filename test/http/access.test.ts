import { once } from 'node:events';
import { get } from 'node:http';
import { json } from 'node:stream/consumers';
import { beforeAll, describe, expect, test } from 'vitest';
import { isLoopback, whyNotLocal } from '../../src/base/loopback.ts';
import { client, KEYS, keySettings } from '../support/api.ts';
import { startServer, type TestServer } from '../support/server.ts';

const ID = '0190aaaa-aaaa-7aaa-8aaa-aaaaaaaaaaaa';

describe('with keys', () => {
  let server: TestServer;
  beforeAll(async () => {
    server = await startServer({ config: { server: { cors_origins: ['https://App.example.com/'] } } });
  });

  test.each([
    ['GET', '/', 'nobody bot lead auditor root'],
    ['GET', '/health', 'nobody bot lead auditor root'],
    ['GET', '/ready', 'nobody bot lead auditor root'],
    ['GET', '/tools', 'bot lead auditor root'],
    ['GET', '/categories', 'bot lead auditor root'],
    ['GET', '/schemas/openai', 'bot lead auditor root'],
    ['POST', '/policy/check', 'bot lead auditor root'],
    ['POST', '/execute', 'bot root'],
    ['POST', '/function_call', 'bot root'],
    ['POST', '/tools/calculate/execute', 'bot root'],
    ['GET', '/approvals', 'lead auditor root'],
    ['GET', `/approvals/${ID}`, 'lead auditor root'],
    ['POST', `/approvals/${ID}/approve`, 'lead root'],
    ['POST', `/approvals/${ID}/deny`, 'lead root'],
    ['POST', `/calls/${ID}/resolve`, 'root'],
    ['GET', '/audit', 'auditor root'],
  ])('%s %s is open to: %s', async (method, path, expected) => {
    const admitted = [];
    for (const who of ['nobody', 'bot', 'lead', 'auditor', 'root']) {
      const { status } = await server[who].send(method, path);
      if (status !== (who === 'nobody' ? 401 : 403)) admitted.push(who);
    }
    expect(admitted.join(' ')).toBe(expected);
  });

  test("another agent's call looks like one that does not exist", async () => {
    const { id } = await server.bot.call('calculate', { expression: '1' });
    const [real, unreal] = [await server.rival.get(`/calls/${id}`), await server.rival.get(`/calls/${ID}`)];
    expect(JSON.stringify(real.body).replace(id, ID)).toBe(JSON.stringify(unreal.body));
    expect((await server.rival.get('/calls?principal=bot')).body.calls).toEqual([]);
    expect((await server.auditor.get(`/calls/${id}`)).status).toBe(200);
  });

  test('calls are listed newest first, in pages and by filter', async () => {
    const ids = [];
    for (const expression of ['1', '2', '1/0']) {
      ids.unshift((await server.bot.call('calculate', { expression }, { 'toolbooth-session': 'paged' })).id);
    }
    const list = async (query: string) => {
      const { calls, next } = (await server.auditor.get(`/calls?session_id=paged&${query}`)).body;
      return [calls.map((call) => call.id), next];
    };
    expect(await list('limit=2')).toEqual([ids.slice(0, 2), ids[1]]);
    expect(await list(`limit=2&after=${ids[1]}`)).toEqual([[ids[2]], null]);
    expect(await list('status=failed&principal=bot&tool_name=calculate')).toEqual([[ids[0]], null]);
  });

  test('a page from a foreign origin is refused, key or no key', async () => {
    for (const origin of ['https://evil.example', 'null', 'https://app.example.com.evil.example']) {
      expect((await server.root.get('/tools', { origin })).body).toMatchObject({ status: 403, code: 'foreign_origin' });
    }
    expect((await server.root.get('/tools', { origin: server.url })).status).toBe(200);
  });

  test('a listed origin passes its preflight, and can read a refusal', async () => {
    const origin = 'https://app.example.com';
    const headers = {
      origin,
      'access-control-request-method': 'POST',
      'access-control-request-headers': 'authorization',
    };
    const preflight = await fetch(`${server.url}/execute`, { method: 'OPTIONS', headers });
    expect([preflight.status, preflight.headers.get('access-control-allow-headers')]).toEqual([204, 'authorization']);
    expect((await server.nobody.get('/tools', { origin })).headers.get('access-control-allow-origin')).toBe(origin);
  });
});

describe('in local mode', () => {
  let server: TestServer;
  beforeAll(async () => {
    server = await startServer({ config: { auth: { keys: keySettings.filter(({ roles }) => roles[0] !== 'agent') } } });
  });

  test('a request with no key is the agent "anonymous", who cannot decide', async () => {
    const { id } = await server.nobody.call('write_file', { path: 'a', content: 'a' });
    expect((await server.nobody.get(`/calls/${id}`)).body.principal).toBe('anonymous');
    expect(await server.nobody.approve(id)).toMatchObject({ status: 401 });
    expect((await server.nobody.get('/approvals')).body.detail).toContain('toolbooth keys show');
    expect(await server.root.approve(id)).toMatchObject({ success: true });
  });

  test('a wrong key is still 401', async () => {
    const { status, headers } = await client(server.url, `${KEYS.root}x`).get('/tools');
    expect([status, headers.get('www-authenticate')]).toEqual([401, 'Bearer']);
    for (const authorization of ['', 'Bearer', 'Basic YTpi', KEYS.root]) {
      expect((await server.nobody.get('/tools', { authorization })).status).toBe(401);
    }
  });

  test.each([
    [{ host: 'rebound.example' }, 'Host'],
    [{ 'x-forwarded-for': '127.0.0.1' }, 'x-forwarded-for'],
    [{ forwarded: 'for=_a' }, 'forwarded'],
  ])('a request with %o needs a key', async (headers, cause) => {
    const [response] = await once(get(`${server.url}/tools`, { headers }), 'response');
    expect(await json(response)).toMatchObject({ status: 401, detail: expect.stringContaining(cause) });
  });
});

test('only names that can mean nothing but this machine are loopback', () => {
  expect(['localhost', '127.0.0.1', '127.8.8.8', '::1', '[::1]', '::ffff:127.0.0.1'].every(isLoopback)).toBe(true);
  expect(['0.0.0.0', '::', '127.0.0.1.example', 'localhost.example', '192.0.2.1', '', undefined].some(isLoopback)).toBe(
    false,
  );
  expect(whyNotLocal({ host: 'localhost:8082' }, '192.0.2.1')).toContain('another machine');
  expect(whyNotLocal({ host: '[::1]:8082' }, '::1')).toBeUndefined();
});
