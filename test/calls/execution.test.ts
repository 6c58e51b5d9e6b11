import { beforeAll, describe, expect, test } from 'vitest';
import { ToolError, Type } from '../../src/sdk/index.ts';
import { startServer, type TestServer } from '../support/server.ts';
import { gatedTool, tool } from '../support/tools.ts';

const fail = (error: unknown) => () => {
  throw error;
};
const steps: string[] = [];
const withResource = (name: string, { acquire = () => 'lease', run = () => 'ran', finalize = () => {}, ...rest }) =>
  tool(name, {
    ...rest,
    run: (_args, ctx) => (steps.push(`run with ${ctx.resource}`), run(ctx)),
    resource: {
      acquire: () => (steps.push('acquire'), acquire()),
      finalize: (resource, outcome) => (steps.push(`finalize ${resource} ${outcome.status}`), finalize()),
    },
  });
const untilAborted = ({ signal }) =>
  new Promise((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)));
const circular: Record<string, unknown> = {};
circular.self = circular;

const obedient = gatedTool('obedient', { timeoutSeconds: 0.05 });
const deaf = gatedTool('deaf', { timeoutSeconds: 0.05, obedient: false });
const image = { type: 'image', data: 'AAAA', mimeType: 'image/png' };
const tools = [
  obedient.definition,
  deaf.definition,
  tool('whoami', {
    run(_args, { callId, principal, sessionId, attributes, metadata }) {
      metadata.cost = 3;
      return { callId, principal, sessionId, attributes };
    },
  }),
  tool('refuses', { run: fail(new ToolError('The order is closed.')) }),
  tool('unsure', { run: fail(new ToolError('The bank did not answer.', { outcome: 'unknown' })) }),
  tool('crashes', { run: fail(new Error('connect to 10.0.0.5 as sa failed')) }),
  tool('throws_null', { run: fail(null) }),
  tool('bad_risk', { risk: () => 'fine' }),
  tool('risk_throws', { risk: fail(new Error('oops')) }),
  tool('preview_throws', { risk: 'caution', preview: fail(new ToolError('No such order.')) }),
  tool('forbidden', { risk: () => ({ risk: 'blocked', reason: 'it wipes the disk' }) }),
  tool('mail', { available: 'set email.host' }),
  tool('finish', { endsTurn: true, run: () => undefined }),
  tool('circular', { run: () => circular }),
  tool('big', { run: () => ({ id: 2n ** 70n }) }),
  tool('unusual', { run: () => [Number.NaN, new Set([1]), new Map([['a', 1]]), new Map([[1, 'a']])] }),
  tool('long', { inputSchema: Type.Object({ n: Type.Integer() }), run: ({ n }) => '😀'.repeat(n) }),
  tool('presented', { run: () => ({ n: 1 }), present: ({ n }) => `It is ${n}.` }),
  tool('pictured', { present: () => [{ type: 'text', text: 'A chart:' }, image] }),
  tool('present_throws', { run: () => ({ n: 1 }), present: fail(new Error('oops')) }),
  withResource('tidy', {}),
  withResource('both_fail', { run: fail(new ToolError('first')), finalize: fail(new ToolError('second')) }),
  withResource('commit_fails', { finalize: fail(new ToolError('The commit failed.')) }),
  withResource('acquire_fails', { acquire: fail(new ToolError('No connection.')) }),
  withResource('slow', { run: untilAborted, timeoutSeconds: 0.05 }),
];

let server: TestServer;
beforeAll(async () => {
  const config = { calls: { abort_grace_seconds: 0.1 }, limits: { output_characters: 1001, data_bytes: 10_000 } };
  server = await startServer({ tools, config });
});

test('an allowed call answers with its envelope, and a later read gives the same', async () => {
  const request = { name: 'calculate', parameters: { expression: '2 + 2' }, tool_call_id: 'call_1', session_id: 's' };
  const { status, body } = await server.bot.post('/execute', request);
  expect(status).toBe(200);
  expect(body).toEqual({
    id: expect.stringMatching(/^\w{8}-\w{4}-7/),
    status: 'succeeded',
    done: true,
    success: true,
    tool_name: 'calculate',
    data: { expression: '2 + 2', result: 4, type: 'int' },
    output: '4',
    error: null,
    error_code: null,
    execution_time_ms: expect.any(Number),
    ends_turn: false,
    session_id: 's',
    tool_call_id: 'call_1',
    created_at: expect.stringMatching(/Z$/),
    metadata: {},
  });
  expect(await server.bot.outcome(body.id)).toEqual({
    ...body,
    arguments: request.parameters,
    principal: 'bot',
    attributes: {},
    risk: 'safe',
    parent_id: null,
    finished_at: expect.any(String),
  });
  expect(await server.trail(body.id)).toBe('request approval execution result');
});

test.each(['/function_call', '/tools/calculate/execute', '/execute?wait=60'])('%s runs a call too', async (path) => {
  const { body } = await server.bot.post(path, { name: 'calculate', arguments: '{"expression": "6 * 7"}' });
  expect(body.data.result).toBe(42);
});

test('a tool learns who called it, and its metadata reaches the envelope', async () => {
  const headers = { 'toolbooth-session': 'chat-1', 'toolbooth-attributes': '{"customer": "c_9"}' };
  const { id, data, metadata } = await server.bot.call('whoami', {}, headers);
  const principal = { name: 'bot', roles: ['agent'], groups: [] };
  expect(data).toEqual({ callId: id, principal, sessionId: 'chat-1', attributes: { customer: 'c_9' } });
  expect(metadata).toEqual({ cost: 3 });
});

test.each([
  ['calculat', 'failed', 'unknown_tool', 'did you mean "calculate"?', 'request error'],
  ['mail', 'failed', 'tool_unavailable', 'set email.host', 'request error'],
  ['forbidden', 'denied', 'blocked', 'it wipes the disk', 'request blocked'],
  ['bad_risk', 'failed', 'tool_error', 'internal error', 'request error'],
  ['risk_throws', 'failed', 'tool_error', 'internal error', 'request error'],
  ['preview_throws', 'failed', 'tool_error', 'No such order.', 'request error'],
  ['refuses', 'failed', 'tool_error', 'The order is closed.', 'request approval execution error'],
  ['throws_null', 'failed', 'tool_error', 'internal error', 'request approval execution error'],
  ['unsure', 'unknown', 'outcome_unknown', 'Check before you repeat it.', 'request approval execution unknown'],
  ['obedient', 'failed', 'timeout', 'within 0.05 seconds', 'request approval execution error'],
])('%s is a 200 that says %s, %s', async (name, status, code, said, trail) => {
  const answer = await server.bot.post('/execute', { name });
  expect(answer).toMatchObject({ status: 200, body: { status, error_code: code, done: true, success: false } });
  expect(answer.body.output).toContain(said);
  expect(answer.body.error).toBe(answer.body.output);
  expect(await server.trail(answer.body.id)).toBe(trail);
});

test('an error that was not written for the model stays out of the envelope and the audit log', async () => {
  const call = await server.bot.call('crashes');
  expect(call.output).toContain(call.id);
  expect(JSON.stringify([call, await server.events(call.id)])).not.toContain('10.0.0.5');
});

test('a handler that ignores its signal leaves the call unknown, until its late result settles it', async () => {
  const { id, status } = await server.bot.call('deaf');
  expect(status).toBe('unknown');
  deaf.open();
  await expect.poll(() => server.bot.outcome(id)).toMatchObject({ status: 'succeeded', data: 'through' });
  expect(await server.trail(id)).toBe('request approval execution unknown result');
});

describe('results', () => {
  test.each([
    ['presented', { data: { n: 1 }, output: 'It is 1.' }],
    [
      'present_throws',
      {
        data: { n: 1 },
        output: expect.stringMatching(/^\[The call succeeded, but its result could not be shown[^{]*$/),
      },
    ],
    ['pictured', { content: [{ type: 'text', text: 'A chart:\n[image image/png]' }, image] }],
    ['finish', { data: null, output: 'Done.', ends_turn: true }],
    ['big', { data: { id: '1180591620717411303424' } }],
    ['unusual', { data: ['NaN', [1], { a: 1 }, [[1, 'a']]] }],
    ['circular', { data: null, output: expect.stringContaining('cannot be written as JSON') }],
  ])('%s succeeds, and reads back the same', async (name, expected) => {
    const call = await server.bot.call(name);
    expect(call).toMatchObject({ success: true, ...expected });
    expect(await server.bot.outcome(call.id)).toMatchObject(call);
  });

  test('long output is cut between characters and marked, and the data stays whole', async () => {
    const { output, data, metadata } = await server.bot.call('long', { n: 1000 });
    expect(output.length).toBeLessThanOrEqual(1001);
    expect(output.isWellFormed()).toBe(true);
    expect(output).toContain('limits.output_characters');
    expect([data.length, metadata.truncated]).toEqual([2000, true]);
  });

  test('data past its limit is left out, and the call still counts as done', async () => {
    const call = await server.bot.call('long', { n: 5000 });
    expect(call).toMatchObject({ success: true, data: null, metadata: { truncated: true } });
    expect(call.output).toContain('limits.data_bytes is 10000');
  });
});

test.each([
  ['tidy', 'ran', ['acquire', 'run with lease', 'finalize lease succeeded']],
  ['both_fail', 'first', ['acquire', 'run with lease', 'finalize lease failed']],
  ['commit_fails', 'The commit failed.', ['acquire', 'run with lease', 'finalize lease succeeded']],
  ['acquire_fails', 'No connection.', ['acquire']],
  ['slow', 'did not finish', ['acquire', 'run with lease', 'finalize lease failed']],
])('a resource is finalized once, and the first error wins: %s', async (name, said, expected) => {
  steps.length = 0;
  const call = await server.bot.call(name);
  expect(call.output).toContain(said);
  expect(call.success).toBe(name === 'tidy');
  expect(steps).toEqual(expected);
});
