import { createHash } from 'node:crypto';
import { orMissing, withFile } from '../../guards/workspace/anchor.ts';
import type { WorkspacePath } from '../../sdk/context.ts';
import { ToolError } from '../../sdk/index.ts';

/** The SHA-256 of a file. Undefined if there is no file. */
export function digestOfFile(place: WorkspacePath, signal: AbortSignal): Promise<string | undefined> {
  return orMissing(
    withFile(place, async (file) => {
      const hash = createHash('sha256');
      for await (const chunk of file.createReadStream({ autoClose: false })) {
        signal.throwIfAborted();
        hash.update(chunk);
      }
      return hash.digest('hex');
    }),
  );
}

/** Refuses to go on if the call was approved for another state of things than `now` gives. */
export async function requireUnchanged(approved: string | undefined, now: () => Promise<string>): Promise<void> {
  if (approved === undefined || approved === (await now())) return;
  throw new ToolError('What the approver was shown has changed since.', { outcome: 'stale' });
}
