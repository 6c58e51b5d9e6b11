import type { JsonObject } from '../../../contract/fields.ts';
import { quote } from '../../../base/text/cut.ts';
import { inAscii } from '../../../base/text/json.ts';
import { writeExactly } from '../../../base/text/numbers.ts';
import type { Conversation } from '../../../sdk/context.ts';
import { ToolError } from '../../../sdk/tool-error.ts';
import type { FORWARDED } from './settings.ts';

type Forward = readonly (typeof FORWARDED)[number][];

export interface ForwardedContext {
  principal?: string;
  /** Null if the call has no session. */
  session?: string | null;
  attributes?: Readonly<JsonObject>;
}

/** The parts of a call's context that `forward` names. */
export function forwardedContext(forward: Forward, ctx: Conversation): ForwardedContext {
  return {
    ...(forward.includes('principal') && { principal: ctx.principal.name }),
    ...(forward.includes('session') && { session: ctx.sessionId }),
    ...(forward.includes('attributes') && { attributes: ctx.attributes }),
  };
}

/**
 * The same as HTTP headers, in the form in which this server reads them: a name and a session id are UTF-8, and the
 * attributes are JSON in ASCII. A call with no session has no header for it. Throws a `ToolError` if a value cannot be sent as it is.
 */
export function forwardedHeaders(forward: Forward, ctx: Conversation): Record<string, string> {
  const { principal, session, attributes } = forwardedContext(forward, ctx);
  return {
    ...(principal !== undefined && { 'Toolbooth-Principal': asUtf8(principal, "The caller's name") }),
    ...(session != null && { 'Toolbooth-Session': asUtf8(session, 'The session id') }),
    ...(attributes !== undefined && { 'Toolbooth-Attributes': inAscii(writeExactly(attributes)) }),
  };
}

/** `fetch` takes a header as bytes, one to a character. */
function asUtf8(text: string, what: string): string {
  // HTTP drops the spaces around a value, so the service would take " bot" for "bot".
  if (/^ | $|[\p{Cc}\p{Cs}]/u.test(text)) {
    throw new ToolError(
      `${what}, ${quote(text)}, cannot be forwarded in an HTTP header, because it has a space at one end or a control character.\nNothing ran.`,
    );
  }
  return Buffer.from(text).toString('latin1');
}
