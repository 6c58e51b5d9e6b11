import { createHash } from 'node:crypto';
import { CallContext } from '../../calls/run/context.ts';
import { withFile } from '../../guards/workspace/anchor.ts';
import { counted } from '../../base/text/counted.ts';
import { cut, quote } from '../../base/text/cut.ts';
import { pace } from '../../base/timing/pace.ts';
import type { ToolContext, WorkspacePath } from '../../sdk/context.ts';
import { defineTool, type Preview, type Tool, ToolError, Type } from '../../sdk/index.ts';
import { diffOf, hardLinkNotes, unseenChanges, withNotes } from './changes.ts';
import { shownPath } from './diff.ts';
import { applyEdit, type TextEdit, inItsLine, matchesOf, whyAmbiguous, withLineEnds } from './edits.ts';
import { Encoding, formNamed } from './encoding.ts';
import { type FileFamily, FilePath, inFamily, riskOfChanging } from './family.ts';
import { requireNoMaskForSecret } from './masks.ts';
import { whyMissing } from './near-miss.ts';
import { replaceFile } from './replace.ts';
import { requireUnchanged } from './snapshot.ts';
import { bytesOf, converted, parseText, requireKnownEncoding } from './text-file.ts';
import { requireText } from './text-stream.ts';

const MAX_EDITS = 500;

interface Request {
  edits?: readonly TextEdit[] | undefined;
  encoding?: string | undefined;
  to_line_ends?: 'lf' | 'crlf' | undefined;
  to_encoding?: string | undefined;
}

interface Plan {
  /** The new content, or undefined if the file stays as it is. */
  bytes: Buffer | undefined;
  diff: string;
  notes: string[];
  replacements: number;
  /** A change elsewhere in the file leaves an approval good, unless it gives `replace_all` other places to change. */
  fingerprint: string;
}

export function editFile(family: FileFamily): Tool {
  const { workspace, files, limits, locks } = family;

  function load(place: WorkspacePath): Promise<Buffer> {
    workspace.requireContentShown(place);
    return withFile(place, async (file) => {
      const { size } = await file.stat();
      if (size <= files.edit_bytes) return file.readFile();
      throw new ToolError(
        `${quote(place.relative)} is ${size} bytes, and files.edit_bytes is ${files.edit_bytes}. Change it with a command.`,
      );
    });
  }

  async function plan(place: WorkspacePath, request: Request, ctx: ToolContext, wasApproved: boolean): Promise<Plan> {
    const { edits = [], encoding, to_line_ends: toEnds, to_encoding: toEncoding } = request;
    if (edits.length === 0 && (toEnds ?? toEncoding) === undefined) {
      throw new ToolError('There is nothing to do. Give edits, to_line_ends or to_encoding.');
    }
    const old = await load(place);
    await requireText(old, place.relative, encoding);
    const before = parseText(old, encoding);
    const scrubber = CallContext.callOf(ctx).scrubber;
    const giveWay = pace(ctx.signal);
    const places = createHash('sha256');
    let [file, replacements] = [before, 0];
    for (const [at, edit] of edits.entries()) {
      const { text } = file;
      const matches = matchesOf(text, edit);
      const { spans } = matches;
      if (spans.length === 0 || (spans.length > 1 && !edit.replace_all)) {
        const fault =
          spans.length === 0
            ? `was not found. ${await whyMissing(scrubber.text(text), edit.old_text, giveWay)}`
            : whyAmbiguous(text, spans);
        throw new ToolError(`edits[${at}].old_text ${fault} No edit was made.`, {
          outcome: wasApproved ? 'stale' : 'failed',
        });
      }
      if (edit.replace_all) for (const span of spans) places.update(`${inItsLine(text, span)}\n`);
      requireKnownEncoding(before, encoding, edit.new_text, place.relative);
      file = await applyEdit(file, edit, matches, files.edit_bytes, giveWay);
      replacements += spans.length;
    }
    requireNoMaskForSecret(place, before.text, file.text, ctx);
    if (toEnds !== undefined) file = withLineEnds(file, toEnds === 'lf' ? '\n' : '\r\n');
    if (toEncoding !== undefined) file = converted(file, formNamed(toEncoding));
    const bytes = bytesOf(file);
    const hasAll = edits.some((edit) => edit.replace_all);
    const fingerprint = hasAll ? `${replacements} ${places.digest('hex')} ${place.relative}` : place.relative;
    if (bytes.equals(old)) return { bytes: undefined, diff: '', notes: [], replacements, fingerprint };
    const notes = [
      ...(hasAll ? [`The text is replaced in ${counted(replacements, 'place')}.`] : []),
      ...unseenChanges(before, file),
      ...(await hardLinkNotes(place, 'replace')),
    ];
    return { bytes, diff: diffOf(place.relative, before.text, file.text), notes, replacements, fingerprint };
  }

  return defineTool({
    name: 'edit_file',
    description:
      'Replace pieces of text in a file. Each old_text must match exactly once, unless replace_all is set, in the text ' +
      'as the edits before it left it. Either every edit is made, or none. Write line ends as \\n: the file keeps its ' +
      'own, and its encoding, unless you set to_line_ends or to_encoding.',
    ...inFamily(family),
    tags: ['file', 'write', 'edit'],
    examples: [{ arguments: { path: 'README.md', edits: [{ old_text: '# Shop', new_text: '# The shop' }] } }],
    inputSchema: Type.Object({
      path: FilePath,
      edits: Type.Optional(
        Type.Array(
          Type.Object({
            old_text: Type.String({ minLength: 1, description: 'The exact text, with enough around it to be unique.' }),
            new_text: Type.String({ description: 'What takes its place.' }),
            replace_all: Type.Optional(
              Type.Boolean({ description: 'Replace every match, of which there must be one.' }),
            ),
          }),
          { maxItems: MAX_EDITS, description: 'Needed unless the call only converts the file.' },
        ),
      ),
      encoding: Type.Optional(Encoding),
      to_line_ends: Type.Optional(
        Type.Enum(['lf', 'crlf'], { type: 'string', description: 'Convert every line end to this.' }),
      ),
      to_encoding: Type.Optional(
        Type.String({
          minLength: 1,
          description: 'Convert the file to this encoding. Only utf-8-sig and utf-16 have a byte-order mark.',
        }),
      ),
    }),
    risk: async ({ path }) => riskOfChanging(family, await workspace.resolve(path, 'write')),
    async preview(args, ctx): Promise<Preview> {
      const place = await workspace.find(args.path, 'write');
      const { diff, notes, fingerprint } = await plan(place, args, ctx, false);
      const path = shownPath(place.relative);
      const unchanged = notes.length > 0 ? `The text of ${path} stays.` : `These edits leave ${path} as it is.`;
      return { text: withNotes(notes, diff || unchanged), fingerprint, replaces: true, kind: 'diff' };
    },
    async run(args, ctx) {
      const { signal, approvedFingerprint, metadata } = ctx;
      const place = await workspace.find(args.path, 'write');
      const { diff, notes, replacements } = await locks.hold([place.absolute], async () => {
        const planned = await plan(place, args, ctx, approvedFingerprint !== undefined);
        await requireUnchanged(approvedFingerprint, async () => planned.fingerprint);
        signal.throwIfAborted();
        if (planned.bytes !== undefined) await replaceFile(place, planned.bytes);
        return planned;
      });
      if (diff.length > limits.preview_characters) metadata.truncated = true;
      const count = args.edits?.length ?? 0;
      return {
        path: place.relative,
        total_edits: count,
        successful_edits: count,
        replacements,
        diff: cut(diff, limits.preview_characters, 'limits.preview_characters'),
        ...(notes.length > 0 && { notes }),
      };
    },
    present: ({ path, diff, notes }) =>
      diff === '' && notes === undefined
        ? `The edits leave ${path} as it was.`
        : `Edited ${path}:\n${withNotes(notes, diff)}`,
  });
}
