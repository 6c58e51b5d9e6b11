import { AxeBuilder } from '@axe-core/playwright';
import { expect, test } from 'vitest';
import { ToolError, Type } from '../../src/sdk/index.ts';
import { KEYS } from '../support/api.ts';
import { launchBrowser } from '../support/browser.ts';
import { openConsole, PHONE, shows, signIn } from '../support/console.ts';
import { RULES, startDesk } from '../support/desk.ts';
import { tool } from '../support/tools.ts';

const MARKUP = '<img src=x onerror=alert(1)><a href=#>';
const hostile = (field: string) => `${field}${MARKUP}\u202e\u200b${'W'.repeat(150)}`;
const spelt = (field: string) => `${field}${MARKUP}<U+202E><U+200B>${'W'.repeat(150)}`;

const relay = (name: string, rest: object) =>
  tool(name, { inputSchema: Type.Object({}, { additionalProperties: true }), ...rest });
const tools = [
  relay('held', {
    risk: () => ({ risk: 'dangerous', reason: hostile('reason') }),
    preview: () => ({ text: hostile('preview') }),
  }),
  relay('speaks', {
    description: hostile('description'),
    run(_args, ctx) {
      ctx.step(hostile('step'), { note: hostile('detail') });
      return hostile('output');
    },
  }),
  relay('lost', {
    run() {
      throw new ToolError(hostile('error'), { outcome: 'unknown' });
    },
  }),
];
const budgets = [{ name: 'talk', tools: ['speaks'], per: '"for " + session', max: 100, per_seconds: 3600 }];
const [desk, browser] = await Promise.all([
  startDesk({ tools, config: { policy: { rules: RULES, budgets } } }),
  launchBrowser(),
]);
const send = async (name: string) => {
  const framing = {
    session_id: hostile('session'),
    tool_call_id: hostile('id'),
    attributes: { [hostile('attribute')]: hostile('fact') },
  };
  const args = {
    [hostile('key')]: hostile('value'),
    nested: [{ deep: hostile('deep') }],
    controls: 'a\0\r\u001b[2J\ud800',
  };
  return (await desk.bot.post('/execute', { name, arguments: args, ...framing })).body;
};
await desk.lead.approve((await send('held')).id, {
  remember: { scope: 'arguments', expires_seconds: 600, when: 'false' },
});
const waiting = await send('held');
await desk.bot.call('write_file', { path: 'a.txt', content: hostile('content') });
await send('lost');
const [spoken, unnamed] = [await send('speaks'), await send(hostile('name'))];
await desk.root.post('/keys', { name: hostile('principal') });
await desk.root.post('/pauses', { tool_name: 'calculate', reason: hostile('pause') });

const REQUEST = ['key', 'value', 'deep', 'session'].map(spelt);
const PAGES = {
  [`inbox/${waiting.id}`]: [
    ...REQUEST,
    ...['reason', 'preview', 'attribute', 'fact'].map(spelt),
    'a<U+0000><U+000D><U+001B>[2J<U+D800>',
  ],
  'inbox/unknown': [...REQUEST, spelt('error')],
  calls: ['name', 'session'].map(spelt),
  [`calls/${spoken.id}`]: [...REQUEST, ...['step', 'detail', 'output', 'id', 'attribute'].map(spelt)],
  [`calls/${unnamed.id}`]: [spelt('name')],
  [`conversation?${new URLSearchParams({ session_id: hostile('session') })}`]: ['session', 'output', 'name'].map(spelt),
  dashboard: ['Calls by outcome'],
  tools: [spelt('description')],
  'tools/speaks': [spelt('description')],
  arena: ['speaks'],
  audit: [spelt('name')],
  'audit?decisions=true': ['Approved', 'key<img src=x'],
  [`audit/${(await desk.events(spoken.id))[0].position}`]: REQUEST,
  budgets: ['for session<img src=x'],
  drafts: ['No drafts'],
  processes: ['None is running'],
  system: ['Running'],
  'admin/keys': [spelt('principal')],
  'admin/grants': [spelt('session')],
  'admin/pauses': [spelt('pause')],
  'admin/policy': ['Replay a draft'],
};

/** Calls `inspect` on every page, and on the inbox's dialogs. */
async function tour(context, options, inspect) {
  const opened = await openConsole(context, browser, { url: desk.url, ...options });
  const { page, main, go, rows, ready, dialog, escape } = opened;
  await inspect(page, 'sign-in');
  await signIn(page, KEYS.root);
  await rows.first().getByRole('checkbox').check();
  await rows.nth(1).getByRole('checkbox').check();
  await rows.first().getByRole('button').click();
  for (const key of 'derb') {
    await ready();
    await page.keyboard.press(key);
    await dialog.waitFor();
    await inspect(page, `dialog ${key}`);
    await escape();
  }
  for (const [path, texts] of Object.entries(PAGES)) {
    await go(path);
    for (const text of texts) await shows(main, text);
    await inspect(page, path);
  }
  return opened;
}

test('what an agent wrote is shown as text on every page, fits a phone, and loads nothing', async (context) => {
  const { requests, errors } = await tour(context, PHONE, async (page, where) => {
    const found = await page.evaluate(() => ({
      hidden: /[\u202e\u200b]/.test(document.body.textContent + document.title),
      markup: document.querySelectorAll('img[src=x], a[href="#"]').length,
      sideways: [...document.querySelectorAll('html, .scroller, .queue .rows, .banners, dialog, dialog .body')]
        .filter((element) => element.scrollWidth > Math.min(375, element.clientWidth))
        .map((element) => element.className),
    }));
    expect.soft(found, where).toEqual({ hidden: false, markup: 0, sideways: [] });
  });
  expect(requests.filter((url) => !url.startsWith(`${desk.url}/`))).toEqual([]);
  // A breach of the content security policy would be among these.
  expect(errors).toEqual([]);
});

test('axe finds nothing serious on any page, in either theme', async (context) => {
  await tour(context, {}, async (page, where) => {
    for (const colorScheme of ['light', 'dark']) {
      await page.emulateMedia({ colorScheme });
      const axe = new AxeBuilder({ page }).setLegacyMode().options({ resultTypes: ['violations'] });
      // Only colours differ between the themes.
      const { violations } = await (colorScheme === 'dark'
        ? axe.withRules(['color-contrast', 'link-in-text-block'])
        : axe
      ).analyze();
      const serious = violations.filter(({ impact }) => impact === 'serious' || impact === 'critical');
      expect
        .soft(
          serious.map(({ id, nodes }) => `${id}: ${nodes[0].html}`),
          `${where}, ${colorScheme}`,
        )
        .toEqual([]);
    }
  });
});

test('a long value says that it is folded, and unfolds', async (context) => {
  const { id } = await desk.bot.call(
    'speaks',
    { text: `${'word '.repeat(4000)}the end` },
    { 'toolbooth-session': 'long' },
  );
  const { main, button } = await openConsole(context, browser, { url: desk.url, key: KEYS.bot, at: `calls/${id}` });
  await button('Only the start is shown. Show all 20,007 characters').click();
  await shows(main, 'the end');
});
