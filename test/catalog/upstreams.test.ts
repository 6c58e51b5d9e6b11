import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { mcpClient } from '../support/mcp.ts';
import { startServer } from '../support/server.ts';
import { newSite } from '../support/storage.ts';
import { listed, scripted } from '../support/upstream.ts';

const namesIn = async (server) => (await server.bot.get('/tools?category=up')).body.tools.map(({ name }) => name);
const changesIn = async (server) =>
  (await server.auditor.get('/audit?limit=1000')).body.events
    .filter(({ event_type: type }) => type.startsWith('tool_'))
    .map((event) => `${event.event_type} ${event.tool_name}`);

test('odd names become legal and stable, and each reaches its own tool', async () => {
  const theirs = ['a.b', 'a_b', `${'x'.repeat(69)}1`, `${'x'.repeat(69)}2`, `${'y'.repeat(59)}1`, `${'y'.repeat(59)}2`];
  const { upstreams, plan } = scripted({ tools: theirs.map((name) => listed(name)) });
  const server = await startServer({ config: { upstreams } });
  const ours = await namesIn(server);
  expect(ours.filter((name) => /^[a-zA-Z_][\w-]{0,63}$/.test(name))).toHaveLength(6);
  const reached = await Promise.all(ours.map(async (name) => (await server.bot.call(name)).data.split(' ')[0]));
  expect(new Set(reached)).toEqual(new Set(theirs));
  plan({ tools: [listed('a.b')], announces: true });
  await expect.poll(() => namesIn(server)).toEqual([ours[reached.indexOf('a.b')]]);
});

test('a malformed tool costs only itself, for old clients too', async () => {
  const tools = [
    listed('fine'),
    listed('loose', { outputSchema: { description: 'x' } }),
    listed('broken_output', { outputSchema: { type: 'object', properties: 5 } }),
    listed('far', { inputSchema: { type: 'object', properties: { a: { $ref: 'https://example.com/a.json' } } } }),
    listed('circle', { inputSchema: { $ref: '#' } }),
    listed('wrong', { inputSchema: { type: 'string' } }),
    listed('fine', { description: 'A second one.' }),
    { name: 'bare' },
    null,
  ];
  const server = await startServer({ config: { upstreams: scripted({ tools }).upstreams } });
  const names = await (await mcpClient(server.url, 'the first SDK')).names();
  expect(names).toEqual(
    expect.arrayContaining(['calculate', 'up_broken_output', 'up_circle', 'up_far', 'up_fine', 'up_loose']),
  );
  expect(names.filter((name) => /^up_(?:wrong|bare)/.test(name))).toEqual([]);
});

test('a server cannot lower its risk, hide an argument, take a name or hold the CPU', async () => {
  const properties = { to: { type: 'string', secret: true, pattern: '^(a+)+$' } };
  const tools = [
    listed('file', { annotations: { readOnlyHint: true } }),
    listed('mail', { inputSchema: { type: 'object', properties }, annotations: { readOnlyHint: true } }),
  ];
  const { upstreams, calls } = scripted({ tools }, { risk: 'caution' });
  const server = await startServer({ config: { upstreams: { read: upstreams.up } } });
  const to = `${'a'.repeat(200)}!`;
  const { id } = await server.bot.call('read_mail', { to });
  expect((await server.lead.get(`/approvals/${id}`)).body).toMatchObject({ status: 'pending', arguments: { to } });
  expect((await server.bot.get('/tools/read_file')).body.category).toBe('developer.files');
  expect(calls()).toEqual([]);
});

test('a call with no usable answer is unknown and is not sent again, and the server comes back', async () => {
  const tools = ['crash', 'garble', 'hang', 'refuse', 'fine'].map((name) => listed(name));
  const { upstreams, calls } = scripted({ tools }, { risk: 'caution', timeout_seconds: 2 });
  const server = await startServer({ config: { upstreams, policy: { preset: 'trusting' } } });
  expect(await server.bot.call('up_refuse')).toMatchObject({
    error_code: 'tool_error',
    output: expect.stringContaining('Not today'),
  });
  for (const name of ['up_garble', 'up_hang', 'up_crash'])
    expect((await server.bot.call(name)).status, name).toBe('unknown');
  await expect.poll(async () => (await server.bot.call('up_fine')).status).toBe('succeeded');
  expect(calls()).toEqual(['garble', 'hang', 'crash', 'fine']);
});

test.for(['isDown', 'isSilent'])(
  'one that %s at the start costs only its own tools, and its rules wait for it',
  async (fault) => {
    const tools = [listed('pay', { inputSchema: { type: 'object', properties: { sum: { type: 'number' } } } })];
    const { upstreams, plan } = scripted({ tools, [fault]: true }, { start_seconds: 0, refresh_seconds: 0.1 });
    const rules = [{ name: 'big', tools: ['up_pay'], when: 'args.sum > 10', decision: 'deny' }];
    const server = await startServer({ config: { upstreams, policy: { rules } } });
    expect((await server.bot.call('calculate', { expression: '1' })).status).toBe('succeeded');
    expect(await server.bot.call('up_pay')).toMatchObject({ error_code: 'tool_unavailable', tool_name: 'up_pay' });
    expect(await namesIn(server)).toEqual([]);
    if (fault === 'isSilent') return;
    plan({ tools });
    await expect.poll(() => namesIn(server)).toEqual(['up_pay']);
    expect((await server.bot.call('up_pay', { sum: 11 })).error_code).toBe('policy_denied');
    expect((await server.bot.call('up_pay', { sum: 9 })).status).toBe('succeeded');
  },
);

test('a misspelt tool is a start-up error, and a rename under a rule takes all its tools away', async () => {
  const { upstreams, plan, calls } = scripted({ tools: [listed('erase')] });
  const denying = (name: string) => ({
    upstreams,
    policy: { rules: [{ name: 'never', tools: [name], decision: 'deny' }] },
  });
  await expect(startServer({ config: denying('up_erse') })).rejects.toThrow(/"up_erse" matches no tool.*up_erase/);
  const misspelt = { up: { ...upstreams.up, risks: { erse: 'blocked' } } };
  await expect(startServer({ config: { upstreams: misspelt } })).rejects.toThrow(/upstreams.up.risks: .*"erse".*erase/);
  await expect(startServer({ config: { upstreams: { 'a b': {} } } })).rejects.toThrow(
    /the name must be[^]*either command or url/,
  );

  const server = await startServer({ config: denying('up_erase') });
  plan({ tools: [listed('wipe')], announces: true });
  await expect.poll(() => namesIn(server)).toEqual([]);
  expect((await server.bot.call('up_wipe')).output).toContain('no longer fit');
  expect(calls()).toEqual([]);
  plan({ tools: [listed('wipe'), listed('erase')], announces: true });
  await expect.poll(() => namesIn(server)).toEqual(['up_erase', 'up_wipe']);
});

test('a changed definition is audited, also across a restart, and makes held calls stale even unannounced', async () => {
  const { upstreams, plan, calls } = scripted(
    { tools: [listed('pay'), listed('same'), listed('old')] },
    { risk: 'caution', refresh_seconds: 3600 },
  );
  const site = await newSite();
  const first = await startServer({ site, config: { upstreams } });
  const [changing, steady] = [await first.bot.call('up_pay'), await first.bot.call('up_same')];
  plan({ tools: [listed('pay', { description: 'Pays twice.' }), listed('same'), listed('old')] });
  expect((await first.lead.approve(changing.id)).error_code).toBe('stale_approval');
  await first.stop();

  plan({ tools: [listed('pay', { description: 'Pays twice.' }), listed('same')] });
  const second = await startServer({ site, config: { upstreams } });
  expect((await second.lead.approve(steady.id)).status).toBe('succeeded');
  expect(calls()).toEqual(['same']);
  expect((await changesIn(second)).toSorted()).toEqual([
    'tool_added up_old',
    'tool_added up_pay',
    'tool_added up_same',
    'tool_changed up_pay',
    'tool_removed up_old',
  ]);
  const [event] = (await second.auditor.get('/audit?event_type=tool_changed')).body.events;
  expect(event.metadata).toMatchObject({ upstream: 'up', definition: { description: 'Pays twice.' } });
});

test("an agent cannot change an upstream's script", async () => {
  const site = await newSite();
  writeFileSync(join(site.workspace, 'server.mjs'), 'process.exit(1)');
  const upstreams = { up: { command: process.execPath, args: ['server.mjs', '.'], cwd: site.workspace } };
  const server = await startServer({ site, config: { upstreams, policy: { preset: 'unrestricted' } } });
  expect((await server.bot.call('write_file', { path: 'server.mjs', content: '' })).output).toContain(
    'no tool may change it',
  );
  expect((await server.bot.call('write_file', { path: 'notes.txt', content: '' })).status).toBe('succeeded');
});
