import { type Client, InsufficientScopeError, SdkHttpError, type Tool } from '@modelcontextprotocol/client';
import { codeOf, messageOf } from '../../../contract/errors.ts';
import type { JsonObject } from '../../../contract/fields.ts';
import { isAnswer, isTooLarge, NO_TIMEOUT_MS } from '../mcp-client.ts';
import { child, listOf, objectOf } from '../../../base/values.ts';
import { head } from '../../../base/text/cut.ts';
import { markValue, unmarkValue, writeExactly } from '../../../base/text/numbers.ts';
import type { RunContext } from '../../../sdk/context.ts';
import { isToolError, ToolError } from '../../../sdk/tool-error.ts';
import { type Answer, describeRequests, readAnswer } from './answer.ts';
import { UNREAD } from './connection.ts';
import { forwardedContext, forwardedHeaders } from './forwarded.ts';
import type { UpstreamSettings } from './settings.ts';

export interface Forward {
  upstream: string;
  settings: Pick<UpstreamSettings, 'forward' | 'url'>;
  /** As the server listed it. */
  tool: Pick<Tool, 'name' | 'inputSchema'>;
  isSafe: boolean;
  /** The connection can no longer be trusted. */
  onFault: () => void;
}

const CONTEXT_KEY = 'toolbooth/context';
/** The codes of JSON-RPC for a request that could not be read, names no method or has bad parameters. */
const NOT_TAKEN = [-32_700, -32_600, -32_601, -32_602];

const NEVER_SENT =
  /^(?:ECONNREFUSED|ENOTFOUND|EAI_AGAIN|EHOSTUNREACH|ENETUNREACH|UND_ERR_CONNECT_TIMEOUT|NOT_CONNECTED)$/;

/** Sends a call once. Whatever leaves its outcome in doubt makes it unknown. */
export async function forward(client: Client, to: Forward, args: JsonObject, ctx: RunContext): Promise<Answer> {
  const { name, inputSchema } = to.tool;
  const server = `The server ${to.upstream}`;
  const { forward: told, url } = to.settings;
  const context = told.length > 0 && { _meta: { [CONTEXT_KEY]: forwardedContext(told, ctx) } };
  // A gateway before the server, or another Toolbooth, reads the context from the headers.
  const headers = { 'idempotency-key': ctx.callId, ...(url !== undefined && forwardedHeaders(told, ctx)) };
  try {
    const result = await client.callTool(
      { name, arguments: objectOf(markValue(args)), ...context },
      {
        toolDefinition: { name, inputSchema },
        headers,
        signal: ctx.signal,
        timeout: NO_TIMEOUT_MS,
        onprogress: ({ progress, total, message }) => ctx.progress(progress, total, message),
      },
    );
    const given = unmarkValue(result[UNREAD] ?? result);
    const answer = readAnswer(objectOf(given));
    if (answer === undefined) throw new Error(`its result is ${writeExactly(given)}`);
    return answer;
  } catch (error) {
    const why = head(messageOf(error instanceof TypeError ? (error.cause ?? error) : error), 1000);
    if (ctx.signal.aborted) {
      throw to.isSafe ? error : new ToolError(`${server} was told to stop, and may not have.`, { outcome: 'unknown' });
    }
    // There was no token to send the call with.
    if (isToolError(error)) throw error;
    if (isAnswer(error)) {
      const mayHaveActed = !to.isSafe && !NOT_TAKEN.includes(error.code);
      throw new ToolError(`${server} answered with an error: ${error.message}${detailOf(unmarkValue(error.data))}`, {
        mayHaveActed,
      });
    }
    if (isTooLarge(error)) {
      // The answer was not read, so it is not known whether it told of a change or of an error.
      const [advice, outcome] = to.isSafe ? (['\nAsk for less.', 'failed'] as const) : (['', 'unknown'] as const);
      throw new ToolError(`${server} ran the call, but ${why}.${advice}`, { outcome });
    }
    to.onFault();
    const isRefused =
      error instanceof InsufficientScopeError ||
      (error instanceof SdkHttpError && error.status >= 400 && error.status < 500 && error.status !== 408);
    if (isRefused || NEVER_SENT.test(codeOf(error instanceof TypeError ? error.cause : error) ?? ''))
      throw new ToolError(`${server} did not take the call: ${why}\nNothing ran. Try again in a moment.`);
    throw new ToolError(`${server} was sent the call, and gave no usable answer: ${why}`, { outcome: 'unknown' });
  }
}

/** An error's data often has its real cause, or the address at which the user must sign in. */
function detailOf(data: unknown): string {
  const requests = listOf(child(data, 'elicitations'));
  if (requests.length > 0) return `\n${describeRequests(requests)}`;
  return data == null ? '' : `\n${writeExactly(data)}`;
}
