import { withFile } from '../../guards/workspace/anchor.ts';
import { cut, quote } from '../../text/cut.ts';
import { pace } from '../../timing/pace.ts';
import type { ToolContext, WorkspacePath } from '../../tool/context.ts';
import { defineTool, type Preview, type Tool, ToolError, Type } from '../../tool/index.ts';
import { shownPath, unifiedDiff } from './diff.ts';
import { applyEdit, type Edit } from './edits.ts';
import { decodeExactly, Encoding } from './encoding.ts';
import { type FileFamily, FilePath, inFamily, riskOfChanging } from './family.ts';
import { requireNoMaskForSecret } from './masks.ts';
import { replaceFile } from './replace.ts';
import { requireUnchanged } from './snapshot.ts';
import { notText } from './text-stream.ts';

const MAX_EDITS = 500;

interface Request {
  edits: readonly Edit[];
  encoding?: string | undefined;
}

export function editFile(family: FileFamily): Tool {
  const { workspace, files, limits, locks } = family;

  async function plan(
    place: WorkspacePath,
    { edits, encoding }: Request,
    ctx: ToolContext,
    wasApproved: boolean,
  ): Promise<{ bytes: Buffer; diff: string }> {
    workspace.requireContentShown(place);
    const before = await withFile(place, async (file) => {
      const { size } = await file.stat();
      if (size > files.edit_bytes) {
        throw new ToolError(
          `${quote(place.relative)} is ${size} bytes, and files.edit_bytes is ${files.edit_bytes}. Change it with a command.`,
        );
      }
      const decoded = decodeExactly(await file.readFile(), encoding);
      if (decoded === undefined) throw await notText(file, place.relative, encoding ?? 'utf-8');
      return decoded;
    });
    const giveWay = pace(ctx.signal);
    let { text } = before;
    for (const [at, edit] of edits.entries()) {
      const result = applyEdit(text, edit);
      if ('fault' in result) {
        throw new ToolError(`edits[${at}].old_text ${result.fault} No edit was made.`, {
          outcome: wasApproved ? 'stale' : 'failed',
        });
      }
      text = result.text;
      await giveWay();
    }
    requireNoMaskForSecret(place, before.text, text, ctx);
    return {
      bytes: before.encode(text),
      diff: text === before.text ? '' : unifiedDiff(place.relative, before.text, text),
    };
  }

  return defineTool({
    name: 'edit_file',
    description:
      'Replace pieces of text in a file. Each old_text must match exactly once, in the text as the edits before it ' +
      'left it. Either every edit is made, or none.',
    ...inFamily(family),
    tags: ['file', 'write', 'edit'],
    examples: [{ arguments: { path: 'README.md', edits: [{ old_text: '# Shop', new_text: '# The shop' }] } }],
    inputSchema: Type.Object({
      path: FilePath,
      edits: Type.Array(
        Type.Object({
          old_text: Type.String({ minLength: 1, description: 'The exact text, with enough around it to be unique.' }),
          new_text: Type.String({ description: 'What takes its place.' }),
        }),
        { minItems: 1, maxItems: MAX_EDITS },
      ),
      encoding: Type.Optional(Encoding),
    }),
    risk: async ({ path }) => riskOfChanging(await workspace.resolve(path, 'write')),
    async preview(args, ctx): Promise<Preview> {
      const place = await workspace.resolve(args.path, 'write');
      const { diff } = await plan(place, args, ctx, false);
      // A change elsewhere in the file leaves the approval good.
      return {
        text: diff || `These edits leave ${shownPath(place.relative)} as it is.`,
        fingerprint: place.relative,
        replaces: true,
        kind: 'diff',
      };
    },
    async run(args, ctx) {
      const { signal, approvedFingerprint, metadata } = ctx;
      const place = await workspace.resolve(args.path, 'write');
      const diff = await locks.hold([place.absolute], async () => {
        await requireUnchanged(approvedFingerprint, async () => place.relative);
        const planned = await plan(place, args, ctx, approvedFingerprint !== undefined);
        signal.throwIfAborted();
        if (planned.diff !== '') await replaceFile(place, planned.bytes);
        return planned.diff;
      });
      if (diff.length > limits.preview_characters) metadata.truncated = true;
      const shown = cut(diff, limits.preview_characters, 'limits.preview_characters');
      return { path: place.relative, total_edits: args.edits.length, successful_edits: args.edits.length, diff: shown };
    },
    present: ({ path, diff }) => (diff === '' ? `The edits leave ${path} as it was.` : `Edited ${path}:\n${diff}`),
  });
}
