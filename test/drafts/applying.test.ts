import { appendFileSync, readFileSync, renameSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, describe, expect, test } from 'vitest';
import { sessionOn, treeOf, withDrafts } from '../support/drafts.ts';
import { contents, git, needsSandbox, plant, refusal } from '../support/workspace.ts';

beforeEach(needsSandbox);

const FILES = { 'a.txt': 'one\ntwo\n', 'b.txt': 'bee\n', 'dir/c.txt': 'see\n' };
const STALE = { status: 'failed', error_code: 'stale_approval' };
const pathsIn = (approval) => approval.preview.draft.files.map(({ path }) => path);

describe('the preview', () => {
  test('has the message, each kind of change, and the commands with their exit codes', async () => {
    const { call, sh, propose } = await withDrafts({
      ...FILES,
      'crlf.txt': 'a\r\nb\r\n',
      'old.txt': Buffer.from([0xe9, 10]),
    });
    await sh(
      String.raw`sed -i s/two/2/ a.txt; chmod 755 b.txt; rm -r dir; echo file > dir; ln -s /etc/hosts link; printf '\0\1\2\0\3\4\5' > blob
      sed -i 's/\r//' crlf.txt; printf '\xe8\n' > old.txt; touch $'odd\n\xff'`,
    );
    await call('execute_shell', { command: 'exit 3' });
    const { preview, risk } = await propose({ message: 'Tidy up\nApply 0 files' });
    const [, binary] = preview.draft.files.find(({ path }) => path === 'blob').notes[0].split(', with');
    expect(binary).toMatch(/SHA-256 [\da-f]{64}/);
    expect(preview.draft.files).toMatchObject([
      { path: 'a.txt', change: 'changed', added: 1, removed: 1, diff: '@@ -1,2 +1,2 @@\n one\n-two\n+2\n' },
      { path: 'b.txt', change: 'mode', notes: ['Its mode changes from 644 to 755.'], diff: '' },
      { path: 'blob', change: 'new', type: 'binary' },
      { path: 'crlf.txt', change: 'changed', notes: ['The line ends change from CRLF to LF.'] },
      { path: 'dir', change: 'changed', notes: ['It was a folder, and becomes a text file.'], added: 1 },
      { path: 'dir/c.txt', change: 'deleted', removed: 1 },
      { path: 'link', type: 'link', notes: ['It leads to /etc/hosts, outside the workspace.'] },
      { path: String.raw`"odd\012\377"`, change: 'new' },
      { path: 'old.txt', diff: '@@ -1,1 +1,1 @@\n-é\n+è\n' },
    ]);
    expect(preview.draft.commands.map(({ exit_code: code }) => code)).toEqual([0, 3]);
    expect([risk, preview.draft.message]).toEqual(['dangerous', 'Tidy up\nApply 0 files']);
    expect(preview.text).toContain('The agent says:\n  Tidy up\n    Apply 0 files');
    expect(preview.text).toContain('--- a/a.txt\n+++ b/a.txt\n@@');
  });

  test('tells a command that succeeded from one that hides a failure, and from one that was stopped', async () => {
    const { ok, sh, propose } = await withDrafts(FILES);
    await sh('cd dir && touch new');
    await sh('false | tail');
    await ok('execute_shell', { command: 'true | false' });
    const { data } = await ok('execute_shell', { command: 'echo up && sleep 600', background: true });
    await ok('read_process', { process_id: data.process_id, wait: 10 });
    await ok('stop_process', { process_id: data.process_id });
    expect((await propose()).preview.text.match(/^ {2}\[.*/gm)).toEqual([
      '  [exit 0] cd dir && touch new',
      '  [last part: exit 0] false | tail',
      '  [exit 1] true | false',
      '  [stopped, exit 137] echo up && sleep 600',
    ]);
  });

  test('shows a moved file by how it differs, in a patch that git can apply', async () => {
    const lines = (word: string) => Array.from({ length: 20 }, (_, at) => `${word} ${at}\n`).join('');
    const files = {
      'old/same.txt': lines('same'),
      'old/edited.txt': lines('line'),
      'old/other.txt': lines('before'),
      'z.txt': 'z\n',
    };
    const { server, root, sh, propose } = await withDrafts(files);
    await sh(
      'mv old new; sed -i "s/line 7$/hidden/" new/edited.txt; sed -i s/before/after/ new/other.txt; echo 2 >> z.txt',
    );
    const { id, preview } = await propose();
    expect(
      preview.draft.files.map(({ path, moved_from: from, added, removed }) => [path, from, added, removed]),
    ).toEqual([
      ['new/edited.txt', 'old/edited.txt', 1, 1],
      ['new/other.txt', undefined, 20, 0],
      ['new/same.txt', 'old/same.txt', 0, 0],
      ['old/edited.txt', undefined, 0, 0],
      ['old/other.txt', undefined, 0, 20],
      ['old/same.txt', undefined, 0, 0],
      ['z.txt', undefined, 1, 0],
    ]);
    const copy = join(server.site.root, 'copy');
    plant(copy, { ...files, '../review.patch': preview.text });
    git(copy, 'apply', '../review.patch');
    await server.lead.approve(id);
    expect(contents(root)).toEqual(contents(copy));
  });

  test('counts what git ignores, and that is never applied, unless git tracks it', async () => {
    const { root, call, sh, propose, server } = await withDrafts({
      ...FILES,
      '.gitignore': '*.log\nbuild/\n',
      'kept.log': 'k',
      'dir/own.log': 'own',
    });
    git(root, 'init', '-q');
    git(root, 'add', '-f', 'kept.log');
    await sh('mkdir -p build/deep logs; touch build/deep/x logs/run.log');
    expect(await call('apply_draft', { message: 'x' })).toMatchObject(
      refusal('nothing to apply. Never applied, 2 paths'),
    );
    await sh('echo 2 >> kept.log; rm -r dir');
    const approval = await propose();
    expect(pathsIn(approval)).toEqual(['dir/c.txt', 'kept.log']);
    expect(approval.preview.draft.notes).toEqual([
      'Never applied, 3 paths that git ignores: build, dir/own.log, logs/run.log.',
    ]);
    await server.lead.approve(approval.id);
    expect(Object.keys(treeOf(root)).filter((path) => !path.startsWith('.git'))).toEqual([
      'a.txt',
      'b.txt',
      'dir',
      'dir/own.log',
      'kept.log',
    ]);
  });

  test('that is too long to store can be read whole, for as long as it is true', async () => {
    const { server, sh, propose } = await withDrafts(FILES, { limits: { preview_characters: 500 } });
    await sh('seq 1000 > long.txt; echo 3 >> a.txt; echo z > z.txt');
    const { id, preview } = await propose();
    expect(preview).toMatchObject({
      truncated: true,
      draft: { files: [{ added: 1 }, { added: 1000, diff: null }, { added: 1 }] },
    });
    const whole = (await server.lead.get(`/approvals/${id}/preview`)).body;
    expect([whole.truncated, whole.text.includes('+1000\n'), whole.draft.files[1].diff.endsWith('+1000\n')]).toEqual([
      undefined,
      true,
      true,
    ]);
    expect((await server.bot.get(`/approvals/${id}/preview`)).status).toBe(403);
    await sh('echo 1001 >> long.txt');
    expect((await server.lead.get(`/approvals/${id}/preview`)).body.code).toBe('stale_approval');
  });

  test('is refused at once if it has too many files or too much text', async () => {
    const { call, sh } = await withDrafts(FILES, { drafts: { files: 3, review_mb: 1 } });
    await sh('touch 1 2 3; seq 400000 > long');
    expect(await call('apply_draft', { message: 'x' })).toMatchObject(refusal('drafts.files'));
    expect(await call('apply_draft', { message: 'x', paths: ['long'] })).toMatchObject(refusal('drafts.review_mb'));
    expect((await call('draft_status', { paths: ['long'] })).output).toContain('Its diff is left out');
  });
});

describe('leaving files out', () => {
  test('an approver does so in the one approval, and the rest stays in the draft', async () => {
    const { server, root, sh, propose, changes, apply } = await withDrafts(FILES);
    await sh(String.raw`echo 3 >> a.txt; rm -r dir; mkdir -p new/deep; touch new/deep/x $'\xff'`);
    const { id, arguments: args } = await propose();
    const except = ['dir/c.txt', 'new/deep/x', String.raw`"\377"`];
    const applied = await server.lead.approve(id, { arguments: { ...args, except } });
    expect(applied).toMatchObject({ status: 'succeeded', data: { applied: [{ path: 'a.txt' }], remaining: except } });
    expect(Object.keys(treeOf(root))).toEqual(['a.txt', 'b.txt', 'dir', 'dir/c.txt']);
    expect(await changes()).toHaveLength(3);
    await apply({ paths: ['new/deep/x'] });
    expect(contents(root)).toEqual({ ...FILES, 'a.txt': 'one\ntwo\n3\n', 'new/deep/x': '' });
  });

  test('leaving out the new half of a move makes the other a deletion, which needs its own approval', async () => {
    const { server, root, sh, propose } = await withDrafts(FILES);
    await sh('mv a.txt moved.txt');
    const { id, arguments: args } = await propose();
    const edited = await server.lead.approve(id, { arguments: { ...args, except: ['moved.txt'] } });
    expect([edited.metadata, contents(root)]).toEqual([{ needs_review: true }, FILES]);
  });

  test('an edit that takes in a file which was not shown is no approval', async () => {
    const { server, root, sh, propose } = await withDrafts(FILES);
    await sh('echo 3 >> a.txt; echo unseen > b.txt');
    const { id } = await propose({ paths: ['a.txt'] });
    expect(await server.lead.approve(id, { arguments: { message: 'The change' } })).toMatchObject({
      metadata: { needs_review: true },
    });
    expect(await server.lead.approve(id, { revision: 2, remember: { scope: 'tool' } })).toMatchObject({
      code: 'invalid_request',
    });
    expect(contents(root)).toEqual(FILES);
  });
});

describe('a stale apply', () => {
  test('names the files if the draft has changed since the preview, but not if only a command has run', async () => {
    const { server, root, sh, propose } = await withDrafts(FILES);
    await sh('echo 3 >> a.txt');
    const first = await propose();
    await sh('echo later > b.txt');
    expect(await server.lead.approve(first.id)).toMatchObject({
      ...STALE,
      output: expect.stringContaining('differs in b.txt.'),
    });
    expect(contents(root)).toEqual(FILES);
    const second = await propose();
    await sh('cat a.txt; touch a.txt /tmp/x');
    expect(await server.lead.approve(second.id)).toMatchObject({ status: 'succeeded' });
  });

  const EDITS = {
    'edits it in place': (path) => appendFileSync(path, 'by a person\n'),
    'saves it by a rename': (path) => (writeFileSync(`${path}~`, 'by a person\n'), renameSync(`${path}~`, path)),
    'deletes it': (path) => rmSync(path),
  };
  const MOMENTS = ['during the command', 'before the request', 'before the approval'];
  test.for(
    Object.keys(EDITS)
      .slice(0, 2)
      .flatMap((how) => MOMENTS.map((when) => [how, when]))
      .concat(MOMENTS.slice(1).map((when) => ['deletes it', when])),
  )('keeps the work of a person who %s %s, and the model can redo its change', async ([how, when]) => {
    const { server, root, call, ok, sh, propose, apply } = await withDrafts(FILES);
    const edit = (moment: string) => moment === when && EDITS[how](join(root, 'a.txt'));
    await sh('echo other > b.txt; mkfifo /tmp/read /tmp/edited');
    const running = sh('old=$(cat a.txt); echo > /tmp/read; cat /tmp/edited; printf "%s\\nagent\\n" "$old" > a.txt');
    await sh('cat /tmp/read');
    edit('during the command');
    await Promise.all([sh('echo > /tmp/edited'), running]);
    edit('before the request');
    const held = when === 'before the approval' ? await propose() : undefined;
    edit('before the approval');
    const theirs = contents(root);
    const answer = held ? await server.lead.approve(held.id) : await call('apply_draft', { message: 'x' });
    expect(answer).toMatchObject({ ...STALE, output: expect.stringContaining('first did: a.txt.') });
    expect(answer.output.match(/Look at the present state/g)).toHaveLength(1);
    expect(contents(root)).toEqual(theirs);

    await ok('discard_draft', { paths: ['a.txt'] });
    await sh('echo agent >> a.txt');
    await apply();
    expect(contents(root)).toEqual({ ...theirs, 'a.txt': `${theirs['a.txt'] ?? ''}agent\n`, 'b.txt': 'other\n' });
  });

  test('keeps a file that a person has made or edited in a folder that the draft deleted, or under a name that it made', async () => {
    const { root, call, sh } = await withDrafts({ ...FILES, 'lib/x': 'x', 'src/y': 'y' });
    await sh('rm -r dir lib src; mkdir lib made; echo agent > made/same');
    plant(root, {
      'dir/new.txt': 'new',
      'lib/x': 'edited',
      'src/y': 'edited',
      'made/same': 'theirs',
      'made/own': 'theirs',
    });
    await sh('echo agent > lib/x');
    const stale = (await call('draft_status')).data.files.filter((file) => file.stale).map(({ path }) => path);
    expect(stale).toEqual(['dir/new.txt', 'lib/x', 'made/same', 'src/y']);
  });

  test('is not caused by an edit from before the draft changed the file, by a touch, or by its own earlier apply', async () => {
    const { root, ok, sh, apply, changes } = await withDrafts(FILES);
    await sh('cat a.txt; touch b.txt');
    plant(root, { 'a.txt': 'person\n', 'b.txt': 'person\n' });
    await ok('write_file', { path: 'a.txt', content: 'agent\n', append: true });
    utimesSync(join(root, 'a.txt'), 1, 1);
    expect([await changes(), await sh('cat b.txt')]).toEqual([['changed a.txt'], 'person\n']);
    await apply();
    appendFileSync(join(root, 'a.txt'), 'person again\n');
    await sh('echo agent again >> a.txt');
    await apply();
    expect(readFileSync(join(root, 'a.txt'), 'utf8')).toBe('person\nagent\nperson again\nagent again\n');
  });

  test.for([
    [
      'has it open',
      'exec 3< dir/c.txt',
      (root) => (plant(root, { saved: 'person\n' }), renameSync(join(root, 'saved'), join(root, 'dir/c.txt'))),
    ],
    [
      'works in its folder',
      'cd dir',
      (root) => (rmSync(join(root, 'dir'), { recursive: true }), plant(root, { 'dir/c.txt': 'person\n' })),
    ],
    [
      'has changed its folder',
      'cd dir; touch own',
      (root) => (renameSync(join(root, 'dir'), join(root, 'old')), plant(root, { 'dir/c.txt': 'person\n' })),
    ],
  ])(
    'is avoided when a person replaces a file, by stopping a background command that %s',
    async ([, holding, replace]) => {
      const { root, ok, sh, apply } = await withDrafts(FILES);
      const start = async (command) => {
        const { process_id: id } = (
          await ok('execute_shell', { command: `${command}; echo up; sleep 600`, background: true })
        ).data;
        await ok('read_process', { process_id: id, wait: 30 });
        return async () => (await ok('read_process', { process_id: id })).output;
      };
      const [holder, bystander] = [await start(holding), await start('exec 3< a.txt')];
      replace(root);
      await sh('echo agent >> dir/c.txt');
      expect([await holder(), await bystander()]).toEqual([
        expect.stringContaining('the user has replaced'),
        expect.stringContaining('still running'),
      ]);
      await apply();
      expect(contents(root)).toMatchObject({ 'dir/c.txt': 'person\nagent\n' });
    },
  );

  test('is what the second of two drafts on one file gets, even when both are approved at once', async () => {
    const { server, root } = await withDrafts(FILES);
    const sessions = ['one', 'two'].map((id) => ({ id, ...sessionOn(server, id) }));
    const held = [];
    for (const { id, sh, propose } of sessions)
      held.push(await sh(`echo ${id} >> a.txt; echo ${id} > ${id}.txt`).then(() => propose()));
    const outcomes = await Promise.all(held.map(({ id }) => server.lead.approve(id)));
    expect(outcomes.map(({ error_code: code }) => String(code)).sort()).toEqual(['null', 'stale_approval']);
    const [winner, loser] = outcomes[0].success ? sessions : sessions.toReversed();
    expect(contents(root)).toEqual({
      ...FILES,
      'a.txt': `one\ntwo\n${winner.id}\n`,
      [`${winner.id}.txt`]: `${winner.id}\n`,
    });
    expect(await loser.sh('tail -1 a.txt')).toBe(`${loser.id}\n`);
  });
});

describe('what may not be written', () => {
  test('a rule about writing a path binds its apply, however the draft changed it', async () => {
    const rules = [
      { name: 'no-ci', decision: 'deny', tools: ['write_file', 'delete_path'], when: "args.path.startsWith('dir/')" },
      { name: 'no-keys', decision: 'deny', tools: ['write_file'], when: "args.content.contains('PASSWORD')" },
      { name: 'two', decision: 'ask', tools: ['edit_file'], when: "args.path == 'b.txt'", quorum: 2 },
      { name: 'trusted', decision: 'allow', tools: ['apply_draft'] },
    ];
    const { server, root, call, ok, sh, propose } = await withDrafts(FILES, { policy: { rules } });
    for (const [command, path] of [
      ['echo x > dir/c.txt', 'dir/c.txt'],
      ['mv dir moved', 'dir'],
      ['echo PASSWORD > a.txt', 'a.txt'],
      [String.raw`printf 'echo PASSWORD\n#\0\1\0\2\0\3' > binary.sh`, 'binary.sh'],
    ]) {
      await sh(command);
      expect(await call('apply_draft', { message: 'x' })).toMatchObject({
        status: 'denied',
        output: expect.stringContaining(`the change to ${path},`),
      });
      await ok('discard_draft');
    }
    await sh(String.raw`printf '\0\1\0\2\0\3' > harmless`);
    await ok('apply_draft', { message: 'x' });
    rmSync(join(root, 'harmless'));
    await sh('echo x > a.txt; echo x > b.txt');
    await ok('apply_draft', { message: 'x', paths: ['a.txt'] });
    const { id, quorum } = await propose();
    expect([quorum, (await server.lead.post(`/approvals/${id}/approve`, {})).body.status]).toEqual([2, 'pending']);
    expect(await server.deputy.approve(id)).toMatchObject({ status: 'succeeded' });
    expect(contents(root)).toEqual({ ...FILES, 'a.txt': 'x\n', 'b.txt': 'x\n' });
  });

  test('secrets, what the server would load, pipes and set-id files are named and never applied', async () => {
    const { root, sh, propose, server } = await withDrafts(FILES, { files: { read_only: ['ws/conf/absent.js'] } });
    await sh(
      'echo A=1 > .env; echo _authToken=abc > .npmrc; ln -s dir conf; mkfifo pipe; cp a.txt suid; chmod 4755 suid; echo 3 >> a.txt',
    );
    const approval = await propose();
    expect(pathsIn(approval)).toEqual(['a.txt']);
    expect(approval.preview.draft.notes.map((note) => /applied, (\S+)\./.exec(note)[1])).toEqual([
      '.env',
      '.npmrc',
      'conf',
      'pipe',
      'suid',
    ]);
    await server.lead.approve(approval.id);
    expect(Object.keys(contents(root))).toEqual(Object.keys(FILES));
  });
});
