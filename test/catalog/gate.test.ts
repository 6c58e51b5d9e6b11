import { expect, test } from 'vitest';
import { defineWorkflow, Type } from '../../src/sdk/index.ts';
import { mcpClient, textOf } from '../support/mcp.ts';
import { startServer } from '../support/server.ts';
import { needsPostgres } from '../support/storage.ts';
import { echoTool } from '../support/tools.ts';

const GATED = 'documentation_required';
const wireTool = (rest = {}) =>
  echoTool('wire', Type.Object({ n: Type.Optional(Type.Integer()) }), { documents: 'Use IBANs.', ...rest });
const session = (id: string) => ({ 'toolbooth-session': id });

test('the first call of each principal and session gets the documents and runs nothing', async () => {
  const wire = wireTool();
  const { bot, rival, trail } = await startServer({ tools: [wire.definition] });
  await bot.post('/policy/check', { name: 'wire' });
  for (const [who, headers] of [
    [bot, {}],
    [bot, session('a')],
    [bot, session('b')],
    [rival, session('a')],
  ]) {
    const before = wire.runs.length;
    const call = await who.call('wire', {}, headers);
    expect(call).toMatchObject({
      status: 'failed',
      error_code: GATED,
      output: expect.stringContaining('Use IBANs.'),
      data: { documentation: expect.stringContaining('Use IBANs.'), command_invoked: false },
    });
    expect([await trail(call.id), wire.runs.length]).toEqual(['request error', before]);
    expect((await who.call('wire', {}, headers)).success).toBe(true);
  }
});

test('the gate comes before the arguments and before policy, so nobody is asked about a blind call', async () => {
  const { bot, lead, url } = await startServer({ tools: [wireTool({ risk: 'dangerous' }).definition] });
  expect((await bot.call('wire', { wrong: 1 }, session('a'))).error_code).toBe(GATED);
  expect(textOf(await (await mcpClient(url)).call('wire'))).toContain('Use IBANs.');
  expect((await lead.get('/approvals')).body.approvals).toEqual([]);
  expect((await bot.call('wire')).status).toBe('pending');
});

test('calls of the same turn have not read the documents, nor has one beside a search', async () => {
  const wire = wireTool();
  const { bot } = await startServer({ tools: [wire.definition], config: { calls: { concurrency: 1 } } });
  const turn = async (id: string, ...calls) => {
    const content = calls.map(([name, input], at) => ({ type: 'tool_use', id: `c${at}`, name, input }));
    return (await bot.post('/turns', { role: 'assistant', content }, session(id))).body.calls.map(
      (call) => call.error_code,
    );
  };
  const many = [1, 2, 3].map((n) => ['wire', { n }]);
  expect(await turn('a', ...many)).toEqual([GATED, GATED, GATED]);
  expect(await turn('b', ['search_tools', { query: 'wire' }], many[0])).toEqual([null, GATED]);
  const code = async (id: string) => (await bot.call('wire', {}, { 'toolbooth-turn': id })).error_code;
  expect([await code('1'), await code('1'), wire.runs]).toEqual([GATED, GATED, []]);
  expect([await code('2'), await turn('a', ...many), await turn('b', many[0])]).toEqual([
    null,
    [null, null, null],
    [null],
  ]);
});

test('a gate stays open across a restart, until the documents change', async () => {
  const first = await startServer({ tools: [wireTool().definition] });
  await first.bot.call('wire');
  await first.stop();
  const second = await startServer({ site: first.site, tools: [wireTool().definition] });
  expect((await second.bot.call('wire')).success).toBe(true);
  await second.stop();
  const { bot } = await startServer({ site: first.site, tools: [wireTool({ documents: ['Use BICs.'] }).definition] });
  expect([(await bot.call('wire')).error_code, (await bot.call('wire')).success]).toEqual([GATED, true]);
});

test('documents read on one replica count on another', async (context) => {
  needsPostgres(context);
  const one = await startServer({ tools: [wireTool().definition] });
  const two = await startServer({ tools: [wireTool().definition], site: one.site });
  expect([(await one.bot.call('wire')).error_code, (await two.bot.call('wire')).success]).toEqual([GATED, true]);
});

test("a workflow's step passes the gate, and does not open it for the model", async () => {
  const flow = defineWorkflow({
    name: 'flow',
    description: 'Wire.',
    steps: [{ tool: 'search_tools', arguments: { query: 'wire' } }, { tool: 'wire' }],
  });
  const { bot } = await startServer({ tools: [wireTool().definition, flow] });
  expect([(await bot.call('flow')).success, (await bot.call('wire')).error_code]).toEqual([true, GATED]);
});
