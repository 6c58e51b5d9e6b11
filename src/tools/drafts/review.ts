import { hash } from 'node:crypto';
import { posix } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { counted } from '../../base/text/counted.ts';
import { pace } from '../../base/timing/pace.ts';
import type { FileChange, Review } from '../../contract/preview.ts';
import type { PlannedChange } from '../../guards/draft/apply.ts';
import type { Draft } from '../../guards/draft/draft.ts';
import { type Entry, type Layer, textOf } from '../../guards/draft/layers.ts';
import type { RawPath } from '../../guards/process/scan.ts';
import { isWithin } from '../../guards/workspace/paths.ts';
import { ToolError } from '../../sdk/index.ts';
import { diffOf, unseenChanges } from '../files/changes.ts';
import { hunksOf, linesIn } from '../files/diff.ts';
import { nameOfForm } from '../files/encoding.ts';
import { hasBadBytes, parseText, type TextFile } from '../files/text-file.ts';
import { CHUNK_BYTES, whyBinary } from '../files/text-stream.ts';
import { type Reviewed, showMoves } from './moves.ts';
import { nameOf, someOf } from './names.ts';
import { digestOf, ifMoving, listed, MOVING, pathsOf, type Plan } from './plan.ts';

interface Sight {
  /** Leaves out the text beyond `drafts.review_mb`, which is otherwise refused. */
  skipsExcess?: boolean;
  /** Gives a reason if a path's content must not be shown. */
  whyHidden?: (path: string) => string | undefined;
}

/** Reads and compares both versions of each change. */
export function reviewFiles(
  draft: Draft,
  changes: readonly PlannedChange[],
  signal: AbortSignal,
  sight: Sight = {},
): Promise<Reviewed[]> {
  return compareVersions(draft, changes, signal, sight).catch((error: unknown) => Promise.reject(ifMoving(error)));
}

async function compareVersions(
  draft: Draft,
  changes: readonly PlannedChange[],
  signal: AbortSignal,
  { skipsExcess, whyHidden }: Sight,
): Promise<Reviewed[]> {
  const { real, upper } = draft.layers;
  const giveWay = pace(signal);
  let room = draft.settings.review_mb * 2 ** 20;
  let binaryRoom = room;
  const binaries = new Map<string, string>();

  /** Undefined for anything but a text file, and null for one that there is no room for. */
  async function textAt(
    layer: Layer,
    path: RawPath,
    entry: Entry | undefined,
    digest: string,
  ): Promise<TextFile | undefined | null> {
    if (entry?.type !== 'file') return undefined;
    const fits = entry.size <= room;
    const bytes = await buffer(layer.read(path, fits ? entry.size : CHUNK_BYTES));
    if ((await whyBinary(bytes, undefined)) !== undefined) {
      const isWhole = bytes.length <= binaryRoom && hash('sha256', bytes) === digest;
      if (isWhole) binaries.set(digest, bytes.toString());
      binaryRoom -= isWhole ? bytes.length : 0;
      return undefined;
    }
    if (!fits && skipsExcess) return null;
    if (!fits) {
      throw new ToolError(
        `With ${nameOf(path)}, the changes are over ${draft.settings.review_mb} MB of text (drafts.review_mb), which is more ` +
          'than a review shows. Apply them in parts with paths, or leave that file out with except.',
      );
    }
    if (hash('sha256', bytes) !== digest) throw new ToolError(MOVING, { outcome: 'stale' });
    room -= bytes.length;
    const file = parseText(bytes, undefined);
    // In UTF-8 every bad byte reads alike, and a change to one would not show.
    return hasBadBytes(file) && !file.hasMark ? parseText(bytes, 'windows-1252') : file;
  }

  const reviewed: Reviewed[] = [];
  for (const change of listed(changes)) {
    await giveWay();
    const { path, before, after, digests } = change;
    const hiddenBy = whyHidden?.(textOf(path));
    const isShown = hiddenBy === undefined;
    const old = isShown ? await textAt(real, path, before, digests.before) : null;
    const fresh = isShown ? await textAt(upper, path, after, digests.after) : null;
    const isModeOnly = before?.type === after?.type && digests.before === digests.after;
    const isLeftOut = old === null || fresh === null;
    const diff = isLeftOut || isModeOnly ? '' : hunksOf(diffOf('', old?.text ?? '', fresh?.text ?? ''));
    const typeOf = (entry: Entry | undefined, text: TextFile | undefined | null): FileChange['type'] =>
      entry?.type === 'folder' || entry?.type === 'link' ? entry.type : text === undefined ? 'binary' : 'text';
    const [was, is] = [before && typeOf(before, old), after && typeOf(after, fresh)];
    const notes = [
      ...(was && is && was !== is ? [`It was ${NOUNS[was]}, and becomes ${NOUNS[is]}.`] : []),
      ...modeNotes(change),
      ...(was === 'link' ? [`It led to ${nameOf(real.target(path).toString('latin1'))}.`] : []),
      ...(is === 'link' ? [linkNote(draft, change)] : []),
      ...(was === 'binary' && !isModeOnly ? [`It had ${binaryNote(before, digests.before)}.`] : []),
      ...(is === 'binary' && !isModeOnly ? [`It has ${binaryNote(after, digests.after)}.`] : []),
      ...(old && fresh ? unseenChanges(old, fresh).filter((note) => !note.startsWith('The file keeps')) : []),
      ...(before?.type === 'file' && after && before.links > 1
        ? ['It is a hard link, and only this name changes.']
        : []),
      ...(isLeftOut
        ? [isShown ? 'Its diff is left out (drafts.review_mb).' : `Its content is not shown (${hiddenBy}).`]
        : []),
    ];
    const shown: FileChange = {
      path: nameOf(path),
      change: !before ? 'new' : !after ? 'deleted' : isModeOnly ? 'mode' : 'changed',
      type: is ?? was ?? 'text',
      ...linesIn(diff),
      notes,
      diff,
      digest: digestOf(change),
    };
    const target = is === 'link' ? upper.target(path).toString() : undefined;
    const texts = {
      before: old?.text ?? binaries.get(digests.before),
      after: fresh?.text ?? target ?? binaries.get(digests.after),
    };
    const text = fresh ?? old;
    reviewed.push({ change, shown, texts, form: text ? nameOfForm(text) : undefined });
  }
  showMoves(reviewed);
  return reviewed;
}

const NOUNS = { text: 'a text file', binary: 'a binary file', link: 'a link', folder: 'a folder' };

function binaryNote(entry: Entry | undefined, digest: string): string {
  return `${counted(entry?.size ?? 0, 'byte')}, with the SHA-256 ${digest}`;
}

function modeNotes({ before, after }: PlannedChange): string[] {
  const octal = ({ mode }: Entry): string => mode.toString(8).padStart(3, '0');
  if (after === undefined || after.type === 'link') return [];
  if (before?.type === after.type)
    return before.mode === after.mode ? [] : [`Its mode changes from ${octal(before)} to ${octal(after)}.`];
  return (after.type === 'file' ? /^6[46]4$/ : /^7[57]5$/).test(octal(after)) ? [] : [`Its mode is ${octal(after)}.`];
}

function linkNote({ layers: { real, upper } }: Draft, { path, digests }: PlannedChange): string {
  const target = upper.target(path);
  if (hash('sha256', target) !== digests.after) throw new ToolError(MOVING, { outcome: 'stale' });
  const end = posix.resolve(real.root, posix.dirname(textOf(path)), target.toString());
  return `It leads to ${nameOf(target.toString('latin1'))}${isWithin(end, real.root) ? '' : ', outside the workspace'}.`;
}

const MAX_BARRED = 20;

/** What the draft has changed and the plan leaves out. */
export function omissionsOf({ others, ignored, repositories, barred }: Plan): string[] {
  const left = pathsOf(others);
  return [
    left.length > 0 && `Left in the draft, ${counted(left.length, 'other change')}: ${someOf(left)}.`,
    ignored.length > 0 && `Never applied, ${counted(ignored.length, 'path')} that git ignores: ${someOf(ignored)}.`,
    repositories.length > 0 && `Never applied, the draft's commits and other changes in ${someOf(repositories)}.`,
    ...barred.slice(0, MAX_BARRED).map(({ path, why }) => `Never applied, ${nameOf(path)}. ${why}`),
    barred.length > MAX_BARRED && `Never applied, ${barred.length - MAX_BARRED} more such paths.`,
  ].filter((note) => note !== false);
}

export function reviewOf(draft: Draft, plan: Plan, files: readonly Reviewed[], message?: string): Review {
  const { commands, earlier } = draft.log;
  const unlisted = earlier > 0 ? [`Not listed, ${counted(earlier, 'earlier command')}. The audit log has them.`] : [];
  return {
    ...(message !== undefined && { message }),
    files: files.map(({ shown }) => shown),
    commands: commands.map((command) => ({ ...command })),
    notes: [...omissionsOf(plan), ...unlisted],
  };
}
