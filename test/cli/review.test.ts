import { beforeEach, expect, test } from 'vitest';
import { KEYS } from '../support/api.ts';
import { toolbooth } from '../support/process.ts';
import { numberedLines, type Reviews, startReviews } from '../support/review.ts';
import { inTerminal } from '../support/terminal.ts';
import { needsSandbox } from '../support/workspace.ts';

const env = () => ({ TOOLBOOTH_URL: server.url, TOOLBOOTH_KEY: KEYS.lead });
const approvals = (...args: string[]) => toolbooth(['approvals', ...args], server.site.root, env()).exited;
const startWatch = () => inTerminal(['approvals', 'watch'], server.site.root, env());
const QUESTION = /Approve .*\? .*uit /;
const MORE = /back to the question/;
const NAMES = ['app.txt', 'notes.txt', 'old.txt'];

let server: Reviews;
beforeEach(async (context) => {
  needsSandbox(context);
  server = await startReviews();
});

test('show has the message once, then the files, the diffs and the commands', async () => {
  const draft = await server.usualDraft();
  const { stdout } = await approvals('show', await draft.askToApply('Tidy the app'));
  expect(stdout.slice(stdout.indexOf('  Message')).replaceAll(draft.folder, 'job')).toMatchInlineSnapshot(`
    "  Message
      │ Tidy the app
      3 files changed  +3 -2
        1  changed  job/app.txt  +1 -1
        2  new      job/notes.txt  +2 -0
        3  deleted  job/old.txt  +0 -1
      Diff 1  job/app.txt  +1 -1
      │ @@ -1,2 +1,2 @@
      │  keep
      │ -before
      │ +after
      Diff 2  job/notes.txt  +2 -0
      │ @@ -0,0 +1,2 @@
      │ +one
      │ +two
      Diff 3  job/old.txt  +0 -1
      │ @@ -1,1 +0,0 @@
      │ -unused
      2 commands ran in the draft
        exit 3             │ cd job; exit 3
        last part: exit 0  │ cd job; rm old.txt
    "
  `);
  expect(stdout.split('Tidy the app')).toHaveLength(2);
});

test('a command that asks for the network is shown after the changes, which cannot be left out', async () => {
  const draft = await server.usualDraft();
  const id = await draft.askForNetwork('echo fetched');
  expect((await approvals('show', id)).stdout).toMatch(/3 files changed[^]*│ \+after[^]*Preview\n[^]*│ echo fetched/);
  const { code, stderr } = await approvals('approve', id, '--except', `${draft.folder}/app.txt`);
  expect([code, stderr]).toEqual([2, expect.stringContaining('is for a request that applies a draft')]);
});

test('--except leaves out files and folders, beside what the agent left out', async () => {
  const draft = await server.usualDraft();
  await draft.run('mkdir tmp; echo a > tmp/a; echo b > tmp/b; echo c > tmpfile');
  const id = await draft.askToApply('Tidy', { except: [`${draft.folder}/old.txt`] });
  const flags = ['notes.txt', 'tmp/'].flatMap((name) => ['--except', `${draft.folder}/${name}`]);
  expect(await approvals('approve', id, ...flags)).toMatchObject({ code: 0 });
  expect(NAMES.map(draft.read)).toEqual(['keep\nafter\n', undefined, 'unused\n']);
  expect(['tmp/a', 'tmp/b', 'tmpfile'].map(draft.read)).toEqual([undefined, undefined, 'c\n']);
  expect((await approvals('approve', id, ...flags)).stderr).toContain('lead approved it first');
});

test('--except approves nothing if a path is mistyped, if no file is left, or with --args', async () => {
  const draft = await server.usualDraft();
  const id = await draft.askToApply('Tidy');
  for (const [complaint, ...flags] of [
    [`${draft.folder}/notes.txt`, `${draft.folder}/note.txt`],
    ['leaves out every file', draft.folder],
    ['cannot be used with', `${draft.folder}/app.txt`, '--args', '{"message":"Tidy"}'],
  ]) {
    const { code, stderr } = await approvals('approve', id, '--except', ...flags);
    expect([code, stderr]).toEqual([2, expect.stringContaining(complaint)]);
  }
  expect((await server.lead.get(`/approvals/${id}`)).body).toMatchObject({ status: 'pending', revision: 1 });
});

test('show says that a preview was cut, and --whole prints all of it', async () => {
  const draft = server.newDraft();
  await draft.write('long.txt', numberedLines(900));
  const id = await draft.askToApply('Add a long file');
  const [cut, whole] = await Promise.all([approvals('show', id), approvals('show', id, '--whole')]);
  expect(cut.stdout).toMatch(new RegExp(`too long to include[^]*approvals show ${id} --whole`));
  expect(whole.stdout).toContain(numberedLines(900).replace(/^line/gm, '  │ +line'));
  expect(whole.stdout).not.toContain('--whole');
});

test('--whole also prints a long write that is in no draft', async () => {
  const plain = await startReviews({ drafts: { enabled: false } });
  const { id } = await plain.bot.call('write_file', { path: 'long.txt', content: numberedLines(900) });
  const { stdout } = await approvals('show', id, '--whole', '--server', plain.url);
  expect(stdout).toMatch(/│ \+line 900\n$/);
});

test('watch leaves out the files whose numbers are given', async () => {
  const draft = await server.usualDraft();
  const id = await draft.askToApply('Tidy');
  const watch = startWatch();
  await watch.shows(QUESTION);
  watch.type('l');
  await watch.shows(/nothing\): /);
  watch.type('4\r');
  await watch.shows(/Give numbers from 1 to 3\.[^]*nothing\): /);
  watch.type('1-3\r');
  await watch.shows(/leaves out every file[^]*nothing\): /);
  watch.type('2, 3\r');
  expect(await watch.shows(QUESTION)).toMatch(/Left out .*notes\.txt\n +Left out .*old\.txt[^]*Approve 1 of 3 files/);
  watch.type('y');
  expect((await server.bot.outcome(id)).status).toBe('succeeded');
  expect(NAMES.map(draft.read)).toEqual(['keep\nafter\n', undefined, 'unused\n']);
});

test('watch says that leaving out a folder leaves out the files in it', async () => {
  const draft = server.newDraft();
  await draft.run('mkdir -m 700 bin; echo a > bin/a; echo c > binder');
  const id = await draft.askToApply('Add a private folder');
  const watch = startWatch();
  await watch.shows(QUESTION);
  watch.type('l');
  await watch.shows(/nothing\): /);
  watch.type('1\r');
  expect(await watch.shows(QUESTION)).toMatch(/Left out .*bin\/a[^]*Approve 1 of 3 files/);
  watch.type('y');
  await server.bot.outcome(id);
  expect(['bin/a', 'binder'].map(draft.read)).toEqual([undefined, 'c\n']);
});

test('watch pages through the whole preview, where no key is an answer', async () => {
  const draft = server.newDraft();
  await draft.write('a.txt', numberedLines(900));
  await draft.write('b.txt', 'the last file\n');
  const id = await draft.askToApply('Add a long file');
  const watch = startWatch();
  expect(await watch.shows(QUESTION)).toContain('Press w to read it whole');
  watch.type('w');
  expect(await watch.shows(MORE)).toContain('+line 1\n');
  watch.type(' ');
  expect(await watch.shows(MORE)).toContain('+line 30\n');
  watch.type('f');
  expect(await watch.shows(QUESTION)).toMatch(/^[^@]*b\.txt[^]*\+the last file/);
  watch.type('w');
  await watch.shows(MORE);
  watch.type('y');
  await server.deputy.post(`/approvals/${id}/deny`);
  await watch.shows(/deputy denied it before you answered/);
  expect(draft.read('b.txt')).toBeUndefined();
});
