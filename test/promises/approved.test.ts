// What was approved is what runs.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { attachDataDir } from '../../src/config/claim.ts';
import { Type } from '../../src/sdk/index.ts';
import { keySettings } from '../support/api.ts';
import { ledger } from '../support/ledger.ts';
import { startProcess } from '../support/process.ts';
import { startServer } from '../support/server.ts';
import { needsPostgres, newSite } from '../support/storage.ts';
import { echoTool } from '../support/tools.ts';

const calls = { poll_seconds: 0.05, orphan_seconds: 0.2 };

test('a held call survives kill -9, then runs once with what was stored, and has a whole trail', async () => {
  const site = await newSite();
  const first = await startProcess(site);
  const held = await first.bot.call('pay', { memo: 'stored' });
  await first.kill();
  const second = await startProcess(site);
  expect((await second.lead.get('/approvals')).body.approvals).toMatchObject([{ id: held.id }]);
  expect(await second.lead.approve(held.id)).toMatchObject({ id: held.id, success: true });
  expect(ledger(site)).toEqual([{ id: held.id, memo: 'stored' }]);
  expect(await second.trail(held.id)).toBe('request held approval execution result');
});

test('a write is stale if its file changed while the server was down, or the workspace is now another', async () => {
  const site = await newSite();
  const first = await startProcess(site);
  const [edited, moved] = await Promise.all(
    ['a', 'b'].map((path) => first.bot.call('write_file', { path, content: 'new' })),
  );
  await first.kill();
  writeFileSync(join(site.workspace, 'a'), 'by a person');
  const second = await startProcess(site);
  expect(await second.lead.approve(edited.id)).toMatchObject({ error_code: 'stale_approval' });
  expect(readFileSync(join(site.workspace, 'a'), 'utf8')).toBe('by a person');
  await second.kill();

  const elsewhere = join(site.root, 'elsewhere');
  mkdirSync(elsewhere);
  // The embedded database opens in another workspace only once a person has attached it there.
  await attachDataDir(site.dataDir, elsewhere);
  const third = await startProcess({ ...site, workspace: elsewhere }, { calls });
  expect(await third.lead.approve(moved.id)).toMatchObject({ error_code: 'stale_approval' });
  expect([elsewhere, site.workspace].some((folder) => existsSync(join(folder, 'b')))).toBe(false);
});

const schema = Type.Object({ amount: Type.Number() });
const withBot = (change: object) => ({
  auth: { keys: keySettings.map((key) => (key.name === 'bot' ? { ...key, ...change } : key)) },
});

test.for([
  ['its version', { version: 2 }, {}, 'stale_approval'],
  [
    'its schema',
    { inputSchema: Type.Object({ amount: Type.Number(), currency: Type.String({ default: 'EUR' }) }) },
    {},
    'stale_approval',
  ],
  ['its target', { target: 'the live account' }, {}, 'stale_approval'],
  ['its name', { name: 'other' }, {}, 'stale_approval'],
  ['what its preview showed', { preview: () => ({ text: 'Pay.', fingerprint: 'other' }) }, {}, 'stale_approval'],
  ['its risk, upwards', { risk: 'dangerous' }, {}, 'stale_approval'],
  ['its risk, to blocked', { risk: 'blocked' }, {}, 'blocked'],
  ['its availability', { available: false }, {}, 'tool_unavailable'],
  ["the caller's key", {}, withBot({ key: 'a-key-that-replaces-it' }), 'policy_denied'],
  ["the caller's selection", {}, withBot({ tools: ['calculate'] }), 'policy_denied'],
  ["the caller's role", {}, withBot({ roles: ['auditor'] }), 'policy_denied'],
  ['only its description', { description: 'Reworded.' }, {}, null],
])('an approved call, after a change of %s', async ([, change, config, code]) => {
  const pay = echoTool('pay', schema, { risk: 'caution', preview: () => ({ text: 'Pay.', fingerprint: 'first' }) });
  const before = await startServer({ tools: [pay.definition] });
  const { id } = await before.bot.call('pay', { amount: 5 });
  await before.stop();
  const after = await startServer({
    site: before.site,
    tools: [{ ...pay.definition, ...change }],
    config: { calls, ...config },
  });
  expect(await after.lead.approve(id)).toMatchObject({ done: true, error_code: code });
  expect(pay.runs).toEqual(code === null ? [{ amount: 5 }] : []);
});

test('during a rolling upgrade, a call runs on the replica that still has the tool it was held for', async (context) => {
  needsPostgres(context);
  const [old, upgraded] = [1, 2].map((version) => echoTool('pay', schema, { risk: 'caution', version }));
  const first = await startServer({ tools: [old.definition] });
  const second = await startServer({ site: first.site, tools: [upgraded.definition] });
  expect(await second.lead.approve((await first.bot.call('pay', { amount: 5 })).id)).toMatchObject({ success: true });
  expect([old.runs.length, upgraded.runs.length]).toEqual([1, 0]);
});
