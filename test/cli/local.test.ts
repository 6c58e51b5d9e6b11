import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { later, scratchFolder } from '../support/cleanup.ts';
import { lookupServices } from '../support/lookup.ts';
import { modelService } from '../support/model-service.ts';
import { freePort } from '../../bench/support/port.ts';
import { toolbooth } from '../support/process.ts';
import { mailServer, service } from '../support/services.ts';
import { newSite, sql } from '../support/storage.ts';
import { inTerminal } from '../support/terminal.ts';

/** A folder to work in, with port 0 so that nothing is looked for on the usual one. */
function project(config?: object, more = {}) {
  const root = scratchFolder();
  const [cwd, temporary] = [join(root, 'ws'), join(root, 'tmp')];
  for (const folder of [cwd, temporary]) mkdirSync(folder);
  if (config) writeFileSync(join(cwd, 'toolbooth.yaml'), JSON.stringify(config));
  const env = { PORT: '0', TOOLBOOTH_DATA_DIR: join(root, 'data'), TMPDIR: temporary, ...more };
  const start = (words: string, extra = {}) => toolbooth(words.split(' '), cwd, { ...env, ...extra });
  async function json(words: string, extra = {}) {
    const { code, stdout } = await start(`${words} --json`, extra).exited;
    return { code, ...JSON.parse(stdout) };
  }
  return { root, cwd, env, start, json, files: () => readdirSync(root, { recursive: true }).map(String).sort() };
}

test('what init writes serves, and the commands find that server and its keys', async () => {
  const site = await newSite();
  const { cwd, start, json } = project(undefined, { TOOLBOOTH_DATA_DIR: site.dataDir, DATABASE_URL: site.url });
  const file = join(cwd, 'toolbooth.yaml');
  expect(await json('init')).toEqual({ code: 0, files: ['toolbooth.yaml', 'tools/greet.ts'] });
  // A variable that only the server's shell has.
  const edited = `${readFileSync(file, 'utf8')}network: { safe_hosts: ["\${HOST_OF_THE_DOCS}"] }\n`;
  writeFileSync(file, edited);
  expect([(await json('init')).code, readFileSync(file, 'utf8')]).toEqual([1, edited]);

  const server = start('serve --json', { HOST_OF_THE_DOCS: 'docs.test' });
  await server.prints(/"url".*\n/);
  const { url } = JSON.parse(server.printed.stdout);
  const { id, code } = await json('run greet --name world --loud');
  expect([code, await json(`approvals approve ${id}`)]).toMatchObject([4, { code: 0, data: 'HELLO, WORLD!' }]);

  // With local mode off and no generated agent key, only the admin key is left.
  await json('keys create support-bot');
  await json('run greet --name again');
  expect((await json('calls')).calls.map(({ principal }) => principal)).toEqual(['admin', 'anonymous']);

  const watch = start('approvals watch --json');
  await json('run greet --name more --loud');
  await watch.prints(/more/);
  await server.kill();
  const seen = [];
  const squatter = createServer((request, response) => seen.push(request.headers) && response.end('{}'));
  await once(squatter.listen(new URL(url).port, '127.0.0.1'), 'listening');
  later(() => squatter.close());
  expect(await json('calls', { HOST_OF_THE_DOCS: 'docs.test' })).toMatchObject({
    code: 6,
    error: expect.stringContaining('No server'),
  });
  expect(seen).toEqual([]);
});

test('a key that was found goes only to the server that announced itself, and an agent key makes the calls', async () => {
  const other = await service(() => ({ body: { name: 'toolbooth', calls: [], next: null, tools: [] } }));
  const { root, json } = project(undefined, { TOOLBOOTH_AGENT_KEY: 'the-agent-key', PORT: new URL(other.url).port });
  mkdirSync(join(root, 'data'));
  writeFileSync(join(root, 'data/admin.key'), 'the-admin-key');
  const keysSent = async (words: string, env = {}) => {
    await json(words, env);
    return other.requests.splice(0).at(-1).headers.authorization;
  };
  expect(await keysSent('calls', { TOOLBOOTH_ADMIN_KEY: 'from-the-environment' })).toBeUndefined();
  expect(await keysSent('tools')).toBeUndefined();
  writeFileSync(join(root, 'data/server.json'), JSON.stringify({ url: other.url, pid: process.pid }));
  expect(await keysSent(`calls --server ${other.url}`)).toBeUndefined();
  expect(await keysSent('tools', { TOOLBOOTH_URL: other.url })).toBeUndefined();
  expect(await keysSent('calls')).toBe('Bearer the-admin-key');
  expect(await keysSent('tools')).toBe('Bearer the-agent-key');
});

test('with no server, the catalog comes from the configuration, and no call is made', async () => {
  const { cwd, json, files } = project({ modules: ['noisy.mjs'], sinks: [{ type: 'file', path: 'sink.jsonl' }] });
  const noisy = "{ name: 'noisy', description: 'Loud.', inputSchema: { type: 'object' }, run() {} }";
  writeFileSync(join(cwd, 'noisy.mjs'), `console.log('hello'); setInterval(() => {}, 1000); export default ${noisy};`);
  const before = files();
  const [list, ...calls] = await Promise.all([json('--list'), json('run noisy'), json('--arena')]);
  expect(list.tools.map(({ name }) => name)).toContain('noisy');
  for (const call of calls)
    expect(call).toMatchObject({ code: 6, error: expect.stringContaining('"toolbooth serve"') });
  expect(files()).toEqual(before);
});

test('doctor checks every service, names a fix for each fault, and changes nothing', async () => {
  const [mail, hook, site] = [await mailServer(), await service(), await newSite({ empty: true })];
  const models = await service(() => ({ body: { data: [{ id: 'small:latest' }] } }));
  const slack = await service(() => ({ body: { ok: false, error: 'invalid_auth' } }));
  const secret = 'a-secret-of-some-length';
  const { json, files } = project(
    {
      ...(await lookupServices()),
      models: { url: models.url, text: 'small', vision: 'absent' },
      email: { url: mail.url, from: 'toolbooth@example.com' },
      slack: { token: 'the-slack-token', channel: 'C1', api_url: slack.url },
      webhooks: { up: { url: hook.url, secret }, down: { url: `http://127.0.0.1:${await freePort()}`, secret } },
      databases: { default: { url: 'sqlite:absent.db' } },
      upstreams: { gone: { command: process.execPath, args: ['-e', '0'] } },
      sinks: [{ type: 'file', path: 'logs/audit.jsonl' }],
    },
    { DATABASE_URL: site.url },
  );
  const before = files();
  const { code, checks } = await json('doctor');
  const named = (status: string) => checks.filter((each) => each.status === status).map(({ name }) => name);
  expect([code, named('fault')]).toEqual([
    1,
    ['upstreams.gone', 'databases.default', 'models', 'slack', 'webhooks.down'],
  ]);
  expect(named('ok')).toEqual(expect.arrayContaining(['Tools', 'Database', 'search.searxng', 'email', 'webhooks.up']));
  expect(checks.filter(({ status, fix }) => (status === 'ok') !== (fix === null))).toEqual([]);
  expect([files(), mail.mails, hook.requests]).toEqual([before, [], []]);
  if (site.url) expect(await sql(site.url, `SELECT FROM pg_tables WHERE schemaname = 'public'`)).toEqual([]);
});

test.each([
  [{ polcy: {} }, /✗ Configuration[^]*polcy[^]*Fix: /],
  [{ modules: ['absent.ts'] }, /✗ Tools[^]*absent\.ts[^]*Fix: [^]*Sandbox/],
])('doctor explains %j', async (config, words) => {
  expect(await project(config).start('doctor').exited).toMatchObject({ code: 1, stdout: expect.stringMatching(words) });
});

test('the whole demo works, sends no message, and leaves nothing behind', async () => {
  const mail = await mailServer();
  const { json, files } = project({
    ...(await lookupServices()),
    ...(await modelService()).config,
    email: { url: mail.url, from: 'toolbooth@example.com' },
  });
  const before = files();
  const { code, failed, examples, approval } = await json('--demo-all');
  expect([code, failed], JSON.stringify(examples.filter(({ outcome }) => outcome === 'failed'))).toEqual([0, 0]);
  const skipped = examples.filter(({ outcome, reason }) => outcome === 'skipped' && !reason.includes('no sandbox'));
  expect(skipped.map(({ tool_name }) => tool_name)).toEqual(['send_email', 'slack_notify', 'webhook', 'call_api']);
  expect(approval).toMatchObject({ call: { success: true }, verification: { ok: true, signed: true } });
  expect([files(), mail.mails]).toEqual([before, []]);
});

test("at a terminal the demo says why it skips, finds Ollama's models, and lets the person decide", async () => {
  const ollama = await service(({ body }) => ({
    body: body
      ? { choices: [{ message: { content: `By ${body.model}.` } }] }
      : { data: [{ id: 'an-embedder' }, { id: 'small' }] },
  }));
  const { cwd, env, root } = project(undefined, { OLLAMA_HOST: ollama.url });
  const demo = inTerminal(['--demo-ollama'], cwd, env);
  const shown = await demo.shows(/Approve edit_file .*uit /);
  expect(shown).toMatch(/wikipedia_search +Skipped\. It needs the internet\. Add --network\./);
  expect(shown).toMatch(/✓ summarize .*\n.*By small\.[^]*-Tea +4\.50/);
  demo.type('n');
  await demo.shows(/denied[^]*request[^]*held[^]*denial[^]*verifies/);
  expect([await demo.exited, readdirSync(env.TMPDIR), existsSync(join(root, 'data'))]).toEqual([0, [], false]);
});
