import { isAscii, isUtf8 } from 'node:buffer';
import { createHash } from 'node:crypto';
import { MASK } from '../../contract/masks.ts';
import { orMissing, withFile } from '../../guards/workspace/anchor.ts';
import { counted } from '../../base/text/counted.ts';
import { quote } from '../../base/text/cut.ts';
import type { ToolContext, WorkspacePath } from '../../sdk/context.ts';
import { ToolError } from '../../sdk/index.ts';
import { diffOf, hardLinkNotes, unseenChanges, withNotes } from './changes.ts';
import { marked, shownPath, unifiedDiff } from './diff.ts';
import { decode, type StorageForm, formNamed, isWide, MARK } from './encoding.ts';
import type { FileFamily } from './family.ts';
import { endFinder, endsIn, linesOf, withEnd } from './line-ends.ts';
import { requireNoMaskForSecret, requireNoReadingAids } from './masks.ts';
import { revise } from './revise.ts';
import { digestOfFile } from './snapshot.ts';
import { assemble, bytesOf, converted, parseText, requireKnownEncoding, type TextFile } from './text-file.ts';
import { sampleOf, whyBinary } from './text-stream.ts';

export interface Overwrite {
  bytes: Buffer;
  replaces: boolean;
  /** The file has these bytes already, and other names that replacing it would part it from. */
  isNeedless: boolean;
  notes: string[];
  describe: () => string;
  fingerprint: () => Promise<string>;
}

interface OldFile {
  size: number;
  /** Of a file that is too large to hold, only the start, which then stands for the whole. */
  bytes: Buffer;
  isWhole: boolean;
}

/** Works out the bytes that give a file this content, and keep all that `read_file` does not show of it. */
export async function planOverwrite(
  family: FileFamily,
  place: WorkspacePath,
  content: string,
  label: string | undefined,
  ctx: ToolContext,
): Promise<Overwrite> {
  const [{ files }, path] = [family, place.relative];
  const old = await orMissing(
    withFile(place, async (file): Promise<OldFile> => {
      const { size } = await file.stat();
      const isWhole = size <= Math.max(files.edit_bytes, files.diff_bytes);
      return { size, isWhole, bytes: await (isWhole ? file.readFile() : sampleOf(file)) };
    }),
  );
  if (old === undefined) {
    return {
      bytes: bytesOfNew(content, label),
      replaces: false,
      isNeedless: false,
      notes: [],
      describe: () => unifiedDiff(path, undefined, content),
      fingerprint: async () => `absent ${path}`,
    };
  }
  if (!old.isWhole && content.includes(MASK)) {
    throw new ToolError(`The content has ${MASK} in it, and the file is too large to check that this hides no secret.`);
  }
  const before = await textIn(old.bytes, label, path);
  requireNoMaskForSecret(place, before?.text ?? old.bytes.toString('latin1'), content, ctx);
  if (before !== undefined) requireNoReadingAids(family, place, before.text, content);
  const change = before && rewrite(before, content, label, old.isWhole, path);
  const bytes = change ? bytesOf(change.after) : bytesOfNew(content, label);
  const isSame = old.isWhole && old.bytes.equals(bytes);
  const links = await hardLinkNotes(place, 'replace');
  const notes = [...(change?.notes ?? []), ...(isSame ? [] : links)];
  const describe = (): string => {
    if (isSame) return `${shownPath(path)} already holds exactly this. Nothing changes.`;
    if (before && change && old.size <= files.diff_bytes) {
      return diffOf(path, before.text, change.after.text) || `The text of ${shownPath(path)} stays.`;
    }
    const why = before ? 'too many to compare' : 'which are not text';
    return `Replace all ${counted(old.size, 'byte')} of ${shownPath(path)}, ${why}, with:\n${marked('+', content).text}`;
  };
  const fingerprint = async (): Promise<string> => {
    const digest = old.isWhole
      ? createHash('sha256').update(old.bytes).digest('hex')
      : await digestOfFile(place, ctx.signal);
    return [digest, path, ...notes].join(' ');
  };
  const isNeedless = isSame && links.length > 0;
  return { bytes, replaces: true, isNeedless, notes, describe: () => withNotes(notes, describe()), fingerprint };
}

/** Returns undefined for a binary file, which has no text to preserve. */
async function textIn(bytes: Buffer, label: string | undefined, path: string): Promise<TextFile | undefined> {
  const own = isConversion(bytes, label) ? undefined : label;
  if ((await whyBinary(bytes, own)) === undefined) return parseText(bytes, own);
  // The model can only have read such a file by naming its encoding, and has left that out now.
  const wide = ['utf-16le', 'utf-16be'].find((name) =>
    /^[\t\r -\u04ff]*\n[^\0]*$/.test(decode(bytes.subarray(0, 4096), name)),
  );
  if (wide === undefined || label !== undefined) return undefined;
  throw new ToolError(
    `${quote(path)} seems to be UTF-16. Call again with encoding "${wide}" to keep that, or "utf-8" to convert it.`,
  );
}

function rewrite(
  before: TextFile,
  content: string,
  label: string | undefined,
  isWhole: boolean,
  path: string,
): { after: TextFile; notes: string[] } {
  const bringsMark = content.startsWith(MARK) && !before.text.startsWith(MARK);
  const given = bringsMark ? content.slice(1) : content;
  if (given !== before.text) requireKnownEncoding(before, label, given, path);
  const [ended, endNotes] = isWhole ? withOwnEnding(before.text, given) : [given, []];
  const form = formToWrite(before, label);
  const after = converted(fitted(before, ended), { ...form, hasMark: form.hasMark || bringsMark });
  return { after, notes: [...unseenChanges(before, after), ...endNotes] };
}

/** Whether the label is only for the new content, because the file is UTF-8. ASCII is in every encoding but UTF-16. */
function isConversion(bytes: Buffer, label: string | undefined): boolean {
  return isUtf8(bytes) && !bytes.includes(0) && (!isAscii(bytes) || isWide(formNamed(label).encoding));
}

export function bytesOfNew(content: string, label: string | undefined): Buffer {
  const { encoding, hasMark } = formNamed(label);
  return bytesOf({ encoding, hasMark: hasMark && !content.startsWith(MARK), text: content, irregular: undefined });
}

/** The file's own form, unless the label names another encoding. The label `utf-16` fits either byte order. */
function formToWrite({ encoding, hasMark }: StorageForm, label: string | undefined): StorageForm {
  if (label === undefined || (hasMark && isWide(encoding) && label.endsWith('16'))) return { encoding, hasMark };
  const named = formNamed(label);
  const keepsMark = hasMark && (named.encoding === encoding || isWide(named.encoding));
  return { ...named, hasMark: named.hasMark || keepsMark };
}

/** `read_file` does not show whether the last line has an end, so a last line that stays is left as it was. */
function withOwnEnding(old: string, given: string): [text: string, notes: string[]] {
  const lastOf = (text: string): { body: string; end: string } => {
    const lines = linesOf(text.slice(text.lastIndexOf('\n', text.length - 2) + 1));
    return (lines.at(-1)?.body === '' ? lines.at(-2) : lines.at(-1)) ?? { body: '', end: '' };
  };
  const [was, now] = [lastOf(old), lastOf(given)];
  if (was.body === '' || was.body !== now.body || (was.end === '') === (now.end === '')) return [given, []];
  if (now.end === '') return [`${given}\n`, ['The last line keeps its newline. edit_file can remove it.']];
  return [given.slice(0, -now.end.length), ['The last line still has no newline after it. edit_file can add one.']];
}

function fitted(file: TextFile, given: string): TextFile {
  if (given === file.text) return file;
  const [end = '\n', other] = endsIn(file.text);
  if (other === undefined && file.irregular === undefined) return { ...file, text: withEnd(given, end) };
  return assemble(file, revise(file, [0, file.text.length], given, endFinder(file.text)(0)));
}
