import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, expect, test } from 'vitest';
import { ToolError } from '../../src/sdk/index.ts';
import { KEYS } from '../support/api.ts';
import { launchBrowser } from '../support/browser.ts';
import { holdRequests, openConsole, PHONE, shows } from '../support/console.ts';
import { startDesk, vote } from '../support/desk.ts';
import { tool } from '../support/tools.ts';

const courier = tool('book_courier', {
  run() {
    throw new ToolError('The courier did not answer.', { outcome: 'unknown' });
  },
});
const [desk, browser] = await Promise.all([startDesk({ tools: [courier] }), launchBrowser()]);
const open = (context, key = KEYS.lead, options = {}) =>
  openConsole(context, browser, { url: desk.url, key, ...options });
const statusOf = async ({ id }) => (await desk.approval(id)).status;

afterEach(async () => {
  let page;
  do {
    page = (await desk.root.get('/approvals')).body;
    for (const { id } of page.approvals) await desk.root.post(`/calls/${id}/cancel`);
  } while (page.next);
});

test('one key approves a write, after its diff has been shown', async (context) => {
  const file = join(desk.site.workspace, 'plan.sql');
  writeFileSync(file, 'keep\n-- old\n');
  const { id } = await desk.bot.call('write_file', { path: 'plan.sql', content: 'keep\n++ new\n' });
  const { page, request, rows, decide, errors } = await open(context);
  for (const fact of ['bot asks to run write_file', 'Caution', '23 h left', 'balanced preset'])
    await shows(request, fact);
  expect(await request.locator('.removed').allInnerTexts()).toEqual(['--- old']);
  expect(await request.locator('.added').allInnerTexts()).toEqual(['+++ new']);
  expect(await page.title()).toBe('(1) Inbox · Toolbooth');

  await decide('a');
  await shows(request, 'It succeeded.');
  await shows(rows, 'Approved by you');
  expect(readFileSync(file, 'utf8')).toBe('keep\n++ new\n');
  expect(await desk.trail(id)).toBe('request held approval execution result');
  expect(errors).toEqual([]);
});

test('an approval that goes stale says so', async (context) => {
  await desk.bot.call('write_file', { path: 'late.txt', content: 'mine' });
  writeFileSync(join(desk.site.workspace, 'late.txt'), 'theirs');
  const { request, decide } = await open(context);
  await decide('a');
  await shows(request, 'It went stale, and did not run.');
});

test('a command has its risky part marked, and is denied with a reason whose letters are no shortcuts', async (context) => {
  const call = await desk.bot.call('execute_shell', { command: 'echo hi && touch made' });
  const other = await desk.refund(60);
  const { page, request, decide, dialog } = await open(context);
  await shows(request, (await desk.approval(call.id)).preview.sandboxed ? 'Sandboxed' : 'Not sandboxed');
  expect(await request.locator('.plain mark').allInnerTexts()).toEqual(['touch made']);
  await decide('d');
  await dialog.waitFor();
  await page.keyboard.type('jab a drawer?\n');
  await shows(request, 'Refund 60');
  expect((await desk.bot.outcome(call.id)).output).toContain('lead denied this call: jab a drawer?');
  expect(await statusOf(other)).toBe('pending');
});

test('an edit keeps a masked secret, and refuses to round a number', async (context) => {
  const call = await desk.refund(80, { pin: 'secret-pin' });
  const { page, dialog, decide, button } = await open(context);
  await decide('e');
  const pin = dialog.getByLabel('pin secret');
  expect([await pin.getAttribute('type'), await pin.getAttribute('placeholder')]).toEqual(['password', 'Unchanged']);
  await pin.fill('a slip');
  await pin.fill('');
  await dialog.getByLabel('amount').fill('9007199254740993');
  await button('Approve with changes').click();
  await shows(dialog, '9007199254740993 would be rounded');
  await dialog.getByLabel('amount').fill('-1');
  await button('Approve with changes').click();
  await shows(dialog, 'The edit is refused');
  await dialog.getByLabel('amount').fill('70.5');
  await page.keyboard.press('Control+Enter');
  await desk.bot.outcome(call.id);
  expect(desk.runs.at(-1)).toMatchObject({ amount: 70.5, pin: 'secret-pin' });
});

test('a remembered approval lets the next call through, until it is revoked', async (context) => {
  const session = { 'toolbooth-session': 'remembered' };
  await desk.refund(60, {}, session);
  const { dialog, decide, rows, button, go, main } = await open(context);
  await decide('r');
  await dialog.getByLabel('Covers').selectOption('tool');
  await dialog.getByLabel('Condition').fill('args.amount < 100');
  await button('Approve and remember').click();
  await shows(rows, 'Approved by you');
  expect((await desk.refund(70, {}, session)).status).toBe('succeeded');

  await go('admin');
  await shows(main, 'Any arguments, if args.amount < 100');
  await button('Revoke').click();
  await dialog.getByRole('button', { name: 'Revoke' }).click();
  await shows(main, 'No grants in force');
  expect((await desk.refund(70, {}, session)).status).toBe('pending');
});

test('several are shown, confirmed and reported one by one', async (context) => {
  const calls = [await desk.refund(61), await desk.refund(62), await desk.refund(63), await desk.refund(64)];
  // An approver sees another group's request only if it has voted on it.
  await desk.lead.post(`/approvals/${calls[2].id}/approve`, { arguments: { order: 'raised', amount: 2000 } });
  const { page, dialog, ready, button, readAll } = await open(context);
  await ready();
  // The one that is for other people comes last.
  for (const key of 'xjxjjxb') await page.keyboard.press(key);
  for (const amount of [61, 62, 2000]) await shows(dialog, `Refund ${amount}`);
  expect(await statusOf(calls[0])).toBe('pending');
  await desk.deputy.post(`/approvals/${calls[1].id}/deny`);
  await readAll();
  const release = await holdRequests(page, new RegExp(`${calls[1].id}/approve`));
  await button('Approve 2').click();
  await shows(dialog.getByRole('heading', { level: 2 }), 'Sending 3 votes, 2 to go');
  release();
  await shows(dialog, '1 of 3 votes counted');
  await shows(dialog, 'It succeeded.');
  expect(await dialog.getByRole('status').allInnerTexts()).toEqual([
    'Approved by you. It succeeded.',
    expect.stringContaining('Denied by deputy before your vote came'),
    expect.stringContaining('Skipped. It needs 2 approvals from finance'),
  ]);
  expect(await Promise.all(calls.map(statusOf))).toEqual(['approved', 'denied', 'pending', 'pending']);
});

test('neither an arrival nor a decision by someone else moves a row or the selection', async (context) => {
  const calls = [await desk.refund(61), await desk.refund(62), await desk.refund(63)];
  const { page, rows, request, ready } = await open(context);
  await rows.nth(1).getByRole('button').click();
  await ready();
  const places = () => Promise.all([0, 1, 2].map((at) => rows.nth(at).boundingBox()));
  const before = await places();
  await Promise.all([
    desk.refund(64),
    desk.deputy.approve(calls[0].id),
    desk.deputy.post(`/approvals/${calls[1].id}/deny`),
  ]);
  await shows(rows.nth(3), 'Refund 64');
  await shows(rows.nth(0), 'Approved by deputy');
  await shows(request, 'Denied by deputy');
  await shows(request, 'Refund 62');
  expect(await places()).toEqual(before);
  await page.keyboard.press('a');
  await page.keyboard.press('c');
  await expect.poll(() => rows.count()).toBe(2);
  expect(await statusOf(calls[2])).toBe('pending');
});

test('requests that lie past a page of large ones are listed too', async (context) => {
  await desk.refund(61);
  for (const n of [1, 2, 3]) await desk.refund(100, { order: String(n).repeat(6_000_000) });
  expect((await desk.lead.get('/approvals')).body.next).not.toBeNull();
  const { rows } = await open(context);
  await expect.poll(() => rows.count()).toBe(4);
});

test('an arrival in an empty inbox waits to be chosen', async (context) => {
  const { page, main, request } = await open(context);
  await shows(main, 'Nothing is waiting');
  await desk.refund(61);
  await shows(main, 'Choose a request');
  await page.keyboard.press('j');
  await shows(request, 'Refund 61');
});

test('a held key, a repeated key and a double click each decide one request, and a modifier none', async (context) => {
  const calls = [await desk.refund(61), await desk.refund(62), await desk.refund(63), await desk.refund(64)];
  const { page, request, ready, button, dialog, escape } = await open(context);
  await ready();
  for (const chord of ['Control+a', 'Alt+a', 'Meta+a', 'Shift+a']) await page.keyboard.press(chord);
  await page.keyboard.press('?');
  await shows(dialog, 'Deny, with a reason');
  await page.keyboard.press('a');
  await escape();
  expect(await statusOf(calls[0])).toBe('pending');

  await page.keyboard.down('a');
  await shows(request, 'Refund 62');
  await ready();
  await page.keyboard.down('a');
  await page.keyboard.up('a');
  await ready();
  expect(await statusOf(calls[1])).toBe('pending');

  // With the page's clock stopped, the second press comes too soon however slow this machine is.
  await page.clock.install();
  await page.clock.pauseAt(Date.now() + 60_000);
  await page.keyboard.press('a');
  await shows(request, 'Refund 63');
  for (let press = 0; press < 5; press++) {
    await page.keyboard.press('a');
    await page.clock.runFor(200);
  }
  await page.clock.resume();
  await ready();
  expect(await statusOf(calls[2])).toBe('pending');

  await button('Approve').click();
  await shows(request, 'Refund 64');
  await ready();
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  await ready();
  expect(await Promise.all(calls.map(statusOf))).toEqual(['approved', 'approved', 'approved', 'pending']);
});

test('an edit by someone else must be read before the next vote, even one that was begun', async (context) => {
  const call = await desk.refund(2000);
  const { page, request, decide, dialog, escape } = await open(context, 'key-of-first');
  await shows(request, '0 of 2 approvals from finance');
  await decide('e');
  await vote(desk.second, call.id, { arguments: { order: 'other', amount: 9000 } });
  await shows(request, 'second edited this request');
  await dialog.getByRole('button', { name: 'Approve with changes' }).click();
  await shows(dialog, 'It was edited before your vote came');
  await escape();
  await page.keyboard.press('a');
  await shows(request, '1 of 2 approvals from finance');
  expect((await desk.approval(call.id)).votes).toHaveLength(1);

  await page.keyboard.press('v');
  await decide('a');
  await shows(request, 'Approved by second and you');
});

test('a quorum, a group, a role and a call of one’s own are explained', async (context) => {
  await desk.refund(2000);
  await desk.root.call('refund', { order: 'own', amount: 60 });
  const [member, admin, auditor] = await Promise.all(
    ['key-of-first', KEYS.root, KEYS.auditor].map((key) => open(context, key)),
  );
  await shows(auditor.request, 'Deciding it takes the approver role');
  await shows(admin.request, 'You are in no such group, but an admin may deny it');
  await admin.ready();
  expect([await admin.button('Approve').isDisabled(), await admin.button('Deny').isDisabled()]).toEqual([true, false]);
  await admin.page.keyboard.press('j');
  await shows(admin.request, 'You made this call, so someone else must decide it');
  await member.decide('r');
  await shows(member.request, 'cannot be remembered');
  await member.decide('a');
  await shows(member.main, 'Approved by you, but it needs 1 more from finance.');
  await member.page.keyboard.press('k');
  await shows(member.request, 'You have approved it. It is waiting for someone else');
});

test('a long queue is loaded a window at a time', async (context) => {
  await Promise.all(Array.from({ length: 55 }, () => desk.refund(60)));
  const { main, rows, button } = await open(context);
  await shows(main, 'Oldest 50 of 55');
  expect(await rows.count()).toBe(50);
  await button('Show more').click();
  await expect.poll(() => rows.count()).toBe(55);
});

test('an admin resolves an unknown call', async (context) => {
  const { id } = await desk.bot.call('book_courier');
  const { page, main, dialog, button } = await open(context, KEYS.root);
  await page.getByRole('link', { name: 'Unknown 1' }).click();
  await button('Resolve').click();
  await dialog.getByLabel('Outcome').selectOption('succeeded');
  await dialog.getByLabel('How you know').fill('   ');
  await page.keyboard.press('Enter');
  await shows(dialog, 'Say how you know');
  expect((await desk.root.post(`/calls/${id}/resolve`, { status: 'failed', reason: ' \n' })).status).toBe(422);
  await dialog.getByLabel('How you know').fill('It is in their system');
  await page.keyboard.press('Enter');
  await shows(main, 'Every outcome is known');
  expect((await desk.events(id)).at(-1)).toMatchObject({
    event_type: 'resolved',
    actor: 'root',
    metadata: { status: 'succeeded' },
  });
});

test('on a phone only an opened request can be decided, by buttons that stay in reach', async (context) => {
  const call = await desk.bot.call('write_file', { path: 'long.txt', content: 'line\n'.repeat(200) });
  const { page, rows, button, ready, request } = await open(context, KEYS.lead, PHONE);
  await rows.waitFor();
  await page.keyboard.press('a');
  await rows.getByRole('button').tap();
  await ready();
  expect(await statusOf(call)).toBe('pending');
  for (const name of ['Approve', 'Deny', 'Edit', 'Remember']) {
    const { x, y, width, height } = await button(name).boundingBox();
    expect(Math.min(width, height)).toBeGreaterThanOrEqual(44);
    expect([x + width <= PHONE.viewport.width, y + height <= PHONE.viewport.height]).toEqual([true, true]);
  }
  await button('Approve').tap();
  await shows(request, 'It succeeded.');
});

test('it says when it has lost the server, and catches up afterwards', async (context) => {
  const { page, main, rows } = await open(context);
  await shows(main, 'Nothing is waiting');
  await page.context().setOffline(true);
  await shows(main, 'Not live. The server did not answer');
  await desk.refund(61);
  await page.context().setOffline(false);
  await shows(rows, 'Refund 61');
});
