import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createOpenAI } from '@ai-sdk/openai';
import { BaseChatModel } from '@langchain/core/language_models/chat_models';
import { AIMessage, HumanMessage, ToolMessage } from '@langchain/core/messages';
import { convertToOpenAITool } from '@langchain/core/utils/function_calling';
import { convertToModelMessages, generateText, readUIMessageStream, stepCountIs, streamText } from 'ai';
import { MockLanguageModelV3 } from 'ai/test';
import { createAgent, createMiddleware } from 'langchain';
import { beforeAll, describe, expect, test } from 'vitest';
import * as aiSdk from '../src/client/ai-sdk.ts';
import { createClient, NoAnswerError } from '../src/client/index.ts';
import * as langChain from '../src/client/langchain.ts';
import { ToolError, Type } from '../src/sdk/index.ts';
import { KEYS } from './support/api.ts';
import { type Line, scriptedModel } from './support/model.ts';
import { freePort } from '../bench/support/port.ts';
import { startServer, type TestServer } from './support/server.ts';
import { echoTool, signal, tool } from './support/tools.ts';

const count = echoTool('count', Type.Object({ n: Type.Integer(), type: Type.Optional(Type.String()) }));
const fails = () => Promise.reject(new ToolError('The shelf is empty.'));
const EMAIL = 'private@example.com';
const CHART = readFileSync(join(import.meta.dirname, 'fixtures/media/chart.png'), 'base64');
const pictures = [
  { type: 'image', mimeType: 'image/png', data: CHART },
  { type: 'image', mimeType: 'image/tiff', data: 'AAAA' },
];

let server: TestServer;
beforeAll(async () => {
  server = await startServer({
    tools: [
      count.definition,
      tool('who', { tags: ['people'], run: (_args, { sessionId, attributes }) => ({ sessionId, attributes }) }),
      tool('asks', { risk: 'caution' }),
      tool('banned'),
      tool('fails', { run: fails, endsTurn: true }),
      tool('finish', { endsTurn: true }),
      tool('manual', { category: 'shelf', documents: 'Read me.' }),
      tool('customer', {
        run(_args, ctx) {
          ctx.metadata.owner = EMAIL;
          return { email: EMAIL };
        },
        present: () => 'One customer.',
      }),
      tool('silent', { run: () => '' }),
      tool('picture', { present: () => pictures }),
    ],
    config: { policy: { rules: [{ name: 'ban', tools: ['banned'], decision: 'deny', reason: 'Not here.' }] } },
  });
});

const agentClient = (rest = {}) => createClient({ url: server.url, key: KEYS.bot, ...rest });
const call = (name: string, args: unknown = {}, id = name) => ({ id, name, arguments: args });

class ScriptedChatModel extends BaseChatModel {
  offered = [];
  prompts = [];
  script: Line[];
  constructor(script: Line[]) {
    super({});
    this.script = script;
  }
  _llmType() {
    return 'scripted';
  }
  bindTools(tools) {
    this.offered = tools.map((each) => convertToOpenAITool(each).function);
    return this;
  }
  async _generate(messages) {
    const line = this.script[this.prompts.push(messages) - 1];
    const fields =
      typeof line === 'string'
        ? line
        : { content: '', tool_calls: line.map(({ id, name, arguments: args }) => ({ id, name, args })) };
    return { generations: [{ text: '', message: new AIMessage(fields) }] };
  }
}

const endTurn = createMiddleware({
  name: 'end-turn',
  beforeModel: { canJumpTo: ['end'], hook: (state) => (langChain.hasEndedTurn(state) ? { jumpTo: 'end' } : undefined) },
});

/** Each runs its framework's own loop, and gives what the model was offered and told, and what the application got. */
const LOOPS = {
  async 'the AI SDK'(script: Line[], options = {}, { client = agentClient(), abort } = {}) {
    const { env, requests } = await scriptedModel(script);
    const { steps, response } = await generateText({
      model: createOpenAI({ baseURL: env.OPENAI_BASE_URL, apiKey: env.OPENAI_API_KEY })(env.MODEL),
      tools: await aiSdk.loadTools(client, options),
      stopWhen: [aiSdk.hasEndedTurn, stepCountIs(10)],
      prompt: 'Go.',
      abortSignal: abort,
    });
    const parts = response.messages.flatMap(({ role, content }) => (role === 'tool' ? content : []));
    return {
      replies: requests.length,
      offered: requests[0].tools,
      told: requests.at(-1).results.map(({ content }) => content),
      errors: parts.map(({ output }) => output.type === 'error-text'),
      envelopes: steps.flatMap(({ toolResults }) => toolResults.map(({ output }) => output)),
    };
  },
  async LangChain(script: Line[], options = {}, { client = agentClient(), abort } = {}) {
    const model = new ScriptedChatModel(script);
    const agent = createAgent({ model, tools: await langChain.loadTools(client, options), middleware: [endTurn] });
    const { messages } = await agent.invoke({ messages: 'Go.' }, { signal: abort });
    const answersIn = (list) => list.filter((message) => ToolMessage.isInstance(message));
    return {
      replies: model.prompts.length,
      offered: model.offered,
      told: answersIn(model.prompts.at(-1)).map(({ content }) => content),
      errors: answersIn(messages).map(({ status }) => status === 'error'),
      envelopes: answersIn(messages).flatMap(({ artifact }) => artifact ?? []),
    };
  },
};

test('each adapter exports the same two names', () => {
  for (const adapter of [aiSdk, langChain]) expect(Object.keys(adapter).sort()).toEqual(['hasEndedTurn', 'loadTools']);
});

describe.each(Object.entries(LOOPS))('with %s', (_name, loop) => {
  test("the model is offered the filter's tools, with their real schemas", async () => {
    const { functions } = await agentClient().schemas('openai', { tools: ['count', 'who'] });
    expect((await loop(['Hi.'], { tools: ['count', 'who'] })).offered).toMatchObject(functions);
    expect((await loop(['Hi.'], { tag: 'people' })).offered).toMatchObject([{ name: 'who' }]);
  });

  test('only the server judges arguments', async () => {
    const written = [{ n: '5' }, { n: 1, extra: true }, {}, [1], { n: 2, type: 'tool_call' }];
    const { told, envelopes } = await loop([written.map((args, at) => call('count', args, `c${at}`)), 'Done.']);
    const refused = 'invalid_arguments';
    expect(envelopes.map(({ data, error_code }) => error_code ?? data)).toEqual([
      { n: 5 },
      refused,
      refused,
      refused,
      written[4],
    ]);
    expect(told[1]).toContain('extra');
  });

  test('a failure, a denial and a held call reach the model as errors, and the loop goes on', async () => {
    const names = ['fails', 'banned', 'asks', 'silent'];
    const { told, errors, envelopes, replies } = await loop([names.map((name) => call(name)), 'Done.']);
    expect(envelopes.map(({ status }) => status)).toEqual(['failed', 'denied', 'pending', 'succeeded']);
    expect(told).toEqual([...envelopes.slice(0, 3).map(({ output }) => output), '[It succeeded, with no output.]']);
    expect([errors, replies]).toEqual([[true, true, true, false], 2]);
  });

  test('a request that the server refuses reaches the model too', async () => {
    const keys = [KEYS.bot, 'a-revoked-key'];
    const client = agentClient({ key: () => keys.shift() });
    const { told, errors } = await loop([[call('who')], 'Done.'], {}, { client });
    expect([told, errors]).toEqual([[expect.stringContaining('This key is not known')], [true]]);
  });

  test('a call whose answer is lost tells the model that it may have run', async () => {
    const lossy = async (address, init) => {
      const response = await fetch(address, init);
      if (init.method === 'POST') throw new TypeError('fetch failed');
      return response;
    };
    const client = agentClient({ fetch: lossy, retries: 0 });
    const { told } = await loop([[call('who')], 'Done.'], {}, { client });
    expect(told).toEqual([expect.stringContaining('may or may not have run')]);
  });

  test('the model gets what present gave, and the application the whole result', async () => {
    const { told, envelopes } = await loop([[call('customer')], 'Done.']);
    expect([told, envelopes[0].data, envelopes[0].metadata]).toEqual([
      ['One customer.'],
      { email: EMAIL },
      { owner: EMAIL },
    ]);
  });

  test("a call has its session, its attributes and the model's id, and a repeated id runs again", async () => {
    const [framing, before] = [{ sessionId: 's-1', attributes: { customer: 'c-1' } }, count.runs.length];
    const again = [call('count', { n: 1 }, 'call_0')];
    const { envelopes } = await loop([[call('who')], again, again, 'Done.'], framing);
    expect(envelopes).toMatchObject([{ data: framing }, { tool_call_id: 'call_0' }, { tool_call_id: 'call_0' }]);
    expect(count.runs.length - before).toBe(2);
  });

  async function heldIn(sessionId: string) {
    const calls = async () => (await server.bot.get(`/calls?session_id=${sessionId}`)).body.calls;
    await expect.poll(calls).toHaveLength(1);
    return (await calls())[0].id;
  }

  test('with wait, the model gets the outcome of an approval', async () => {
    const sessionId = crypto.randomUUID();
    const running = loop([[call('asks')], 'Done.'], { sessionId, wait: Infinity });
    await server.lead.approve(await heldIn(sessionId));
    expect(await running).toMatchObject({ told: ['done'], errors: [false] });
  });

  test("the framework's signal ends the request, and the call stays held", async () => {
    const [sessionId, stop, dropped] = [crypto.randomUUID(), new AbortController(), signal<string>()];
    const watched = (address, init) =>
      fetch(address, init).catch((error) => {
        dropped.fire(error.name);
        throw error;
      });
    const client = agentClient({ fetch: watched });
    const running = loop([[call('asks')], 'Done.'], { sessionId, wait: Infinity }, { client, abort: stop.signal });
    const id = await heldIn(sessionId);
    stop.abort();
    await expect(running).rejects.toThrow(/abort/i);
    expect([await dropped.fired, (await agentClient().getCall(id)).status]).toEqual(['AbortError', 'pending']);
  });

  test('ends_turn stops the loop once every call of that reply is answered, and a failure does not', async () => {
    const { replies, envelopes } = await loop([[call('fails')], [call('finish'), call('who')], 'Never said.']);
    expect([replies, envelopes.map(({ ends_turn }) => ends_turn)]).toEqual([2, [false, true, false]]);
  });

  test('the hierarchy can be offered, and no call of one reply counts as having read what another was shown', async () => {
    const reply = ['a', 'b', 'c', 'd'].map((id) => call('shelf', { command_path: 'manual' }, id));
    const options = { view: 'hierarchical', category: 'shelf', sessionId: crypto.randomUUID() };
    // One at a time, as a slow network might deliver them.
    let line: Promise<unknown> = Promise.resolve();
    const client = agentClient({ fetch: (address, init) => (line = line.then(() => fetch(address, init))) });
    const { offered, envelopes } = await loop([reply, reply, 'Done.'], options, { client });
    expect(offered).toMatchObject([{ name: 'shelf' }]);
    expect(envelopes.map(({ success }) => success)).toEqual([false, false, false, false, true, true, true, true]);
  });

  test('the model gets the images that providers take, unless it is to get none', async () => {
    const script = [[call('picture')], 'Done.'];
    const { told } = await loop(script);
    expect(told[0]).toMatchObject([
      {
        text: expect.stringMatching(
          /^\[image image.png\]\n\[image image.tiff\]\n\[The image \(2 of 2\) is left out[^\n]*$/,
        ),
      },
      { image_url: expect.anything() },
    ]);
    expect(JSON.stringify(told[0][1])).toContain(`data:image/png;base64,${CHART}`);
    expect((await loop(script, { images: false })).told).toEqual([
      '[image image/png]\n[image image/tiff]\n[Left out, because you cannot be shown it: image/png, image/tiff.]',
    ]);
  });
});

test('the AI SDK states strict, and a null for an optional argument is mapped back', async () => {
  const script = [[call('count', { n: 1, type: null })], 'Done.'];
  const strict = await LOOPS['the AI SDK'](script, { tools: ['count'], strict: true });
  expect([strict.offered[0].strict, strict.envelopes[0].data]).toEqual([true, { n: 1 }]);
  expect((await LOOPS['the AI SDK'](['Hi.'])).offered[0].strict).toBe(false);
});

test("what present hides is in neither the AI SDK's stream to the browser nor the next turn's messages", async () => {
  const calls = [call('customer'), call('count', { n: 7 })].map(({ id, name, arguments: args }) => ({
    type: 'tool-call',
    toolCallId: id,
    toolName: name,
    input: JSON.stringify(args),
  }));
  const finish = {
    type: 'finish',
    finishReason: { unified: 'tool-calls' },
    usage: { inputTokens: {}, outputTokens: {} },
  };
  const model = new MockLanguageModelV3({ doStream: { stream: ReadableStream.from([...calls, finish]) } });
  const tools = await aiSdk.loadTools(agentClient());
  const [toBrowser, toStore] = streamText({ model, tools, prompt: 'Go.' }).toUIMessageStream().tee();
  let [streamed, message] = ['', undefined];
  for await (const chunk of toBrowser) streamed += JSON.stringify(chunk);
  for await (message of readUIMessageStream({ stream: toStore })) continue;
  for (const text of [streamed, JSON.stringify(await convertToModelMessages([message]))]) {
    expect(text).toContain('One customer.');
    expect(text).toContain('"data":{"n":7}');
    expect(text).not.toContain(EMAIL);
  }
});

test('a LangChain tool answers bare arguments with text, and reports to its callbacks', async () => {
  const [[counter], seen] = [await langChain.loadTools(agentClient(), { tools: ['count'] }), signal()];
  counter.callbacks = [{ handleToolEnd: seen.fire }];
  expect([await counter.invoke({ n: '5' }), await seen.fired]).toEqual(['{"n":5}', '{"n":5}']);
});

test('a turn that has ended in LangChain does not end the next one', async () => {
  const model = new ScriptedChatModel([[call('finish')], 'Hello again.']);
  const agent = createAgent({ model, tools: await langChain.loadTools(agentClient()), middleware: [endTurn] });
  const first = await agent.invoke({ messages: 'Go.' });
  const second = await agent.invoke({ messages: [...first.messages, new HumanMessage('More.')] });
  expect([first.messages.at(-1).text, second.messages.at(-1).text]).toEqual(['done', 'Hello again.']);
});

test('a mistake in the set-up is named: a misspelt tool, an address with no scheme, a server that is not there', async () => {
  await expect(aiSdk.loadTools(agentClient(), { tools: ['count', 'woh'] })).rejects.toThrow(/no tool named "woh"/);
  expect(() => createClient({ url: 'localhost:8082' })).toThrow('must start with http');
  const url = `http://127.0.0.1:${await freePort()}`;
  const asked = createClient({ url, retries: 0 }).me();
  await expect(asked).rejects.toThrow(`No answer from ${url}: connect ECONNREFUSED`);
  await expect(asked).rejects.toBeInstanceOf(NoAnswerError);
});
