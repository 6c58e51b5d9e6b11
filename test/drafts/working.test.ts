import { existsSync, mkdirSync, readFileSync, renameSync, utimesSync, writeFileSync } from 'node:fs';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeEach, describe, expect, test } from 'vitest';
import { keySettings } from '../support/api.ts';
import { sessionOn, treeOf, withDrafts } from '../support/drafts.ts';
import { startServer } from '../support/server.ts';
import { newSite } from '../support/storage.ts';
import { tool } from '../support/tools.ts';
import { contents, git, needsSandbox, plant, refusal } from '../support/workspace.ts';

beforeEach(needsSandbox);

const FILES = { 'a.txt': 'one\ntwo\n', 'src/b.js': 'function old() {}\n', 'src/deep/c.txt': 'see\n' };

function commitAll(root: string) {
  git(root, 'init', '-q');
  git(root, 'add', '-A', '-f');
  git(root, 'commit', '-qm', 'First');
}

describe('in a draft', () => {
  test('every file tool and command works with no approval, and the workspace is not written to', async () => {
    const { root, ok, sh, changes, apply } = await withDrafts(FILES);
    const before = treeOf(root, { times: true });
    await ok('write_file', { path: 'new/n.js', content: 'function fresh() {}\n' });
    await ok('edit_file', { path: join(root, 'a.txt'), edits: [{ old_text: 'two', new_text: '2' }] });
    await ok('move_path', { source: 'src/deep', destination: 'moved' });
    await ok('copy_path', { source: 'a.txt', destination: 'copy.txt' });
    await ok('create_directory', { path: 'empty' });
    await ok('delete_path', { path: 'src/b.js' });
    await ok('execute_python', { code: 'open("py.txt", "w").write("from Python")' });
    expect(await sh('sed -i s/one/1/ a.txt; chmod +x a.txt; pwd; cat a.txt; ls')).toBe(
      `${root}\n1\n2\na.txt\ncopy.txt\nempty\nmoved\nnew\npy.txt\nsrc\n`,
    );
    expect((await ok('read_file', { path: 'py.txt' })).output).toContain('from Python');
    expect((await ok('list_directory', { path: 'moved' })).output).toContain('c.txt');
    expect((await ok('grep_search', { pattern: 'function' })).output).toBe('new/n.js:1:function fresh() {}');
    expect((await ok('code_search')).output).toMatch(/fresh/);
    expect(await changes()).toEqual([
      'changed a.txt',
      'new copy.txt',
      'new empty',
      'new moved/c.txt',
      'new new/n.js',
      'new py.txt',
      'deleted src/b.js',
      'deleted src/deep/c.txt',
    ]);
    expect(treeOf(root, { times: true })).toEqual(before);

    await apply();
    expect(treeOf(root)).toEqual({
      'a.txt': 'file 755 1\n2\n',
      'copy.txt': 'file 644 one\n2\n',
      empty: 'folder 755',
      moved: 'folder 755',
      'moved/c.txt': 'file 644 see\n',
      new: 'folder 755',
      'new/n.js': 'file 644 function fresh() {}\n',
      'py.txt': 'file 644 from Python',
      src: 'folder 755',
    });
    expect(await changes()).toEqual([]);
  });

  test('replacing a file by a copy or a move needs no approval either', async () => {
    const { ok, sh } = await withDrafts(FILES);
    await ok('copy_path', { source: 'a.txt', destination: 'src/b.js' });
    await ok('move_path', { source: 'src/deep/c.txt', destination: 'a.txt' });
    expect(await sh('cat a.txt src/b.js')).toBe('see\none\ntwo\n');
  });

  test('a secret stays unreadable when a person moves it while another command is running', async () => {
    const { root, sh } = await withDrafts({ ...FILES, '.env': 'TOKEN=hunter2', '.npmrc': '_authToken=hunter2' });
    await sh('mkfifo /tmp/up /tmp/end');
    const running = sh('echo > /tmp/up; cat /tmp/end');
    await sh('cat /tmp/up');
    renameSync(join(root, '.env'), join(root, '.env.bak'));
    plant(root, { clean: 'registry=local' });
    renameSync(join(root, 'clean'), join(root, '.npmrc'));
    expect(await sh('cat .env .env.bak .npmrc 2>&1; echo > /tmp/end')).not.toContain('hunter2');
    await running;
    expect(await sh('cat .npmrc; test ! -e .env')).toBe('registry=local');
  });

  test('draft_status shows nothing of a file that read_file would not', async () => {
    const rules = [{ name: 'private', decision: 'deny', tools: ['read_file'], when: "args.path.startsWith('src/')" }];
    const keys = keySettings.map((key) => (key.name === 'rival' ? { ...key, tools: ['delete_path'] } : key));
    const { server } = await withDrafts(FILES, { policy: { rules }, auth: { keys } });
    const shown = [];
    for (const { ok } of [sessionOn(server), sessionOn(server, 'task', server.rival)]) {
      for (const path of ['a.txt', 'src/b.js']) await ok('delete_path', { path });
      shown.push((await ok('draft_status')).data.diff.match(/^-\w+/gm));
    }
    expect(shown).toEqual([['-one', '-two'], null]);
  });

  test('a rule on reading a file holds for giving it a new name', async () => {
    const rules = [
      { name: 'private', decision: 'deny', tools: ['read_file'], when: "args.path.startsWith('src/deep/')" },
    ];
    const { call, ok } = await withDrafts(FILES, { policy: { rules } });
    for (const name of ['copy_path', 'move_path'])
      for (const source of ['src', 'src/deep/c.txt'])
        expect(await call(name, { source, destination: 'open' })).toMatchObject({
          status: 'denied',
          output: expect.stringContaining('"src/deep/c.txt"'),
        });
    await ok('move_path', { source: 'src/b.js', destination: 'open' });
  });

  test('each principal and session has its own, with a /tmp and a home that last', async () => {
    const { server, sh } = await withDrafts(FILES);
    await sh('echo mine > a.txt; echo kept > /tmp/note; echo home > ~/.rc');
    expect(await sh('cat /tmp/note ~/.rc')).toBe('kept\nhome\n');
    for (const other of [sessionOn(server, 'other'), sessionOn(server, 'task', server.rival)])
      expect(await other.sh('cat a.txt; ls /tmp/note 2>/dev/null || echo none')).toBe('one\ntwo\nnone\n');
  });

  test("a tool of the user's own sees it through ctx.workspace and ctx.spawn", async () => {
    const stamp = tool('stamp', {
      async run(_args, ctx) {
        const { absolute } = await ctx.workspace.resolve('a.txt', 'write');
        await writeFile(absolute, `${await readFile(absolute, 'utf8')}stamped\n`);
        return (await ctx.spawn('cat', [absolute])).stdout;
      },
    });
    const { root, ok, sh } = await withDrafts(FILES, {}, [stamp]);
    await sh('echo drafted > a.txt');
    expect((await ok('stamp')).output).toBe('drafted\nstamped\n');
    expect(contents(root)).toEqual(FILES);
  });

  test('a link to the real path of a file leads to the draft, and one to the outside is refused', async () => {
    const { root, site, call, ok, sh } = await withDrafts(FILES);
    plant(site.root, { 'outside.txt': 'private' });
    await sh(
      `ln -s ${root}/src absolute; ln -s ../ws/a.txt around; ln -s ${site.root}/outside.txt out; ln -s loop loop`,
    );
    await ok('write_file', { path: 'absolute/b.js', content: 'through' });
    await ok('write_file', { path: 'around', content: 'round' });
    expect(await sh('cat src/b.js a.txt')).toBe('throughround');
    for (const name of ['read_file', 'write_file']) {
      const rest = name === 'write_file' && { content: 'x' };
      expect(await call(name, { path: 'out', ...rest })).toMatchObject(refusal('outside the workspace'));
      expect(await call(name, { path: 'loop', ...rest })).toMatchObject(refusal('loops'));
    }
    expect(contents(site.root, root)).toEqual(
      Object.fromEntries(Object.entries(FILES).map(([k, v]) => [`ws/${k}`, v])),
    );
    expect(readFileSync(join(site.root, 'outside.txt'), 'utf8')).toBe('private');
  });

  test("a person's later edits show, to file tools and to commands, however they are saved", async () => {
    const { root, call, ok, sh } = await withDrafts(FILES);
    const readers = [(path) => sh(`cat ${path}`), async (path) => (await ok('read_file', { path })).data];
    for (const [at, read] of readers.entries()) {
      await read('a.txt');
      expect(await call('read_file', { path: `later-${at}` })).toMatchObject({ success: false });
      await sh(`! cat later-${at}`);
      plant(root, { [`later-${at}`]: 'new', saved: `replaced ${at}` });
      renameSync(join(root, 'saved'), join(root, 'a.txt'));
      expect([await read('a.txt'), await read(`later-${at}`)]).toEqual([`replaced ${at}`, 'new']);
    }
  });

  test('what is denied stays unreadable, and what the server loads stays unchangeable', async () => {
    const files = { ...FILES, '.env': 'TOKEN=hunter2', 'keys/id_rsa': 'hunter2', 'locked/x': 'fixed' };
    const site = await newSite();
    plant(site.workspace, files);
    const config = { drafts: { enabled: true }, files: { read_only: [join(site.workspace, 'locked')] } };
    const { call, sh, changes } = sessionOn(await startServer({ site, config }));
    const tried = await sh(
      'exec 2>&1; cat .env; cp .env x; ln .env y; mv keys k; cat k*/*; rm -rf keys; echo no > locked/x; grep -r hunter2 .; true',
    );
    expect(tried).not.toContain('hunter2');
    expect(await sh('cat locked/x')).toBe('fixed');
    expect(await call('read_file', { path: '.env' })).toMatchObject(refusal('may hold secrets'));
    expect(await call('write_file', { path: 'locked/x', content: '' })).toMatchObject(refusal('no tool may change'));
    expect((await changes()).filter((change) => /env|keys|locked/.test(change))).toEqual([]);
    expect(contents(site.workspace)).toEqual(files);
  });

  test('blocked commands, rules and the paranoid preset apply as ever', async () => {
    const rules = [{ name: 'no-docs', decision: 'deny', tools: ['write_file'], when: "args.path.startsWith('docs/')" }];
    const keys = keySettings.map((key) => (key.name === 'rival' ? { ...key, preset: 'paranoid' } : key));
    const config = { policy: { rules }, shell: { block: ['terraform destroy'] }, auth: { keys } };
    const { server, call } = await withDrafts(FILES, config);
    for (const command of ['sudo ls', 'terraform destroy'])
      expect(await call('execute_shell', { command })).toMatchObject({ status: 'denied' });
    expect(await call('execute_shell', { command: 'terraform $VERB' })).toMatchObject({ status: 'pending' });
    expect(await call('write_file', { path: 'docs/x', content: '' })).toMatchObject({ status: 'denied' });
    const careful = sessionOn(server, 'task', server.rival);
    const held = await careful.call('write_file', { path: 'a.txt', content: 'approved' });
    expect(await server.lead.approve(held.id)).toMatchObject({ status: 'succeeded' });
    expect(contents(server.site.workspace)).toEqual(FILES);
  });

  test('it works with the data directory inside the workspace, and with an odd path', async () => {
    const site = await newSite();
    const workspace = join(site.root, 'a,b:c é');
    plant(workspace, FILES);
    if (existsSync(site.dataDir)) renameSync(site.dataDir, join(workspace, 'data'));
    const server = await startServer({
      site: { ...site, workspace, dataDir: join(workspace, 'data') },
      config: { drafts: { enabled: true } },
    });
    const { sh, ok, apply } = sessionOn(server);
    expect(await sh('echo 3 >> a.txt; echo t > /tmp/t; ls -A data')).toBe('');
    await ok('write_file', { path: 'é.txt', content: 'x' });
    expect((await apply()).data.applied.map(({ path }) => path)).toEqual(['a.txt', 'é.txt']);
  });
});

describe('git in a draft', () => {
  test.for([
    ['nothing is withheld', {}],
    ['a tracked secret is withheld', { '.env': 'TOKEN=hunter2' }],
  ])('commits under a name, is told that they stay, and follows the user afterwards, when %s', async ([, secrets]) => {
    const { root, ok, sh, propose, server } = await withDrafts({ ...FILES, ...secrets });
    commitAll(root);
    const before = treeOf(root, { times: true });
    expect(await sh('git status --short')).toBe('');
    await sh('echo 3 >> a.txt; git stash -q; git stash pop -q');
    const committed = await ok('execute_shell', {
      command: 'git commit -qam Second && git log --format=%s && git status --short',
    });
    expect(committed.data.stdout).toBe('Second\nFirst\n');
    expect(committed.output).toContain('stay in this draft');
    expect(await sh('git log -p; git cat-file --batch-all-objects --batch; true')).not.toContain('hunter2');
    expect(treeOf(root, { times: true })).toEqual(before);

    const { id, preview } = await propose();
    expect(preview.draft.files.map(({ path }) => path)).toEqual(['a.txt']);
    expect(preview.draft.notes).toEqual([expect.stringContaining('commits and other changes in .git')]);
    await server.lead.approve(id);
    expect(git(root, 'log', '--format=%s') + git(root, 'status', '--short')).toBe('First\n M a.txt\n');
    git(root, 'commit', '-qam', 'By the user');
    expect(await sh('git log --format=%s; git status --short')).toBe('By the user\nFirst\n');
  });

  test('a stash or a branch outlasts an apply, and keeps the draft from being removed as empty', async () => {
    const { server, root, sh, apply } = await withDrafts(FILES, { drafts: { max: 1 } });
    commitAll(root);
    await sh('echo stashed >> a.txt; git stash -q; echo fix >> src/b.js');
    await apply();
    expect(await sessionOn(server, 'other').call('draft_status')).toMatchObject(refusal('drafts.max'));
    expect(await sh('git stash pop -q; tail -1 a.txt')).toBe('stashed\n');
  });

  test.for([
    ['has only read', 'touch src/b.js; git status; git diff', 'First'],
    ['has committed', 'git commit -qam Agent', 'Your last commit was'],
    ['has a branch of its own', 'git checkout -qb feature; git commit -qam Agent', 'Your last commit was'],
  ])("does not take the user's new commit for changes of its own, when it %s", async ([, command, told]) => {
    const { root, ok, sh, changes, apply } = await withDrafts(FILES);
    commitAll(root);
    await sh(`echo agent >> a.txt; ${command}`);
    plant(root, { 'src/b.js': 'by the user', 'theirs.txt': 'by the user' });
    git(root, 'add', '.');
    git(root, 'commit', '-qm', 'Theirs');
    const { data, output } = await ok('execute_shell', { command: 'git status --short; git log --format=%s' });
    expect([data.stdout, output]).toEqual([' M a.txt\nTheirs\nFirst\n', expect.stringContaining(told)]);
    await sh('git stash -qu');
    expect(await changes()).toEqual([]);
    await sh('git stash pop -q; git checkout -qb last; git commit -qam Last');
    expect((await apply()).output).toContain("on the user's branch");
    expect(await sh('git status --short; git branch --show-current')).toBe(
      ` M a.txt\n${git(root, 'branch', '--show-current')}`,
    );
  });

  test("taking a repository's marks away does not open its objects to the file tools", async () => {
    const { root, call, ok } = await withDrafts({
      'bare/HEAD': 'ref: refs/heads/main',
      'bare/objects/ab/cd': 'a version',
    });
    await ok('delete_path', { path: 'bare/HEAD' });
    expect(await call('read_file', { path: 'bare/objects/ab/cd' })).toMatchObject(refusal('where git keeps copies'));
    expect(await call('copy_path', { source: 'bare/objects/ab/cd', destination: 'x' })).toMatchObject({
      success: false,
    });
    expect(existsSync(join(root, 'bare/HEAD'))).toBe(true);
  });

  test('in a folder of a larger checkout it reads, and cannot change the repository or apply what that ignores', async () => {
    const site = await newSite();
    const top = join(site.root, 'mono');
    plant(top, { '.gitignore': '*.log\n', 'app/a.txt': 'one\n', 'other/b.txt': 'two\n' });
    commitAll(top);
    const server = await startServer({
      site: { ...site, workspace: join(top, 'app') },
      config: { drafts: { enabled: true } },
    });
    const { ok, sh, changes } = sessionOn(server);
    const before = treeOf(top, { times: true });
    expect(await sh('echo 2 >> a.txt; echo 2 > x.log; git status --short')).toBe(' M a.txt\n');
    expect((await ok('execute_shell', { command: 'git commit -am x' })).output).toContain(
      'apply_draft needs no commit',
    );
    expect((await ok('grep_search', { pattern: '2' })).output).toBe('a.txt:2:2');
    expect(await changes()).toEqual(['changed a.txt']);
    expect(treeOf(top, { times: true })).toEqual(before);
  });
});

describe('discard_draft', () => {
  test('drops some paths, also inside a folder that was deleted or made again, or else everything', async () => {
    const { call, ok, sh, changes } = await withDrafts({ ...FILES, 'lib/x': 'x', 'lib/y': 'y' });
    await sh('echo 3 >> a.txt; rm -r src lib; mkdir lib; echo z > lib/x; echo t > /tmp/t');
    expect(await call('discard_draft', { paths: ['typo'] })).toMatchObject(refusal('no change at typo'));
    await ok('discard_draft', { paths: ['a.txt', 'src/deep/c.txt', 'lib/x'] });
    expect(await changes()).toEqual(['deleted lib/y', 'deleted src/b.js']);
    expect(await sh('cat a.txt src/deep/c.txt lib/x /tmp/t')).toBe('one\ntwo\nsee\nxt\n');
    expect((await ok('discard_draft')).data).toEqual({ discarded: 2, remaining: 0, stopped_processes: 0 });
    expect(await sh('ls lib src /tmp/t 2>/dev/null; true')).toBe('lib:\nx\ny\n\nsrc:\nb.js\ndeep\n');
  });
});

test('a draft recovers from a top folder with no rights, and from a tree that no path can name', async () => {
  const { ok, sh, changes } = await withDrafts(FILES);
  await sh('echo 3 >> a.txt; chmod 000 .');
  expect([await sh('tail -1 a.txt'), await changes()]).toEqual(['3\n', ['changed a.txt']]);
  await sh(
    `for top in . /tmp; do (cd $top; for n in {1..25}; do mkdir ${'d'.repeat(200)}; cd d*; done; mkdir x; chmod 0 x); done`,
  );
  await ok('discard_draft');
  expect(await sh('ls . /tmp | grep -c ddd; true')).toBe('0\n');
});

test('draft_status and discard_draft cope with a background command that keeps changing files', async () => {
  const { call, ok } = await withDrafts(FILES);
  await ok('execute_shell', { command: 'while :; do mkdir -p x/y; seq 9 > x/y/z; rm -r x; done', background: true });
  for (let round = 0; round < 20; round++) expect((await call('draft_status')).output).not.toContain('internal error');
  expect((await ok('discard_draft')).data.stopped_processes).toBe(1);
});

describe('a command with the network', () => {
  test('runs alone, so that nothing can change what was approved', async () => {
    const { server, call, ok, sh } = await withDrafts(FILES);
    const begin = (rest = {}) => call('execute_shell', { command: 'sleep 600', background: true, ...rest });
    const stop = ({ data }) => ok('stop_process', { process_id: data.process_id });
    const [held, other] = [await begin({ network: true }), await begin()];
    expect(await server.lead.approve(held.id)).toMatchObject({ error_code: 'stale_approval' });
    expect(await begin({ network: true })).toMatchObject(refusal(`stop_process for ${other.data.process_id}`));
    await stop(other);
    const online = await server.lead.approve((await begin({ network: true })).id);
    for (const [name, args] of [
      ['execute_shell', { command: 'touch x' }],
      ['execute_python', { code: '1' }],
      ['delete_path', { path: 'a.txt' }],
    ])
      expect(await call(name, args)).toMatchObject(refusal('Wait for that command to end'));
    await ok('read_file', { path: 'a.txt' });
    await stop(online);
    await sh('touch x');
  });

  test("asks with the draft's changes, cannot be remembered, and goes stale with any file of the draft", async () => {
    const { server, root, call, sh } = await withDrafts({ ...FILES, '.gitignore': 'dist\n' });
    await sh('echo "echo first" > run.sh');
    const ask = async () => {
      const { id } = await call('execute_shell', { command: 'sh run.sh > out; cat out', network: true });
      return (await server.lead.get(`/approvals/${id}`)).body;
    };
    for (const change of ['echo "echo second" > run.sh', 'echo x > dist', 'echo x > /tmp/script']) {
      const { id } = await ask();
      await sh(change);
      expect(await server.lead.approve(id)).toMatchObject({ status: 'failed', error_code: 'stale_approval' });
    }
    const { id, preview } = await ask();
    expect(preview.draft.files).toMatchObject([{ path: 'run.sh', diff: '@@ -0,0 +1,1 @@\n+echo second\n' }]);
    expect(await server.lead.approve(id, { remember: { scope: 'tool' } })).toMatchObject({ code: 'invalid_request' });
    expect(await server.lead.approve(id)).toMatchObject({ output: 'second' });
    expect(existsSync(join(root, 'out'))).toBe(false);
  });
});

test('nobody is asked about a fetch from localhost that would then be refused', async () => {
  const { call } = await withDrafts();
  expect(await call('fetch_json', { url: 'http://localhost:9/' })).toMatchObject({
    status: 'failed',
    output: expect.stringContaining('not a public'),
  });
});

describe('who has drafts, and where', () => {
  const namesFor = async (agent) => (await agent.get('/tools')).body.tools.map(({ name }) => name);

  test("a key's own setting replaces the server's, and a key with few tools still gets apply_draft", async () => {
    const own = { bot: { drafts: true, tools: ['write_file'] }, rival: {} };
    const keys = keySettings.map((key) => ({ ...key, ...own[key.name] }));
    const server = await startServer({ config: { auth: { keys } } });
    expect(await namesFor(server.bot)).toEqual(expect.arrayContaining(['apply_draft', 'wait_for_call']));
    expect(await namesFor(server.rival)).not.toContain('apply_draft');
    const write = { path: 'x', content: 'y' };
    expect(await server.bot.call('write_file', write)).toMatchObject({ status: 'succeeded' });
    expect(await server.rival.call('write_file', write)).toMatchObject({ status: 'pending' });
    expect((await server.root.post('/keys', { name: 'made', drafts: true })).status).toBe(422);
  });

  test('a call that was held in a draft never runs on the real workspace', async () => {
    const { server, site, call } = await withDrafts(FILES, { policy: { preset: 'paranoid' } });
    const held = await call('write_file', { path: 'a.txt', content: 'for the draft' });
    await server.stop();
    const plain = await startServer({ site, config: { policy: { preset: 'paranoid' } } });
    expect(await plain.lead.approve(held.id)).toMatchObject({ error_code: 'stale_approval' });
    expect(contents(site.workspace)).toEqual(FILES);
  });

  test('the server refuses to start with drafts and no sandbox', async () => {
    await expect(startServer({ config: { drafts: { enabled: true }, shell: { sandbox: 'off' } } })).rejects.toThrow(
      'they need the sandbox, and shell.sandbox is off',
    );
  });

  test.for([false, true])("a key's own workspace is all that it reaches, with drafts %s", async (enabled) => {
    const site = await newSite();
    const own = join(site.root, 'own');
    plant(site.workspace, { 'main.txt': 'main' });
    plant(own, { 'own.txt': 'own', 'tool.mjs': 'export default []' });
    const keys = keySettings.map((key) => (key.name === 'bot' ? { ...key, workspace: 'own' } : key));
    const config = {
      auth: { keys },
      drafts: { enabled },
      modules: [join(own, 'tool.mjs')],
      policy: { preset: 'unrestricted' },
    };
    const server = await startServer({ site, config });
    const { call, ok, sh } = sessionOn(server);
    expect(await sh(`ls; ls ${site.workspace} 2>/dev/null || echo unseen`)).toBe('own.txt\ntool.mjs\nunseen\n');
    expect(await call('read_file', { path: '../ws/main.txt' })).toMatchObject(refusal('outside the workspace'));
    expect(await call('write_file', { path: 'tool.mjs', content: '' })).toMatchObject(refusal('the server loads'));
    await ok('write_file', { path: 'made.txt', content: 'made' });
    if (enabled) await ok('apply_draft', { message: 'Make it' });
    expect(contents(own)).toMatchObject({ 'made.txt': 'made' });
    expect(await sessionOn(server, 'task', server.rival).sh('ls')).toBe('main.txt\n');
  });

  test('keys of one name must have one workspace', async () => {
    const keys = [...keySettings, { name: 'bot', key: 'another-key-of-the-bot', workspace: '.' }];
    const site = await newSite();
    mkdirSync(join(site.root, 'own'));
    keys.at(-1).workspace = 'own';
    await expect(startServer({ site, config: { auth: { keys } } })).rejects.toThrow(
      'needs the same workspace and drafts',
    );
  });
});

describe('limits', () => {
  test('a draft survives a restart, with its commands and with what its changes were made on', async () => {
    const { server, site, root, sh } = await withDrafts(FILES);
    await sh('echo 3 >> a.txt; echo new > src/b.js; echo t > /tmp/t');
    await server.stop();
    writeFileSync(join(root, 'src/b.js'), 'by a person');
    const again = await startServer({ site, config: { drafts: { enabled: true } } });
    const session = sessionOn(again);
    expect(await session.sh('cat /tmp/t')).toBe('t\n');
    expect(await session.call('apply_draft', { message: 'All' })).toMatchObject(refusal('first did: src/b.js.'));
    const { preview } = await session.propose({ paths: ['a.txt'] });
    expect(preview.draft.commands.map(({ exit_code: code }) => code)).toEqual([0, 0]);
  });

  test('a full draft refuses more, and can still be emptied', async () => {
    const { call, ok, sh } = await withDrafts(FILES, { drafts: { size_mb: 1 } });
    const tooLarge = await call('execute_shell', { command: 'head -c 3000000 /dev/zero > /tmp/big' });
    expect(tooLarge.output).toContain('drafts.size_mb');
    expect(await call('write_file', { path: 'x', content: 'x' })).toMatchObject(refusal('drafts.size_mb'));
    await sh('rm /tmp/big');
    await ok('write_file', { path: 'x', content: 'x' });
  });

  test('a draft with no changes makes room for a new one, and one with recent changes never does', async () => {
    const { server, sh } = await withDrafts(FILES, { drafts: { max: 2 } });
    await sh('echo 3 >> a.txt');
    await sessionOn(server, 'reader').sh('ls');
    await sessionOn(server, 'second').sh('touch b');
    expect(await sessionOn(server, 'third').call('execute_shell', { command: 'ls' })).toMatchObject(
      refusal('drafts.max'),
    );
    const { drafts } = (await server.auditor.get('/drafts')).body;
    expect(drafts.map(({ session_id: id }) => id).sort()).toEqual(['second', 'task']);
    expect((await server.bot.get('/drafts')).status).toBe(403);
  });

  test('abandoned drafts do not lock new sessions out, and their changes are kept', async () => {
    const config = { drafts: { enabled: true, max: 1 } };
    const { server, site, sh } = await withDrafts(FILES, config);
    await sh('echo kept > a.txt');
    const [{ id }] = (await server.auditor.get('/drafts')).body.drafts;
    await server.stop();
    const twoDaysAgo = new Date(Date.now() - 2 * 86_400_000);
    utimesSync(join(site.dataDir, 'drafts', id, 'clock'), twoDaysAgo, twoDaysAgo);
    const again = await startServer({ site, config });
    await sessionOn(again, 'next').ok('draft_status');
    const [{ set_aside_in: folder }] = (await again.auditor.get('/drafts?session_id=task')).body.drafts;
    expect(contents(folder)).toEqual({ 'a.txt': 'kept\n' });
  });

  test('an idle draft with changes is set aside, recorded and told, and one with none just goes', async () => {
    const { server, call, sh } = await withDrafts(FILES, { drafts: { idle_seconds: 0.5 } });
    await sh('echo kept > a.txt');
    await sessionOn(server, 'reader').sh('ls');
    const listed = async () => (await server.auditor.get('/drafts')).body.drafts;
    await expect.poll(listed).toMatchObject([{ session_id: 'task', status: 'expired', changes: 1 }]);
    const [{ set_aside_in: folder }] = await listed();
    await expect.poll(() => existsSync(folder) && contents(folder)).toEqual({ 'a.txt': 'kept\n' });
    await expect
      .poll(async () => (await server.auditor.get('/audit?event_type=draft_expired')).body.events)
      .toMatchObject([{ principal: 'bot', session_id: 'task', metadata: { set_aside_in: folder } }]);
    expect(await call('read_file', { path: 'a.txt' })).toMatchObject(refusal('drafts.idle_seconds'));
    expect(await sh('cat a.txt')).toBe('one\ntwo\n');
  });
});
