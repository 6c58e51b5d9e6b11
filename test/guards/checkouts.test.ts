import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, utimesSync } from 'node:fs';
import { join, relative } from 'node:path';
import { beforeEach, describe, expect, test } from 'vitest';
import { scratchFolder } from '../support/cleanup.ts';
import { serving, toolbooth } from '../support/process.ts';
import { startServer } from '../support/server.ts';
import { newSite } from '../support/storage.ts';
import { git, needsSandbox, plant } from '../support/workspace.ts';

const SECRET = 'hunter2';
const IDENTITY = { GIT_AUTHOR_NAME: 'Test', GIT_COMMITTER_NAME: 'Test', EMAIL: 'test@example.com' };
const DUMP = 'git cat-file --batch-all-objects --batch | tr -d "\\0"';
const OWN = { 'a.txt': 'one\n', 'src/b.txt': 'two\n', '.env.sample': `KEY=${SECRET}\n` };
const under = (folder: string, files: object) =>
  Object.fromEntries(Object.entries(files).map(([path, text]) => [`${folder}/${path}`, text]));
const MONOREPO = {
  ...under('packages/app', OWN),
  'packages/other/plan.txt': `other ${SECRET}\n`,
  'packages/other/.gitattributes': '*.md text\n',
  'packages/app-old/plan.txt': `old ${SECRET}\n`,
  'top.txt': `top ${SECRET}\n`,
  '.gitignore': '*.log\n',
  'packages/.gitattributes': '*.dat binary\n',
};

beforeEach(needsSandbox);

const steps = (folder: string, all: string) => all.split('; ').map((step) => git(folder, ...step.split(' ')));

function repository(folder: string, files: Record<string, string>, options = '') {
  plant(folder, files);
  steps(folder, `init -b main${options}; add -f .; commit -m first`);
  return folder;
}

async function serve(workspace: string, config = {}) {
  const server = await startServer({ config: { workspace, shell: { env: IDENTITY }, ...config } });
  const run = (command: string) => server.bot.call('execute_shell', { command });
  const approved = async (command: string) => {
    const { id, status } = await run(command);
    expect(status).toBe('pending');
    await server.lead.approve(id);
    return server.bot.outcome(id);
  };
  return { ...server, run, approved };
}

/** Each makes a layout in a folder, and gives its workspace. */
const LAYOUTS: Record<string, (top: string) => string> = {
  'a linked work tree'(top) {
    steps(repository(join(top, 'main'), OWN), 'worktree add ../tree; worktree add ../third');
    plant(top, { 'main/staged.txt': `staged ${SECRET}`, 'main/.git/notes.patch': SECRET });
    steps(join(top, 'main'), 'add staged.txt');
    return join(top, 'tree');
  },
  'a work tree inside the main one, with a relative gitdir'(top) {
    steps(repository(top, OWN), 'worktree add .trees/tree');
    plant(top, { '.trees/tree/.git': 'gitdir: ../../.git/worktrees/tree\n', 'loose.txt': SECRET });
    return join(top, '.trees/tree');
  },
  'a work tree whose gitdir goes through a link'(top) {
    steps(repository(join(top, 'main'), OWN), 'worktree add ../tree');
    symlinkSync('main', join(top, 'alias'));
    plant(top, { 'tree/.git': `gitdir: ${top}/alias/.git/worktrees/tree\n` });
    return join(top, 'tree');
  },
  'a work tree inside its bare repository'(top) {
    steps(repository(join(top, 'seed'), OWN), 'clone --bare . ../bare.git');
    steps(join(top, 'bare.git'), 'worktree add tree; worktree add third');
    plant(top, { 'bare.git/third/loose.txt': SECRET });
    return join(top, 'bare.git/tree');
  },
  'a folder of a monorepo': (top) => join(repository(top, MONOREPO), 'packages/app'),
  'a folder of a packed SHA-256 monorepo with a split index of version 4'(top) {
    repository(top, MONOREPO, ' --object-format=sha256');
    steps(
      top,
      'gc; config core.splitIndex true; config splitIndex.maxPercentChange 100; update-index --index-version 4 --split-index',
    );
    plant(top, { 'top.txt': `later ${SECRET}`, 'new.txt': `new ${SECRET}` });
    steps(top, 'rm -r packages/app-old; add .; commit --amend -m first');
    return join(top, 'packages/app');
  },
  'a folder of a sparse checkout'(top) {
    steps(repository(top, MONOREPO), 'sparse-checkout set --cone packages/app packages/app-old');
    return join(top, 'packages/app');
  },
  'a folder of a linked work tree'(top) {
    steps(repository(join(top, 'main'), MONOREPO), 'worktree add ../tree');
    return join(top, 'tree/packages/app');
  },
  'a submodule'(top) {
    repository(join(top, 'seed'), OWN);
    const parent = repository(join(top, 'parent'), { 'top.txt': `top ${SECRET}` });
    steps(parent, '-c protocol.file.allow=always submodule add ../seed lib; commit -m second');
    return join(parent, 'lib');
  },
  'a folder of a monorepo that has a submodule in it'(top) {
    repository(join(top, 'seed'), { 'lib.txt': 'lib\n' });
    const parent = repository(join(top, 'parent'), MONOREPO);
    for (const path of ['packages/app/lib', 'packages/lib'])
      steps(parent, `-c protocol.file.allow=always submodule add ../seed ${path}`);
    steps(parent, 'commit --amend -m first');
    return join(parent, 'packages/app');
  },
};

test.for(Object.keys(LAYOUTS))(
  'in %s, git reads as it does for the user, keeps the rest back, and commits once approved',
  async (layout) => {
    const top = scratchFolder();
    const workspace = LAYOUTS[layout](top);
    steps(workspace, `config remote.origin.url https://me:${SECRET}@example.com/a.git`);
    const { run, approved } = await serve(workspace);
    expect((await run('git status --short; git diff')).output).toBe('[It succeeded, and printed nothing.]');

    plant(workspace, { 'a.txt': 'changed\n', 'new.txt': 'new\n' });
    rmSync(join(workspace, 'src/b.txt'));
    const reads =
      'status; diff; diff HEAD; log --name-status; log -p -- a.txt; show HEAD:./a.txt; blame HEAD -- a.txt; branch -a; ls-files; ' +
      'rev-parse --show-toplevel --show-prefix HEAD; worktree list; grep -n changed; reflog';
    const read = (await run(reads.replaceAll(/^|; /g, '$&git '))).data;
    // A sparse checkout's status counts the files that are present, and a sandbox has fewer.
    const uncounted = (text: string) => text.replace(/\d+% of tracked files/, '');
    expect([uncounted(read.stdout), read.stderr]).toEqual([uncounted(steps(workspace, reads).join('')), '']);
    const sweep = await run(
      `git log -p --all; git grep hunter HEAD -- :/; git grep --cached hunter :/; git config -l; grep -rs hunter ${top}; ${DUMP}`,
    );
    expect(sweep.data).toMatchObject({ stdout: expect.stringContaining('+one'), stderr: '' });
    expect(sweep.output + sweep.data.stdout).not.toContain(SECRET);

    const flags = () => git(workspace, 'ls-files', '-v', ':/').match(/^[^H].*/gm);
    const before = flags();
    const { data } = await approved('git stash -q && git stash pop -q && git add -A && git commit -qam second');
    expect(data).toMatchObject({ success: true, stderr: '' });
    const changes = steps(workspace, 'show --format=%s --name-status; status --short; fsck --no-dangling').join('');
    expect(changes.replaceAll('packages/app/', '')).toBe('second\n\nM\ta.txt\nA\tnew.txt\nD\tsrc/b.txt\n');
    expect(flags()).toEqual(before);
    expect((await run('git log --format=%s; git status --short')).output).toBe('second\nfirst');
  },
);

test.for(['a linked work tree', 'a submodule', 'a folder of a monorepo'])(
  'in %s with hundreds of denied files, git reads, and shows neither them nor the last message that was edited',
  async (layout) => {
    const top = scratchFolder();
    const workspace = LAYOUTS[layout](top);
    steps(workspace, 'commit --allow-empty -m second');
    const message = git(workspace, 'rev-parse', '--path-format=absolute', '--git-path', 'COMMIT_EDITMSG').trim();
    const keys = Array.from({ length: 300 }, (_, at) => [`deps/${at}.pem`, SECRET]);
    plant(workspace, { ...Object.fromEntries(keys), 'deps/.gitignore': '*', [relative(workspace, message)]: SECRET });
    const { run } = await serve(workspace);
    expect((await run('git status --short; git log --format=%s')).output).toBe('second\nfirst');
    expect((await run(`git log -1 --format=%s; cat deps/7.pem ${message}`)).data.stdout).toBe('second\n');
  },
);

describe('in a folder of a monorepo', () => {
  let top: string;
  let workspace: string;
  beforeEach(() => {
    top = repository(scratchFolder(), MONOREPO);
    workspace = join(top, 'packages/app');
  });

  test("the parents' rules apply, and what is withheld says so", async () => {
    plant(workspace, { 'debug.log': '', 'c.dat': 'text\n' });
    steps(workspace, 'add c.dat');
    const { run, bot } = await serve(workspace, { policy: { preset: 'trusting' } });
    expect((await run('git status --short; git diff --cached | tail -1')).output).toMatch(/^A {2}c.dat\nBinary files/);
    expect((await run('git cat-file -p HEAD:top.txt')).output).toContain('outside the workspace');
    for (const command of ['git show HEAD:../other/plan.txt', 'git grep hunter :/', 'git log --stat']) {
      expect((await run(command)).output).toMatch(/^(?![^]*hunter2)[^]*one folder of this repository/);
    }
    const id = git(top, 'rev-parse', 'HEAD:top.txt').trim();
    const code = `import os\nresult = os.path.exists("../../.git/objects/${id.slice(0, 2)}/${id.slice(2)}"), os.access("../../.git", os.W_OK), os.listdir("../../.git/objects/pack") != []`;
    expect((await bot.call('execute_python', { code })).data.return_value).toEqual([false, false, true]);
    expect((await run('git commit -m second')).status).toBe('pending');
  });

  test("an approved commit leaves out the user's changes elsewhere, and its approver is told what it reaches", async () => {
    plant(top, { 'top.txt': 'edited', 'packages/other/new.txt': '', 'packages/app/a.txt': 'changed\n' });
    const { run, lead } = await serve(workspace);
    const { id } = await run('git add -A :/ && git commit -am second');
    expect((await lead.get(`/approvals/${id}`)).body.preview.text).toContain('"../../.git" is outside the workspace');
    await lead.approve(id);
    expect(steps(top, 'show --format= --name-only; status --short')).toEqual([
      'packages/app/a.txt\n',
      ' M top.txt\n?? packages/other/new.txt\n',
    ]);
  });

  test('git refuses to move to a commit that differs outside, and does not stage deletions from an index made anew', async () => {
    steps(top, 'checkout -b far');
    plant(top, { 'packages/other/plan.txt': 'far' });
    steps(top, 'commit -am far; checkout -b high main');
    plant(top, { 'top.txt': 'high' });
    steps(top, 'commit -am high; checkout main');
    const { approved } = await serve(workspace);
    for (const command of ['git checkout far', 'git merge high', 'git reset --hard far']) {
      expect(await approved(command)).toMatchObject({
        data: { success: false },
        output: expect.stringContaining('Only the user can'),
      });
    }
    await approved('git read-tree HEAD; git add -A; git commit -am lost');
    expect(steps(top, 'log --format=%s; status --short --branch')).toEqual(['first\n', '## main\n']);
    expect((await approved('git checkout -qb near && git reset -q --hard')).data).toMatchObject({
      success: true,
      stderr: '',
    });
    expect((await approved('git reset -q high')).output).toContain(
      'changed for 1 file that commands cannot reach, such as "top.txt"',
    );
  });

  test('an approved git command plants no hook and no setting, and changes no file outside', async () => {
    rmSync(join(top, '.git/info'), { recursive: true });
    const config = readFileSync(join(top, '.git/config'), 'utf8');
    const { output } = await (await serve(workspace)).approved(
      'git config core.pager evil; cd ../..; echo x > top.txt; echo x > .gitignore; cd .git; touch hooks/pre-commit; mv hooks old; echo .. > commondir; mkdir info',
    );
    expect(output).toContain('No command may create or change ../../.git/commondir');
    expect(readFileSync(join(top, '.git/config'), 'utf8')).toBe(config);
    expect(
      ['hooks/pre-commit', 'old', 'commondir', 'info'].filter((path) => existsSync(join(top, '.git', path))),
    ).toEqual([]);
    expect(git(top, 'status', '--short')).toBe('');
  });

  test('commands that overlap keep the outside files flagged until the last has ended', async () => {
    const { run } = await serve(workspace, { policy: { preset: 'unrestricted' } });
    const first = run('git add -A; touch up; until [ -e go ]; do sleep 0.01; done; git ls-files -v ../../top.txt');
    await expect.poll(() => existsSync(join(workspace, 'up'))).toBe(true);
    await run('git add -A');
    plant(workspace, { go: '' });
    expect((await first).data.stdout).toBe('s ../../top.txt\n');
    expect(git(top, 'ls-files', '-v')).not.toMatch(/^[^H]/m);
  });

  test('a new folder has the repository, and an ignored one does not', async () => {
    plant(top, { 'packages/new/a.txt': '', 'scratch.log/a.txt': '' });
    expect((await (await serve(join(top, 'packages/new'))).run('git status --short')).output).toBe('?? ./');
    expect((await (await serve(join(top, 'scratch.log'))).run('git log')).output).toMatch(
      /not a git repository[^]*does not ignore/,
    );
  });

  test('the index is put right after a server that died during a command', async () => {
    const { dataDir, url } = await newSite();
    const env = { DATABASE_URL: url, TOOLBOOTH_DATA_DIR: dataDir, TOOLBOOTH_ADMIN_KEY: 'the-admin-key' };
    const start = () => serving(toolbooth(['serve', '--port', '0'], workspace, env));
    const first = await start();
    const { id } = await first.nobody.call('execute_shell', { command: 'git add -A; touch up; sleep 60' });
    await first.nobody.post(`/approvals/${id}/approve`, undefined, { authorization: 'Bearer the-admin-key' });
    await expect.poll(() => existsSync(join(workspace, 'up'))).toBe(true);
    await first.kill();
    expect(git(top, 'ls-files', '-v', 'top.txt')).toBe('s top.txt\n');
    await start();
    expect(git(top, 'ls-files', '-v')).not.toMatch(/^[^H]/m);
  });
});

test('a .git file that a tool wrote opens no repository', async () => {
  const top = scratchFolder();
  steps(repository(join(top, 'main'), { 'a.txt': SECRET }), 'worktree add ../tree');
  plant(join(top, 'workspace'), {
    'one/.git': `gitdir: ${top}/main/.git`,
    'two/.git': `gitdir: ${top}/main/.git/worktrees/tree`,
    'three/.git/HEAD': 'ref: refs/heads/main\n',
    'three/.git/commondir': `${top}/main/.git`,
    'three/.git/gitdir': `${top}/workspace/three/.git`,
    'four/.git': `-> ${top}/main/.git`,
  });
  const { run } = await serve(join(top, 'workspace'));
  const { data } = await run(`git -C one log; git -C two log; git -C three log; git -C four log; ls ${top}`);
  expect(data.stdout).toBe('workspace\n');
  expect(data.stderr.match(/^fatal: /gm)).toHaveLength(4);
});

describe('a repository that tracks denied files', () => {
  const DENIED = {
    'test/key.pem': `${SECRET}\n`,
    '.aws/config': `aws ${SECRET}\n`,
    '.aws/link': '-> config',
    '.npmrc': `_auth=${SECRET}`,
  };

  test.for([
    ['of each kind', { ...OWN, ...DENIED, '.env.example': 'KEY=\n' }, 'status'],
    ['that are empty', { 'a.txt': 'one\n', '.env': '' }, 'status'],
    ['in an index of version 4', { ...OWN, ...DENIED }, 'update-index --index-version 4'],
    ['in a split index', { ...OWN, ...DENIED }, 'update-index --split-index'],
  ] as const)('%s is clean, and no command records a cover', async ([, files, step]) => {
    const workspace = repository(scratchFolder(), files);
    steps(workspace, step);
    for (const path of Object.keys(files)) utimesSync(join(workspace, path), 1e9, 1e9);
    const { run, approved, bot, lead } = await serve(workspace);
    expect((await run('git status --short; git diff; git diff HEAD')).output).toBe(
      '[It succeeded, and printed nothing.]',
    );
    const code = 'import subprocess\nresult = subprocess.getoutput("git status --short")';
    expect((await lead.approve((await bot.call('execute_python', { code })).id)).data.return_value).toBe('');
    const { data } = await approved(
      'echo 2 > a.txt; git stash -q && git stash apply -q && git add -A && git commit -qam second && git reset -q --hard && git status --short; grep -rs hunter . --exclude-dir=.git',
    );
    expect(data).toMatchObject({ stdout: '', stderr: '' });
    expect(steps(workspace, 'diff --name-only HEAD~1; diff --name-only HEAD~1 stash; status --short')).toEqual([
      'a.txt\n',
      'a.txt\n',
      '',
    ]);
    expect(git(workspace, 'ls-files', '-v')).not.toMatch(/^[^H]/m);
    expect(readdirSync(join(workspace, '.git')).filter((name) => name.endsWith('.lock'))).toEqual([]);
  });

  test("one that has changed or gone shows so, is not staged, and keeps the user's own flags", async () => {
    const workspace = repository(scratchFolder(), { ...OWN, ...DENIED });
    steps(workspace, 'update-index --assume-unchanged .env.sample');
    plant(workspace, { '.aws/config': 'changed' });
    rmSync(join(workspace, 'test/key.pem'));
    const { run, approved } = await serve(workspace);
    expect((await run('git status --short')).output).toBe(' M .aws/config\n D test/key.pem');
    expect((await approved('git add -A')).output).toContain('Leave it out');
    expect(steps(workspace, 'diff --cached; ls-files -v .env.sample .npmrc')).toEqual([
      '',
      'h .env.sample\nH .npmrc\n',
    ]);
  });

  test('so is a linked work tree beside its repository in the workspace', async () => {
    const workspace = scratchFolder();
    mkdirSync(join(workspace, 'main'));
    steps(repository(join(workspace, 'main'), { ...OWN, ...DENIED }), 'worktree add ../tree');
    expect((await (await serve(workspace)).run('git -C tree status --short --branch')).output).toBe('## tree');
  });
});
