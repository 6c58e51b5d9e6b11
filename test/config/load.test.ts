import { mkdirSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { loadConfig } from '../../src/config/load.ts';
import { scratchFolder } from '../support/cleanup.ts';

const SAMPLE = `policy:
  preset: paranoid
auth:
  keys:
    - { name: Bot, key: "\${BOT_KEY}", roles: [agent] }
calls:
  concurrency: 8
`;

function load(content: string | Buffer, { env = {}, flags = {}, cwd = scratchFolder() } = {}) {
  writeFileSync(join(cwd, 'toolbooth.yaml'), content);
  return loadConfig({ cwd, env: { BOT_KEY: 'Secret', ...env }, flags });
}

function refusal(...given: Parameters<typeof load>) {
  try {
    return load(...given);
  } catch (error) {
    expect(error.name).toBe('StartupError');
    return error.message;
  }
}

test.each(['', '# nothing yet\n', 'policy:\nmodules:\nprofiles:\n'])('%j gives the defaults', (content) => {
  const cwd = scratchFolder();
  const defaults = loadConfig({ cwd, env: {} });
  expect(defaults).toMatchObject({
    workspace: cwd,
    server: { host: '127.0.0.1', port: 8082 },
    policy: { preset: 'balanced' },
  });
  const { candidates, isEmpty, readAgain, readPolicy } = defaults;
  expect({ ...load(content, { cwd }), file: undefined, candidates, isEmpty, readAgain, readPolicy }).toEqual(defaults);
});

test.each([
  ['a byte-order mark', `\ufeff${SAMPLE}`],
  ['CRLF', SAMPLE.replaceAll('\n', '\r\n')],
  ['CR', SAMPLE.replaceAll('\n', '\r')],
  ['UTF-16', Buffer.from(`\ufeff${SAMPLE}`, 'utf16le')],
  ['empty lines and trailing spaces', `\n---\n${SAMPLE.replaceAll('\n', '  \n\n')}`],
  ['other letter case', SAMPLE.replace('policy', 'Policy').replace('paranoid', 'PARANOID').replace('agent', 'Agent')],
  ['a quoted number', SAMPLE.replace('8', '"8"')],
])('a file with %s reads as a clean one', (_, content) => {
  const cwd = scratchFolder();
  const clean = load(SAMPLE, { cwd });
  expect(clean).toMatchObject({ policy: { preset: 'paranoid' }, auth: { keys: [{ name: 'Bot', key: 'Secret' }] } });
  expect(load(content, { cwd })).toEqual({
    ...clean,
    readAgain: expect.any(Function),
    readPolicy: expect.any(Function),
  });
});

test('a tab or a no-break space that breaks the file is named', () => {
  expect(refusal(SAMPLE.replace('  keys', '\tkeys'))).toContain('Tabs are not allowed');
  expect(refusal(SAMPLE.replace('auth:', 'auth:\u00a0'))).toContain('line 3, column 1: this line has a no-break');
});

test('a flag beats the environment, which beats the file', () => {
  const file = 'server: { port: "${UNSET}", host: a }\ndatabase: postgres://file/db';
  expect(load(file, { env: { PORT: '2', HOST: '' } }).server).toMatchObject({ port: 2, host: 'a' });
  const config = load(file, { env: { PORT: '2', DATABASE_URL: 'postgres://env/db' }, flags: { port: '3' } });
  expect([config.server.port, config.database.url]).toEqual([3, 'postgres://env/db']);
});

test('settings in code beat the environment, so that a test never reaches a real database', () => {
  const env = { DATABASE_URL: 'postgres://live/db', PORT: 'a pipe', TOOLBOOTH_PROFILE: 'live' };
  expect(loadConfig({ cwd: '/', env, inCode: { database: 'memory' } }).database.url).toBe('memory');
});

test('paths in the file are relative to it, and those of flags to the current directory', () => {
  const cwd = scratchFolder();
  mkdirSync(join(cwd, 'etc'));
  writeFileSync(join(cwd, 'etc/a.yaml'), 'workspace: ws\ndata_dir: data\nmodules: [./a.ts, ~/b.ts]');
  expect(loadConfig({ cwd, env: { TOOLBOOTH_CONFIG: 'etc/a.yaml' }, flags: { dataDir: 'mine' } })).toMatchObject({
    workspace: join(cwd, 'etc/ws'),
    data_dir: join(cwd, 'mine'),
    modules: [join(cwd, 'etc/a.ts'), join(homedir(), 'b.ts')],
  });
});

test("a profile merges objects and replaces lists, and another profile's variables need not be set", () => {
  const file = `
    tools: [a, b]
    calls: { concurrency: 8, queue_size: 9 }
    profiles:
      live: { tools: [c], Calls: { concurrency: 1 } }
      other: { server: { port: "\${UNSET}" } }`;
  expect(load(file, { env: { TOOLBOOTH_PROFILE: 'live' } })).toMatchObject({
    tools: ['c'],
    calls: { concurrency: 1, queue_size: 9 },
  });
  expect(refusal(file, { flags: { profile: 'prod' } })).toContain(
    'no profile named "prod". The configuration has: live, other',
  );
});

test('a variable is filled in once, as text, with a fallback if one is given', () => {
  const { tools } = load('tools: ["${A}-${B:-b}", "$${A}"]', { env: { A: '${B}: [x' } });
  expect(tools).toEqual(['${B}: [x-b', '${A}']);
});

test('all faults are reported together, by path, and no secret is quoted', () => {
  const said = refusal(`
    polcy: {}
    server: { port: 99999, cors_origins: ["*"] }
    database: "\${NO_URL}"
    auth: { keys: [{ name: a, key: "top secret", roles: [boss] }, { name: b }, also-secret] }
    profiles: { live: { policy: { preset: strict } } }`);
  expect(
    said
      .split('\n')
      .slice(1)
      .map((line) => line.trim().split(': ')[0])
      .sort(),
  ).toEqual([
    'auth.keys[0].key',
    'auth.keys[0].roles[0]',
    'auth.keys[1].key',
    'auth.keys[2]',
    'database.url',
    'polcy',
    'profiles.live.policy.preset',
    'server.cors_origins[0]',
    'server.port',
  ]);
  expect(said).toMatch(/did you mean "policy"/);
  expect(said).toMatch(/NO_URL is not set/);
  expect(said).not.toContain('secret');
});

test.each([
  ['a tab', 'policy:\n\tpreset: paranoid', /line 2, column 1: Tabs/],
  ['a repeated name', 'policy: {}\npolicy: {}', /line 2.*unique/],
  [
    'a name repeated in another case',
    'policy: { preset: paranoid }\nPolicy: { preset: trusting }',
    /policy: is given twice/,
  ],
  ['a bare *', 'tools: [*]', /in quotes/],
  ['a bare !', 'tools:\n  - !write_file', /line 2.*in quotes/],
  ['a bare variable in braces', 'server: { host: ${HOST} }', /line 1.*in quotes/],
  ['an unclosed variable', 'workspace: "${HOME"', /workspace: write a variable as/],
  ['two documents', 'tools: []\n---\ntools: []', /second document/],
  ['a list', '- policy', /must be a mapping/],
  ['an anchor that holds itself', 'calls: &a { b: *a }', /circular/],
  ['Latin-1', Buffer.from('workspace: caf\xe9', 'latin1'), /Save it as UTF-8/],
  [
    'an empty list of tools for a key',
    'auth:\n  keys:\n    - name: a\n      key: b\n      tools:\n',
    /auth\.keys\[0\]\.tools: is empty/,
  ],
])('a file with %s is refused with its cause', (_, content, cause) => {
  expect(refusal(content)).toMatch(cause);
});

test('toolbooth.yml is not passed over in silence', () => {
  const cwd = scratchFolder();
  writeFileSync(join(cwd, 'toolbooth.yml'), SAMPLE);
  expect(() => loadConfig({ cwd, env: {} })).toThrow('Rename it to toolbooth.yaml');
});
