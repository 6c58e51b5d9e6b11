import { existsSync, mkdirSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, beforeEach, expect, test } from 'vitest';
import { startServer, type TestServer } from '../support/server.ts';
import { git, needsSandbox, plant, refusal } from '../support/workspace.ts';

const SECRET = 'hunter2';
const DUMP = 'git cat-file --batch-all-objects --batch | tr -d "\\0"';

let server: TestServer;
let root: string;
beforeAll(async () => {
  const env = { GIT_AUTHOR_NAME: 'Test', GIT_COMMITTER_NAME: 'Test', EMAIL: 'test@example.com' };
  const config = { policy: { preset: 'trusting' }, files: { deny: ['app/private/*'] }, shell: { env } };
  server = await startServer({ config });
  root = server.site.workspace;
});
beforeEach((context) => {
  needsSandbox(context);
  for (const name of readdirSync(root)) rmSync(join(root, name), { recursive: true });
});

const run = (command: string, cwd = 'app') => server.bot.call('execute_shell', { command, cwd });
const inApp = (steps: string) => steps.split('; ').map((step) => git(join(root, 'app'), ...step.split(' ')));

function repository(options = '') {
  mkdirSync(join(root, 'app'));
  plant(root, { 'app/a.txt': 'open\n', 'app/.env': `KEY=${SECRET}\n`, 'app/.gitignore': '.env\n' });
  inApp(`init -b main${options}; add .; commit -m first`);
}

const COMMITTED = 'add -f .env; commit -m oops; rm --cached .env; commit -m mend';

test.for([
  ['staged', 'add -f .env'],
  ['staged and unstaged', 'add -f .env; reset'],
  ['left in a pack', 'add -f .env; repack -ad; reset'],
  ['committed', COMMITTED],
  ['committed and packed', `${COMMITTED}; gc`],
  ['in an abandoned commit', 'add -f .env; commit -m oops; reset HEAD~1; reflog expire --expire=now --all'],
  ['in a commit that is replaced', `${COMMITTED}; replace HEAD HEAD~2`],
  ['stashed', 'stash --all'],
  ['recovered by fsck', 'add -f .env; reset; fsck --lost-found; prune'],
])('a secret that is %s stays hidden, and git still reads with no prompt', async ([, steps]) => {
  repository();
  expect((await run('git log --format=%s')).output).toBe('first');
  inApp(steps);
  rmSync(join(root, 'app/.env'), { force: true });
  plant(root, { 'app/a.txt': 'changed\n' });
  const answer = await run(`git diff -- a.txt; git log -p --all --reflog; grep -rs KEY= .git; ${DUMP}`);
  expect(answer.data).toMatchObject({ stdout: expect.stringContaining('-open\n+changed'), stderr: '' });
  expect(answer.data.stdout).not.toContain(SECRET);
});

test('nor can the files of its objects be read, by any tool', async () => {
  repository();
  inApp(COMMITTED);
  const id = inApp('rev-parse HEAD~1:.env').join().trim();
  const path = `app/.git/objects/${id.slice(0, 2)}/${id.slice(2)}`;
  const code = `import zlib\nresult = zlib.decompress(open("${path}", "rb").read()).decode()`;
  expect((await server.bot.call('execute_python', { code })).data.return_value).toContain('is withheld');
  for (const [name, args] of Object.entries({
    read_file: { path, encoding: 'latin1' },
    grep_search: { path, pattern: '.' },
    copy_path: { source: 'app/.git', destination: 'copy' },
    move_path: { source: path, destination: 'moved' },
  })) {
    expect(await server.bot.call(name, args), name).toMatchObject(refusal('where git keeps copies'));
  }
});

test('bare and SHA-256 repositories are screened too, by paths from the workspace and by content', async () => {
  repository(' --object-format=sha256');
  plant(root, { 'app/private/plan': `plan ${SECRET}`, 'app/.npmrc': `_auth=${SECRET}` });
  inApp('add .; commit -m second; rm -r private .npmrc; commit -m third');
  expect((await run(DUMP)).data.stdout).toMatch(/^(?![^]*hunter2)[^]*open/);
  inApp(`checkout -b other HEAD~2; ${COMMITTED}; clone --bare --no-local --single-branch . ../backup`);
  expect((await run(DUMP, 'backup')).data.stdout).toMatch(/^(?![^]*hunter2)[^]*open/);
});

test('a hidden file that is tracked shows as changed only when it is', async () => {
  repository();
  plant(root, { 'app/infra/prod.tfvars': SECRET, 'app/prod.tfvars': `${SECRET}!` });
  inApp('add .; commit -m second');
  plant(root, { 'app/a.txt': 'changed\n', 'app/prod.tfvars': `${SECRET}!` });
  expect((await run('git status --short; git diff | tail -1')).output).toBe(' M a.txt\n+changed');
  plant(root, { 'app/prod.tfvars': `${SECRET}?` });
  expect((await run('git status --short')).output).toBe(' M a.txt\n M prod.tfvars');
});

test('a clean repository is changed with no prompt, and one that holds a secret only once that is approved', async () => {
  repository();
  expect((await run('echo b > b; git add b; git commit -qm second; git log -1 --format=%s')).output).toBe('second');
  inApp(COMMITTED);
  const hidden = await run('echo "git commit --allow-empty -m sly; git show HEAD~1:.env" > s; sh s');
  expect(hidden.output).toMatch(/^(?![^]*hunter2)[^]*Read-only file system[^]*call git itself/);
  const { id, status } = await run('git commit --allow-empty -qm third');
  expect(status).toBe('pending');
  expect((await server.lead.get(`/approvals/${id}`)).body.reason).toContain('holds a version of "app/.env"');
  await server.lead.approve(id);
  expect(inApp('log -1 --format=%s; fsck')).toEqual(['third\n', '']);
});

test('an approval goes stale if a secret is committed while it waits', async () => {
  repository();
  const { id } = await run(`rm a.txt; ${DUMP}`);
  inApp(COMMITTED);
  expect((await server.lead.approve(id)).error_code).toBe('stale_approval');
  expect(existsSync(join(root, 'app/a.txt'))).toBe(true);
});

test('a repository that cannot be checked shows no objects, and git asks there', async () => {
  repository();
  plant(root, { 'app/.git/index': 'broken' });
  expect((await run('ls -A .git/objects; echo end')).output).toBe('end');
  const { id } = await run('git log');
  expect((await server.lead.get(`/approvals/${id}`)).body.reason).toContain('could not be checked');
});
