import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ToolError, Type } from '../../src/sdk/index.ts';
import { KEYS } from '../support/api.ts';
import { auditKey } from '../support/audit.ts';
import { later, scratchFolder } from '../support/cleanup.ts';
import { scriptedModel } from '../support/model.ts';
import { completion } from '../support/model-service.ts';
import { freePort } from '../../bench/support/port.ts';
import { toolbooth } from '../support/process.ts';
import { startServer } from '../support/server.ts';
import { service } from '../support/services.ts';
import { echoTool, tool } from '../support/tools.ts';

const optional = (properties) => Type.Partial(Type.Object(properties));
const echo = echoTool(
  'echo',
  optional({
    max_count: Type.Integer(),
    dryRun: Type.Boolean(),
    quiet: Type.Boolean(),
    tags: Type.Array(Type.String()),
    rows: Type.Array(Type.Object({ a: Type.Integer() })),
    extra: Type.Object({ b: Type.String() }),
    text: Type.String({ description: 'Some words.' }),
    version: Type.String(),
    session: Type.String(),
  }),
);
const [reader, writer] = [
  echoTool('reader', optional({ text: Type.String() })),
  echoTool('writer', optional({ n: Type.Integer() }), { risk: 'caution' }),
];
const lost = () => Promise.reject(new ToolError('No answer came.', { outcome: 'unknown' }));
const key = auditKey();
const server = await startServer({
  tools: [
    ...[echo, reader, writer].map(({ definition }) => definition),
    echoTool('refund', optional({ n: Type.Integer() }), { risk: 'dangerous' }).definition,
    tool('forbidden', { risk: 'blocked' }),
    tool('lost', { run: lost }),
    tool('finish', { endsTurn: true }),
    tool('noisy', { run: () => `\x1b[31m\x9b${'long '.repeat(100)}end` }),
  ],
  config: {
    audit: { signing_key: key.pem },
    policy: { rules: [{ name: 'writes', tools: ['writer'], decision: 'allow' }] },
  },
});
const folder = scratchFolder();
const start = (who: string, args: string[], env = {}) =>
  toolbooth(args, folder, { TOOLBOOTH_URL: server.url, TOOLBOOTH_KEY: KEYS[who], ...env });
const cli = (who: string, words: string, ...more: string[]) => start(who, [...words.split(' '), ...more]).exited;
async function json(who: string, words: string, ...more: string[]) {
  const { code, stdout } = await cli(who, words, ...more, '--json');
  return { code, ...JSON.parse(stdout) };
}
const jsonLines = (text: string) =>
  text
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));

test('run makes flags from the schema', async () => {
  const flags =
    '--max-count -5 --dry-run --no-quiet --tags {} --tags b --rows {"a":1} --rows [{"a":2}] --extra {"b":"c"}';
  expect((await json('bot', `run echo ${flags} --text=--json --version 1.0`)).data).toEqual({
    max_count: -5,
    dryRun: true,
    quiet: false,
    tags: ['{}', 'b'],
    rows: [{ a: 1 }, { a: 2 }],
    extra: { b: 'c' },
    text: '--json',
    version: '1.0',
  });
});

test('an empty id or flag is refused, and an empty argument of a tool is not', async () => {
  const answers = await Promise.all([
    json('lead', 'approvals show', ''),
    json('root', 'approvals list --key', ''),
    json('root', 'audit tail --no-follow --call', ''),
  ]);
  expect(answers.map(({ code, error }) => `${code} ${error.split('.')[0]}`)).toEqual([
    '2 The id is empty',
    '2 --key is empty',
    '2 --call is empty',
  ]);
  expect((await json('bot', 'run echo --text', '')).data).toEqual({ text: '' });
});

test("a flag of run's own wins a clash, and --args reaches the tool", async () => {
  const [both, clashing, help] = await Promise.all([
    json('bot', 'run echo --session ours --args {"session":"theirs","text":"a"} --text b'),
    cli('bot', 'run echo --session ours'),
    cli('bot', 'run echo --help'),
  ]);
  expect(both).toMatchObject({ session_id: 'ours', data: { session: 'theirs', text: 'b' } });
  expect(clashing.stderr).toContain('--session went to toolbooth');
  expect(help.stdout).toMatch(/--\[no-\]dry-run[^]*--text <string> +Some words\.[^]*"session" in --args[^]*Example:/);
});

test.for([
  [0, 'bot', 'run reader', { success: true }],
  [1, 'bot', 'run read_file --path absent', { error_code: 'tool_error' }],
  [1, 'bot', 'run echo --max_count 9007199254740993', { error_code: 'invalid_arguments' }],
  [2, 'bot', 'run echo --txet a', { error: expect.stringContaining('did you mean "--text"') }],
  [2, 'bot', 'run echo --text --quiet', { error: expect.stringContaining('needs a value') }],
  [2, 'bot', 'run ecoh', { error_code: 'not_found' }],
  [2, 'bot', 'calls --limit many', { error_code: 'usage' }],
  [3, 'bot', 'run forbidden', { status: 'denied' }],
  [4, 'bot', 'run refund --n 1 --wait 0.1', { status: 'pending' }],
  [5, 'bot', 'run lost', { status: 'unknown' }],
  [6, 'bot', 'approvals list', { error_code: 'forbidden' }],
  [6, 'nobody', 'tools', { error: expect.stringContaining('Give --key') }],
  [0, 'bot', 'policy check reader', { decision: 'allow' }],
  [3, 'bot', 'policy check forbidden', { decision: 'deny' }],
  [4, 'bot', 'policy check refund --n 2', { decision: 'ask' }],
])('exit code %i for %s: %s', async ([code, who, words, document]) => {
  expect(await json(who, words)).toMatchObject({ code, ...document });
});

test('a server that does not answer is a 6', async () => {
  const answer = await json('bot', `tools --server http://127.0.0.1:${await freePort()}`);
  expect(answer).toMatchObject({ code: 6, error: expect.stringContaining('No answer from') });
});

test('a pipe gets whole lines with no escape sequence, JSON keeps the value, and a closed pipe is no error', async () => {
  const closed = start('bot', ['schemas']);
  closed.child.stdout.destroy();
  const [plain, exact] = await Promise.all([
    start('bot', ['run', 'noisy'], { NO_COLOR: undefined }).exited,
    cli('bot', 'run noisy --json'),
  ]);
  expect(plain).toEqual({ code: 0, stdout: `<U+001B>[31m<U+009B>${'long '.repeat(100)}end\n`, stderr: '' });
  expect(exact.stdout).toMatch(/^[ -~]+\n$/);
  expect(JSON.parse(exact.stdout).data).toContain('\x1b[31m\x9b');
  expect(await closed.exited).toMatchObject({ code: 0, stderr: '' });
});

test('a held call is listed, edited, approved once, and traced', async () => {
  const waiting = start('bot', 'run refund --n 70 --wait 5m'.split(' '));
  const [, id] = await waiting.prints(/It is held as (\S+)\./);
  expect((await cli('lead', 'approvals')).stdout).toMatch(new RegExp(`${id} .* dangerous +refund +bot +{"n":70}`));
  expect(await json('lead', `approvals approve ${id} --args {"n":7}`)).toMatchObject({ code: 0, data: { n: 7 } });
  expect(await waiting.exited).toMatchObject({ code: 0, stdout: expect.stringContaining('{"n":7}') });
  const [late, trace, calls] = await Promise.all([
    cli('deputy', `approvals deny ${id}`),
    cli('auditor', `trace ${id}`),
    json('auditor', 'calls --tool refund --status succeeded'),
  ]);
  expect(late).toMatchObject({ code: 6, stderr: expect.stringContaining('lead approved it first') });
  expect(trace.stdout).toMatch(/refund +succeeded[^]*pending .*┄[^]*running .*━/);
  expect(calls.calls.map((call) => call.id)).toEqual([id]);
});

test('with no terminal, watch and tail stream JSON lines and decide nothing', async () => {
  const [watch, tail] = [
    start('lead', ['approvals', 'watch', '--json']),
    start('auditor', 'audit tail --type denial --json'.split(' ')),
  ];
  watch.child.stdin.write('y\n');
  const id = (await cli('bot', 'run refund --n 71')).stdout.trim();
  await watch.prints(new RegExp(`${id}.*\n`));
  expect(await json('lead', `approvals deny ${id} --reason never`)).toMatchObject({ code: 0, status: 'denied' });
  await tail.prints(/never.*\n/);
  expect(jsonLines((await watch.kill()).stdout).at(-1)).toMatchObject({ id, arguments: { n: 71 } });
  expect(jsonLines((await tail.kill()).stdout).at(-1)).toMatchObject({ call_id: id, actor: 'lead' });
});

test('the arena gives each tool its own arguments, and repeats only what is safe', async () => {
  const before = reader.runs.length;
  const { code, stdout } = await cli('bot', 'arena reader writer --text hi --n 3 --rounds 4');
  expect([code, reader.runs.slice(before), writer.runs]).toEqual([0, Array(4).fill({ text: 'hi' }), [{ n: 3 }]]);
  expect(stdout).toMatch(/reader +succeeded +4 [^]*writer: It does not take text\. It is rated caution/);
});

test('keys are made, listed and revoked', async () => {
  const made = (await cli('root', 'keys create finance-lead --role approver --group finance')).stdout.trim();
  const [{ keys }, used] = await Promise.all([json('root', 'keys'), cli('nobody', `approvals list --key ${made}`)]);
  expect([keys, used.code]).toMatchObject([[{ name: 'finance-lead', groups: ['finance'] }], 0]);
  await cli('root', `keys revoke ${keys[0].id}`);
  expect((await cli('nobody', `approvals list --key ${made}`)).code).toBe(6);
});

test('the record is replayed, counted, exported and verified', async () => {
  await server.bot.call('calculate', { expression: '1' });
  writeFileSync(join(folder, 'draft.yaml'), 'policy: { preset: paranoid }');
  writeFileSync(join(folder, 'seal.json'), (await cli('auditor', 'audit checkpoint')).stdout);
  const [replay, dashboard, past, exported] = await Promise.all([
    cli('root', 'policy replay draft.yaml --since 1h'),
    cli('auditor', 'dashboard'),
    cli('auditor', 'audit tail --no-follow --tool calculate'),
    json('auditor', 'audit export log.jsonl'),
  ]);
  expect(replay.stdout).toMatch(/1 +calculate +allow +ask +paranoid/);
  expect(dashboard.stdout).toMatch(/calculate +1 +0 .* 100%/);
  expect(past.stdout).toMatch(/^.* request .*\n.* approval .*\n.* execution .*\n.* result .*\n$/);
  expect((await json('auditor', 'audit export log.jsonl')).error).toContain('--force');
  expect(exported.bytes).toBe(readFileSync(join(folder, 'log.jsonl')).length);
  const checks = [
    `log.jsonl --public-key ${key.pub}`,
    '--checkpoint seal.json',
    `--public-key ${key.pub}`,
    `--public-key ${auditKey().pub}`,
  ];
  const verdicts = await Promise.all(checks.map((words) => json('auditor', `audit verify ${words}`)));
  expect(verdicts.map(({ code, ok }) => [code, ok])).toEqual([
    [0, true],
    [0, true],
    [0, true],
    [1, false],
  ]);
});

test('an export that breaks off or is interrupted leaves the old file and no other', async () => {
  const broken = createServer((_request, response) => response.write('{"export":'));
  await once(broken.listen(0, '127.0.0.1'), 'listening');
  later(() => broken.close());
  const target = join(folder, 'exports');
  mkdirSync(target);
  writeFileSync(join(target, 'log'), 'old');
  for (const code of [6, 130]) {
    const running = start('auditor', [
      'audit',
      'export',
      'exports/log',
      '--force',
      '--server',
      `http://127.0.0.1:${broken.address().port}`,
    ]);
    await expect.poll(() => readdirSync(target)).toHaveLength(2);
    if (code === 6) broken.closeAllConnections();
    else running.child.kill('SIGINT');
    expect((await running.exited).code).toBe(code);
    expect([readdirSync(target), readFileSync(join(target, 'log'), 'utf8')]).toEqual([['log'], 'old']);
  }
});

test('chat answers calls, waits for another to decide, and stops at a tool that ends the turn', async () => {
  const model = await scriptedModel([
    [
      { id: 'a', name: 'calculate', arguments: { expression: '6*7' } },
      { id: 'b', name: 'write_file', arguments: { path: 'chat.txt', content: '42' } },
    ],
    [{ id: 'c', name: 'finish', arguments: {} }],
    'Never asked for.',
  ]);
  const chat = start('bot', ['chat', '--model', 'scripted', '--json', 'Work', 'it', 'out'], model.env);
  const [, id] = await chat.prints(/approvals show (\S+)\n/);
  expect(existsSync(join(server.site.workspace, 'chat.txt'))).toBe(false);
  await server.lead.approve(id);
  const { code, stdout } = await chat.exited;
  expect([code, model.requests.length]).toEqual([0, 2]);
  expect(jsonLines(stdout).map(({ call }) => call.tool_name)).toEqual(['calculate', 'write_file', 'finish']);
  expect(model.requests[1].results.map(({ text }) => text)).toEqual(['42', 'Wrote 2 bytes to chat.txt.']);
});

test("chat gives the model only the model's key, and follows no redirect with it", async () => {
  const elsewhere = await service();
  const model = await service(({ body }) =>
    body.messages.length === 1
      ? completion('Hello.')
      : { status: 307, headers: { location: elsewhere.url }, body: 'Bad model-key' },
  );
  const chat = start('bot', ['chat', '--model', 'm', '--base-url', model.url], { OPENAI_API_KEY: 'model-key' });
  chat.child.stdin.end('one\ntwo\n');
  expect(await chat.exited).toMatchObject({
    code: 6,
    stdout: '  │ Hello.\n',
    stderr: expect.stringContaining('307: Bad [key]'),
  });
  expect(model.requests.map(({ headers }) => headers.authorization)).toEqual(['Bearer model-key', 'Bearer model-key']);
  expect(JSON.stringify(model.requests)).not.toContain(KEYS.bot);
  expect(elsewhere.requests).toEqual([]);
});

test('the listing commands filter by attribute, and calls by time', async () => {
  const refund = (customer: string) =>
    server.bot.call('refund', {}, { 'toolbooth-attributes': JSON.stringify({ customer, tier: 2 }) });
  const [{ id }] = [await refund('a=b'), await refund('other')];
  const flags = '--attribute customer=a=b --attribute tier=2';
  const [calls, old, held, tail, nameless] = await Promise.all([
    json('root', `calls ${flags} --since 1h`),
    json('root', `calls ${flags} --until 1h`),
    json('root', `approvals list ${flags}`),
    cli('root', `audit tail ${flags} --after 0 --no-follow --json`),
    cli('root', 'calls --attribute customer'),
  ]);
  expect([calls.calls, old.calls, held.approvals]).toMatchObject([[{ id }], [], [{ id }]]);
  const events = tail.stdout.trim().split('\n');
  expect(events.map((line) => JSON.parse(line).call_id)).toEqual([id, id]);
  expect(nameless).toMatchObject({ code: 2, stderr: expect.stringContaining('such as customer=42') });
});
