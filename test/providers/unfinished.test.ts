import { beforeAll, expect, test } from 'vitest';
import { Type } from '../../src/sdk/index.ts';
import { startServer, type TestServer } from '../support/server.ts';
import { echoTool, tool } from '../support/tools.ts';

const note = echoTool('note', Type.Object({}));
const large = tool('large', { run: () => 'x'.repeat(90_000), present: () => 'Large.' });
let server: TestServer;
beforeAll(async () => {
  server = await startServer({ tools: [note.definition, large], config: { limits: { data_bytes: 100_000 } } });
});

const uses = (...names: string[]) => names.map((name, at) => ({ type: 'tool_use', id: `c${at}`, name, input: {} }));
const item = { type: 'function_call', call_id: 'c0', name: 'note', arguments: '{}' };
const message = { role: 'assistant', tool_calls: [{ id: 'c0', function: { name: 'note', arguments: '{}' } }] };
const parts = [{ functionCall: { id: 'c0', name: 'note', args: {} } }];
const REPLIES = {
  anthropic: (stop_reason) => ({ role: 'assistant', content: uses('note'), stop_reason }),
  chat: (finish_reason) => ({ choices: [{ message, finish_reason }] }),
  ollama: (done_reason) => ({ message, done_reason }),
  responses: (status) => ({ output: [item], status }),
  item: (status) => [{ ...item, status }],
  gemini: (finishReason) => ({ candidates: [{ content: { parts }, finishReason }] }),
  interaction: (status) => ({ status, steps: [{ type: 'function_call', id: 'c0', name: 'note', arguments: {} }] }),
  python: (finish_reason) => ({ candidates: [{ content: { parts }, finish_reason }] }),
};

test.for([
  ...['max_tokens', 'refusal', 'schema_enforcement_failed', 'model_context_window_exceeded', 'a_new_one', null].map(
    (stop) => ['anthropic', stop],
  ),
  ['chat', 'length'],
  ['chat', 'content_filter'],
  ['ollama', 'length'],
  ['responses', 'incomplete'],
  ['responses', 'failed'],
  ['item', 'incomplete'],
  ['gemini', 'MAX_TOKENS'],
  ['gemini', 'SAFETY'],
  ...['incomplete', 'in_progress', 'failed', 'budget_exceeded', 'requires_continuation'].map((stop) => [
    'interaction',
    stop,
  ]),
  ['python', 'MALFORMED_FUNCTION_CALL'],
])('a reply from %s that stopped for %s runs nothing, and is answered with that', async ([shape, stop]) => {
  const { body: turn } = await server.bot.post('/turns', REPLIES[shape](stop));
  expect(turn.calls).toMatchObject([{ error_code: 'incomplete_reply', output: expect.stringContaining(String(stop)) }]);
  expect(JSON.stringify(turn.messages)).toMatch(/"c0".*cut off or blocked/);
  expect([await server.trail(turn.calls[0].id), note.runs]).toEqual(['request error', []]);
});

test.for([
  ['anthropic', 'tool_use'],
  ['chat', 'tool_calls'],
  ['chat', 'stop'],
  ['responses', 'completed'],
  ['gemini', 'STOP'],
  ['python', null],
])('a reply from %s that stopped for %s runs', async ([shape, stop]) => {
  await server.bot.post('/turns', REPLIES[shape](stop));
  expect(note.runs.splice(0)).toEqual([{}]);
});

test('a turn whose results are too large together answers every call, and says whose data is elsewhere', async () => {
  const { body: taken } = await server.bot.post('/turns', {
    role: 'assistant',
    content: uses(...Array(5).fill('large')),
  });
  for (const { calls, messages } of [taken, (await server.bot.get(`/turns/${taken.id}`)).body]) {
    expect(messages[0].content.map(({ content }) => content)).toEqual(Array(5).fill('Large.'));
    const left = calls.filter(({ data }) => data === null);
    expect(left).toMatchObject(Array(3).fill({ success: true, metadata: { truncated: true, left_out_of_turn: true } }));
    expect((await server.bot.outcome(left[0].id)).data).toHaveLength(90_000);
  }
});
