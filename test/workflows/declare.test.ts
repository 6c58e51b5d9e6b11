import { expect, test } from 'vitest';
import { defineWorkflow, Type } from '../../src/sdk/index.ts';
import { mcpClient } from '../support/mcp.ts';
import { startServer, toolboxOf } from '../support/server.ts';
import { tool } from '../support/tools.ts';

const tools = [
  tool('greet', {
    inputSchema: Type.Object({
      who: Type.String(),
      times: Type.Integer({ default: 1 }),
      tone: Type.String({ default: 'a' }),
    }),
    outputSchema: Type.Object({ greeting: Type.String() }),
    hidden: ['tone'],
    run: ({ who }) => ({ greeting: `Hello, ${who}` }),
  }),
  tool('local', { mcp: false }),
  tool('log_in', { inputSchema: Type.Object({ password: Type.String({ secret: true }) }) }),
];
const input_schema = {
  type: 'object',
  properties: {
    name: { type: 'string' },
    pin: { type: 'string', secret: true },
    'a-b': {},
    login: { properties: { user: { type: 'string' }, pin: { secret: true } } },
  },
};
const greet = { tool: 'greet', input_mapping: { who: 'name' } };
const flow = (steps, rest = {}) => ({ name: 'flow', description: 'A workflow.', input_schema, steps, ...rest });

test.for([
  [[flow([{ tool: 'gret' }])], /steps\[0\].tool: .*no tool "gret".*greet/],
  [[flow([{ ...greet, input_mapping: { whom: 'name' } }])], /input_mapping.whom: greet has no such argument.*who/],
  [[flow([{ ...greet, input_mapping: { who: 'nam' } }])], /input_mapping.who: .*"nam".*name/],
  [[flow([{ ...greet, input_mapping: { who: 'name +' } }])], /steps\[0\].input_mapping.who: /],
  [[flow([{ ...greet, arguments: { tone: 'b' } }])], /arguments.tone: greet has no such argument/],
  [[flow([{ ...greet, arguments: { times: 'often' } }])], /arguments: times/],
  [[flow([{ ...greet, arguments: { who: 'me' } }])], /under arguments too/],
  [[flow([{ tool: 'greet' }])], /who.*is required/],
  [
    [
      flow([
        { ...greet, when: 'later != null' },
        { ...greet, output_key: 'later' },
      ]),
    ],
    /steps\[0\].when: .*"later"/,
  ],
  [
    [
      flow([
        { ...greet, output_key: 'a' },
        { ...greet, input_mapping: { who: 'a.greting' } },
      ]),
    ],
    /a has no "greting".*greeting/,
  ],
  [
    [
      flow(
        [
          { ...greet, output_key: 'a' },
          { ...greet, when: 'a != null' },
        ],
        { mode: 'parallel' },
      ),
    ],
    /steps\[1\].when: .*"a"/,
  ],
  [[flow([greet, { ...greet, when: 'previous != null' }])], /steps\[1\].when: .*"previous"/],
  [[flow([{ ...greet, output_key: 'name' }])], /output_key: "name" is taken/],
  [[flow([{ ...greet, input_mapping: { who: 'pin' } }])], /"pin" is secret/],
  [[flow([{ tool: 'log_in', input_mapping: { password: 'name' } }])], /"name" must be marked secret/],
  [[flow([{ tool: 'log_in', input_mapping: { password: "'Bearer ' + name" } }])], /"name" must be marked secret/],
  [[flow([{ ...greet, input_mapping: { who: 'login.user + login.pin' } }])], /"login.pin" is secret/],
  [[flow([{ ...greet, input_mapping: { who: 'login.user + login[name]' } }])], /"login" is secret/],
  [[flow([{ ...greet, input_mapping: { who: 'notes.txt' } }])], /A fixed text goes under arguments/],
  [[flow([{ ...greet, input_mapping: { who: 'a-b' } }])], /only names of letters/],
  [[flow([{ tool: 'local' }])], /mcp: false/],
  [[flow([{ tool: 'flow' }])], /flow → flow/],
  [[flow([{ tool: 'other' }]), flow([greet, { tool: 'flow' }], { name: 'other' })], /flow → other → flow/],
  [[flow([greet], { name: 'greet' })], /"greet" is already taken/],
  [[flow([{ ...greet, inputs: {} }])], /steps\[0\].inputs/],
  [[flow([])], /workflows\[0\].steps/],
])('a workflow that cannot work stops the start, and says where (%#)', async ([workflows, fault]) => {
  await expect(toolboxOf({ tools, config: { workflows } })).rejects.toThrow(fault);
});

test('a step may not name a tool that the server does not offer', async () => {
  const config = { tools: ['*', '!greet'], workflows: [flow([greet])] };
  await expect(startServer({ tools, config })).rejects.toThrow('offers no tool "greet"');
});

test('a workflow in code is checked like one in the file', async () => {
  const wrong = { name: 'flow', description: 'A workflow.', steps: [{ tool: 'greet', input_mapping: {} }], run() {} };
  await expect(startServer({ tools: [...tools, wrong] })).rejects.toThrow(/input_mapping[^]*run: a workflow has none/);
});

test('a workflow is listed, exported and called like any tool, from the file and from code', async () => {
  const coded = defineWorkflow({
    name: 'coded',
    description: 'A workflow.',
    inputSchema: Type.Object({ name: Type.String() }),
    steps: [{ tool: 'greet', inputMapping: { who: 'name' } }],
  });
  const { bot, url } = await startServer({
    tools: [...tools, coded],
    config: { workflows: [flow([greet, { ...greet, when: 'login != null', input_mapping: { who: 'login.user' } }])] },
  });
  const mcp = await mcpClient(url);
  expect((await bot.get('/tools/flow/schema?format=mcp')).body.annotations.readOnlyHint).toBe(false);
  for (const name of ['flow', 'coded']) {
    expect((await bot.get(`/tools/${name}`)).body).toMatchObject({ category: 'workflows', risk: 'safe' });
    for (const format of ['openai', 'openai-responses', 'anthropic', 'gemini', 'mcp'])
      expect(JSON.stringify((await bot.get(`/schemas/${format}?tools=${name}`)).body.tools)).toContain(`"${name}"`);
    expect(await bot.call(name, { name: 'you' })).toMatchObject({ tool_name: name, data: { greeting: 'Hello, you' } });
    expect((await bot.call(name, { name: [] })).error_code).toBe('invalid_arguments');
    expect((await mcp.call(name, { name: 'you' })).content[0].text).toContain('Hello, you');
  }
});
