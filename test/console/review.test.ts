import { mkdirSync, writeFileSync } from 'node:fs';
import { AxeBuilder } from '@axe-core/playwright';
import { beforeEach, expect, test } from 'vitest';
import { KEYS } from '../support/api.ts';
import { launchBrowser } from '../support/browser.ts';
import { openConsole, PHONE, shows } from '../support/console.ts';
import { numberedLines, type Reviews, startReviews } from '../support/review.ts';
import { needsSandbox } from '../support/workspace.ts';

const browser = await launchBrowser();
const open = (context, options = {}) => openConsole(context, browser, { url: server.url, key: KEYS.lead, ...options });
const entriesOf = async (within, name: string) =>
  (await within.getByRole('list', { name }).getByRole('listitem').allInnerTexts()).map((text) =>
    text.replace(/\s+/g, ' '),
  );
const tickOf = (within, name: string) => within.getByRole('checkbox', { name: new RegExp(`^Apply .*/${name}$`) });

let server: Reviews;
beforeEach(async (context) => {
  needsSandbox(context);
  server = await startReviews();
});

test('a draft is shown with its message, files, commands and diffs, and one key applies it', async (context) => {
  const draft = await server.usualDraft();
  await draft.askToApply('Tidy the app');
  const { request, decide, errors } = await open(context);
  await shows(request, '3 files changed');
  expect((await request.innerText()).split('Tidy the app')).toHaveLength(2);
  expect(await entriesOf(request, 'Files')).toEqual([
    `${draft.folder}/app.txt Changed +1 −1`,
    `${draft.folder}/notes.txt New +2 −0`,
    `${draft.folder}/old.txt Deleted +0 −1`,
  ]);
  expect(await entriesOf(request, 'Commands')).toEqual([
    `cd ${draft.folder}; exit 3 Exit 3`,
    `cd ${draft.folder}; rm old.txt Last part: exit 0`,
  ]);
  expect(await request.locator('.added').allInnerTexts()).toEqual(['+after', '+one', '+two']);
  expect(await request.locator('.removed').allInnerTexts()).toEqual(['-before', '-unused']);
  expect(await request.getByRole('button', { name: 'Remember' }).count()).toBe(0);
  await decide('a');
  await shows(request, 'It succeeded.');
  expect(['app.txt', 'notes.txt', 'old.txt'].map(draft.read)).toEqual(['keep\nafter\n', 'one\ntwo\n', undefined]);
  expect(errors).toEqual([]);
});

test('a file stays left out while another request is read, and so does one that the agent left out', async (context) => {
  const draft = await server.usualDraft();
  const id = await draft.askToApply('First', { except: [`${draft.folder}/old.txt`] });
  await (await server.usualDraft()).askToApply('Second');
  const { page, request, decide } = await open(context);
  await tickOf(request, 'notes.txt').uncheck();
  await page.keyboard.press('j');
  await shows(request, 'Second');
  await page.keyboard.press('k');
  await shows(request, 'Approve 1 of 2 files');
  await decide('a');
  expect((await server.bot.outcome(id)).status).toBe('succeeded');
  expect(['app.txt', 'notes.txt', 'old.txt'].map(draft.read)).toEqual(['keep\nafter\n', undefined, 'unused\n']);
});

test('leaving every file out cannot be approved, and an edit does not bring a file back', async (context) => {
  const draft = await server.usualDraft();
  const id = await draft.askToApply('Tidy');
  const { request, button, decide, dialog } = await open(context);
  for (const name of ['app.txt', 'notes.txt', 'old.txt']) await button(`Leave out ${draft.folder}/${name}`).click();
  await shows(request, 'Every file is left out');
  expect(await button('Approve 0 of 3 files').getAttribute('aria-disabled')).toBe('true');
  await button(`Put back ${draft.folder}/notes.txt`).click();
  await decide('e');
  await dialog.getByLabel('message').fill('Only the notes');
  await button('Approve with changes').click();
  expect((await server.bot.outcome(id)).status).toBe('succeeded');
  expect(['app.txt', 'notes.txt', 'old.txt'].map(draft.read)).toEqual(['keep\nbefore\n', 'one\ntwo\n', 'unused\n']);
});

test('unticking a folder unticks the files in it, and ticking one of those puts the folder back', async (context) => {
  const draft = server.newDraft();
  mkdirSync(draft.real('bin'), 0o755);
  await draft.run('chmod 700 bin; echo a > bin/a; echo b > bin/b; echo c > binder');
  const id = await draft.askToApply('Close the folder');
  const { request, decide } = await open(context);
  await tickOf(request, 'bin').uncheck();
  await shows(request, 'Approve 1 of 4 files');
  await tickOf(request, 'bin/a').check();
  await shows(request, 'Approve 3 of 4 files');
  await decide('a');
  await server.bot.outcome(id);
  expect(['bin/a', 'bin/b', 'binder'].map(draft.read)).toEqual(['a\n', undefined, 'c\n']);
});

test('a review with all of its diffs is not called cut, though its plain text was', async (context) => {
  const id = await (await server.usualDraft()).askToApply('word '.repeat(1000));
  expect((await server.lead.get(`/approvals/${id}`)).body.preview.truncated).toBe(true);
  const { request } = await open(context);
  await shows(request, '+after');
  expect(await request.innerText()).not.toContain('not shown');
});

test('a diff that did not fit is read whole, a part at a time', async (context) => {
  const draft = server.newDraft();
  await draft.write('long.txt', numberedLines(4500));
  await draft.askToApply('Add a long file');
  const { page, request, button } = await open(context);
  await shows(request, 'Part of this preview is not shown');
  await shows(request.locator('.file-diff'), 'Too long');
  await page.keyboard.press('w');
  const read = [];
  for (const part of [1, 2, 3]) {
    await shows(request, `Part ${part} of 3`);
    read.push(...(await request.locator('.added').allTextContents()));
    if (part < 3) await button('Next').click();
  }
  expect(read.map((line) => `${line.slice(1)}\n`).join('')).toBe(numberedLines(4500));
  expect(await request.innerText()).not.toContain('not shown');
});

test('a stale request says why it cannot be read whole', async (context) => {
  const draft = server.newDraft();
  await draft.write('long.txt', numberedLines(900));
  const id = await draft.askToApply('Add a long file');
  await draft.write('long.txt', numberedLines(901));
  const { request, button } = await open(context);
  await button('Read it whole').click();
  const { body } = await server.lead.get(`/approvals/${id}/preview`);
  expect(body.code).toBe('stale_approval');
  await shows(request.getByRole('alert'), body.detail);
});

test('a long command that asks for the network is read whole, beside changes that cannot be left out', async (context) => {
  const draft = await server.usualDraft();
  await draft.askForNetwork(`echo ${'word '.repeat(1000)}the end`);
  const { request, button } = await open(context);
  await shows(request, '3 files changed');
  const command = request.locator('.kind-shell');
  expect(await command.innerText()).not.toContain('the end');
  await button('Read it whole').click();
  await shows(command, 'the end');
  await shows(request, '+after');
  expect(await request.getByRole('checkbox').count()).toBe(0);
  expect(await request.getByRole('button', { name: /Leave out|Remember/ }).count()).toBe(0);
});

test('deciding several keeps files left out, and skips a request that is not shown in full', async (context) => {
  const [short, long] = [await server.usualDraft(), server.newDraft()];
  await long.write('long.txt', numberedLines(900));
  const ids = [await short.askToApply('Short'), await long.askToApply('Long')];
  const { page, request, dialog, button, readAll } = await open(context);
  await tickOf(request, 'old.txt').uncheck();
  for (const key of 'xjxb') await page.keyboard.press(key);
  await shows(dialog, '+after');
  await tickOf(dialog, 'notes.txt').uncheck();
  await readAll();
  await button('Approve 1').click();
  await shows(dialog, 'Skipped. It is too long to show in full here.');
  await server.bot.outcome(ids[0]);
  expect(['app.txt', 'notes.txt', 'old.txt'].map(short.read)).toEqual(['keep\nafter\n', undefined, 'unused\n']);
  expect((await server.lead.get(`/approvals/${ids[1]}`)).body.status).toBe('pending');
});

test('a review of odd files shows them as text, fits a phone, and passes axe in either theme', async (context) => {
  const markup = `<img src=x onerror=alert(1)>\u202e${'W'.repeat(120)}`;
  const draft = server.newDraft();
  writeFileSync(draft.real('run.sh'), 'true\n');
  await draft.write(markup, markup);
  await draft.write('long.txt', numberedLines(2500));
  await draft.run(`chmod +x run.sh; ln -s run.sh link; printf '\\0\\1' > image.bin\n# ${markup}`);
  const id = await draft.askToApply(markup);
  const { page, request, rows, button, errors } = await open(context, PHONE);
  await rows.first().getByRole('button').click();
  await button('Read it whole').click();
  await shows(request, 'Part 1 of 2');
  await button('Next').click();
  await button('Show the whole command').click();
  await request.getByRole('checkbox', { name: /img src/ }).uncheck();
  const notes = (await server.lead.get(`/approvals/${id}`)).body.preview.draft.files.flatMap((file) => file.notes);
  for (const text of ['New link', 'New binary', 'Mode', '+<img src=x onerror=alert(1)><U+202E>', ...notes])
    await shows(request, text);
  const found = await page.evaluate(() => ({
    hidden: document.body.textContent.includes('\u202e'),
    markup: document.querySelectorAll('img[src=x]').length,
    sideways: [...document.querySelectorAll('html, .scroller, .preview, .decide')]
      .filter((element) => element.scrollWidth > Math.min(375, element.clientWidth))
      .map((element) => element.className),
  }));
  expect(found).toEqual({ hidden: false, markup: 0, sideways: [] });
  for (const colorScheme of ['light', 'dark']) {
    await page.emulateMedia({ colorScheme });
    const axe = new AxeBuilder({ page })
      .setLegacyMode()
      .include('.request')
      .options({ resultTypes: ['violations'] });
    expect((await axe.analyze()).violations.map(({ id: rule, nodes }) => `${rule}: ${nodes[0].html}`)).toEqual([]);
  }
  await button('Approve 4 of 5 files').click();
  expect((await server.bot.outcome(id)).status).toBe('succeeded');
  expect([draft.read(markup), draft.read('link')]).toEqual([undefined, 'true\n']);
  // A breach of the content security policy would be among these.
  expect(errors).toEqual([]);
});
