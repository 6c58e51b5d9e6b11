import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { client, KEYS, keySettings } from '../support/api.ts';
import { ledger, release } from '../support/ledger.ts';
import { LEDGER, reloading, toolSource } from '../support/reloading.ts';
import { service } from '../support/services.ts';
import { needsPostgres, newSite } from '../support/storage.ts';
import { listed, scripted } from '../support/upstream.ts';

const SUM = { expression: '1 + 1' };
const denying = (tool: string) => ({ policy: { rules: [{ name: 'no', tools: [tool], decision: 'deny' }] } });
const NEW_KEY = 'a-key-that-was-added-by-a-reload';

test('rules, tools and keys change, and each decision names the version that made it', async () => {
  const server = await reloading({});
  const { version: first } = (await server.auditor.get('/config')).body;
  const allowed = await server.bot.call('calculate', SUM);
  const keys = [...keySettings.filter(({ name }) => name !== 'rival'), { name: 'new', key: NEW_KEY, roles: ['agent'] }];

  const { status, body } = await server.reload({ ...denying('calculate'), tools: ['!read_file'], auth: { keys } });
  expect([status, body.fault, body.needs_restart, body.version === first]).toEqual([200, null, [], false]);
  const denied = await client(server.url, NEW_KEY).call('calculate', SUM);
  expect(denied.error_code).toBe('policy_denied');
  expect((await server.bot.call('read_file', { path: 'a' })).error_code).toBe('unknown_tool');
  expect((await server.rival.get('/tools')).status).toBe(401);

  const versionOf = async ({ id }) => (await server.events(id))[1].decision.version;
  expect([await versionOf(allowed), await versionOf(denied)]).toEqual([first, body.version]);
  expect((await server.auditor.get('/audit?event_type=policy_loaded')).body.events).toMatchObject([
    { actor: null, metadata: { via: 'start', config_version: first } },
    { actor: 'root', metadata: { via: 'request', config_version: body.version, policy: { rules: [{ name: 'no' }] } } },
  ]);
  expect((await server.reload({})).body.version).toBe(first);
  expect([(await server.lead.post('/config/reload')).status, (await server.bot.get('/config')).status]).toEqual([
    403, 403,
  ]);
});

test('a setting that needs a restart is named and left as it was, and the rest is applied', async () => {
  const server = await reloading({});
  const { body } = await server.reload({
    ...denying('read_file'),
    limits: { body_bytes: 2000 },
    files: { deny: ['x'] },
  });
  expect(body.needs_restart).toEqual(['limits.body_bytes', 'files.deny']);
  expect((await server.bot.call('read_file', { path: 'a'.repeat(3000) })).error_code).toBe('policy_denied');
  expect((await server.reload({})).body.needs_restart).toEqual([]);
});

test('modules are read again with all that they import, and only when one of their files has changed', async () => {
  const counting = 'globalThis.runs = (globalThis.runs ?? 0) + 1';
  const parts = (n: number) => ({
    'lib/a.ts': `export const a: number = ${n};`,
    'lib/b.mjs': `export { deep as b } from './deep.mjs';`,
    'lib/deep.mjs': `export const deep = ${n};`,
    'lib/c.cjs': `exports.c = require('./c.json').c;`,
    'lib/c.json': `{ "c": ${n} }`,
  });
  const imports = `import { b } from './lib/b.mjs'; import c from './lib/c.cjs';`;
  const files = {
    ...parts(1),
    'typed.ts': `import { a } from './lib/a.ts'; import { b } from './lib/b.mjs'; export default ${toolSource('typed', '[a, b]')};`,
    'plain.mjs': `${imports} ${counting}; export default ${toolSource('plain', '[b, c.c, globalThis.runs]')};`,
  };
  const config = { modules: ['typed.ts', 'plain.mjs'] };
  const server = await reloading(config, { files });
  const answers = async () => [(await server.bot.call('typed')).data, (await server.bot.call('plain')).data].flat();
  await server.reload({ ...config, ...denying('calculate') });
  expect(await answers()).toEqual([1, 1, 1, 1, 1]);
  for (const n of [2, 3]) {
    for (const [path, text] of Object.entries(parts(n))) server.write(path, text);
    expect((await server.reload()).status).toBe(200);
    expect(await answers()).toEqual([n, n, n, n, n]);
  }
});

test('a fault is reported in full, and leaves the configuration before it in force', async () => {
  const good = `export default ${toolSource('mine', '1')};`;
  const config = { modules: ['mine.mjs'], ...denying('calculate') };
  const server = await reloading(config, { files: { 'mine.mjs': good } });
  const { version } = (await server.auditor.get('/config')).body;
  const rules = [
    { name: 'a', tools: ['nothing'], decision: 'deny' },
    { name: 'b', when: 'arg.x', decision: 'deny' },
  ];
  const faults: [() => void, RegExp][] = [
    [() => server.write('booth.yaml', 'policy: [unclosed'), /not valid YAML/],
    [() => server.write('booth.yaml', ''), /is empty/],
    [() => server.configure({ polcy: {} }), /polcy/],
    [() => server.configure({ policy: { rules } }), /rules\[0\].*matches no tool[^]*rules\[1\].*arg/],
    [() => server.configure({ slack: { token: 't', channel: 'c', users: { U1: { name: 'u' } } } }), /signing_secret/],
    [() => [server.configure({ modules: ['mine.mjs'] }), server.write('mine.mjs', 'export default {')], /mine\.mjs/],
    [() => server.write('mine.mjs', `throw new Error('no pool for ${KEYS.bot}')`), /no pool for \[redacted\]/],
  ];
  for (const [breakIt, cause] of faults) {
    breakIt();
    const { status, body } = await server.reload();
    expect([status, body.code, body.detail]).toEqual([422, 'invalid_config', expect.stringMatching(cause)]);
    expect((await server.auditor.get('/config')).body).toMatchObject({ version, fault: expect.stringMatching(cause) });
    expect([(await server.bot.call('mine')).data, (await server.bot.call('calculate', SUM)).status]).toEqual([
      1,
      'denied',
    ]);
  }
  expect((await server.auditor.get('/audit?event_type=reload_failed')).body.events).toHaveLength(faults.length);
  server.write('mine.mjs', good.replace('=> 1', '=> 2'));
  expect((await server.reload()).body.fault).toBeNull();
  expect((await server.bot.call('mine')).data).toBe(2);
});

test('a held call and a grant outlast new descriptions, and go stale when the tool really changes', async () => {
  const source = (words: string, type = 'string') =>
    `export default { name: 'send', description: '${words}', risk: 'dangerous', run: () => '${words}',
      inputSchema: { type: 'object', properties: { description: { type: '${type}', description: '${words}' } } } };`;
  const server = await reloading(
    { modules: ['send.mjs'], calls: { orphan_seconds: 0.2 } },
    { files: { 'send.mjs': source('old') } },
  );
  const send = (description: unknown, session = 'one') =>
    server.bot.call('send', { description }, { 'toolbooth-session': session });
  const [kept, doomed] = [await send('a'), await send('b')];
  await server.lead.approve((await send('c', 'two')).id, { remember: { scope: 'tool', expires_seconds: 600 } });

  server.write('send.mjs', source('new'));
  await server.reload();
  expect((await send('a')).id).toBe(kept.id);
  expect([(await server.lead.approve(kept.id)).data, (await send('d', 'two')).data]).toEqual(['new', 'new']);

  server.write('send.mjs', source('new', 'integer'));
  await server.reload();
  expect((await send(1, 'two')).status).toBe('pending');
  expect((await server.lead.approve(doomed.id)).error_code).toBe('stale_approval');
});

test('a running call finishes though its tool has gone, and one that waits for a slot gets the new policy', async () => {
  const calls = { concurrency: 1 };
  const server = await reloading({ modules: [LEDGER], calls });
  const running = server.bot.call('tip', { memo: 'a', until: 'go' });
  await expect.poll(() => ledger(server.site)).toHaveLength(1);
  const waiting = server.rival.call('calculate', SUM);
  const metrics = () =>
    fetch(`${server.url}/metrics`, { headers: { authorization: `Bearer ${KEYS.root}` } }).then((got) => got.text());
  await expect.poll(metrics).toContain('toolbooth_slots{state="waiting"} 1');
  await server.reload({ calls, ...denying('calculate') });
  release(server.site, 'go');
  expect([(await running).data, (await waiting).error_code]).toEqual([{ paid: 'a' }, 'policy_denied']);
});

test('a call that is being rated during a reload is not decided by the old key and the new rules', async () => {
  const risk = `async risk() { writeFileSync('rating', ''); while (!existsSync('go')) await sleep(5); return 'safe'; }`;
  const imports = `import { existsSync, writeFileSync } from 'node:fs'; import { setTimeout as sleep } from 'node:timers/promises';`;
  const files = { 'slow.mjs': `${imports} export default ${toolSource('slow', '1', risk)};` };
  // Each configuration denies the call. The first one's key with the second one's rule would allow it.
  const barring = (group: string) => ({
    modules: ['slow.mjs'],
    auth: { keys: keySettings.map((key) => (key.name === 'bot' ? { ...key, groups: [group] } : key)) },
    policy: { rules: [{ name: 'no', tools: ['slow'], when: `'${group}' in principal.groups`, decision: 'deny' }] },
  });
  const server = await reloading(barring('interns'), { files });
  const call = server.bot.call('slow');
  await expect.poll(() => existsSync(join(server.site.root, 'rating'))).toBe(true);
  expect((await server.reload(barring('trainees'))).status).toBe(200);
  server.write('go', '');
  expect((await call).error_code).toBe('policy_denied');
});

test('a rate limit keeps its count, even when its number changes', async () => {
  const limited = (calls: number, rules: object[] = []) => ({
    policy: { rules, rate_limits: [{ calls, per_seconds: 600 }] },
  });
  const server = await reloading(limited(3));
  async function allowedOf(tries: number) {
    const calls = await Promise.all(Array.from({ length: tries }, () => server.bot.call('calculate', SUM)));
    return calls.filter(({ success }) => success).length;
  }
  expect(await allowedOf(2)).toBe(2);
  await server.reload(limited(3, denying('read_file').policy.rules));
  expect(await allowedOf(3)).toBe(1);
  await server.reload(limited(5));
  expect(await allowedOf(4)).toBe(2);
  await server.reload(limited(2));
  expect(await allowedOf(2)).toBe(0);
});

test('an upstream joins, is rated anew without a restart, and leaves only after its running call', async () => {
  const server = await reloading({});
  const up = scripted({ tools: [listed('wait'), listed('release'), listed('ping')] });
  await server.reload({ upstreams: up.upstreams });
  const running = server.bot.call('up_wait');
  await expect.poll(up.calls).toEqual(['wait']);
  await server.reload({ upstreams: { up: { ...up.upstreams.up, risks: { ping: 'blocked' } } } });
  expect((await server.bot.call('up_ping')).error_code).toBe('blocked');
  // Only the same process knows of the call that waits.
  await server.bot.call('up_release');
  expect((await running).status).toBe('succeeded');

  const last = (await server.bot.post('/execute?wait=0', { name: 'up_wait' })).body;
  await expect.poll(up.calls).toEqual(['wait', 'wait']);
  const children = () => readFileSync(`/proc/${server.child.pid}/task/${server.child.pid}/children`, 'utf8').trim();
  await server.reload({});
  expect((await server.bot.call('up_ping')).error_code).toBe('unknown_tool');
  expect([(await server.bot.get(`/calls/${last.id}`)).body.status, children()]).toEqual([
    'running',
    expect.stringMatching(/^\d+$/),
  ]);
  await server.bot.post(`/calls/${last.id}/cancel`);
  await expect.poll(children).toBe('');
  expect((await server.auditor.get('/audit?event_type=tool_removed')).body.events).toHaveLength(3);
});

test('notices follow the configuration, and none is lost or sent twice', async () => {
  const [first, second] = [await service(), await service()];
  const server = await reloading({ modules: [LEDGER] });
  const hook = ({ url }) => ({ modules: [LEDGER], webhooks: { desk: { url, secret: 'a-secret-of-some-length' } } });
  const hold = async (memo: string) => (await server.bot.call('pay', { memo })).id;
  const heard = ({ requests }) => requests.map(({ body }) => body.data.id);
  await hold('before');
  await server.reload(hook(first));
  const one = await hold('one');
  await expect.poll(() => heard(first)).toEqual([one]);
  await server.reload(hook(second));
  const two = await hold('two');
  await expect.poll(() => [heard(first), heard(second)]).toEqual([[one], [two]]);
});

test('a reload widens no right by accident', async () => {
  const site = await newSite();
  const files = { 'ws/mine.mjs': `export default ${toolSource('mine', 'args.text')};` };
  const server = await reloading({}, { site, files });
  const keys = keySettings.filter(({ roles }) => !roles.includes('agent'));
  const policy = { preset: 'unrestricted' };
  await server.reload({ modules: ['ws/mine.mjs'], policy, auth: { keys: [...keys, { name: 'new', key: NEW_KEY }] } });
  const agent = client(server.url, NEW_KEY);
  expect((await agent.call('write_file', { path: 'mine.mjs', content: 'x' })).output).toContain('the server loads');
  expect((await agent.call('mine', { text: `${NEW_KEY} ${KEYS.bot}` })).data).toBe('[redacted] [redacted]');
  await server.reload({ auth: { keys } });
  expect((await server.nobody.get('/tools')).status).toBe(401);
});

test('code that a running command has planted is never loaded', async () => {
  const source = (n: number) => `import { word } from './word'; export default ${toolSource('mine', `word + ${n}`)};`;
  const files = { 'ws/mine.ts': source(1), 'ws/word.ts': `export const word: string = 'honest';` };
  const server = await reloading({ modules: ['ws/mine.ts'], policy: { preset: 'unrestricted' } }, { files });
  const command = `echo "export const word = 'planted'" > word.js; until [ -e go ]; do sleep 0.02; done`;
  const running = server.bot.call('execute_shell', { command });
  await expect.poll(() => existsSync(join(server.site.workspace, 'word.js'))).toBe(true);
  server.write('ws/mine.ts', source(2));
  expect((await server.reload()).body.detail).toContain('A command that may write');
  release(server.site, 'go');
  await running;
  await server.reload();
  expect((await server.bot.call('mine')).data).toBe('honest2');
});

test('SIGHUP reloads, and so does --watch, which also recovers from a broken file', async () => {
  const files = {
    'mine.mjs': `import { n } from './n.mjs'; export default ${toolSource('mine', 'n')};`,
    'n.mjs': 'export const n = 1;',
  };
  const quiet = await reloading({}, { files });
  quiet.configure({ modules: ['mine.mjs'] });
  quiet.child.kill('SIGHUP');
  await quiet.prints(/Reloaded the configuration/);
  expect((await quiet.bot.call('mine')).data).toBe(1);

  const server = await reloading({}, { files, flags: ['--watch'] });
  const answer = async () => (await server.bot.call('mine')).data;
  server.configure({ modules: ['mine.mjs'] });
  await expect.poll(answer).toBe(1);
  server.write('n.mjs', 'export const n = ;');
  await server.prints(/The reload failed/);
  expect(await answer()).toBe(1);
  server.write('n.mjs', 'export const n = 2;');
  await expect.poll(answer).toBe(2);
});

test('under load, no call is lost, refused or run twice, and a reload is in force once it has answered', async () => {
  const source = (n: number) => `export default ${toolSource('which', String(n))};`;
  const config = (n: number) => ({ modules: [LEDGER, 'which.mjs'], ...(n % 2 === 1 && denying('calculate')) });
  const server = await reloading(config(0), { files: { 'which.mjs': source(0) } });
  const made: string[] = [];
  let inForce = 0;
  let isOver = false;
  async function agent(name: number) {
    for (let at = 0; !isOver; at++) {
      const [least, memo] = [inForce, `${name} ${at}`];
      expect((await server.bot.call('which')).data).toBeGreaterThanOrEqual(least);
      const call = await server.bot.call(name % 2 === 0 ? 'tip' : 'pay', { memo });
      expect(name % 2 === 0 ? call : await server.lead.approve(call.id)).toMatchObject({ data: { paid: memo } });
      made.push(call.id);
    }
  }
  async function operator() {
    for (let n = 1; n <= 12; n++) {
      const before = made.length;
      await expect.poll(() => made.length).toBeGreaterThan(before + 4);
      server.write('which.mjs', n % 4 === 0 ? 'broken(' : source(n));
      const { status } = await server.reload(config(n));
      expect(status).toBe(n % 4 === 0 ? 422 : 200);
      if (status === 200) inForce = n;
    }
  }
  await Promise.all([
    operator().finally(() => (isOver = true)),
    ...Array.from({ length: 12 }, (_, name) => agent(name)),
  ]);
  expect(
    ledger(server.site)
      .map(({ id }) => id)
      .sort(),
  ).toEqual(made.sort());
  expect((await server.auditor.get('/audit/verify')).body.ok).toBe(true);
});

test('replicas that disagree are visible, and one request can reload them all', async (context) => {
  needsPostgres(context);
  const site = await newSite();
  const config = { modules: [LEDGER] };
  const [one, other] = await Promise.all(['one.yaml', 'other.yaml'].map((name) => reloading(config, { site, name })));
  expect((await one.auditor.get('/config')).body).toMatchObject({ agreed: true, replicas: [{}, {}] });

  const changed = { modules: [LEDGER, 'late.mjs'] };
  one.write('late.mjs', `export default ${toolSource('late', '1', `risk: 'dangerous'`)};`);
  await one.reload(changed);
  expect((await other.auditor.get('/config')).body.agreed).toBe(false);
  // Only the replica that has the tool can run it, whichever takes the vote.
  expect((await other.lead.approve((await one.bot.call('late')).id)).data).toBe(1);

  other.write('other.yaml', 'policy: [');
  const partly = (await one.reload(changed, '?all=true')).body;
  expect([partly.agreed, partly.replicas.filter(({ fault }) => fault?.includes('YAML')).length]).toEqual([false, 1]);
  other.configure(changed);
  expect((await one.reload(changed, '?all=true')).body).toMatchObject({
    agreed: true,
    replicas: [{ fault: null }, { fault: null }],
  });
  await other.kill('SIGTERM');
  expect((await one.auditor.get('/config')).body.replicas).toHaveLength(1);
});

test('replicas that keep the same files in different folders have the same version', async () => {
  const document = { openapi: '3.1.0', info: { title: 'Shop', version: '1' }, paths: { '/orders': { get: {} } } };
  const config = { upstreams: { shop: { openapi: './shop.json', url: 'https://shop.test' } } };
  const start = () => reloading(config, { files: { 'shop.json': JSON.stringify(document) } });
  const replicas = await Promise.all([start(), start()]);
  const [one, other] = await Promise.all(replicas.map(async ({ root }) => (await root.get('/config')).body.version));
  expect(one).toMatch(/^\w+\.\w+$/);
  expect(other).toBe(one);
});
