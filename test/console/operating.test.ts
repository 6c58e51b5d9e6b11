import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { ToolError } from '../../src/sdk/index.ts';
import { expect, test } from 'vitest';
import { client, KEYS } from '../support/api.ts';
import { launchBrowser } from '../support/browser.ts';
import { cellsOf, openConsole, shows } from '../support/console.ts';
import { RULES, startDesk } from '../support/desk.ts';
import { sessionOn } from '../support/drafts.ts';
import { startProcess } from '../support/process.ts';
import { reloading } from '../support/reloading.ts';
import { needsPostgres, newSite } from '../support/storage.ts';
import { tool } from '../support/tools.ts';
import { listed, scripted } from '../support/upstream.ts';
import { needsSandbox } from '../support/workspace.ts';

// What an admin sees and does, and that every page keeps up with other replicas.

const browser = await launchBrowser();
const open = (context, { url }, at, key = KEYS.root) => openConsole(context, browser, { url, key, at });
const confirm = (dialog, name: string) => dialog.getByRole('button', { name, exact: true }).click();

test('the calls and a call whose outcome is unknown keep up by themselves', async (context) => {
  const courier = tool('book_courier', {
    run: () => Promise.reject(new ToolError('No answer.', { outcome: 'unknown' })),
  });
  const desk = await startDesk({ tools: [courier] });
  const { main, link } = await open(context, desk, 'calls', KEYS.auditor);
  await shows(main, 'No calls yet');
  const { id } = await desk.bot.call('book_courier');
  await link('book_courier').click();
  await shows(main, 'Outcome unknown');
  await desk.root.post(`/calls/${id}/resolve`, { status: 'succeeded', reason: 'It is in their system' });
  await shows(main, 'It is in their system');
});

test('a frozen server is noticed on any page, which then catches up', async (context) => {
  const server = await startProcess(await newSite());
  const { main, banners } = await open(context, server, 'calls');
  await shows(main, 'No calls yet');
  server.child.kill('SIGSTOP');
  await shows(banners, 'Not live. The server did not answer. What you see is from');
  server.child.kill('SIGCONT');
  await server.bot.call('calculate', { expression: '6 * 7' });
  await shows(main, '6 * 7');
  await banners.waitFor({ state: 'detached' });
});

test('a pause and a revocation on another replica reach every role, and the agent is told', async (context) => {
  needsPostgres(context);
  const here = await startDesk();
  const there = await startDesk({ site: here.site });
  const { id } = await here.refund(60);
  const key = (await there.root.post('/keys', { name: 'night-shift', roles: ['approver'] })).body;
  await expect.poll(async () => (await client(here.url, key.key).get('/me')).status).toBe(200);
  const [admin, approver, agent] = await Promise.all([
    open(context, here, 'admin/pauses'),
    open(context, here, 'inbox', key.key),
    open(context, here, `calls/${id}`, KEYS.bot),
  ]);
  await shows(admin.main, 'Nothing is paused');
  const pause = (await there.root.post('/pauses', { reason: 'Stocktaking' })).body;
  for (const { banners } of [admin, approver, agent]) await shows(banners, 'All calls are paused by root: Stocktaking');
  await shows(admin.page.getByRole('table', { name: 'Pauses' }), 'Stocktaking');
  await shows(approver.request, 'it will run only once the pause is lifted');
  await approver.decide('a');
  await shows(approver.request, 'It is paused, and has not run.');
  await shows(agent.main, 'An administrator has paused this call: Stocktaking');
  expect(await agent.main.innerText()).not.toContain('about to run');

  await there.root.delete(`/pauses/${pause.id}`);
  await shows(agent.main, 'Succeeded');
  await agent.banners.waitFor({ state: 'detached' });
  await admin.link('Keys').click();
  await shows(admin.main, 'night-shift');
  await there.root.delete(`/keys/${key.id}`);
  await shows(admin.main, 'No keys yet');
  await shows(approver.main, 'You were signed out');
  await admin.page.getByLabel('Show').selectOption('Ended');
  await shows(admin.main, 'night-shift');
});

test('a pause of a name that nobody has is questioned, and lifting one says what another still stops', async (context) => {
  const desk = await startDesk();
  await desk.root.post('/keys', { name: 'support-bot' });
  const { page, main, dialog, button } = await open(context, desk, 'admin/pauses');
  await page.getByLabel('Caller').fill('Support-bot');
  await button('Pause').click();
  await confirm(dialog, 'Pause');
  await shows(
    dialog,
    'No key, person or call has the name "Support-bot"; did you mean "support-bot"? Nothing was paused.',
  );
  expect((await desk.root.get('/pauses')).body.pauses).toEqual([]);
  await dialog.getByLabel('Pause it all the same').check();
  await confirm(dialog, 'Pause');
  await desk.root.post('/pauses', {});
  await shows(main, '1 more pause');
  await page.getByRole('row', { name: 'Support-bot' }).getByRole('button', { name: 'Lift' }).click();
  await shows(dialog, 'Nothing will run yet, because another pause still stops all calls.');
});

test('keys of one name, and grants on different arguments, can be told apart', async (context) => {
  const desk = await startDesk();
  const keys = [
    (await desk.root.post('/keys', { name: 'twin' })).body,
    (await desk.root.post('/keys', { name: 'twin' })).body,
  ];
  for (const order of ['tea', 'jam'])
    await desk.lead.approve((await desk.refund(60, { order })).id, {
      remember: { scope: 'arguments', expires_seconds: 600 },
    });
  const { page, main, dialog, go } = await open(context, desk, 'admin/grants');
  await shows(main, 'Only order: tea, amount: 60');
  await page.getByRole('row', { name: 'order: jam' }).getByRole('button', { name: 'Revoke' }).click();
  await shows(dialog, 'Only order: jam');
  await go('admin/keys');
  await page.getByRole('row', { name: keys[1].prefix }).getByRole('button', { name: 'Revoke' }).click();
  await shows(dialog, keys[1].prefix);
  await confirm(dialog, 'Revoke');
  await expect.poll(async () => (await desk.root.get('/keys')).body.keys.map(({ id }) => id)).toEqual([keys[0].id]);
});

test('a budget is watched as it is spent, and reset for one customer', async (context) => {
  const budgets = [
    {
      name: 'refunds',
      tools: ['refund'],
      per: 'attributes.customer',
      cost: 'args.amount',
      max: 50,
      per_seconds: 86_400,
    },
  ];
  const desk = await startDesk({ config: { policy: { rules: RULES, budgets } } });
  const refund = (amount: number, customer: string) =>
    desk.refund(amount, {}, { 'toolbooth-attributes': JSON.stringify({ customer }) });
  const { page, main, dialog } = await open(context, desk, 'budgets');
  await shows(main, '50 in any 24 hours');
  await Promise.all([refund(40.25, 'north'), refund(10, 'south')]);
  const row = page.getByRole('row', { name: 'north' });
  await expect.poll(() => cellsOf(row)).toEqual(['north', 'refunds', '40.25 of 50', '9.75', 'Reset']);
  expect((await refund(20, 'north')).error_code).toBe('over_budget');
  await row.getByRole('button').click();
  await confirm(dialog, 'Reset');
  await row.waitFor({ state: 'detached' });
  expect([(await refund(20, 'north')).status, (await refund(45, 'south')).error_code]).toEqual([
    'succeeded',
    'over_budget',
  ]);
});

test('a draft and its process on another replica are seen, stopped and closed', async (context) => {
  needsPostgres(context);
  needsSandbox(context);
  const config = { drafts: { enabled: true } };
  const holder = await startDesk({ config });
  const agent = sessionOn(holder);
  await agent.sh('echo new > made.txt');
  const { data } = await agent.ok('execute_shell', {
    command: `sleep 600 # ${'x'.repeat(1980)} ${KEYS.root}`,
    background: true,
  });
  const here = await startDesk({ config, site: holder.site });
  const { page, main, dialog, button, link, errors } = await open(context, here, 'processes');
  await shows(page.getByRole('row', { name: 'sleep 600' }), 'task');
  // The command is cut in the middle of the key.
  expect((await here.root.get('/processes')).body.processes[0].command).toMatch(/x \[redact$/);
  await link('Its draft').click();
  await shows(page.getByRole('table', { name: 'Files' }), 'made.txt');
  await shows(page.getByRole('list', { name: 'Commands' }), 'echo new > made.txt');
  await button('Stop').click();
  await confirm(dialog, 'Stop');
  await page.getByRole('table', { name: 'Processes' }).waitFor({ state: 'detached' });
  expect((await agent.ok('read_process', { process_id: data.process_id })).output).toContain(
    'stopped by an administrator',
  );

  await button('Close the draft').click();
  await confirm(dialog, 'Close the draft');
  await shows(main, 'root closed it. Its files are kept');
  const [{ set_aside_in: folder }] = (await here.root.get('/drafts')).body.drafts;
  await expect.poll(() => existsSync(folder)).toBe(true);
  expect(existsSync(join(holder.site.workspace, 'made.txt'))).toBe(false);
  const byRoot = (await here.auditor.get('/audit?actor=root')).body.events;
  expect(byRoot.map(({ event_type: type }) => type)).toEqual(['process_stopped', 'draft_closed']);
  expect(errors).toEqual([]);
  expect((await agent.call('draft_status')).output).toContain('closed by an administrator');
  expect(await agent.changes()).toEqual([]);
});

test('each replica’s configuration and upstreams are shown, and an admin reloads them all', async (context) => {
  needsPostgres(context);
  const { upstreams, plan } = scripted({ tools: [listed('look')] }, { refresh_seconds: 0.2 });
  const first = await reloading({ upstreams });
  const second = await reloading({ upstreams }, { site: first.site, name: 'second.yaml' });
  const { page, main, dialog, button, banners } = await open(context, first, 'system');
  const [replicas, states] = ['Replicas', 'Upstreams'].map((name) =>
    page.getByRole('table', { name }).locator('tbody tr'),
  );
  const reload = () =>
    button('Reload the configuration')
      .click()
      .then(() => confirm(dialog, 'Reload'));
  await expect.poll(() => cellsOf(states)).toEqual(['up', 'MCP server', 'Connected', '1', 'Pause']);

  const stricter = { upstreams, policy: { preset: 'paranoid' } };
  first.configure(stricter);
  second.configure({ upstreams, policy: { preset: 'lax' } });
  await reload();
  await shows(main, '1 of 2 replicas reloaded.');
  await shows(replicas.nth(1), 'Its last reload failed');
  await shows(replicas.nth(1), 'policy.preset');
  await shows(main, 'The replicas run different versions');
  second.configure(stricter);
  await reload();
  await shows(main, '2 of 2 replicas reloaded.');
  expect((await second.bot.call('calculate', { expression: '1' })).status).toBe('pending');

  await states.first().getByRole('button', { name: 'Pause' }).click();
  await confirm(dialog, 'Pause');
  await shows(banners, 'Calls to up.* by every caller are paused');
  expect((await first.bot.call('up_look')).error_code).toBe('paused');
  plan({ isDown: true, tools: null });
  await shows(states.first(), 'the server up is down');
});
