import { WAIT_TOOL } from '../../catalog/catalog.ts';
import type { Envelope } from '../../contract/call.ts';
import type { Conversation } from '../../sdk/context.ts';
import { defineTool, type Tool, ToolError, Type } from '../../sdk/index.ts';

/** Undefined unless the call is of the asker's own conversation. */
export type AwaitCall = (
  asker: Conversation,
  id: string,
  wait: { seconds: number; signal: AbortSignal },
) => Promise<Envelope | undefined>;

/** `maxSeconds` is the longest that any tool may take. */
export function waitForCall(awaitCall: AwaitCall, maxSeconds: number): Tool {
  const timeoutSeconds = Math.min(maxSeconds, 330);
  return defineTool({
    name: WAIT_TOOL,
    category: 'toolbooth',
    description:
      'Wait for one of your earlier calls that is held for approval or still running, and get its outcome. ' +
      'If it is still open, wait again or go on with other work.',
    risk: 'safe',
    inputSchema: Type.Object({
      id: Type.String({ maxLength: 100, description: 'The call id that you were given.' }),
      seconds: Type.Number({ minimum: 0, maximum: 300, default: 25, description: 'The longest to wait.' }),
    }),
    examples: [{ arguments: { id: '019b5a3c-7d10-7000-8000-3f2a9c4e1b77', seconds: 10 } }],
    timeoutSeconds,
    // The end of the other call's output says how to read on in it.
    sections: [],
    async run({ id, seconds }, { principal, sessionId, attributes, signal }) {
      const call = await awaitCall({ principal, sessionId, attributes }, id.trim(), {
        seconds: Math.min(seconds, 0.9 * timeoutSeconds),
        signal,
      });
      if (call === undefined)
        throw new ToolError('This conversation has no call with this id. Give it exactly as you got it.');
      return call;
    },
    present: ({ tool_name: name, status, output, content = [] }) => [
      { type: 'text', text: `[${name}: ${status}]\n${output}` },
      ...content.slice(1),
    ],
    endsTurn: (call) => call.ends_turn,
  });
}
