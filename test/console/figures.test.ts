import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import { expect, test } from 'vitest';
import { client, KEYS } from '../support/api.ts';
import { launchBrowser } from '../support/browser.ts';
import { auditKey, verifyOffline } from '../support/audit.ts';
import { cellsOf, openConsole, shows } from '../support/console.ts';
import { startDesk, vote } from '../support/desk.ts';
import { toolbooth, serving } from '../support/process.ts';
import { settingsFor } from '../support/server.ts';
import { newSite } from '../support/storage.ts';

// The dashboard, the audit log and a replay give figures that can be relied on.

const browser = await launchBrowser();
const open = (context, { url }, at, options = {}) =>
  openConsole(context, browser, { url, key: KEYS.root, at, ...options });

const ZONE = 'America/Los_Angeles';
const HOUR = 3_600_000;
const dayIn = (at: number) =>
  new Date(at).toLocaleDateString('en-US', { timeZone: ZONE, month: 'short', day: 'numeric' });

test('the dashboard of Los Angeles has its own days, only its period, and the inbox’s count', async (context) => {
  const steps = [{ tool: 'refund', arguments: { order: 'o', amount: 60 } }];
  const workflows = [{ name: 'make_good', description: 'Refund.', input_schema: { type: 'object' }, steps }];
  const desk = await startDesk({ config: { workflows } });
  // Two calls in each hour of the last 33 days.
  await desk.db.query(`
    INSERT INTO call_figures SELECT 3600, date_bin('1 hour', now(), 'epoch') - back * interval '1 hour', 'old', 'succeeded', 0, 2, 2
    FROM generate_series(1, 33 * 24) back`);
  for (const session of ['a', 'b']) await desk.bot.call('make_good', {}, { 'toolbooth-session': session });
  await expect.poll(async () => (await desk.auditor.get('/calls?status=pending')).body.calls).toHaveLength(4);
  const { page, main } = await open(context, desk, 'dashboard/month', { timezoneId: ZONE, locale: 'en-US' });
  await shows(main, '2 waiting for approval now');
  await main.getByText('Show as a table').click();

  const hours = Array.from({ length: 33 * 24 }, (_, back) => (Math.floor(Date.now() / HOUR) - back) * HOUR);
  const days = [...new Set(hours.map(dayIn))].slice(0, 30).reverse();
  const expected = days.map((day) => `${day} ${2 * hours.slice(1).filter((at) => dayIn(at) === day).length}`);
  const rows = await page.getByRole('table', { name: 'Calls by outcome' }).locator('tbody tr').allInnerTexts();
  expect(rows.map((row) => row.split(/\s+/).filter(Boolean).slice(0, 3).join(' '))).toEqual(expected);
  await shows(main, `Calls made since ${days[0]}, 00:00:00. Times and days are in America/Los Angeles.`);
  const total = expected.reduce((sum, row) => sum + Number(row.split(' ')[2]), 4);
  expect(await main.locator('.figure').first().innerText()).toBe(total.toLocaleString('en-US'));

  const [step] = (await desk.lead.get('/approvals')).body.approvals;
  const ran = await desk.lead.approve(step.id);
  expect((await desk.bot.outcome(step.parent_id)).execution_time_ms).toBeCloseTo(ran.execution_time_ms, 2);
});

test('one filter gives people’s decisions with what each was about, and the export has just those', async (context) => {
  const key = auditKey();
  const desk = await startDesk({ config: { audit: { signing_key: key.pem } } });
  await desk.refund(10);
  await desk.refund(2_000_000);
  await desk.lead.approve((await desk.refund(61, { order: 'tea' })).id, { reason: 'Receipt seen' });
  await desk.deputy.post(`/approvals/${(await desk.refund(62, { order: 'jam' })).id}/deny`);
  const large = await desk.refund(2000, { order: 'sofa' });
  await vote(desk.first, large.id);
  await vote(desk.second, large.id, { arguments: { order: 'sofa', amount: 1500 } });
  const { page, main, button, errors } = await open(context, desk, 'audit', { timezoneId: 'Asia/Tokyo' });
  await page.getByLabel('Show').selectOption('People’s decisions');
  await shows(main, '5 decisions, newest first');
  await shows(main, 'Times are in Asia/Tokyo');
  const rows = await Promise.all((await main.locator('tbody tr').all()).map(cellsOf));
  expect(rows.map((cells) => cells.slice(0, 5).join(' | ').replace(', account: main', ''))).toEqual([
    'second | Approved | refund order: sofa, amount: 1500 | bot | –',
    'second | Edited | refund order: sofa, amount: 1500 | bot | –',
    'first | Approved | refund order: sofa, amount: 2000 | bot | –',
    'deputy | Denied | refund order: jam, amount: 62 | bot | –',
    'lead | Approved | refund order: tea, amount: 61 | bot | Receipt seen',
  ]);

  async function saved(name: string) {
    const [download] = await Promise.all([page.waitForEvent('download'), button(name).click()]);
    return download.path();
  }
  const text = async (name: string) => readFileSync(await saved(name), 'utf8');
  await button('Export').click();
  const exported = parse(await text('CSV'), { columns: true }).reverse();
  expect(exported.map((row) => `${row.actor} ${JSON.parse(row.arguments).amount}`)).toEqual([
    'second 1500',
    'second 1500',
    'first 2000',
    'deputy 62',
    'lead 61',
  ]);
  const [checkpoint, pub] = [await saved('Checkpoint'), await saved('Public key')];
  expect(await verifyOffline(await text('Sealed log'), '--public-key', pub, '--checkpoint', checkpoint)).toMatchObject({
    code: 0,
    ok: true,
    signed: true,
  });
  await button('Close').click();

  await button('Yesterday').click();
  await page.waitForURL(/since=.*T15%3A00%3A00.*until=/);
  // A seal covers more than the events of a short period, and the export must not.
  const [request] = await desk.events(large.id);
  const period = new URLSearchParams({
    since: request.timestamp,
    until: new Date(Date.parse(request.timestamp) + 1).toISOString(),
  });
  await page.goto(`${desk.url}/console/#/audit?${period}`);
  await shows(main, 'order: sofa');
  const positions = await main.locator('[data-heading=Position]').allInnerTexts();
  await button('Export').click();
  const lines = (await text('JSONL')).trim().split('\n').slice(1);
  expect(lines.map((line) => String(JSON.parse(line).position)).reverse()).toEqual(positions);
  expect(errors).toEqual([]);
});

test('a draft is read as the server reads its file, and a call is checked as any caller', async (context) => {
  const site = await newSite();
  const live = `policy:
  rules:
    - { name: night, tools: [calculate], when: "'night' in principal.groups", decision: ask, approvers: ["\${TEAM}"] }`;
  const rest = Object.entries(settingsFor(site, { server: { shutdown_seconds: 10, log_level: 'info' } }));
  writeFileSync(
    join(site.root, 'toolbooth.yaml'),
    [...rest.map(([name, value]) => `${name}: ${JSON.stringify(value)}`), live].join('\n'),
  );
  const server = await serving(toolbooth(['serve'], site.root, { TEAM: 'finance', LONGEST: '3' }));
  const night = (await server.root.post('/keys', { name: 'night-bot', groups: ['night'], preset: 'paranoid' })).body;
  for (const path of ['a.txt', 'bb.txt']) await server.bot.call('file_exists', { path });
  await client(server.url, night.key).call('calculate', { expression: '1' });
  await client(server.url, night.key).call('file_exists', { path: 'a' });

  const { page, main, button } = await open(context, server, 'admin/policy');
  await page.getByLabel('Tool').fill('calculate');
  await page.getByLabel('Arguments as JSON').fill('{"expression": "1"}');
  await page.getByLabel('Caller').fill('night-bot');
  await button('Check').click();
  await shows(main, '1 approval from finance');
  await server.root.delete(`/keys/${night.id}`);

  const adding = (when: string) =>
    `${live}\n    - name: new\n      tools: [file_exists]\n      decision: deny\n      when: ${when}`;
  for (const [draft, shown] of [
    [live, '0 of 4 calls would be decided differently'],
    [adding("!args.path.startsWith('a')"), 'line 7, column 13: Unresolved tag'],
    [adding(`"!args.path.startsWith('a')"`), '1 of 4 calls'],
    [adding('size(args.path) > ${LONGEST}'), '2 of 4 calls'],
    [adding('args.path == "${PATH}"'), 'could give away the environment variable PATH'],
    [adding('args.path == "${NOT_SET}"'), 'NOT_SET is not set'],
  ]) {
    await page.getByLabel('Draft policy').fill(draft);
    await button('Replay').click();
    await shows(main, shown);
  }
});
