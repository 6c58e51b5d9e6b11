import { counted } from '../../text/counted.ts';
import { quote } from '../../text/cut.ts';
import { MASK } from '../../text/scrubber.ts';
import type { ToolContext, WorkspacePath } from '../../tool/context.ts';
import { defineTool, type Preview, type Tool, ToolError, Type } from '../../tool/index.ts';
import { appendTo, bytesToAppend, startOf } from './append.ts';
import { marked, shownPath, unifiedDiff } from './diff.ts';
import { decoderFor, Encoding, encode } from './encoding.ts';
import { type FileFamily, FilePath, inFamily, riskOfChanging } from './family.ts';
import { requireNoMaskForSecret } from './masks.ts';
import { replaceFile } from './replace.ts';
import { requireUnchanged, type Snapshot, takeSnapshot } from './snapshot.ts';

export function writeFile(family: FileFamily): Tool {
  return defineTool({
    name: 'write_file',
    description: 'Create a file in the workspace, replace all of it, or add to its end. Missing folders are made.',
    ...inFamily(family),
    tags: ['file', 'write'],
    examples: [{ arguments: { path: 'notes/todo.txt', content: 'Count the stock\n' } }],
    inputSchema: Type.Object({
      path: FilePath,
      content: Type.String({ description: 'The exact text. No newline is added.' }),
      encoding: Type.Optional(Encoding),
      append: Type.Boolean({ default: false, description: 'Add to the end, and keep what is there.' }),
    }),
    risk: async ({ path }, ctx) => riskOfChanging(await target(path, ctx)),
    async preview({ path, content, encoding, append }, ctx): Promise<Preview> {
      const place = await target(path, ctx);
      const bytes = encode(content, encoding, true);
      if (append) {
        const start = await startOf(place);
        bytesToAppend(start, content, encoding, path);
        const heading = `Add to the end of ${shownPath(place.relative)}${start ? '' : ', a new file'}:`;
        // It never goes stale for a change of content, but it must still be the same file.
        return {
          text: `${heading}\n${marked('+', content).text}`,
          fingerprint: place.relative,
          replaces: false,
          kind: 'diff',
        };
      }
      await requireSecretsKept(family, place, content, encoding, ctx);
      const old = await takeSnapshot(place, family.files.diff_bytes, ctx.signal);
      return {
        text: describeOverwrite(place, old, bytes, content, encoding),
        fingerprint: fingerprintOf(place, old),
        replaces: old !== undefined,
        kind: 'diff',
      };
    },
    async run({ path, content, encoding, append }, ctx) {
      const place = await target(path, ctx);
      const written = await family.locks.hold([place.absolute], async () => {
        await requireUnchanged(ctx.approvedFingerprint, async () =>
          append ? place.relative : fingerprintOf(place, await takeSnapshot(place, 0, ctx.signal)),
        );
        ctx.signal.throwIfAborted();
        if (append) return appendTo(place, bytesToAppend(await startOf(place), content, encoding, path));
        await requireSecretsKept(family, place, content, encoding, ctx);
        const bytes = encode(content, encoding, true);
        await replaceFile(place, bytes);
        return bytes.length;
      });
      return { path: place.relative, bytes_written: written, success: true };
    },
    present: ({ path, bytes_written: bytes }, { append }) =>
      `${append ? 'Added' : 'Wrote'} ${counted(bytes, 'byte')} to ${path}.`,
  });
}

async function target(path: string, ctx: ToolContext): Promise<WorkspacePath> {
  if (path.endsWith('/')) throw new ToolError(`${quote(path)} names a folder. Add the file's name.`);
  return ctx.workspace.resolve(path, 'write');
}

async function requireSecretsKept(
  { files }: FileFamily,
  place: WorkspacePath,
  content: string,
  encoding: string | undefined,
  ctx: ToolContext,
): Promise<void> {
  const old = content.includes(MASK) ? await takeSnapshot(place, files.edit_bytes, ctx.signal) : undefined;
  if (old === undefined) return;
  if (old.bytes === undefined)
    throw new ToolError(`The content has ${MASK} in it, and the file is too large to check that this hides no secret.`);
  requireNoMaskForSecret(place, textIn(old.bytes, encoding) ?? old.bytes.toString('latin1'), content, ctx);
}

function fingerprintOf(place: WorkspacePath, file: Snapshot | undefined): string {
  return `${file?.sha256 ?? 'absent'} ${place.relative}`;
}

function describeOverwrite(
  { relative }: WorkspacePath,
  old: Snapshot | undefined,
  bytes: Buffer,
  content: string,
  encoding: string | undefined,
): string {
  if (old === undefined) return unifiedDiff(relative, undefined, content);
  if (old.bytes?.equals(bytes)) return `${shownPath(relative)} already holds exactly this. Nothing changes.`;
  const before = old.bytes && textIn(old.bytes, encoding);
  if (before === content) return `The text of ${shownPath(relative)} stays. Its encoding or byte-order mark changes.`;
  if (before !== undefined) return unifiedDiff(relative, before, content);
  const why = old.bytes === undefined ? 'too many to compare' : 'which are not text';
  return `Replace all ${counted(old.size, 'byte')} of ${shownPath(relative)}, ${why}, with:\n${marked('+', content).text}`;
}

function textIn(bytes: Buffer, encoding: string | undefined): string | undefined {
  try {
    const text = decoderFor(bytes, encoding).decode(bytes);
    return text.includes('\0') ? undefined : text;
  } catch {
    return undefined;
  }
}
