import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { factsOf } from '../../src/approvals/notices/summary.ts';
import { ToolError } from '../../src/sdk/index.ts';
import { expect, test } from 'vitest';
import { KEYS } from '../support/api.ts';
import { launchBrowser } from '../support/browser.ts';
import { loseAnswers, openConsole, shows } from '../support/console.ts';
import { startDesk, vote } from '../support/desk.ts';
import { fakeSlack, SLACK } from '../support/slack.ts';
import { tool } from '../support/tools.ts';

// The inbox says what really became of each request.

const browser = await launchBrowser();
const open = (context, desk, key = KEYS.lead, options = {}) =>
  openConsole(context, browser, { url: desk.url, key, ...options });

test('requests that are decided together each show their own outcome, and later ones too', async (context) => {
  const courier = tool('book_courier', {
    risk: 'caution',
    run: () => Promise.reject(new ToolError('No answer.', { outcome: 'unknown' })),
  });
  const rules = [{ name: 'pair', tools: ['refund'], when: 'args.amount > 100', decision: 'ask', quorum: 2 }];
  const desk = await startDesk({ tools: [courier], config: { policy: { rules } } });
  for (const content of ['first', 'second']) await desk.bot.call('write_file', { path: 'plan.txt', content });
  const lost = await desk.bot.call('book_courier');
  await desk.refund(60, { order: 'small' });
  await desk.refund(200, { order: 'large' });
  const pause = (await desk.root.post('/pauses', { tool_name: 'refund' })).body;
  const { page, dialog, rows, ready, button, readAll } = await open(context, desk);
  await ready();
  for (const key of 'tb') await page.keyboard.press(key);
  await dialog.waitFor();
  expect(await button('Approve 5').isDisabled()).toBe(true);
  await readAll();
  await button('Approve 5').click();

  const reports = async () =>
    (await dialog.getByRole('listitem').allInnerTexts()).map((text) => text.replace(/\n+/g, ': '));
  await expect
    .poll(async () => (await reports()).slice(2))
    .toEqual([
      'book_courier from bot: Its outcome is unknown. Approved by you.',
      'refund from bot (Refund 60 for small): It is paused, and has not run. Approved by you.',
      'refund from bot (Refund 200 for large): Approved by you, but it needs 1 more.',
    ]);
  const won = ['first', 'second'].indexOf(readFileSync(join(desk.site.workspace, 'plan.txt'), 'utf8'));
  await shows(
    dialog.getByRole('listitem').nth(won),
    'write_file from bot (plan.txt)\n\nApproved by you. It succeeded.',
  );
  await shows(dialog.getByRole('listitem').nth(1 - won), 'It went stale, and did not run.');

  await button('Close').click();
  await desk.root.delete(`/pauses/${pause.id}`);
  await desk.root.post(`/calls/${lost.id}/resolve`, { status: 'failed', reason: 'Not in their system' });
  await shows(rows.nth(3), 'It succeeded.');
  await shows(rows.nth(2), 'It failed.');
});

test('an approval that fails after the person has gone on is named, in place of the last success', async (context) => {
  const desk = await startDesk();
  const calls = [await desk.refund(61, { order: 'a' }), await desk.refund(62, { order: 'b' }), await desk.refund(63)];
  const { page, request, banners, decide, link, section } = await open(context, desk);
  const bar = page.locator('.bar [role=status]');
  await decide('a');
  await shows(bar, 'It succeeded. refund from bot (Refund 61 for a)');
  await page.route(/\/approve/, async (route) => {
    await shows(request, 'Refund 63');
    await desk.deputy.post(`/approvals/${calls[1].id}/deny`);
    await route.continue();
  });
  await decide('a');
  await page.keyboard.press('j');
  await shows(banners, 'Approving refund from bot (Refund 62 for b) failed. Denied by deputy before your vote came');
  expect(await bar.innerText()).toBe('');
  await shows(request, 'Refund 63');
  await section('Tools').click();
  await link('Open it').click();
  await shows(request, 'Denied by deputy');
});

test('a vote whose answer was lost is found to have counted, at once or when it is sent again', async (context) => {
  const desk = await startDesk();
  const calls = [await desk.refund(61), await desk.refund(62)];
  const { page, rows, dialog, decide, banners } = await open(context, desk);
  await loseAnswers(page, /\/approve\?/);
  await decide('a');
  await shows(rows.first(), 'Approved by you. It succeeded.');
  await decide('d');
  await dialog.getByLabel('Reason').fill('Too late');
  const mend = await loseAnswers(page, new RegExp(`/approvals/${calls[1].id}`));
  await page.keyboard.press('Enter');
  await shows(dialog, 'The server did not answer');
  await mend();
  await page.keyboard.press('Enter');
  await dialog.waitFor({ state: 'detached' });
  expect([await banners.count(), desk.runs.length, await desk.trail(calls[1].id)]).toEqual([
    0,
    1,
    'request held denial',
  ]);
});

test('a call that fails after the person has approved the next is named', async (context) => {
  let fail;
  const failure = new Promise((_, reject) => (fail = () => reject(new ToolError('No van'))));
  const desk = await startDesk({ tools: [tool('book_van', { risk: 'caution', run: () => failure })] });
  await desk.bot.call('book_van', {});
  await desk.refund(61);
  const { page, request, banners, decide } = await open(context, desk);
  await decide('a');
  await shows(request, 'Refund 61');
  await decide('a');
  await shows(page.locator('.bar [role=status]'), 'It succeeded.');
  fail();
  await shows(banners, 'book_van from bot: It failed. Approved by you.');
});

test('the banner of an approval that got no answer follows what really became of its request', async (context) => {
  const desk = await startDesk();
  const calls = [await desk.refund(61), await desk.refund(62)];
  const { page, request, banners, decide } = await open(context, desk);
  await shows(request, 'Refund 61');
  const mend = await loseAnswers(page, /\/approvals/);
  await decide('a');
  await shows(banners, 'Approving refund from bot (Refund 61');
  await mend();
  await banners.waitFor({ state: 'detached' });

  await page.route(/\/approve\?/, (route) => route.abort());
  await page.keyboard.press('j');
  await shows(request, 'Refund 62');
  await decide('a');
  await shows(banners, 'The server did not answer');
  await desk.deputy.post(`/approvals/${calls[1].id}/deny`);
  await shows(banners, 'failed. Denied by deputy since then.');
});

test('an edit that changes nothing, and whose answer is lost, is found to have counted', async (context) => {
  const desk = await startDesk();
  await desk.refund(61);
  const { page, dialog, rows, decide, button } = await open(context, desk);
  await loseAnswers(page, /\/approve\?/);
  await decide('e');
  await dialog.getByLabel('amount').waitFor();
  await button('Approve with changes').click();
  await dialog.waitFor({ state: 'detached' });
  await shows(rows.first(), 'Approved by you. It succeeded.');
});

test('the second approver is shown what an edit changed, but no secret', async (context) => {
  const rules = [{ name: 'pair', tools: ['refund', 'write_file'], decision: 'ask', quorum: 2 }];
  const desk = await startDesk({ config: { policy: { rules } } });
  const refund = await desk.refund(60, { order: 'o', pin: 'the-first-pin' });
  await vote(desk.first, refund.id, { arguments: { order: 'o', amount: 45, pin: 'the-second-pin' } });
  const text = (word: string) => `${'same\n'.repeat(20)}${word}\n`;
  const write = await desk.bot.call('write_file', { path: 'a.txt', content: text('agent') });
  await vote(desk.first, write.id, { arguments: { path: 'a.txt', content: text('person') } });
  const { page, request } = await open(context, desk);
  const changes = request.getByRole('figure').filter({ hasText: 'What first changed' });
  await shows(changes, 'amount\n-60\n+45\npin\n\nA secret in it was changed.');
  expect(factsOf(await desk.approval(refund.id))).toContain('Change: first changed amount from 60 to 45, and pin\n');
  expect(await page.content()).not.toMatch(/the-(?:first|second)-pin/);
  await page.keyboard.press('j');
  await shows(changes, 'content\n@@ -19,3 +19,3 @@\n same\n same\n-agent\n+person');
});

test('a request that is decided in Slack while it is open says so, and takes no second decision', async (context) => {
  const slack = await fakeSlack();
  const desk = await startDesk({
    config: { slack: { ...SLACK, api_url: slack.url, users: { U1: { name: 'deputy' } } } },
  });
  const { id } = await desk.refund(60);
  const message = await slack.messageAbout(id);
  const [, linked] = /console\/#\/(inbox\/[\w-]+)/.exec(JSON.stringify(message));
  const { page, request, dialog, decide } = await open(context, desk, KEYS.lead, { at: linked });
  await decide('d');
  await dialog.getByLabel('Reason').fill('Not this one');
  await slack.click(desk.url, 'U1', message, 'approve');
  await shows(page.locator('.request > footer'), 'Approved by deputy. It succeeded.');
  await page.keyboard.press('Enter');
  await shows(dialog, 'Approved by deputy before your vote came');
  expect(await dialog.getByLabel('Reason').inputValue()).toBe('Not this one');
  expect([await request.locator('.decide [aria-disabled=false]').count(), desk.runs.length]).toEqual([0, 1]);
});

test('a cut diff counts all its lines, and a long request scrolls by keyboard', async (context) => {
  const desk = await startDesk({ config: { limits: { preview_characters: 2000 } } });
  await desk.bot.call('write_file', { path: 'long.txt', content: '++ line\n'.repeat(1200) });
  const { page, request, ready } = await open(context, desk);
  await ready();
  await shows(request.locator('figcaption'), '+1,200 −0\n1,203 lines, not all shown');
  await page.keyboard.press('PageDown');
  await expect.poll(() => request.locator('.scroller').evaluate((each) => each.scrollTop)).toBeGreaterThan(300);
});

test('times are counted by the server’s clock, though the browser’s is three hours ahead', async (context) => {
  const desk = await startDesk();
  const { id } = await desk.refund(60);
  const { page, main, go } = await open(context, desk);
  await page.clock.setSystemTime(Date.now() + 3 * 3_600_000);
  await page.reload();
  await shows(main, '23 h left');
  await go(`calls/${id}`);
  await shows(main, 'so far');
  expect(await main.getByText('so far').first().innerText()).toMatch(/^[\d.]+ m?s so far$/);
});
