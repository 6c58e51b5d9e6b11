import { expect, test } from 'vitest';
import { KEYS } from '../support/api.ts';
import { launchBrowser } from '../support/browser.ts';
import { openConsole, PHONE, shows } from '../support/console.ts';
import { startDesk, vote } from '../support/desk.ts';

// Finding a request, a call or a conversation, and coming back to it.

const browser = await launchBrowser();
const open = (context, desk, key = KEYS.lead, options = {}) =>
  openConsole(context, browser, { url: desk.url, key, ...options });
const pendingOf = async (desk, query = '') => (await desk.root.get(`/inbox${query}`)).body.pending;
const scrollOf = (page, selector = '.scroller') => page.locator(selector).evaluate((each) => each.scrollTop);

/** Each agent has 60 requests, so neither's fit in the first window. */
async function crowdedDesk() {
  const desk = await startDesk();
  for (let n = 0; n < 60; n++)
    await Promise.all([
      desk.refund(60, { order: `tea-${n}` }),
      desk.rival.call('refund', { order: `jam-${n}`, amount: 70 }),
    ]);
  return desk;
}

test('one agent’s requests are searched for, all ticked and denied, by keyboard alone', async (context) => {
  const desk = await crowdedDesk();
  const { page, main, dialog, ready } = await open(context, desk);
  await ready();
  await page.keyboard.press('x');
  await shows(main, 'Show more');
  await page.keyboard.press('/');
  await page.keyboard.type('RIVAL jam\n');
  await shows(main, '60 matching');
  expect(page.url()).toContain('q=RIVAL+jam');
  await page.keyboard.press('t');
  await shows(main, 'Decide 60');
  await page.keyboard.press('b');
  await dialog.waitFor();
  await page.keyboard.press('Tab');
  while (!(await dialog.getByLabel('Reason').evaluate((each) => each === document.activeElement)))
    await page.keyboard.press('Shift+Tab');
  await page.keyboard.type('Wrong shop');
  for (const key of ['Tab', 'Tab', 'Enter']) await page.keyboard.press(key);
  await shows(dialog, '60 of 60 votes counted');
  expect([await pendingOf(desk, '?principal=rival'), await pendingOf(desk, '?principal=bot')]).toEqual([0, 60]);
});

test('a search opens one of its own matches, and leaves no tick out of sight', async (context) => {
  const desk = await startDesk();
  for (const order of ['tea', 'jam', 'rye']) await desk.refund(60, { order });
  const { page, request, button, ready, go } = await open(context, desk);
  await ready();
  for (const order of ['jam', 'rye', 'jam']) {
    await page.keyboard.press('x');
    await button('Decide 1').waitFor();
    await page.getByLabel('Search').fill(order);
    await page.keyboard.press('Enter');
    await shows(request, `Refund 60 for ${order}`);
  }
  await go('inbox?q=rye');
  await shows(request, 'Refund 60 for rye');
  expect(await page.getByRole('checkbox', { checked: true }).count()).toBe(0);
});

test('on a phone they are filtered and ticked by touch, and the list comes back as it was left', async (context) => {
  const desk = await crowdedDesk();
  const { page, main, rows, request, dialog, button } = await open(context, desk, KEYS.lead, PHONE);
  await button('Filters').tap();
  await page.getByLabel('Caller').fill('rival');
  await page.keyboard.press('Enter');
  await shows(main, '60 matching');
  await button('Filters (1)').tap();
  await page.getByLabel('Tick all that match').tap();
  await expect.poll(() => rows.count()).toBe(60);

  await rows.nth(55).getByRole('button').tap();
  await shows(request, 'jam-55');
  const { id } = (await desk.lead.get('/approvals?q=jam-55')).body.approvals[0];
  expect(new URL(page.url()).hash).toBe(`#/inbox/${id}?principal=rival`);
  await page.goBack();
  await rows.nth(55).waitFor();
  expect((await rows.nth(55).boundingBox()).y).toBeLessThan(PHONE.viewport.height);

  await button('Decide 60').tap();
  const { y, height } = await dialog.getByRole('button', { name: 'Deny 60' }).boundingBox();
  expect(y + height).toBeLessThan(PHONE.viewport.height);
});

test('what this person can decide comes first, and only that counts in the title', async (context) => {
  const desk = await startDesk();
  await Promise.all(Array.from({ length: 55 }, () => desk.refund(2000)));
  await desk.root.call('refund', { order: 'own', amount: 60 });
  await desk.refund(61);
  const { page, main, rows, request } = await open(context, desk, KEYS.root);
  await shows(request, 'Refund 61');
  await shows(main, '57 waiting, 1 for you');
  await shows(rows.nth(1), 'Refund 2000');
  expect(await page.title()).toBe('(1) Inbox · Toolbooth');
  await desk.refund(62);
  await shows(rows.nth(1), 'Refund 62');
  expect(await page.title()).toBe('(2) Inbox · Toolbooth');
});

test('a person in another window is notified of a request that they can decide, and the notification opens it', async (context) => {
  const desk = await startDesk();
  const { page, main, request, button, section } = await open(context, desk);
  // A headless browser has no desktop to show a notification on, and its page always has the focus.
  await page.addInitScript(() => {
    window.shown = [];
    window.Notification = class extends EventTarget {
      static permission = 'default';
      static requestPermission = async () => (Notification.permission = 'granted');
      constructor(title, options) {
        super();
        window.shown.push(Object.assign(this, { title, ...options }));
      }
    };
    document.hasFocus = () => false;
  });
  await page.reload();
  await desk.refund(61);
  await shows(main, 'Refund 61');
  await button('Notify me').click();
  await section('Tools').click();
  await desk.refund(2000);
  await desk.refund(62);
  await expect
    .poll(() => page.evaluate(() => window.shown.map(({ title, body }) => `${title}: ${body}`)))
    .toEqual(['bot asks to run refund: 2 requests to decide']);
  await page.evaluate(() => window.shown[0].dispatchEvent(new Event('click')));
  await shows(request, 'Refund 62');
});

test.for([
  ['calls?tool_name=calculate', 'Calls'],
  ['audit?event_type=request', 'Audit'],
])(
  'row 81 of %s is where it was, after Back and after the menu, while new calls come',
  async ([at, title], context) => {
    const desk = await startDesk();
    const calculate = (n: number) => desk.bot.call('calculate', { expression: `${n} + 0` });
    for (let n = 0; n < 100; n++) await calculate(n);
    const { page, main, button, section } = await open(context, desk, KEYS.root, { at });
    await button('Show more').click();
    const row = main.locator('tbody tr').nth(80);
    await shows(row, '19 + 0');
    await row.scrollIntoViewIfNeeded();
    const [top, address] = [await scrollOf(page), page.url()];
    await row.getByRole('link').first().click();
    await shows(main, 'expression');
    for (let n = 100; n < 130; n++) await calculate(n);
    await page.goBack();
    // Both of its pages have been read again by the time that the first is asked for a second time.
    for (let asked = 0; asked < 3; asked++) await page.waitForResponse(/\/(?:activity|audit)\?/);
    expect([await scrollOf(page), await row.innerText()]).toEqual([top, expect.stringContaining('19 + 0')]);

    await section('Tools').click();
    await shows(main, 'Search tools');
    await section(title).click();
    await shows(row, '19 + 0');
    expect([page.url(), await scrollOf(page)]).toEqual([address, top]);
    await page.locator('.scroller').evaluate((each) => each.scrollTo(0, 0));
    await shows(main.locator('tbody tr').first(), '129 + 0');
  },
);

async function supportDesk() {
  const desk = await startDesk();
  const say = async (name, args, session_id = '007', customer = 42, agent = desk.bot) =>
    (await agent.post('/execute', { name, arguments: args, session_id, attributes: { customer } })).body;
  await say('calculate', { expression: '20 + 41' });
  await desk.lead.approve((await say('refund', { order: 'a', amount: 61 })).id, {
    remember: { scope: 'arguments', expires_seconds: 600 },
  });
  await say('refund', { order: 'a', amount: 61 });
  const large = await say('refund', { order: 'b', amount: 2000 });
  await vote(desk.first, large.id);
  await desk.second.post(`/approvals/${large.id}/deny`, { reason: 'Too much' });
  await say('calculate', { expression: '1 + 1' }, 'other', 43);
  await say('calculate', { expression: '2 + 2' }, 'chat', 42, desk.rival);
  return { ...desk, last: await say('refund', { order: 'c', amount: 70 }), say };
}

test('a request leads in one step to its conversation, with who approved what, and on to its customer', async (context) => {
  const desk = await supportDesk();
  const { page, main, link, errors } = await open(context, desk, KEYS.root);
  await link('Conversation').click();
  const turns = page.getByRole('list', { name: 'Calls, in order' }).locator('> li');
  await shows(main, 'Conversation of bot in 007');
  await expect
    .poll(() => turns.allInnerTexts())
    .toEqual([
      expect.stringMatching(/calculate\sSucceeded[^]*20 \+ 41[^]*61/),
      expect.stringMatching(/refund\sSucceeded[^]*order: a, amount: 61[^]*lead approved/),
      expect.stringContaining('Allowed by an approval that lead had remembered.'),
      expect.stringMatching(/Denied[^]*first approved[^]*second denied: Too much/),
      expect.stringMatching(/Pending[^]*order: c/),
    ]);
  await desk.deputy.approve(desk.last.id);
  await shows(turns.last(), 'deputy approved');
  await link('customer=42').click();
  await shows(turns.nth(4), 'by rival\nin chat');
  expect(await main.innerText()).not.toContain('1 + 1');
  await link('rival').click();
  await expect.poll(() => main.locator('tbody tr').count()).toBe(1);
  await link('chat').click();
  await shows(main, 'Conversation of rival in chat');
  expect(errors).toEqual([]);
});

test('an approver sees what led up to its request, but no argument or result that its role withholds', async (context) => {
  const desk = await supportDesk();
  const { page, main, request, link } = await open(context, desk);
  await link('Conversation').click();
  const turns = page.getByRole('list', { name: 'Calls, in order' }).locator('> li');
  await expect.poll(() => turns.count()).toBe(5);
  await shows(turns.nth(1), 'lead approved');
  expect(await main.innerText()).not.toMatch(/20 \+ 41|2000|Too much/);
  await link('Open the request').click();
  await shows(request, 'Refund 70');
});
