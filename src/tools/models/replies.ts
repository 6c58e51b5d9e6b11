import { isJsonObject, type JsonObject } from '../../contract/fields.ts';
import { objectOf } from '../../base/values.ts';
import { head, quote } from '../../base/text/cut.ts';
import { ToolError } from '../../sdk/index.ts';

export interface ModelResponse {
  status: number;
  retryAfter: string | null;
  text: string;
}

export interface Completion {
  text: string;
  /** The model stopped at its limit of tokens. */
  isCut: boolean;
}

const CHECK_SETTINGS = 'Ask the user to check the address and the names under models.';
/** Some servers leave a reasoning model's thoughts at the start of its answer. */
const THOUGHTS = /^\s*<think>[^]*?(?:<\/think>|$)/;

function parsed(text: string): JsonObject | undefined {
  try {
    const value: unknown = JSON.parse(text);
    return isJsonObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

function adviceOn({ status, retryAfter }: ModelResponse, error: unknown): string {
  if (objectOf(error).code === 'insufficient_quota')
    return 'Its quota is used up, so waiting will not help. Tell the user.';
  if (status === 429 || status >= 500)
    return `Try again later${retryAfter === null ? '' : ` (Retry-After: ${head(retryAfter, 40)})`}.`;
  return status === 404 || (status >= 300 && status < 400) ? CHECK_SETTINGS : 'The same call would fail again.';
}

function bodyOf(answer: ModelResponse): JsonObject {
  const { status, text } = answer;
  // The service's own message for a 401 is not passed on, because it can contain part of the API key.
  if (status === 401)
    throw new ToolError('The model service answered 401. Ask the user to check the API key under models.');
  const body = parsed(text);
  // Gateways report some faults with a 200.
  if (status >= 300 || body?.error) {
    const said = [objectOf(body?.error).message, body?.error].find((each) => typeof each === 'string') ?? text;
    const lines = [`The model service answered ${status}. ${adviceOn(answer, body?.error)}`, head(said.trim(), 500)];
    throw new ToolError(lines.join('\n').trim());
  }
  return body ?? unexpected(answer);
}

function unexpected({ text }: ModelResponse): never {
  throw new ToolError(
    `The model service's answer is not that of an OpenAI-compatible API: ${quote(text)}. ${CHECK_SETTINGS}`,
  );
}

export function completionOf(answer: ModelResponse): Completion {
  const { choices } = bodyOf(answer);
  if (!Array.isArray(choices)) unexpected(answer);
  const { message, finish_reason: reason } = objectOf(choices[0]);
  const { content, refusal } = objectOf(message);
  if (typeof refusal === 'string' && refusal !== '') throw new ToolError(`The model refused: ${head(refusal, 500)}`);
  if (reason === 'content_filter') throw new ToolError("The model service's content filter stopped the reply.");
  const text = typeof content === 'string' ? content.replace(THOUGHTS, '').trim() : '';
  if (text !== '') return { text, isCut: reason === 'length' };
  throw new ToolError(
    reason === 'length'
      ? 'The model reached its limit of tokens before it wrote an answer. Ask the user to give it a larger context.'
      : 'The model gave an empty reply. Try again, or with another prompt.',
  );
}

export function transcriptOf(answer: ModelResponse): string {
  const { text } = bodyOf(answer);
  return typeof text === 'string' ? text.trim() : unexpected(answer);
}
