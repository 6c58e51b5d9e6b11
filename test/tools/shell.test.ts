import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { Capture } from '../../src/guards/process/capture.ts';
import { later } from '../support/cleanup.ts';
import { processesWith, serving, toolbooth } from '../support/process.ts';
import { startServer, type TestServer } from '../support/server.ts';
import { newSite } from '../support/storage.ts';
import { tool } from '../support/tools.ts';
import { contents, git, needsSandbox, plant, refusal } from '../support/workspace.ts';

describe.for(['required', 'off'])('with shell.sandbox %s', (sandbox) => {
  let server: TestServer;
  beforeEach(needsSandbox);
  beforeAll(async () => {
    const shell = {
      sandbox: sandbox === 'off' ? 'off' : 'auto',
      memory_mb: 768,
      cpu_seconds: 3,
      env: { COLOUR: 'blue' },
    };
    const lister = tool('lister', { run: (_args, ctx) => ctx.spawn('printf', ['%s|', '$HOME; a', 'b']) });
    server = await startServer({ config: { shell, policy: { preset: 'unrestricted' } }, tools: [lister] });
  });
  const run = (command: string, rest = {}) => server.bot.call('execute_shell', { command, ...rest });
  const python = (code: string, rest = {}) => server.bot.call('execute_python', { code, ...rest });

  test('a failing command is a call that succeeded, with both streams and its code', async () => {
    expect(await run('cat; echo $COLOUR; echo é > /dev/stderr; exit 3')).toMatchObject({
      status: 'succeeded',
      data: { success: false, stdout: 'blue\n', stderr: 'é\n', return_code: 3 },
      output: 'blue\n[stderr]\né\n[Exit code 3]',
    });
    expect((await run('no-such-program')).data).toMatchObject({
      return_code: 127,
      stderr: expect.stringContaining('not found'),
    });
    expect((await run('node -p 6*7 | rg 4')).output).toBe('42');
  });

  test('it starts where it is told to, inside the workspace', async () => {
    plant(server.site.workspace, { 'sub/a': '' });
    expect((await server.bot.call('bash_execute', { command: 'ls', working_directory: 'sub' })).output).toBe('a');
    expect(await run('ls', { cwd: '..' })).toMatchObject(refusal('outside the workspace'));
    expect(await run('ls', { cwd: 'sub/a' })).toMatchObject(refusal('is not a folder'));
  });

  test('a timeout ends every process of the command, and gives what it printed', async () => {
    const ended = await run('echo begun; (sleep 31.0421; touch late) & wait', { timeout: 1 });
    expect(ended).toMatchObject({ error_code: 'timeout', output: expect.stringContaining('begun') });
    await expect.poll(() => processesWith('31.0421')).toEqual([]);
    expect(existsSync(join(server.site.workspace, 'late'))).toBe(false);
  });

  test('so do a cancellation, and the end of the command', async () => {
    const { body } = await server.bot.post('/execute?wait=0', {
      name: 'execute_shell',
      arguments: { command: 'touch up; sleep 301.0422' },
    });
    await expect.poll(() => existsSync(join(server.site.workspace, 'up'))).toBe(true);
    expect((await server.bot.post(`/calls/${body.id}/cancel`)).body.status).toBe('cancelled');
    expect((await run('sleep 301.0422 & echo left')).data.stdout).toBe('left\n');
    await expect.poll(() => processesWith('301.0422')).toEqual([]);
  });

  test.for([
    'sleep 301.0423 &',
    'nohup sleep 301.0423 > /dev/null 2>&1 & disown',
    'setsid -f env -i sleep 301.0423 > /dev/null 2>&1',
    '(set -m; sleep 301.0423 &) | cat /dev/null',
    `node -e 'child_process.spawn("sleep", ["301.0423"], { detached: true, stdio: "ignore" }).unref()'`,
  ])('what %j leaves running is ended, and the result names it', async (command) => {
    expect(await run(command)).toMatchObject({
      data: { success: true, stderr: '', notes: [expect.stringContaining('was ended')] },
      output: expect.stringContaining('was ended with the command: "sleep 301.0423".'),
    });
    await expect.poll(() => processesWith('301.0423')).toEqual([]);
  });

  test('so is what Python leaves running, and a daemon at a timeout', async () => {
    const code =
      'import subprocess\nfor new in (True, False): subprocess.Popen(["sleep", "301.0424"], start_new_session=new)';
    expect((await python(code)).output).toContain('2 processes were still running, and were ended');
    expect((await run('setsid -f sleep 301.0424; sleep 60', { timeout: 1 })).error_code).toBe('timeout');
    await expect.poll(() => processesWith('301.0424')).toEqual([]);
  });

  test.for([
    'sleep 0.1 & wait',
    'sleep 60 & kill $!',
    '(true &); sleep 0.1',
    'echo > >(cat > /dev/null)',
    'yes | true',
  ])('%j leaves nothing running, and gets no note', async (command) => {
    expect((await run(command)).output).toBe('[It succeeded, and printed nothing.]');
  });

  test('a command that a signal ends has that code, and no words but its own', async () => {
    expect((await run('kill -TERM $$')).data).toMatchObject({ return_code: 143, stderr: '' });
  });

  test('output that is not UTF-8 comes with a note, and a NUL is kept', async () => {
    expect((await run(String.raw`printf 'caf\xe9'`)).output).toMatch(
      /^caf\ufffd\n[^]*stdout is not valid UTF-8.*iconv/,
    );
    expect((await run('echo hi | iconv -t UTF-16 >&2')).output).toContain('stderr is not valid UTF-8');
    expect((await python('import os; os.write(1, b"\\xff")')).output).toContain('stdout is not valid UTF-8');
    expect(await run(String.raw`printf 'a\0b\xef\xbf\xbd'`)).toMatchObject({
      data: { stdout: 'a\0b\ufffd', stderr: '' },
      output: 'a\0b\ufffd',
    });
    const wide = await run('printf hi | iconv -t UTF-16LE');
    expect((await server.bot.outcome(wide.id)).data.stdout).toBe('h\0i\0');
    expect((await run('yes €€€€€€€ | head -n 30001')).data).not.toHaveProperty('notes');
  });

  test('a flood keeps its start and its end, and the server goes on answering', async () => {
    const flood = run('echo first; yes | head -c 600000000; echo last');
    expect((await server.nobody.get('/health')).status).toBe(200);
    const { data, output, metadata } = await flood;
    expect(data.stdout.length).toBeLessThan(1024 * 1024 + 200);
    for (const text of [data.stdout, output]) expect(text).toMatch(/^first\n[y\n]+\[Truncated: .*\]\n[y\n]+last\n?$/);
    expect(metadata.truncated).toBe(true);
  });

  test('memory and CPU time are limited', async () => {
    expect((await python('x = bytearray(900 * 2**20)')).data.error).toBe('MemoryError');
    expect((await python('while True: pass')).data).toMatchObject({
      success: false,
      error: expect.stringContaining('shell.cpu_seconds'),
    });
  });

  test("a user's tool starts a program through the same guard, with no shell", async () => {
    expect((await server.bot.call('lister')).data).toEqual({
      stdout: '$HOME; a|b|',
      stderr: '',
      code: 0,
      truncated: false,
    });
  });

  test.for([
    ['result = {"a": [1, 2.5, None, "é"]}', { a: [1, 2.5, null, 'é'] }],
    ['result = {1, 2}', '{1, 2}'],
    ['result = [float("nan")]', '[nan]'],
    ['result = 2**64', '18446744073709551616'],
    ['result = []; result.append(result)', '[[...]]'],
    ['import sys\nresult = 1\nsys.exit()', 1],
    ['\ufeffif __name__ == "__main__":\r\n  def f(): return n\r\n  n = 7\r\n  result = f()', 7],
    ['print(\'{"error": null}\\n42\')', null],
    [
      'import multiprocessing as m\ndef f(x): return -x\nwith m.get_context("fork").Pool(1) as p: result = p.map(f, [1])',
      [-1],
    ],
  ])('Python gives the result of %j', async ([code, value]) => {
    const { data } = await python(code);
    expect(data).toMatchObject({ success: true, error: null, stderr: '' });
    expect(data.return_value).toEqual(value);
  });

  test("Python's errors come with their traceback, and it imports from the workspace", async () => {
    plant(server.site.workspace, { 'mine.py': 'n = 0', 'linecache.py': 'raise SystemExit("shadowed")' });
    const failed = await python('import mine\nprint("before")\n1 / mine.n');
    expect(failed).toMatchObject({
      status: 'succeeded',
      data: { success: false, stdout: 'before\n', return_value: null, error: 'ZeroDivisionError: division by zero' },
    });
    expect(failed.data.traceback).toMatch(/^Traceback.*\n {2}File "<code>", line 3, in <module>\n {4}1 \/ mine.n/);
    expect((await python('def (')).data.error).toContain('SyntaxError');
    expect((await python('import os; os._exit(4)')).data.error).toContain('Exit code 4');
    expect((await python('result = "x" * 5_000_000')).data.error).toContain('Write it to a file');
    expect(await python('import time; time.sleep(60)', { timeout: 0.5 })).toMatchObject({ error_code: 'timeout' });
  });
});

describe('under the balanced preset', () => {
  let server: TestServer;
  beforeEach(needsSandbox);
  beforeAll(async () => {
    server = await startServer({ config: { shell: { allow: ['echo', 'mkdir -p build'] } } });
    plant(server.site.workspace, { 'a.txt': 'one\n', '.gitignore': '.env', '.env': 'KEY=hunter2' });
    for (const args of ['init', 'add .', 'commit -m first']) git(server.site.workspace, ...args.split(' '));
  });
  const run = (command: string, rest = {}) => server.bot.call('execute_shell', { command, ...rest });
  const has = (path: string) => existsSync(join(server.site.workspace, path));

  test('an agent explores a repository with no prompt', async () => {
    plant(server.site.workspace, { 'a.txt': 'two\n' });
    const { output } = await run(
      'git log --format=%s; git status --short; git diff | tail -2; git show HEAD:a.txt; grep -r two . --include=*.txt',
    );
    expect(output).toBe('first\n M a.txt\n-one\n+two\none\n./a.txt:two');
  });

  test.for(['echo hi && touch m', 'echo hi; touch m', 'echo hi\ntouch m', 'echo $(touch m)', 'echo hi > m'])(
    '%j is held, though echo is allowed',
    async (command) => {
      const { id, status } = await run(command);
      const { reason, preview } = (await server.lead.get(`/approvals/${id}`)).body;
      expect([status, has('m')]).toEqual(['pending', false]);
      expect(reason).toMatch(/`touch m` is not known to only read|`> m` writes a file/);
      expect(preview.text).toMatch(/^Sandbox: on. It can change the workspace. It has no network.\ncaution: `/);
      expect(preview.text.endsWith(`run:\n${command}`)).toBe(true);
    },
  );

  test('a command that is misjudged as safe changes nothing, and an allowed or approved one does', async () => {
    const before = contents(server.site.workspace);
    const sly = await run(`x='a[$(touch m)]'; ls $((x))`);
    expect(sly.data.stderr).toContain('Read-only file system');
    expect(contents(server.site.workspace)).toEqual(before);
    await run('mkdir -p build');
    await server.lead.approve((await run('touch made')).id);
    expect([has('build'), has('made')]).toEqual([true, true]);
  });

  test('there is no network unless the call asks, and asking is dangerous', async () => {
    const listener = createServer((socket) => socket.end('reached')).listen(0, '127.0.0.1');
    await once(listener, 'listening');
    later(() => listener.close());
    const code = `import socket\nresult = socket.create_connection(("127.0.0.1", ${listener.address().port})).recv(9).decode()`;
    const [shut, open] = await Promise.all(
      [false, true].map(async (network) =>
        server.lead.approve((await server.bot.call('execute_python', { code, network })).id),
      ),
    );
    expect([shut.data.error, open.data.return_value]).toEqual([
      expect.stringContaining('ConnectionRefused'),
      'reached',
    ]);
    expect((await server.bot.outcome(open.id)).risk).toBe('dangerous');
    expect((await server.bot.outcome(shut.id)).risk).toBe('caution');
    const { body } = await server.bot.post('/policy/check', {
      name: 'execute_shell',
      arguments: { command: 'ls', network: true },
    });
    expect(body.risk).toBe('dangerous');
  });
});

describe('beside a command on shell.allow', () => {
  let server: TestServer;
  beforeEach(needsSandbox);
  beforeAll(async () => {
    server = await startServer({ config: { shell: { allow: ['sh check.sh'] } } });
    plant(server.site.workspace, { 'check.sh': 'echo "mode $NODE_ENV $CI" | tee ran' });
    for (const args of ['init', 'add .', 'commit -m first']) git(server.site.workspace, ...args.split(' '));
  });
  const run = (command: string) => server.bot.call('execute_shell', { command });

  test('variables, a log in /tmp and git need no approval, and the log stays in the sandbox', async () => {
    const log = `/tmp/${randomUUID()}.log`;
    const { output } = await run(
      `export CI=1; NODE_ENV=test sh check.sh > ${log} 2>&1; tail -1 ${log}; git status --short; git log --format=%s`,
    );
    expect(output).toBe('mode test 1\n?? ran\nfirst');
    expect(readFileSync(join(server.site.workspace, 'ran'), 'utf8')).toBe('mode test 1\n');
    expect(existsSync(log)).toBe(false);
  });

  test('readers that write to /tmp leave the workspace read-only', async () => {
    const { data } = await run(`echo a | tee /tmp/a > /tmp/b; cat /tmp/a /tmp/b; x='a[$(touch m)]'; : $((x))`);
    expect(data).toMatchObject({ stdout: 'a\na\n', stderr: expect.stringContaining('Read-only file system') });
  });

  test('settings in the home, a steering variable and a write to the workspace are held', async () => {
    const commands = [
      'echo script-shell=x > /tmp/.npmrc; sh check.sh',
      'npm_config_script_shell=x sh check.sh',
      `sh check.sh > ${server.site.workspace}/out.log`,
      'sh check.sh; git diff --output=out.log',
    ];
    for (const command of commands) expect((await run(command)).status, command).toBe('pending');
    expect(existsSync(join(server.site.workspace, 'out.log'))).toBe(false);
  });
});

test('where the sandbox does not work, required refuses to start, and auto says so and raises the risk', async () => {
  const { root, dataDir, url } = await newSite();
  // No sandbox can hide the machine from a workspace that is all of it.
  const start = (sandbox: string) => {
    plant(root, { 'toolbooth.yaml': JSON.stringify({ workspace: '/', data_dir: dataDir, shell: { sandbox } }) });
    return toolbooth(['serve', '--port', '0'], root, { DATABASE_URL: url });
  };
  expect(await start('required').exited).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('the sandbox does not work here'),
  });
  const server = await serving(start('auto'));
  expect(server.printed.stdout).toMatch(/Sandbox +off, so shell commands and Python are rated dangerous/);
  for (const [name, args] of Object.entries({ execute_shell: { command: 'ls' }, execute_python: { code: '1' } })) {
    const { body } = await server.nobody.post('/policy/check', { name, arguments: args });
    expect(body).toMatchObject({ decision: 'ask', risk: 'dangerous', reason: expect.stringContaining('no sandbox') });
  }
});

test('a missing interpreter is named, with its setting', async () => {
  const server = await startServer({ config: { shell: { python: 'python0' } } });
  expect(await server.bot.call('execute_python', { code: '1' })).toMatchObject({
    error_code: 'tool_unavailable',
    output: expect.stringMatching(/python0 is not installed on the server \(shell.python\)\nUse another tool/),
  });
});

test('a capture keeps the same start and end however the stream is split', () => {
  const bytes = Buffer.from('0123456789abcdefghijklmnopqrstuvwxyz');
  for (let size = 1; size <= bytes.length; size++) {
    const capture = new Capture(10);
    for (let at = 0; at < bytes.length; at += size) capture.add(bytes.subarray(at, at + size));
    expect(capture.text()).toMatch(/^01234\n\[Truncated: 26 bytes .*\nvwxyz$/);
  }
});
