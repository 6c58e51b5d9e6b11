import type { OpenAiFunction, OpenAiResponsesTool, OpenAiSchemas } from '../contract/catalog.ts';
import { RequestError } from '../contract/errors.ts';
import { isJsonObject } from '../contract/fields.ts';
import { child, listOf, objectOf } from '../base/values.ts';
import { type Form, type ToolFormat, type TurnFormat, unanswered, unlessWhole } from './format.ts';
import { FOR_ANY_PROVIDER } from './images.ts';
import { offerOf } from './offer.ts';
import type { StrictRules } from './strict.ts';

const FORMATS = ['date-time', 'time', 'date', 'duration', 'email', 'hostname', 'ipv4', 'ipv6', 'uuid'];

const STRICT: StrictRules = {
  requiresAll: true,
  takes: (keyword, value) =>
    keyword === 'format'
      ? FORMATS.includes(String(value))
      : /^(?:multipleOf|(?:exclusive)?m..imum|m..Items)$/i.test(keyword) || isPlainPattern(keyword, value),
  whyRefused(nodes) {
    const lengthOf = (texts: readonly unknown[]): number => texts.map(String).join('').length;
    const enums = nodes.map((node) => listOf(node.enum));
    if (enums.some((values) => values.length > 250 && lengthOf(values) > 15_000))
      return 'has a list of over 250 values with over 15,000 characters';
    if (lengthOf([...enums.flat(), ...nodes.flatMap((node) => Object.keys(objectOf(node.properties)))]) > 120_000)
      return 'has over 120,000 characters in its names and listed values';
    const isEscaped = (value: unknown): boolean => typeof value === 'string' && JSON.stringify(value) !== `"${value}"`;
    return enums.flat().some(isEscaped)
      ? 'lists a value with a quotation mark, a backslash or a line break'
      : undefined;
  },
};

/** A constrained decoder takes no look-around, back-reference or Unicode class. */
function isPlainPattern(keyword: string, value: unknown): boolean {
  return keyword === 'pattern' && !/\(\?[=!<]|\\[1-9bBkpP]/.test(String(value));
}

export const openAiTools: ToolFormat<OpenAiFunction, Omit<OpenAiSchemas, 'warnings'>> = {
  definer: (wantsStrict) => (tool, changes) => {
    const {
      name,
      description,
      schema: parameters,
      isStrict,
    } = offerOf(tool, changes, wantsStrict ? STRICT : undefined);
    return { name, description, parameters, ...(wantsStrict && { strict: isStrict }) };
  },
  body: (definitions) => ({
    tools: definitions.map((definition) => ({ type: 'function', function: definition })),
    functions: definitions.map(({ strict: _strict, ...definition }) => definition),
  }),
  limit: { provider: 'OpenAI Chat', tools: 128 },
};

export const responsesTools: ToolFormat<OpenAiResponsesTool, { tools: OpenAiResponsesTool[] }> = {
  definer: (wantsStrict) => (tool, changes) => {
    const {
      name,
      description,
      schema: parameters,
      isStrict,
    } = offerOf(tool, changes, wantsStrict ? STRICT : undefined);
    return { type: 'function', name, description, parameters, strict: isStrict };
  },
  body: (tools) => ({ tools }),
};

/** Beside OpenAI's own, these are what compatible servers say of a reply that ended by itself. */
const FINISHED = [
  'tool_calls',
  'stop',
  'function_call',
  'tool_call',
  'tool_use',
  'end_turn',
  'eos',
  'eos_token',
  '',
  null,
];

export const openAiTurns: TurnFormat = {
  callsIn(reply) {
    const message = child(listOf(child(reply, 'choices'))[0] ?? reply, 'message') ?? reply;
    const [calls, content] = [child(message, 'tool_calls'), child(message, 'content')];
    // Some gateways split one reply over several choices. OpenAI means them as alternatives, of which only one may run.
    const withCalls = listOf(child(reply, 'choices')).findIndex(
      (each) => listOf(child(child(each, 'message'), 'tool_calls')).length > 0,
    );
    if (withCalls > 0)
      throw new RequestError(
        'invalid_request',
        `Only choices[${withCalls}] has calls, and a turn takes the first choice. Post the one that you go on with.`,
      );
    if (!Array.isArray(calls) && child(message, 'function_call'))
      throw new RequestError(
        'invalid_request',
        'A turn takes tool_calls. Post an older function_call to /function_call.',
      );
    // With no calls, a list of blocks marks another provider's message.
    if (!Array.isArray(calls))
      return child(message, 'role') === 'assistant' && !Array.isArray(content) ? [] : undefined;
    return calls.map((call) => {
      const called = child(call, 'function') ?? child(call, 'custom');
      return {
        id: child(call, 'id'),
        name: child(called, 'name'),
        arguments: child(called, 'arguments') ?? child(called, 'input'),
      };
    });
  },
  whyUnfinished(reply) {
    const choice = listOf(child(reply, 'choices'))[0] ?? reply;
    // The second is in Ollama's own API.
    const stop = unlessWhole(choice, 'finish_reason', FINISHED) ?? unlessWhole(choice, 'done_reason', FINISHED);
    return stop ?? unlessWhole(child(choice, 'message') ?? choice, 'refusal', ['', null]);
  },
  messages: (answers) => answers.map(({ id, output }) => ({ role: 'tool', tool_call_id: id ?? '', content: output })),
};

const isCall = (item: unknown): boolean => /^(?:function|custom_tool)_call$/.test(String(child(item, 'type')));

function formOf(item: unknown): Form | undefined {
  const [isCustom, caller] = [child(item, 'type') === 'custom_tool_call', child(item, 'caller')];
  const form: Form = { ...(isCustom && { isCustom }), ...(isJsonObject(caller) && { caller }) };
  return Object.keys(form).length > 0 ? form : undefined;
}

export const responsesTurns: TurnFormat = {
  callsIn(reply) {
    const items = isCall(reply) ? [reply] : (child(reply, 'output') ?? reply);
    if (
      !Array.isArray(items) ||
      items.some((item) => ['tool_use', 'text', undefined].some((type) => type === child(item, 'type')))
    )
      return undefined;
    return unanswered(items, isCall, 'call_id').map((item) => ({
      id: child(item, 'call_id'),
      name: child(item, 'name'),
      arguments: child(item, 'arguments') ?? child(item, 'input'),
      form: formOf(item),
    }));
  },
  whyUnfinished(reply) {
    const calls = listOf(child(reply, 'output') ?? reply).filter(isCall);
    const stop = [reply, ...calls].map((each) => unlessWhole(each, 'status', ['completed', null])).find(Boolean);
    return stop && [stop, unlessWhole(child(reply, 'incomplete_details'), 'reason', [null])].filter(Boolean).join(', ');
  },
  imageLimits: { types: [...FOR_ANY_PROVIDER.types, 'image/gif'], side: 16_000, bytes: 15_000_000, count: 500 },
  messages: (answers) =>
    answers.map(({ id, output: text, images, form }) => {
      const parts = images.map(({ mimeType, data }) => ({
        type: 'input_image',
        image_url: `data:${mimeType};base64,${data}`,
      }));
      return {
        type: form?.isCustom ? 'custom_tool_call_output' : 'function_call_output',
        call_id: id ?? '',
        output: parts.length > 0 ? [{ type: 'input_text', text }, ...parts] : text,
        ...(form?.caller && { caller: form.caller }),
      };
    }),
};
