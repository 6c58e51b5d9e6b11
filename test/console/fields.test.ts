import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { AxeBuilder } from '@axe-core/playwright';
import { expect, test } from 'vitest';
import { KEYS } from '../support/api.ts';
import { launchBrowser } from '../support/browser.ts';
import { openConsole, shows } from '../support/console.ts';
import { sqlitePets } from '../support/databases.ts';
import { emailAt } from '../support/messages.ts';
import { startServer } from '../support/server.ts';
import { mailServer, service } from '../support/services.ts';
import { echoTool } from '../support/tools.ts';
import { listed, scripted } from '../support/upstream.ts';

// Forms that are made from real tools' schemas, to run a call and to edit a request.

const address = {
  type: 'object',
  properties: { city: { type: 'string' }, zip: { type: 'string', minLength: 4 } },
  required: ['city'],
};
const ship = echoTool('ship', {
  type: 'object',
  $defs: { address },
  properties: {
    token: { type: 'string', secret: true },
    note: { type: ['string', 'null'] },
    speed: { anyOf: [{ enum: ['slow', 'fast'] }, { type: 'null' }] },
    insured: { type: ['boolean', 'null'] },
    to: { $ref: '#/$defs/address' },
    from: { $ref: '#/$defs/address' },
    lines: {
      type: 'array',
      items: {
        type: 'object',
        properties: { sku: { type: 'string' }, count: { type: 'integer', minimum: 1 } },
        required: ['sku', 'count'],
      },
    },
    labels: { type: 'object', additionalProperties: { type: 'number' } },
  },
  required: ['token', 'to', 'lines'],
});
const secret = { type: 'string', secret: true };
const wire = echoTool(
  'wire',
  {
    type: 'object',
    properties: {
      memo: { type: ['string', 'null'] },
      pin: secret,
      word: { type: 'string', writeOnly: true, format: 'password' },
      headers: { type: 'object', additionalProperties: secret },
      users: { type: 'array', items: { type: 'object', properties: { name: { type: 'string' }, code: secret } } },
    },
    required: ['pin'],
  },
  { risk: 'caution' },
);
const ticket = {
  type: 'object',
  definitions: {
    person: {
      type: 'object',
      properties: { name: { type: 'string' }, email: { type: ['string', 'null'] } },
      required: ['name'],
    },
  },
  properties: { title: { type: 'string' }, assignee: { $ref: '#/definitions/person' } },
  required: ['title', 'assignee'],
};
const [browser, smtp, site] = await Promise.all([launchBrowser(), mailServer(), service(() => ({ body: 'thanks' }))]);
const server = await startServer({
  tools: [ship.definition, wire.definition],
  config: {
    ...emailAt(smtp.url),
    upstreams: scripted({ tools: [listed('file_ticket', { inputSchema: ticket })] }, { risk: 'caution' }).upstreams,
    databases: sqlitePets().databases,
    network: { allow_private: [new URL(site.url).host] },
  },
});
const open = (context, at, key = KEYS.root) => openConsole(context, browser, { url: server.url, key, at });

test('secret, nullable, referred, nested and listed arguments have fields of their own, with their faults beside them', async (context) => {
  const { page, main, button, errors } = await open(context, 'tools/ship');
  const group = (name: string) => page.getByRole('group', { name });
  const faultOf = (field) =>
    field.evaluate(
      (each) => each.ariaInvalid === 'true' && document.getElementById(each.getAttribute('aria-describedby')).innerText,
    );
  await page.getByLabel('token').fill('the-token-of-the-form');
  expect([await page.getByLabel('token').getAttribute('type'), await main.locator('textarea').count()]).toEqual([
    'password',
    0,
  ]);
  await page.getByLabel('Null: note').check();
  await page.getByLabel('speed').selectOption({ label: 'null' });
  await page.getByLabel('insured').selectOption({ label: 'false' });
  await group('to').getByLabel('city').fill('Oslo');
  await group('to').getByLabel('zip').fill('1');
  for (const sku of ['slip', 'tea']) {
    await button('Add an item: lines').click();
    await page.getByLabel('sku').last().fill(sku);
  }
  await button('Remove: lines[0]').click();
  await page.getByLabel('count').fill('two');
  await button('Fill in: labels').click();
  await page.getByLabel('Name of a new field: labels').fill('weight');
  await page.keyboard.press('Enter');
  await page.getByLabel('weight', { exact: true }).fill('1.5');

  await button('Run').click();
  await expect.poll(() => faultOf(page.getByLabel('count'))).toBe('write a number, such as 12 or 0.5.');
  await page.getByLabel('count').fill('0');
  await button('Run').click();
  await expect.poll(() => faultOf(page.getByLabel('count'))).toContain('at least 1');
  expect([await faultOf(page.getByLabel('zip')), await faultOf(page.getByLabel('city'))]).toEqual([
    expect.stringContaining('at least 4'),
    false,
  ]);
  expect((await new AxeBuilder({ page }).setLegacyMode().include('form').analyze()).violations).toEqual([]);
  await page.getByLabel('count').fill('2');
  await page.getByLabel('zip').fill('');
  await button('Run').click();
  await shows(main, 'Succeeded');
  expect(ship.runs).toEqual([
    {
      token: 'the-token-of-the-form',
      note: null,
      speed: null,
      insured: false,
      to: { city: 'Oslo' },
      lines: [{ sku: 'tea', count: 2 }],
      labels: { weight: 1.5 },
    },
  ]);
  expect(errors).toEqual([]);
});

test('a path is one line, and CRLF and Persian text are edited as text', async (context) => {
  const { id } = await server.bot.call('write_file', { path: 'fa.txt', content: 'می\u200cخواهم\r\nدوم\r\n' });
  const { page, dialog, decide } = await open(context, `inbox/${id}`, KEYS.lead);
  await decide('e');
  const content = dialog.getByLabel('content');
  expect(await content.inputValue()).toBe('می\u200cخواهم\nدوم\n');
  await content.press('Control+End');
  await page.keyboard.type('سوم\n');
  await dialog.getByLabel('path').fill('a');
  await page.keyboard.press('Enter');
  await page.keyboard.type('.txt');
  await page.keyboard.press('Control+Enter');
  expect((await server.bot.outcome(id)).status).toBe('succeeded');
  expect(readFileSync(join(server.site.workspace, 'a.txt'), 'utf8')).toBe('می\u200cخواهم\r\nدوم\r\nسوم\r\n');
});

test('a one-line field grows for pasted lines, which it would otherwise join', async (context) => {
  const { page, button, main } = await open(context, 'tools/ship');
  await page.getByLabel('note optional').evaluate((field) => {
    const clipboardData = new DataTransfer();
    clipboardData.setData('text', 'one\r\ntwo');
    field.dispatchEvent(new ClipboardEvent('paste', { clipboardData, bubbles: true, cancelable: true }));
  });
  await page.keyboard.type('!');
  await button('Run').click();
  await shows(main, 'Succeeded');
  expect(ship.runs.at(-1).note).toBe('one\ntwo!');
});

test('an edit sends the secrets that its form shows as unchanged, whatever was emptied or reloaded on the way', async (context) => {
  const given = { memo: 'm', pin: 'the-first-pin', word: 'plain', headers: { Token: 'the-header-token' } };
  const { id } = await server.bot.call('wire', given);
  const { page, dialog, decide, escape, button } = await open(context, `inbox/${id}`, KEYS.lead);
  await decide('e');
  expect(await button('Remove: headers.Token').count()).toBe(0);
  await dialog.getByLabel('pin secret').fill('a slip');
  await button('Edit as JSON').click();
  await shows(dialog, 'the secret that you typed would show');
  await escape();
  await decide('e');
  await dialog.getByLabel('pin secret').fill('');
  await dialog.getByLabel('memo optional').fill('typed');
  await dialog.getByLabel('Null: memo').check();
  await dialog.getByLabel('Null: memo').uncheck();
  await button('Edit as JSON').click();
  const json = dialog.getByLabel('Arguments as JSON');
  await json.fill((await json.inputValue()).replace('typed', 'typed twice').replace('[redacted]', 'the-typed-pin'));

  await page.addInitScript(() => (window.stored = JSON.stringify(sessionStorage)));
  await page.reload();
  await decide('e');
  expect(await dialog.getByLabel('pin secret').getAttribute('placeholder')).toBe('Unchanged');
  expect(await page.evaluate('stored')).not.toContain('the-typed-pin');
  await button('Approve with changes').click();
  await expect.poll(() => wire.runs.at(-1)).toEqual({ ...given, memo: 'typed twice' });
});

test('a secret that an edit has made uncertain is asked for at its field', async (context) => {
  const users = ['one', 'two'].map((name) => ({ name, code: `the-code-of-${name}` }));
  const { id } = await server.bot.call('wire', { pin: 'the-first-pin', users });
  const { page, dialog, decide, button } = await open(context, `inbox/${id}`, KEYS.lead);
  await decide('e');
  await dialog.getByLabel('name optional').last().fill('three');
  await button('Remove: users[0]').click();
  await page.keyboard.press('Control+Enter');
  await expect.poll(() => dialog.getByLabel('code secret').getAttribute('aria-invalid')).toBe('true');
  await server.deputy.post(`/approvals/${id}/deny`);
  await shows(dialog, 'Denied by deputy meanwhile.');
});

test('a verdict says so once the arguments beside it have changed', async (context) => {
  const { page, main, button } = await open(context, 'tools/calculate');
  await page.getByLabel('expression').fill('1');
  await button('Check policy').click();
  await shows(main, 'Allow');
  const notice = main.getByText('before your last change');
  await page.getByLabel('expression').fill('2');
  await notice.waitFor();
  await button('Check policy').click();
  await notice.waitFor({ state: 'detached' });
});

const JOBS = {
  up_file_ticket: {
    async fill(page) {
      await page.getByLabel('title').fill('Printer');
      await page.getByLabel('name', { exact: true }).fill('first line');
      await page.getByLabel('Null: assignee.email').check();
    },
    shown: ['Printer', '"email": null'],
    edit: ['name', 'second line'],
    done: (call) => expect(call.output).toContain('{"title":"Printer","assignee":{"name":"second line","email":null}}'),
  },
  query_database: {
    async fill(page) {
      await page.getByLabel('sql').fill('UPDATE pets SET age = age + 1');
      await page.getByLabel('write').selectOption({ label: 'true' });
    },
    shown: ['SQL', 'Write to', 'UPDATE pets SET age = age + 1'],
    edit: ['sql', 'UPDATE pets SET age = age + 1 WHERE id = 1'],
    done: async () =>
      expect((await server.bot.call('query_database', { sql: 'SELECT age FROM pets ORDER BY id' })).output).toMatch(
        /6\D+2\D+9/,
      ),
  },
  call_api: {
    async fill(page) {
      await page.getByLabel('url').fill(`${site.url}/orders`);
      await page.getByLabel('method').selectOption({ label: 'POST' });
      await page.getByRole('button', { name: 'Fill in: headers' }).click();
      await page.getByLabel('Name of a new field: headers').fill('X-Shop');
      await page.keyboard.press('Enter');
      await page.getByRole('textbox', { name: 'X-Shop' }).fill('north');
      await page.getByRole('textbox', { name: 'body' }).fill('one tea');
    },
    shown: ['HTTP request', `POST ${site.url}/orders`, 'north', 'one tea'],
    edit: ['body', 'two teas'],
    done: () =>
      expect(site.requests).toMatchObject([{ method: 'POST', raw: 'two teas', headers: { 'x-shop': 'north' } }]),
  },
  send_email: {
    async fill(page) {
      await page.getByRole('textbox', { name: /^to/ }).fill('ann@example.com');
      await page.getByLabel('subject').fill('Your order');
      await page.getByLabel('body').fill('It is late.\nSorry.');
    },
    shown: ['Message', 'To: ann@example.com\nSubject: Your order', 'It is late.\nSorry.'],
    edit: ['subject', 'Your late order'],
    done: () =>
      expect(smtp.mails).toMatchObject([
        { to: ['ann@example.com'], raw: expect.stringContaining('Subject: Your late order') },
      ]),
  },
};

test.for(Object.entries(JOBS))(
  '%s is run from its form, previewed, and edited in the same fields',
  async ([name, job], context) => {
    const agent = await open(context, `tools/${name}`, KEYS.bot);
    await job.fill(agent.page);
    await agent.button('Run').click();
    await shows(agent.main, 'It is waiting in the inbox');
    const { id } = (await server.lead.get(`/approvals?tool_name=${name}`)).body.approvals[0];
    const { request, dialog, decide, button, errors } = await open(context, `inbox/${id}`, KEYS.lead);
    for (const text of job.shown) await shows(request, text);
    await decide('e');
    await dialog.getByRole('textbox', { name: new RegExp(`^${job.edit[0]}\\b`) }).fill(job.edit[1]);
    await button('Approve with changes').click();
    await shows(request, 'What lead changed');
    if ((await server.lead.get(`/approvals/${id}`)).body.status === 'pending') {
      await button('I have read it').click();
      await decide('a');
    }
    await shows(agent.main, 'Succeeded');
    await job.done(await server.bot.outcome(id));
    expect(errors).toEqual([]);
  },
);
