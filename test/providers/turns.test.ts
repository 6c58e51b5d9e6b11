import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import Anthropic from '@anthropic-ai/sdk';
import { GoogleGenAI } from '@google/genai';
import OpenAI from 'openai';
import { beforeAll, expect, test } from 'vitest';
import { startServer, type TestServer } from '../support/server.ts';
import { service } from '../support/services.ts';
import { gatedTool, signal, tool } from '../support/tools.ts';

const CHART = readFileSync(join(import.meta.dirname, '../fixtures/media/chart.png'), 'base64');
const counted = gatedTool('counted');
let server: TestServer;
beforeAll(async () => {
  counted.open();
  const [left, right] = [signal(), signal()];
  const meeting = (name: string, own, other) => tool(name, { run: () => own.fire() ?? other.fired.then(() => name) });
  const picture = tool('picture', {
    present: () => [{ type: 'image', mimeType: 'image/png', data: CHART }],
    endsTurn: true,
  });
  server = await startServer({
    tools: [
      counted.definition,
      tool('forbidden', { risk: 'blocked' }),
      tool('asks', { risk: 'caution' }),
      meeting('left', left, right),
      meeting('right', right, left),
      picture,
    ],
  });
});

const uses = (...names: string[]) => ({
  role: 'assistant',
  content: [
    { type: 'text', text: 'Let me see.' },
    ...names.map((name, at) => ({ type: 'tool_use', id: `toolu_${at}`, name, input: {} })),
  ],
});
const SUM = { expression: '6 * 7' };

const SDKS = {
  openai: {
    reply: {
      choices: [
        {
          message: {
            role: 'assistant',
            content: null,
            tool_calls: [
              { id: 'c1', type: 'function', function: { name: 'calculate', arguments: JSON.stringify(SUM) } },
            ],
          },
        },
      ],
    },
    ask: (baseURL: string, tools) =>
      new OpenAI({ baseURL, apiKey: 'none' }).chat.completions.create({ model: 'any', messages: [], tools }),
    messages: [{ role: 'tool', tool_call_id: 'c1', content: '42' }],
  },
  'openai-responses': {
    reply: {
      object: 'response',
      output: [
        { type: 'reasoning', summary: [] },
        { type: 'function_call', call_id: 'c1', name: 'calculate', arguments: JSON.stringify(SUM) },
      ],
    },
    ask: (baseURL: string, tools) =>
      new OpenAI({ baseURL, apiKey: 'none' }).responses.create({ model: 'any', input: [], tools }),
    messages: [{ type: 'function_call_output', call_id: 'c1', output: '42' }],
  },
  anthropic: {
    reply: {
      type: 'message',
      role: 'assistant',
      content: [{ type: 'tool_use', id: 'c1', name: 'calculate', input: SUM }],
    },
    ask: (baseURL: string, tools) =>
      new Anthropic({ baseURL, apiKey: 'none' }).messages.create({ model: 'any', max_tokens: 9, messages: [], tools }),
    messages: [{ role: 'user', content: [{ type: 'tool_result', tool_use_id: 'c1', content: '42' }] }],
  },
  gemini: {
    reply: {
      candidates: [{ content: { role: 'model', parts: [{ functionCall: { name: 'calculate', args: SUM } }] } }],
    },
    ask: (baseUrl: string, tools) =>
      new GoogleGenAI({ apiKey: 'none', vertexai: false, httpOptions: { baseUrl } }).models.generateContent({
        model: 'any',
        contents: 'Hello',
        config: { tools },
      }),
    messages: [{ role: 'user', parts: [{ functionResponse: { name: 'calculate', response: { output: '42' } } }] }],
  },
  'gemini-interactions': {
    reply: {
      id: 'i1',
      status: 'requires_action',
      steps: [
        { type: 'thought', signature: 'c2ln' },
        { type: 'function_call', id: 'c1', name: 'calculate', arguments: SUM },
      ],
    },
    ask: (baseUrl: string, tools, input = 'Hello') =>
      new GoogleGenAI({ apiKey: 'none', vertexai: false, httpOptions: { baseUrl } }).interactions.create({
        model: 'any',
        input,
        tools,
      }),
    messages: [{ type: 'function_result', call_id: 'c1', name: 'calculate', result: '42' }],
  },
};

test.for(Object.entries(SDKS))(
  "%s's own client sends the schemas unchanged, and its reply makes a turn",
  async ([format, { reply, ask, messages }]) => {
    const model = await service(() => ({ body: reply }));
    const { tools } = (await server.bot.get(`/schemas/${format}`)).body;
    const response = await ask(model.url, tools);
    expect(model.requests[0].body.tools).toEqual(tools);
    for (const query of ['', `?format=${format}`])
      expect((await server.bot.post(`/turns${query}`, response)).body.messages).toEqual(messages);
    const other = format === 'gemini' ? 'openai' : 'gemini';
    expect((await server.bot.post(`/turns?format=${other}`, response)).body.detail).toContain(
      `is in the ${format} format`,
    );
  },
);

test('an allowed, a denied, an unknown and a nameless call are answered in order, in one message', async () => {
  const { status, body } = await server.bot.post('/turns', uses('counted', 'forbidden', 'nope', ''));
  expect([status, body.messages.length, body.calls.map((call) => call?.status)]).toEqual([
    200,
    1,
    ['succeeded', 'denied', 'failed', undefined],
  ]);
  expect(body.messages[0].content.map(({ tool_use_id, is_error }) => [tool_use_id, is_error])).toEqual([
    ['toolu_0', undefined],
    ['toolu_1', true],
    ['toolu_2', true],
    ['toolu_3', true],
  ]);
});

test('the calls of a reply run at the same time, and an image and the end of a turn come through', async () => {
  const { body } = await server.bot.post('/turns', uses('left', 'right', 'picture'));
  expect(body).toMatchObject({
    ends_turn: true,
    messages: [
      {
        content: [
          { content: 'left' },
          { content: 'right' },
          { content: [{ type: 'text' }, { source: { data: CHART } }] },
        ],
      },
    ],
  });
});

test('a held call is answered as open, holds up no other, and can be waited for by the owner alone', async () => {
  const { status, headers, body } = await server.bot.post('/turns', uses('asks', 'counted'));
  expect([status, headers.get('location'), body.done]).toEqual([202, `/turns/${body.id}`, false]);
  expect(body.messages[0].content).toMatchObject([
    { content: expect.stringContaining('waiting for a person') },
    { content: 'through' },
  ]);
  const waiting = server.bot.get(`/turns/${body.id}?wait=60`);
  await server.lead.approve(body.calls[0].id);
  expect((await waiting).body).toMatchObject({
    done: true,
    messages: [{ content: [{ content: 'done' }, { content: 'through' }] }],
  });
  expect((await server.rival.get(`/turns/${body.id}`)).status).toBe(404);
});

test('one key covers a whole turn, even when the repeats race', async () => {
  const post = (reply: object) => server.bot.post('/turns?wait=60', reply, { 'idempotency-key': 'turn-1' });
  const before = counted.runs.length;
  const answers = await Promise.all([1, 2, 3].map(() => post(uses('counted', 'counted'))));
  expect([counted.runs.length - before, new Set(answers.map(({ body }) => JSON.stringify(body))).size]).toEqual([2, 1]);
  expect((await post(uses('counted'))).body.code).toBe('idempotency_key_reused');
});

test('a reply with no calls gives no messages, and what is not a reply is refused', async () => {
  for (const reply of [
    uses(),
    { role: 'assistant', content: 'Done.' },
    { output: [] },
    { candidates: [{ finishReason: 'SAFETY' }] },
  ]) {
    expect((await server.bot.post('/turns', reply)).body).toMatchObject({ done: true, messages: [], calls: [] });
  }
  for (const reply of [{}, 7, { error: { message: 'Overloaded' } }, uses(...Array(129).fill('counted'))])
    expect((await server.bot.post('/turns', reply)).status).toBe(422);
});

test('an older function_call is refused, never passed over', async () => {
  const { bot } = await startServer();
  const reply = { role: 'assistant', content: null, function_call: { name: 'calculate', arguments: '{}' } };
  expect((await bot.post('/turns', reply)).body.detail).toContain('/function_call');
});

const turnOf = async (reply: unknown) => (await server.bot.post('/turns', reply)).body;
const step = (id: string, name = 'calculate', args: object = SUM) => ({
  type: 'function_call',
  id,
  name,
  arguments: args,
});

test("Gemini's own client sends an interaction's results on unchanged, with an error and an image among them", async () => {
  const { reply, ask } = SDKS['gemini-interactions'];
  const { messages } = await turnOf({ ...reply, steps: [step('a', 'forbidden', {}), step('b', 'picture', {})] });
  expect(messages).toEqual([
    { type: 'function_result', call_id: 'a', name: 'forbidden', result: expect.any(String), is_error: true },
    {
      type: 'function_result',
      call_id: 'b',
      name: 'picture',
      result: [
        { type: 'text', text: '[image image/png]' },
        { type: 'image', mime_type: 'image/png', data: CHART },
      ],
    },
  ]);
  const model = await service(() => ({
    body: { id: 'i2', status: 'completed', steps: [{ type: 'model_output', content: [] }] },
  }));
  const last = await ask(model.url, [], messages);
  expect([model.requests[0].body.input, (await turnOf(last)).messages]).toEqual([messages, []]);
});

test("an interaction's steps are known without it, and those that were answered do not run again", async () => {
  const history = [step('old'), { type: 'user_input' }, step('done'), { type: 'function_result', call_id: 'done' }];
  for (const reply of [step('c1'), [step('c1')], [...history, step('c1')], { steps: [...history, step('c1')] }])
    expect((await turnOf(reply)).messages).toEqual(SDKS['gemini-interactions'].messages);
});

test('a custom tool call is answered in its own type, and a call from a program names that again', async () => {
  const caller = { type: 'program', caller_id: 'p1' };
  const { id, messages } = await turnOf({
    output: [
      { type: 'custom_tool_call', call_id: 'a', name: 'calculate', input: JSON.stringify(SUM) },
      { type: 'custom_tool_call', call_id: 'b', name: 'calculate', input: '6 * 7' },
      { type: 'function_call', call_id: 'c', name: 'calculate', arguments: JSON.stringify(SUM), caller },
    ],
  });
  expect(messages).toEqual([
    { type: 'custom_tool_call_output', call_id: 'a', output: '42' },
    { type: 'custom_tool_call_output', call_id: 'b', output: expect.stringContaining('not valid JSON') },
    { type: 'function_call_output', call_id: 'c', output: '42', caller },
  ]);
  expect((await server.bot.get(`/turns/${id}`)).body.messages).toEqual(messages);
});

test.for([617, 60_000])('a call id of %i characters comes back exactly', async (length) => {
  const id = 'call_1__thought__'.padEnd(length, 'Cp8+/Qw=');
  const { messages, calls } = await turnOf({
    role: 'assistant',
    tool_calls: [{ id, function: { name: 'calculate', arguments: JSON.stringify(SUM) } }],
  });
  expect([messages, (await server.bot.outcome(calls[0].id)).tool_call_id]).toEqual([
    [{ role: 'tool', tool_call_id: id, content: '42' }],
    id,
  ]);
});

test('a reply whose calls are only in a later choice is refused, never passed over', async () => {
  const [withCalls] = SDKS.openai.reply.choices;
  const choices = [{ message: { role: 'assistant', content: 'Let me see.' } }, withCalls];
  expect((await turnOf({ choices })).detail).toContain('choices[1]');
  expect((await turnOf(withCalls)).messages).toEqual(SDKS.openai.messages);
});
