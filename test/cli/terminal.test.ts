import { beforeEach, expect, test } from 'vitest';
import { Type } from '../../src/sdk/index.ts';
import { KEYS } from '../support/api.ts';
import { exported, fileOf } from '../support/audit.ts';
import { scriptedModel } from '../support/model.ts';
import { startServer } from '../support/server.ts';
import { inTerminal } from '../support/terminal.ts';
import { echoTool } from '../support/tools.ts';

const schema = Type.Object({ note: Type.String() }, { additionalProperties: true });
const pay = echoTool('pay', schema, {
  risk: 'dangerous',
  preview: ({ note }) => ({ text: note }),
  present: ({ note }) => note,
});
const steps = [{ tool: 'pay', arguments: { note: 'by the workflow' } }];
const server = await startServer({
  tools: [pay.definition],
  config: { workflows: [{ name: 'payroll', description: 'Pay.', input_schema: { type: 'object' }, steps }] },
});
const open = (who: string, args: string[], env = {}) =>
  inTerminal(args, server.site.root, { TOOLBOOTH_URL: server.url, TOOLBOOTH_KEY: KEYS[who], ...env });
const hold = async (note: string) => (await server.bot.call('pay', { note })).id;
const QUESTION = /Approve pay \(dangerous\)\? .*uit /;
const COLOUR = /\[\d+m/;

beforeEach(async () => {
  pay.runs.length = 0;
  for (const { id } of (await server.lead.get('/approvals')).body.approvals)
    await server.lead.post(`/approvals/${id}/deny`);
});

test('watch shows each request, and takes yes, no, a reason and a skip', async () => {
  const ids = [await hold('first'), await hold('second'), await hold('third'), await hold('fourth')];
  const watch = open('lead', ['approvals', 'watch']);
  expect(await watch.shows(QUESTION)).toMatch(/pay +dangerous[^]*Asked by +bot[^]*Preview\n +│ first/);
  watch.type('y');
  await watch.shows(QUESTION);
  watch.type('n');
  await watch.shows(QUESTION);
  watch.type('r');
  await watch.shows(/because: /);
  watch.type('Too much\r');
  await watch.shows(QUESTION);
  watch.type('s');
  await watch.shows(/Waiting for requests/);
  watch.type('q');
  expect(await watch.exited).toBe(0);
  await server.bot.outcome(ids[0]);
  const calls = await Promise.all(ids.map(async (id) => (await server.bot.get(`/calls/${id}`)).body));
  expect(calls.map(({ status }) => status)).toEqual(['succeeded', 'denied', 'denied', 'pending']);
  expect(calls[2].output).toContain('Too much');
  expect(watch.raw()).toMatch(COLOUR);
});

test('a key that was typed before a request was shown does not answer it', async () => {
  const first = await hold('there at the start');
  const watch = open('lead', ['approvals', 'watch']);
  watch.type('y');
  await watch.shows(QUESTION);
  watch.type('n');
  await watch.shows(/Waiting for requests/);
  watch.type('y');
  const second = await hold('later');
  await watch.shows(QUESTION);
  watch.type('n');
  for (const id of [first, second]) expect((await server.bot.outcome(id)).status).toBe('denied');
  watch.type('\x03');
  expect([await watch.exited, pay.runs]).toEqual([130, []]);
});

test('watch moves on when someone else decides', async () => {
  const [first, second] = [await hold('first'), await hold('second')];
  const watch = open('lead', ['approvals', 'watch']);
  await watch.shows(QUESTION);
  await server.deputy.post(`/approvals/${first}/deny`);
  expect(await watch.shows(QUESTION)).toMatch(/deputy denied it before you answered[^]*│ second/);
  await server.deputy.approve(second, { arguments: { note: 'edited' } });
  watch.type('y');
  await watch.shows(/deputy approved it before you answered/);
  expect(pay.runs).toEqual([{ note: 'edited' }]);
});

test("an agent's text cannot steer the terminal, or start a line", async () => {
  const attack = `\x1b[2J\x1b]0;title\x07\x9b1A\r\u202e\nFAKE line${' '.repeat(70)}FAKE wrapped ${'漢'.repeat(45)}FAKE`;
  const headers = {
    'toolbooth-session': `${' x'.repeat(60)} FAKE`.trim(),
    'toolbooth-attributes': '{"a\\u009b\\nFAKE":1}',
  };
  const { id } = await server.bot.call('pay', { note: attack, [attack]: 1 }, headers);
  await server.bot.call(attack.slice(0, 40));
  const plain = { NO_COLOR: '1' };
  const [watch, list] = [open('lead', ['approvals', 'watch'], plain), open('lead', ['approvals'], plain)];
  await Promise.all([watch.shows(QUESTION), list.exited]);
  watch.type('y');
  await watch.shows(/Waiting for requests/);
  const others = [['trace', id], ['calls'], ['audit', 'tail', '--no-follow']].map((args) =>
    open('auditor', args, plain),
  );
  await Promise.all(others.map(({ exited }) => exited));
  for (const { raw, text } of [watch, list, ...others]) {
    expect(raw()).toMatch(/<U\+001B>|\\u001b/);
    expect(raw().replaceAll('\r\x1b[K', '').replaceAll('\r\n', '')).not.toMatch(/[\p{Cc}\p{Cf}]/u);
    expect(text()).not.toMatch(/^ {0,3}FAKE/m);
    expect(
      text()
        .replaceAll('漢', '..')
        .split('\n')
        .filter((line) => line.length > 80),
    ).toEqual([]);
  }
});

test('toolbooth alone opens a menu, from which a tool can be run', async () => {
  const menu = open('root', []);
  await menu.shows(/as root, 0 waiting[^]*Quit/);
  menu.type('\x1b[B\r');
  await menu.shows(/Which tool\?[^]*calculate/);
  menu.type('calculate\r');
  await menu.shows(/expression +The expression/);
  menu.type('6*7\r');
  await menu.shows(/toolbooth run calculate --expression '6\*7'[^]*│ 42[^]*Quit/);
  menu.type('\x1b[A\r');
  expect(await menu.exited).toBe(0);
});

test('the dashboard follows new calls, and gives the screen back', async () => {
  const dashboard = open('auditor', ['dashboard']);
  expect(await dashboard.shows(/Press q to quit/)).not.toContain('file_exists');
  await server.bot.call('file_exists', { path: 'a' });
  await dashboard.shows(/file_exists +1 .*100%/);
  dashboard.type('q');
  expect(await dashboard.exited).toBe(0);
  expect(dashboard.raw().endsWith('\x1b[?25h\x1b[?1049l')).toBe(true);
});

test('verifying shows its progress, by events for the live log and by bytes for a file', async () => {
  const file = fileOf(await exported(server.url));
  const [live, offline] = [[], [file]].map((rest) => open('auditor', ['audit', 'verify', '--unsigned', ...rest]));
  await Promise.all([live.exited, offline.exited]);
  expect(live.text()).toMatch(/Verifying [█░]+ \d+% of \d+ events/);
  expect(offline.text()).toMatch(/Verifying [█░]+ \d+% of [\d,.]+ (?:bytes|MB)/);
});

test('the arena asks for its tools and their arguments', async () => {
  const arena = open('bot', ['--arena']);
  await arena.shows(/Which tools\?/);
  arena.type('calculate\t\r');
  await arena.shows(/expression +The expression/);
  arena.type('6*7\r');
  await arena.shows(/calculate +succeeded +5 .* 42/);
  expect(await arena.exited).toBe(0);
});

test("chat asks in line, for a workflow's step too", async () => {
  const model = await scriptedModel([
    [{ id: 'a', name: 'pay', arguments: { note: 'by the model' } }],
    [{ id: 'b', name: 'payroll', arguments: {} }],
    'One was paid.',
  ]);
  const chat = open('bot', ['chat', '--model', 'scripted', '--approver-key', KEYS.lead], model.env);
  await chat.shows(/you › /);
  chat.type('Pay up\r');
  await chat.shows(QUESTION);
  chat.type('n');
  await chat.shows(QUESTION);
  chat.type('y');
  await chat.shows(/│ One was paid\.[^]*you › /);
  chat.type('\x04');
  expect([await chat.exited, pay.runs]).toEqual([0, [{ note: 'by the workflow' }]]);
  expect(model.requests[1].results[0].text).toContain('lead denied this call');
});
