import { CallContext } from '../../calls/context.ts';
import { quote } from '../../text/cut.ts';
import { MASK } from '../../text/scrubber.ts';
import type { ToolContext, WorkspacePath } from '../../tool/context.ts';
import { ToolError } from '../../tool/index.ts';

const masksIn = (text: string): number => text.split(MASK).length - 1;

/**
 * A model reads a file with its secrets masked, and may write back what it read. That would destroy them, and the diff, which
 * is masked too, would show no change.
 */
export function requireNoMaskForSecret(place: WorkspacePath, before: string, after: string, ctx: ToolContext): void {
  if (masksIn(after) <= masksIn(before)) return;
  const { scrubber } = CallContext.invocationOf(ctx);
  const secretsIn = (text: string): number => masksIn(scrubber.text(text)) - masksIn(text);
  if (secretsIn(after) >= secretsIn(before)) return;
  throw new ToolError(
    `${quote(place.relative)} holds a secret, which you are shown as ${MASK}, and this would put that mask in its place. ` +
      'Nothing was written. Use edit_file on the text around it, or append.',
  );
}
