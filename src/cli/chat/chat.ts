import { createInterface } from 'node:readline';
import type { JsonObject } from '../../contract/fields.ts';
import { child, listOf } from '../../base/values.ts';
import type { Desk } from '../approvals/ask.ts';
import { type ConnectFlags, connect } from '../connect.ts';
import { CommandError, exitAs } from '../exit.ts';
import { configToFind } from '../settings.ts';
import { Keyboard } from '../terminal/keyboard.ts';
import { linesOf, quoted } from '../terminal/layout.ts';
import { Output } from '../terminal/output.ts';
import { bold, dim, fitted, styled } from '../terminal/text.ts';
import { counted } from '../terminal/words.ts';
import { briefOutcome } from '../tools/outcome.ts';
import { settle, type HeldCallContext } from './held.ts';
import { type Endpoint, endpointOf, nextReply } from './model.ts';

export interface ChatFlags extends ConnectFlags {
  model?: string;
  baseUrl?: string;
  system?: string;
  tools?: string;
  maxSteps: number;
  approverKey?: string;
  wait?: number;
}

interface Conversation extends HeldCallContext {
  endpoint: Endpoint;
  model: string;
  tools: object[];
  messages: JsonObject[];
  sessionId: string;
  maxSteps: number;
}

export async function chat(words: readonly string[], flags: ChatFlags): Promise<void> {
  const [out, { models }] = [new Output(flags), configToFind(flags)];
  const endpoint = endpointOf(flags.baseUrl, process.env, models);
  const model = flags.model ?? models.text;
  if (model === undefined) throw new CommandError('usage', 'Name a model with --model, or set models.text.');
  const { client, patient } = await connect(flags, 'agent');
  const { tools, warnings, instructions } = await client.schemas('openai', { tools: flags.tools?.split(',') });
  out.tell(...warnings.map((warning) => [styled('yellow', 'Warning: '), warning]));

  const system = [flags.system, instructions].filter((text) => text !== undefined);
  const keyboard = out.canAsk ? new Keyboard(out.stdout) : undefined;
  const conversation: Conversation = {
    agent: patient,
    desk: keyboard && (await deskOf(flags, keyboard, out)),
    out,
    seconds: flags.wait ?? Number.POSITIVE_INFINITY,
    endpoint,
    model,
    tools,
    messages: system.length === 0 ? [] : [{ role: 'system', content: system.join('\n\n') }],
    sessionId: `chat-${crypto.randomUUID()}`,
    maxSteps: flags.maxSteps,
  };
  const isLive = keyboard !== undefined && words.length === 0;
  if (isLive) out.print([[dim(`${model} at ${endpoint.url}, with ${counted(tools.length, 'tool')}. Ctrl-D ends it.`)]]);
  const said = words.length > 0 ? [words.join(' ')] : isLive ? typed(keyboard, out) : createInterface(process.stdin);
  for await (const content of said) {
    if (content.trim() === '') continue;
    conversation.messages.push({ role: 'user', content });
    try {
      if (!(await answer(conversation))) return exitAs('pending');
    } catch (error) {
      // A model that is busy for a moment should not cost the conversation.
      if (!isLive || !(error instanceof CommandError)) throw error;
      out.stderr.complain(error.message);
    }
  }
}

async function* typed(keyboard: Keyboard, out: Output): AsyncGenerator<string> {
  for (;;) {
    out.print([[]]);
    const line = await keyboard.line([bold('you › ')]);
    if (line === undefined) return out.print([[]]);
    yield line;
  }
}

/** The agent's own key is never the one that decides. */
async function deskOf(flags: ChatFlags, keyboard: Keyboard, out: Output): Promise<Desk | undefined> {
  const key = flags.approverKey || process.env.TOOLBOOTH_APPROVER_KEY;
  const { client, patient } = await connect(flags, 'admin', key ?? '');
  const me = await client.me().catch((error: unknown) => (key ? Promise.reject(error) : undefined));
  return me && { client: patient, me, keyboard, out };
}

/** Runs the model until it answers in words or a tool ends its turn. False if a call is left open. */
async function answer(conversation: Conversation): Promise<boolean> {
  const { agent, out, endpoint, model, tools, messages, sessionId, maxSteps } = conversation;
  for (let step = 0; step < maxSteps; step++) {
    const { reply, message } = await out.during(
      () => `Asking ${model}`,
      () => nextReply(endpoint, { model, messages, ...(tools.length > 0 && { tools }) }),
    );
    const [text, asked] = [message.content ?? message.refusal, listOf(message.tool_calls)];
    if (typeof text === 'string' && text.trim() !== '')
      out.show({ type: 'message', content: text }, () => quoted(linesOf(text.trim()), out.columns));
    if (asked.length === 0) {
      messages.push(message);
      return true;
    }

    for (const call of asked.map((each) => child(each, 'function'))) {
      const shown = [child(call, 'name'), child(call, 'arguments')].map((part) =>
        typeof part === 'string' ? part : '',
      );
      out.print([[styled('cyan', '→ '), fitted(dim(shown.join(' ')), out.columns - 2)]]);
    }
    const turn = await settle(conversation, await agent.turn(reply, { format: 'openai', sessionId }));
    for (const call of turn.calls) if (call) out.show({ type: 'call', call }, () => briefOutcome(call, out.columns, 3));
    messages.push(message, ...turn.messages);
    if (!turn.done || turn.ends_turn) return turn.done;
  }
  throw new CommandError(
    'failed',
    `The model is still calling tools after ${maxSteps} replies. --max-steps allows more.`,
  );
}
