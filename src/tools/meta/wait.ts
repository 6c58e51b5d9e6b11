import { WAIT_TOOL } from '../../catalog/catalog.ts';
import { defineMetaTool, type MetaTool } from '../../catalog/entry.ts';
import { ToolError, Type } from '../../sdk/index.ts';

/** `maxSeconds` is the longest that any tool may take. */
export function waitForCall(maxSeconds: number): MetaTool {
  const timeoutSeconds = Math.min(maxSeconds, 330);
  return defineMetaTool({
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
    async run({ id, seconds }, { signal }, own) {
      const call = await own.waitFor(id.trim(), {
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
