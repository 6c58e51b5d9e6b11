import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { credentialTestFor, maskGitSettings } from '../../src/guards/workspace/credentials.ts';
import { compileDenyList } from '../../src/guards/workspace/deny.ts';
import { scratchFolder } from '../support/cleanup.ts';
import { startServer, type TestServer } from '../support/server.ts';
import { git, needsSandbox, plant, refusal } from '../support/workspace.ts';

const SECRET = 'hunter2hunter2';

test('files.deny adds to the usual names, and only an exception removes one', () => {
  const standingOf = compileDenyList(['notes/*.txt', '!.env.sample', '.env.example']);
  const paths = ['.env', 'a/.ssh', 'notes/a.txt', '.env.example', '.env.sample', 'a/notes/a.txt', 'id_rsa.pub'];
  expect(paths.filter((path) => standingOf(path) === 'denied')).toEqual(paths.slice(0, 4));
});

test('punctuation in files.deny may be part of a name, or the syntax of a glob', () => {
  const standingOf = compileDenyList(['app/(shop)/*.json', 'keys (1).txt', '+(a|b).txt', '!app/(shop)/open.json']);
  const paths = ['app/(shop)/keys.json', 'old/keys (1).txt', 'ab.txt', 'app/(shop)/open.json', 'c.txt'];
  expect(paths.map(standingOf)).toEqual(['denied', 'denied', 'denied', 'exempt', undefined]);
});

test.for([
  ['.npmrc', '//registry.example.com/:_authToken=abc', true],
  ['.npmrc', '; _auth = "YTpi"', true],
  ['.npmrc', 'registry=https://me:abc@registry.example.com/', true],
  [
    '.npmrc',
    'always-auth=true\nauth-type=legacy\n//registry.example.com/:_authToken=${NPM_TOKEN}\n_auth=\nfund=false',
    false,
  ],
  ['.yarnrc', '"//registry.example.com/:_authToken" "abc"', true],
  ['.yarnrc.yml', 'npmAuthToken: abc', true],
  ['.yarnrc.yml', 'nodeLinker: node-modules\nnpmAuthToken: "${TOKEN-}"\nnpmAlwaysAuth: true', false],
  ['.envrc', 'export DB=abc', true],
  ['.envrc', '# Tools\nuse flake\ndotenv_if_exists .env.local\n', false],
  ['NuGet.Config', '<add key="ClearTextPassword" value="abc" />', true],
  ['NuGet.Config', '<add key="ClearTextPassword" value="%TOKEN%" />', false],
  ['.m2/settings.xml', '<password>abc</password>', true],
  ['.m2/settings.xml', '<password>${env.PASSWORD}</password>', false],
  ['.bundle/config', 'BUNDLE_GEMS__EXAMPLE__COM: "me:abc"', true],
  ['.mcp.json', '{"env": {"SERVICE_API_KEY": "abc"}}', true],
  [
    '.gitmodules',
    'url = git@example.com:a/b.git\nurl = ssh://git@example.com/a\nurl = https://me@bitbucket.org/a',
    false,
  ],
  ['auth.json', '{"http-basic": {}}', true],
  ['locales/en/auth.json', '{"password": "Password"}', false],
] as const)('%s with %j holds a credential: %s', ([path, text, holds]) => {
  expect(credentialTestFor(path)?.(text)).toBe(holds);
});

test('a masked git configuration still parses, and keeps all else', () => {
  const folder = scratchFolder();
  const config = String.raw`[remote "origin"]
    url = https://${SECRET}@example.com/a.git
    fetch = +refs/heads/auth:refs/remotes/origin/auth
  [url "https://me:${SECRET}@example.com/"]
    insteadOf = https://example.com/
  [credential]
    helper = "!f() { echo \"password=${SECRET}\"; }; f"
  [http]
    extraHeader = "Authorization: \
      Basic ${SECRET}"
    proxy = http://me:a@${SECRET}@proxy.example.com`;
  plant(folder, { config: maskGitSettings(config) });
  const listed = git(folder, 'config', '--file', 'config', '--list');
  expect(listed).not.toContain(SECRET);
  expect(listed).toContain(
    'url=https://***@example.com/a.git\nremote.origin.fetch=+refs/heads/auth:refs/remotes/origin/auth',
  );
});

describe('with the default settings', () => {
  const BY_NAME =
    '.envrc .pypirc prod.env .vault-token .docker/config.json .kube/config infra/terraform.tfstate terraform.tfvars ' +
    'terraform.tfstate.backup id_ed25519_work .cargo/credentials.toml .config/gh/hosts.yml cert.p12';
  const URL = `https://me:${SECRET}@example.com/a.git`;
  const FILES = {
    ...Object.fromEntries(BY_NAME.split(' ').map((path) => [path, SECRET])),
    'app/.npmrc': `//registry.example.com/:_authToken=${SECRET}`,
    '.git/FETCH_HEAD': `${'1'.repeat(40)}\t\tbranch 'main' of ${URL}\n`,
    '.git/modules/lib/HEAD': 'ref: refs/heads/main\n',
    '.git/modules/lib/objects/info/packs': '',
    '.git/modules/lib/config': `[http]\n\textraheader = AUTHORIZATION: basic ${SECRET}\n`,
  };
  const HIDDEN = [
    ...Object.keys(FILES).filter((path) => !/(?:\/HEAD|packs)$/.test(path)),
    '.git/config',
    '.git/logs/HEAD',
  ];
  let server: TestServer;
  beforeEach(needsSandbox);
  beforeAll(async () => {
    const toolchain = scratchFolder();
    plant(toolchain, { '.cargo/credentials.toml': SECRET, '.cargo/env': 'open' });
    const shell = { mounts: [join(toolchain, '.cargo')], env: { CARGO_HOME: join(toolchain, '.cargo') } };
    server = await startServer({ config: { shell } });
    const root = server.site.workspace;
    plant(root, { '.npmrc': 'save-prefix=tilde\n' });
    for (const args of ['init', 'add .', 'commit -m first', `remote add origin ${URL}`]) git(root, ...args.split(' '));
    git(root, 'commit', '--allow-empty', '-m', 'second');
    git(root, 'update-ref', '-m', `pull ${URL}`, 'HEAD', 'HEAD~1');
    plant(root, FILES);
  });
  const run = (command: string, rest = {}) => server.bot.call('execute_shell', { command, ...rest });

  test('no file, search or shell tool gives a credential', async () => {
    for (const path of HIDDEN) {
      expect(await server.bot.call('read_file', { path }), path).toMatchObject(refusal('files.deny'));
    }
    const sweeps = [
      await server.bot.call('grep_search', { pattern: '.' }),
      await server.bot.call('grep_search', { pattern: '.', path: '.git/logs' }),
      await server.bot.call('grep_search', { pattern: '.', path: '.git/modules' }),
      await run('grep -r hunter . $CARGO_HOME; cat $CARGO_HOME/env; git config --list; git reflog'),
    ];
    expect(sweeps.map(({ status }) => status)).toEqual(Array(4).fill('succeeded'));
    expect(sweeps[3].data.stdout).toMatch(/^open[^]*pull https:\/\/\*\*\*@example.com/);
    expect(JSON.stringify(sweeps)).not.toContain(SECRET);
  });

  test('git works, and so does a harmless .npmrc until a token is put in it', async () => {
    expect((await run('git remote get-url origin; git log --format=%s; cat .npmrc')).output).toBe(
      'https://***@example.com/a.git\nfirst\nsave-prefix=tilde',
    );
    expect((await server.bot.call('read_file', { path: '.npmrc' })).data).toBe('save-prefix=tilde\n');
    plant(server.site.workspace, { '.npmrc': `_auth=${SECRET}` });
    expect((await run('cat .npmrc')).output).toContain('Permission denied');
    expect(await server.bot.call('read_file', { path: '.npmrc' })).toMatchObject(refusal('holds a credential'));
  });

  test('an approved command gets the credentials that it needs, and its approver is told', async () => {
    const change = await run('git config user.name Ada; cat app/.npmrc');
    expect((await server.lead.get(`/approvals/${change.id}`)).body.preview.text).toMatch(
      /credentials in .*\.git\/config/,
    );
    expect((await server.lead.approve(change.id)).output).toContain('app/.npmrc: Permission denied');
    expect(readFileSync(join(server.site.workspace, '.git/config'), 'utf8')).toMatch(/hunter2[^]*name = Ada/);
    const install = await run('grep -c _authToken app/.npmrc', { network: true });
    expect((await server.lead.approve(install.id)).output).toBe('1');
  });
});

test('with files.extensions, no command or Python runs unasked, even under trusting', async (context) => {
  needsSandbox(context);
  const { bot } = await startServer({ config: { files: { extensions: ['md'] }, policy: { preset: 'trusting' } } });
  expect((await bot.call('execute_shell', { command: 'cat a.txt' })).status).toBe('pending');
  expect((await bot.call('execute_python', { code: 'open("a.txt")' })).status).toBe('pending');
});
