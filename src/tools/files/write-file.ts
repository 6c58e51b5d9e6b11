import { counted } from '../../base/text/counted.ts';
import { quote } from '../../base/text/cut.ts';
import type { WorkspacePath } from '../../sdk/context.ts';
import { defineTool, type Preview, type Tool, ToolError, Type } from '../../sdk/index.ts';
import { appendTo, planAppend } from './append.ts';
import { withNotes } from './changes.ts';
import { marked, shownPath } from './diff.ts';
import { Encoding } from './encoding.ts';
import { type FileFamily, FilePath, inFamily, riskOfChanging } from './family.ts';
import { planOverwrite } from './overwrite.ts';
import { replaceFile } from './replace.ts';
import { requireUnchanged } from './snapshot.ts';

export function writeFile(family: FileFamily): Tool {
  async function target(path: string): Promise<WorkspacePath> {
    if (path.endsWith('/')) throw new ToolError(`${quote(path)} names a folder. Add the file's name.`);
    return family.workspace.findRoom(path);
  }

  return defineTool({
    name: 'write_file',
    description:
      'Create a file in the workspace, replace all of it, or add to its end. Missing folders are made. Write line ends ' +
      'as \\n: a file that exists keeps its own, and its byte-order mark. edit_file converts those.',
    ...inFamily(family),
    tags: ['file', 'write'],
    examples: [{ arguments: { path: 'notes/todo.txt', content: 'Count the stock\n' } }],
    inputSchema: Type.Object({
      path: FilePath,
      content: Type.String({ description: 'The exact text. No newline is added.' }),
      encoding: Type.Optional(Encoding),
      append: Type.Boolean({ default: false, description: 'Add to the end, and keep what is there.' }),
    }),
    risk: async ({ path }) => riskOfChanging(family, await family.workspace.resolve(path, 'write')),
    async preview({ path, content, encoding, append }, ctx): Promise<Preview> {
      const place = await target(path);
      if (append) {
        const { isNewFile, notes } = await planAppend(place, content, encoding);
        const heading = `Add to the end of ${shownPath(place.relative)}${isNewFile ? ', a new file' : ''}:`;
        // It never goes stale for a change of content, but it must still be the same file.
        return {
          text: withNotes(notes, `${heading}\n${marked('+', content).text}`),
          fingerprint: place.relative,
          replaces: false,
          kind: 'diff',
        };
      }
      const plan = await planOverwrite(family, place, content, encoding, ctx);
      return {
        text: plan.describe(),
        fingerprint: await plan.fingerprint(),
        replaces: plan.replaces,
        kind: 'diff',
      };
    },
    async run({ path, content, encoding, append }, ctx) {
      const place = await target(path);
      const { bytes, notes } = await family.locks.hold([place.absolute], async () => {
        if (append) {
          await requireUnchanged(ctx.approvedFingerprint, async () => place.relative);
          const addition = await planAppend(place, content, encoding);
          ctx.signal.throwIfAborted();
          await appendTo(place, addition.bytes);
          return addition;
        }
        const plan = await planOverwrite(family, place, content, encoding, ctx);
        await requireUnchanged(ctx.approvedFingerprint, plan.fingerprint);
        ctx.signal.throwIfAborted();
        if (!plan.isNeedless) await replaceFile(place, plan.bytes);
        return plan;
      });
      return { path: place.relative, bytes_written: bytes.length, success: true, ...(notes.length > 0 && { notes }) };
    },
    present: ({ path, bytes_written: bytes, notes = [] }, { append }) =>
      [`${append ? 'Added' : 'Wrote'} ${counted(bytes, 'byte')} to ${path}.`, ...notes].join(' '),
  });
}
