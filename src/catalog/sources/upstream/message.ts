import { isJsonObject, type JsonObject } from '../../../contract/fields.ts';
import { objectOf } from '../../../base/values.ts';
import { markText, unmarkText } from '../../../base/text/numbers.ts';

const INTERNAL_ERROR = -32_603;

export const isHandshake = (result: JsonObject): boolean => 'capabilities' in result && !('content' in result);

/**
 * A server's message as the SDK should read it. An answer has its long numbers marked, and is mended where the SDK would
 * refuse it for a slip, such as `"error": null` beside a result. Any other text is the same as before.
 */
export function forSdk(json: string): string {
  const marked = markText(json);
  let message: unknown;
  try {
    message = JSON.parse(marked);
  } catch {
    // It may be one line of a message that has several.
    return marked;
  }
  if (!isJsonObject(message) || 'method' in message || isHandshake(objectOf(message.result))) return json;
  const { jsonrpc, id, result, error } = message;
  if (error != null) return JSON.stringify({ jsonrpc, id, error: errorOf(error) });
  if (result === undefined) return json;
  const { _meta: meta = {}, ...rest } = isJsonObject(result) ? result : { content: result };
  const isSound = isJsonObject(result) && isJsonObject(meta) && Object.keys(message).length === 3;
  return isSound ? marked : JSON.stringify({ jsonrpc, id, result: rest });
}

function errorOf(error: unknown): JsonObject {
  const { code, message, data } = objectOf(error);
  // Writing a marked number gives its digits, so no mark can pass for words.
  const words = (value: unknown): string => {
    const json = unmarkText(JSON.stringify(value));
    return typeof value === 'string' && json.startsWith('"') ? value : json;
  };
  const isSound = Number.isSafeInteger(code) && typeof message === 'string';
  return isSound ? { code, message: words(message), data } : { code: INTERNAL_ERROR, message: words(error) };
}
