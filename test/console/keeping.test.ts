import { freePort } from '../../bench/support/port.ts';
import { expect, test } from 'vitest';
import { KEYS } from '../support/api.ts';
import { launchBrowser } from '../support/browser.ts';
import { holdRequests, loseAnswers, openConsole, shows, signIn } from '../support/console.ts';
import { startDesk } from '../support/desk.ts';
import { startProcess } from '../support/process.ts';
import { newSite } from '../support/storage.ts';

// What was typed is never lost, and nothing is done twice.

const browser = await launchBrowser();
const open = (context, { url }, key = KEYS.lead, at = '') => openConsole(context, browser, { url, key, at });

test('a bulk denial that meets a restart keeps its reason and its ticks, and is sent again', async (context) => {
  const [site, config] = [await newSite(), { server: { port: await freePort(), log_level: 'info' } }];
  const first = await startProcess(site, config);
  const calls = [];
  for (const path of ['a', 'b', 'c']) calls.push(await first.bot.call('write_file', { path, content: 'x' }));
  const { page, dialog, banners, button, ready, escape } = await open(context, first);
  await ready();
  for (const key of 'xjxb') await page.keyboard.press(key);
  await dialog.getByLabel('Reason').fill('Wrong folder');
  await first.kill();
  await button('Deny 2').click();
  await shows(dialog, '2 of them are left');
  await escape();
  await shows(banners, 'Not live');

  const second = await startProcess(site, config);
  await banners.waitFor({ state: 'detached' });
  await page.reload();
  await button('Decide 2').click();
  await button('Deny 2').click();
  await shows(dialog, '2 of 2 votes counted');
  const outputs = await Promise.all(calls.map(async ({ id }) => (await second.bot.get(`/calls/${id}`)).body.output));
  expect(outputs.map((output) => output.includes('lead denied this call: Wrong folder'))).toEqual([true, true, false]);
});

test('an edit outlasts Escape, another page and a reload, but its secret is never stored', async (context) => {
  const desk = await startDesk();
  await desk.refund(60, { pin: 'the-agent-pin' });
  const { page, dialog, decide, escape, section, button } = await open(context, desk);
  await decide('e');
  await dialog.getByLabel('order').fill('a long edit');
  await dialog.getByLabel('pin secret').fill('the-typed-pin');
  await escape();
  await decide('d');
  await dialog.getByLabel('Reason').fill('half a reason');
  await escape();
  await section('Tools').click();
  await section('Inbox').click();
  await decide('e');
  expect(await dialog.getByLabel('pin secret').inputValue()).toBe('the-typed-pin');

  await page.addInitScript(() => (window.stored = JSON.stringify(sessionStorage)));
  await page.reload();
  await decide('d');
  expect(await dialog.getByLabel('Reason').inputValue()).toBe('half a reason');
  const stored = await page.evaluate('stored');
  expect([stored.includes('a long edit'), stored.includes('the-typed-pin')]).toEqual([true, false]);
  await escape();
  await decide('e');
  expect(await dialog.getByLabel('order').inputValue()).toBe('a long edit');
  await button('Approve with changes').click();
  await expect.poll(() => desk.runs).toMatchObject([{ order: 'a long edit', pin: 'the-agent-pin' }]);
});

test('an edit cannot be approved before its form is there', async (context) => {
  const desk = await startDesk();
  const { page, dialog, decide, button } = await open(context, desk);
  const release = await holdRequests(page, /\/tools\/refund/);
  await desk.refund(60);
  await page.reload();
  await decide('e');
  await shows(dialog, 'Loading…');
  expect(await button('Approve with changes').getAttribute('aria-disabled')).toBe('true');
  await button('Approve with changes').press('Enter');
  release();
  await dialog.getByLabel('amount').fill('55');
  await button('Approve with changes').click();
  await expect.poll(() => desk.runs).toMatchObject([{ amount: 55 }]);
});

test('an edit that someone else’s has overtaken is offered back, and not put over theirs', async (context) => {
  const desk = await startDesk();
  const { id } = await desk.refund(2000);
  const { page, request, dialog, decide, escape, button } = await open(context, desk, 'key-of-first');
  await decide('e');
  await dialog.getByLabel('amount').fill('1500');
  await escape();
  await desk.second.post(`/approvals/${id}/approve`, { arguments: { order: 'theirs', amount: 1200 } });
  await shows(request, 'second edited this request');
  await page.keyboard.press('v');
  await decide('e');
  expect(await dialog.getByLabel('amount').inputValue()).toBe('1200');
  await shows(dialog, 'account stays "main".');
  await button('Bring it back').click();
  expect(await dialog.getByLabel('amount').inputValue()).toBe('1500');
});

test('a tool’s form and the arena come back with what was typed and what came of it', async (context) => {
  const desk = await startDesk();
  const { page, main, button, link, go } = await open(context, desk, KEYS.bot, 'tools/refund');
  await page.getByLabel('order').fill('kept');
  await page.getByLabel('amount').fill('5');
  await button('Run').click();
  await link('Open its trace').click();
  await shows(main, 'Trace');
  await page.goBack();
  await shows(main, 'Succeeded');
  expect(await page.getByLabel('order').inputValue()).toBe('kept');

  await go('arena');
  for (const name of ['refund', 'calculate']) await page.getByLabel(name, { exact: true }).check();
  await page.getByLabel('Arguments as JSON').fill('{"order": "o", "amount": 60, "expression": "6 * 7"}');
  await button('Compare').click();
  await link('Open its trace').first().click();
  await shows(main, 'Trace');
  await page.goBack();
  const row = page.getByRole('row', { name: 'refund' });
  await shows(row, 'Pending');
  expect([
    await page.getByLabel('refund', { exact: true }).isChecked(),
    await page.getByLabel('Arguments as JSON').inputValue(),
  ]).toEqual([true, expect.stringContaining('6 * 7')]);
  await desk.lead.approve((await desk.lead.get('/approvals')).body.approvals[0].id);
  await shows(row, 'Succeeded');
});

test('Run makes one call, after a double click and after a lost answer', async (context) => {
  const desk = await startDesk();
  const { page, main, button } = await open(context, desk, KEYS.bot, 'tools/refund');
  const orders = () => desk.runs.map(({ order }) => order);
  // With the page's clock stopped, a second press is part of a double click however slow this machine is.
  await page.clock.setFixedTime(Date.now());
  await page.getByLabel('amount').fill('5');
  await page.getByLabel('order').fill('twice');
  await button('Run').dblclick();
  await shows(main, 'Succeeded');
  async function runAgain() {
    const release = await holdRequests(page, /\/execute/);
    await button('Run').click();
    await shows(main, 'Working…');
    release();
    await shows(main, 'Succeeded');
  }
  await runAgain();
  expect(orders()).toEqual(['twice']);
  await page.clock.setFixedTime(Date.now() + 60_000);
  await runAgain();
  expect(orders()).toEqual(['twice', 'twice']);

  for (const [order, then, shown] of [
    ['lost', 'lost', 'Succeeded'],
    ['lost again', 'changed', 'did reach the server'],
  ]) {
    await page.getByLabel('order').fill(order);
    const mend = await loseAnswers(page, /\/execute/);
    await button('Run').click();
    await shows(main, 'The server did not answer');
    await mend();
    await page.reload();
    await page.getByLabel('order').fill(then);
    await button('Run').click();
    await shows(main, shown);
  }
  expect(orders()).toEqual(['twice', 'twice', 'lost', 'lost again']);
});

test('signing out in one tab signs out the others, also one that was away, and forgets what was typed', async (context) => {
  const desk = await startDesk();
  const { id } = await desk.refund(60);
  const { page, main, dialog, decide } = await open(context, desk);
  await decide('d');
  await dialog.getByLabel('Reason').fill('for nobody else');
  const [away, leaving] = [await page.context().newPage(), await page.context().newPage()];
  for (const tab of [away, leaving]) {
    await tab.goto(`${desk.url}/console/`);
    await signIn(tab, KEYS.lead);
  }
  await away.goto(`${desk.url}/health`);
  await leaving.getByRole('button', { name: 'Sign out' }).click();
  await shows(main, 'You signed out in another tab.');
  await away.goto(`${desk.url}/console/`);
  await shows(away.getByRole('main'), 'Sign in to Toolbooth');
  expect((await desk.approval(id)).status).toBe('pending');
  await signIn(page, KEYS.lead);
  await decide('d');
  expect(await dialog.getByLabel('Reason').inputValue()).toBe('');
});
