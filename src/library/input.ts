import { messageOf, RequestError } from '../contract/errors.ts';
import type { LimitSettings } from '../contract/settings.ts';
import { quote } from '../base/text/cut.ts';
import { JsonDepthError, parseJson } from '../base/text/json.ts';
import { suggest } from '../base/text/suggest.ts';

/** In plain JavaScript, a misspelt `principal` or `authenticate` would otherwise drop a limit without a word. */
export function requireKnownOptions<Options extends object>(options: Options, names: (keyof Options & string)[]): void {
  const unknown = Object.keys(options).find((given) => !names.some((name) => name === given));
  if (unknown === undefined) return;
  const hint = suggest(unknown, names) || `. The options are ${names.join(', ')}.`;
  throw new RequestError('invalid_request', `There is no option ${quote(unknown)}${hint}`);
}

/** A value as HTTP would have delivered it: plain JSON within the limits, which its owner can no longer change. */
export function overTheWire(value: unknown, { body_bytes: maxBytes, json_depth: maxDepth }: LimitSettings): unknown {
  try {
    const json = JSON.stringify(value, refuseNonFinite) ?? 'null';
    if (Buffer.byteLength(json) <= maxBytes) return parseJson(json, maxDepth);
  } catch (error) {
    if (error instanceof JsonDepthError) throw new RequestError('json_too_deep', `The call's ${error.message}.`);
    throw new RequestError('invalid_request', `The call cannot be written as JSON: ${messageOf(error)}`);
  }
  throw new RequestError('body_too_large', `The call is larger than ${maxBytes} bytes (limits.body_bytes).`);
}

/** JSON would make it null, and null would become the argument's default. */
function refuseNonFinite(name: string, value: unknown): unknown {
  if (typeof value === 'number' && !Number.isFinite(value)) throw new TypeError(`${name} is ${value}`);
  return value;
}
