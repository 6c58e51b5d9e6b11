import { readFileSync } from 'node:fs';
import { fastify } from 'fastify';
import { expect, test } from 'vitest';
import { Type } from '../../src/sdk/index.ts';
import { client, KEYS } from '../support/api.ts';
import { launchBrowser } from '../support/browser.ts';
import { later } from '../support/cleanup.ts';
import { openConsole, shows, signIn } from '../support/console.ts';
import { startDesk } from '../support/desk.ts';
import { echoTool, tool } from '../support/tools.ts';

const order = echoTool(
  'order',
  Type.Object({
    item: Type.String({ aliases: ['product'] }),
    count: Type.Integer({ default: 1 }),
    gift: Type.Optional(Type.Boolean()),
    size: Type.Optional(Type.Enum(['small', 'large'])),
    notes: Type.Optional(Type.Array(Type.String())),
  }),
  { examples: [{ description: 'Two teas', arguments: { item: 'tea', count: 2 } }] },
);
const stock = tool('stock', {
  inputSchema: Type.Object({ item: Type.Optional(Type.String()) }),
  run: (_args, ctx) => ctx.step('count shelves', () => 7),
});
const steps = [{ tool: 'stock' }, { tool: 'refund', arguments: { order: 'o', amount: 60 } }];
const workflows = [{ name: 'make_good', description: 'Refund.', input_schema: { type: 'object' }, steps }];
const [desk, browser] = await Promise.all([
  startDesk({ tools: [order.definition, stock], config: { workflows } }),
  launchBrowser(),
]);
const open = (context, at, key = KEYS.root) => openConsole(context, browser, { url: desk.url, key, at });
/** How many keys the tab and the browser have stored. */
const stored = (page) =>
  page.evaluate(() =>
    [sessionStorage, localStorage].map(
      (each) => Object.keys(each).filter((name) => name.startsWith('toolbooth key')).length,
    ),
  );

test('a link signs in once, under a prefix too, and its code leaves the address', async (context) => {
  const host = fastify({ forceCloseConnections: true }).register(desk.app.plugin, { prefix: '/booth' });
  later(() => host.close());
  const url = `${await host.listen({ host: '127.0.0.1', port: 0 })}/booth`;
  const link = `${url}/console/#code=${desk.app.signIns.issue(KEYS.root)}`;
  const { page, main, button } = await openConsole(context, browser, { url });
  await page.goto('about:blank');
  await page.goto(link);
  await shows(main, 'Nothing is waiting');
  expect([page.url(), await stored(page)]).toEqual([`${url}/console/#/inbox`, [1, 0]]);
  await button('Sign out').click();
  await shows(main, 'Sign in to Toolbooth');
  await page.goto(link);
  await shows(main, 'This link has been used');
  expect(await stored(page)).toEqual([0, 0]);
});

test('a wrong key is refused, a kept one outlasts a reload, and a revoked one signs out', async (context) => {
  const { key, id } = (await desk.root.post('/keys', { name: 'night-shift', roles: ['approver'] })).body;
  const { page, main, button } = await open(context, '', '');
  await page.getByLabel('Key', { exact: true }).fill('not-a-key');
  await button('Sign in').click();
  await shows(main, 'does not accept this key');
  await page.getByLabel('Keep me signed in').check();
  await signIn(page, key);
  await page.reload();
  await shows(main, 'Nothing is waiting');
  expect(await stored(page)).toEqual([0, 1]);
  await desk.root.delete(`/keys/${id}`);
  await shows(main, 'You were signed out');
  expect(await stored(page)).toEqual([0, 0]);
});

test.for([
  ['bot', ['Calls', 'Tools']],
  ['lead', ['Inbox', 'Tools', 'Grants']],
  ['auditor', ['Inbox', 'Calls', 'Dashboard', 'Tools', 'Audit', 'Budgets', 'Drafts', 'System']],
  ['root', ['Inbox', 'Calls', 'Dashboard', 'Tools', 'Audit', 'Budgets', 'Drafts', 'System', 'Admin']],
])('%s is offered only pages that its role can load', async ([name, titles], context) => {
  const { page, main, errors, go } = await open(context, '', KEYS[name]);
  const links = page.getByRole('navigation', { name: 'Pages' }).getByRole('link');
  expect(await links.allInnerTexts()).toEqual(titles);
  for (const [at, title] of titles.entries()) {
    await links.nth(at).click();
    await main.getByRole('heading', { level: 1, name: title }).waitFor();
    await expect.poll(() => main.getByText('Loading…').count()).toBe(0);
  }
  await go('audit');
  await shows(main, titles.includes('Audit') ? 'newest first' : 'Your key has no page at this address');
  expect(errors).toEqual([]);
});

test('calls are filtered, and a workflow’s trace follows its steps as they run', async (context) => {
  await desk.bot.call('make_good');
  const { page, main, button } = await open(context, 'calls');
  await page.getByLabel('Tool').fill('make_good');
  await button('Search').click();
  await expect.poll(() => main.locator('tbody tr').count()).toBe(1);
  await page.getByRole('link', { name: 'make_good' }).click();
  const trace = page.getByRole('list', { name: 'Trace' });
  for (const span of ['stock', 'count shelves', 'refund', 'Waiting for approval', 'so far']) await shows(trace, span);
  await desk.lead.approve((await desk.lead.get('/approvals')).body.approvals[0].id);
  await shows(trace.getByRole('listitem').first(), 'Succeeded');
  const bars = await Promise.all(
    ['stock', 'refund'].map((hasText) => trace.getByRole('listitem').filter({ hasText }).locator('rect').boundingBox()),
  );
  expect(bars[0].x).toBeLessThan(bars[1].x);
});

test('the dashboard charts outcomes and decisions, with the figures as tables', async (context) => {
  await desk.lead.post(`/approvals/${(await desk.refund(60)).id}/deny`);
  for (const expression of ['1 + 1', '1 / 0']) await desk.bot.call('calculate', { expression });
  const counted = async () =>
    (await desk.auditor.get('/stats')).body.tools.find((each) => each.tool_name === 'calculate');
  await expect.poll(counted).toMatchObject({ calls: 2 });
  const { page, main } = await open(context, 'dashboard/hour', KEYS.auditor);
  await shows(page.getByRole('row', { name: 'calculate' }), '50%');
  const chart = page.getByRole('img', { name: 'Calls by outcome' });
  expect(await chart.locator('g').count()).toBeGreaterThanOrEqual(60);
  expect(await chart.locator('.fill-denied').count()).toBe(1);
  expect(await page.getByRole('img', { name: 'Time to decision' }).locator('rect').count()).toBeGreaterThan(0);
  await main.getByText('Show as a table').first().click();
  await shows(page.getByRole('table', { name: 'Calls by outcome' }), 'Failed or unknown');
});

test('a tool is found in the catalog, and tried through a form made from its schema', async (context) => {
  const { page, main, button } = await open(context, 'tools', KEYS.bot);
  await shows(page.getByRole('table', { name: 'not available' }), 'send_email');
  await page.getByLabel('Search tools').fill('the order tool');
  await page.waitForURL(/q=the/);
  await page.getByRole('link', { name: /^order/ }).click();
  await button('Two teas').click();
  await page.getByLabel('gift').selectOption('false');
  await page.getByLabel('size').selectOption({ label: 'large' });
  await button('Add an item: notes').click();
  await page.getByLabel('notes 1').fill('hot');
  await button('Check policy').click();
  await shows(main, 'Allow');
  expect(order.runs).toEqual([]);
  await button('Edit as JSON').click();
  await button('Run').click();
  await shows(main, 'Succeeded');
  expect(order.runs).toEqual([{ item: 'tea', count: 2, gift: false, size: 'large', notes: ['hot'] }]);
});

test('the arena gives each tool the arguments that it takes, under an alias too', async (context) => {
  const { page, button } = await open(context, 'arena', KEYS.bot);
  for (const name of ['order', 'stock']) await page.getByLabel(name, { exact: true }).check();
  await page.getByLabel('Arguments as JSON').fill('{"product": "tea", "gift": true}');
  await button('Compare').click();
  const row = page.getByRole('row', { name: 'stock' });
  await row.waitFor();
  expect((await row.getByRole('cell').allInnerTexts()).map((cell) => cell.trim())).toEqual([
    'stock',
    'Succeeded',
    expect.stringContaining('ms'),
    '5',
    'product, gift',
    '–',
  ]);
  expect(order.runs.at(-1)).toEqual({ item: 'tea', count: 1, gift: true });
});

test('the audit log is paged from its end, searched, verified and exported', async (context) => {
  for (let n = 0; n < 15; n++) await desk.rival.call('stock');
  const { id } = await desk.rival.call('calculate', { expression: '6 * 7' });
  await desk.events(id);
  const { page, main, button } = await open(context, 'audit', KEYS.auditor);
  await button('Show more').click();
  const cells = main.locator('[data-heading=Position]');
  await expect.poll(() => cells.count()).toBeGreaterThan(50);
  const positions = (await cells.allInnerTexts()).map(Number);
  expect(positions).toEqual(positions.map((_, at) => positions[0] - at));

  await page.getByLabel('Call id').fill(id);
  await button('Search').click();
  await expect.poll(() => cells.count()).toBe(4);
  await page.getByRole('link', { name: 'request' }).click();
  await shows(main, 'event_type');
  await shows(main, '6 * 7');
  await page.goBack();
  await button('Verify').click();
  await shows(main, 'The log is intact');
  await button('Export').click();
  const [download] = await Promise.all([page.waitForEvent('download'), button('CSV').click()]);
  const lines = readFileSync(await download.path(), 'utf8')
    .trim()
    .split('\n');
  expect(lines.slice(1).map((line) => line.includes(id))).toEqual([true, true, true, true]);
});

test('a new key is shown once, and revoking it asks first', async (context) => {
  const { page, main, button, dialog } = await open(context, 'admin/keys');
  await button('New key').click();
  await page.getByLabel('Name').fill('support-bot');
  await page.getByLabel('Groups').fill('support, night');
  await button('Make the key').click();
  const secret = await page.getByLabel('Secret').inputValue();
  const me = () => client(desk.url, secret).get('/me');
  await button('Close').click();
  await button('Revoke').click();
  await shows(dialog, `The key ${secret.slice(0, 13)}… for support-bot stops working at once`);
  expect(await page.content()).not.toContain(secret);
  expect((await me()).body).toMatchObject({ name: 'support-bot', roles: ['agent'], groups: ['support', 'night'] });
  await dialog.getByRole('button', { name: 'Revoke' }).click();
  await shows(main, 'No keys yet');
  expect((await me()).status).toBe(401);
});

test('a pause asks first, stops calls, and is lifted', async (context) => {
  const { page, main, button, dialog } = await open(context, 'admin/pauses');
  const attempt = async () => (await desk.bot.call('stock')).error_code;
  await page.getByLabel('Tool').fill('stock');
  await button('Pause').click();
  await shows(dialog, 'calls to stock by every caller');
  expect(await attempt()).toBe(null);
  await dialog.getByRole('button', { name: 'Pause' }).click();
  await button('Lift').click();
  expect(await attempt()).toBe('paused');
  await dialog.getByRole('button', { name: 'Lift' }).click();
  await shows(main, 'Nothing is paused');
  expect(await attempt()).toBe(null);
});

test('policy is checked, and a draft is replayed from YAML or JSON', async (context) => {
  await desk.bot.call('file_exists', { path: 'a' });
  const { page, main, button, errors } = await open(context, 'admin/policy');
  await page.getByLabel('Tool').fill('refund');
  await page.getByLabel('Arguments as JSON').fill('{"order": "o", "amount": 2000}');
  await button('Check').click();
  await shows(main, '2 approvals from finance');
  const drafts = {
    'in-yaml': 'policy:\n  rules:\n    - { name: in-yaml, tools: [file_exists], decision: deny }',
    'in-json': '{"rules": [{"name": "in-json", "tools": ["file_exists"], "decision": "ask"}]}',
  };
  for (const [rule, draft] of Object.entries(drafts)) {
    await page.getByLabel('Draft policy').fill(draft);
    await button('Replay').click();
    await shows(page.getByRole('table', { name: 'Changes' }), rule);
  }
  expect(errors).toEqual([]);
  await page.getByLabel('Draft policy').fill('preset: lax');
  await button('Replay').click();
  await shows(main.getByRole('alert'), 'preset');
});
