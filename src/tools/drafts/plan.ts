import { counted } from '../../base/text/counted.ts';
import { digest } from '../../base/text/json.ts';
import { codeOf } from '../../contract/errors.ts';
import type { PlannedChange } from '../../guards/draft/apply.ts';
import type { Change, Differences } from '../../guards/draft/changes.ts';
import type { Draft } from '../../guards/draft/draft.ts';
import { isUnder, parentOf } from '../../guards/draft/layers.ts';
import type { RawPath } from '../../guards/process/scan.ts';
import { lineage } from '../../guards/workspace/paths.ts';
import { ToolError } from '../../sdk/index.ts';
import { nameOf, pathNamed, someOf } from './names.ts';

export interface Choice {
  paths?: readonly string[] | undefined;
  except?: readonly string[] | undefined;
}

/** The changes that a call is about. */
export interface Plan extends Omit<Differences, 'changes'> {
  changes: Change[];
  /** The draft's other changes. */
  others: Change[];
}

const isFolder = (entry: Change['after']): boolean => entry?.type === 'folder';

/** Picks the changes at or under `paths`, less those of `except`. A folder comes along if they need it, and stays if the others do. */
export async function planOf(draft: Draft, { paths, except = [] }: Choice, signal: AbortSignal): Promise<Plan> {
  const { changes: all, ...rest } = await draft.differences(signal);
  const { root } = draft.layers.real;
  const setOf = (names: readonly string[]): Set<RawPath> => new Set(names.map((name) => pathNamed(name, root)));
  const [wanted, unwanted] = [setOf(paths ?? ['.']), setOf(except)];
  const known = new Set(all.flatMap(({ path }) => lineage(path)));
  const idle = [...wanted, ...unwanted].filter((path) => path !== '' && !known.has(path));
  if (idle[0] !== undefined) throw new ToolError(whyIdle(idle[0], rest));
  const isIn = (named: Set<RawPath>, path: RawPath): boolean => ['', ...lineage(path)].some((step) => named.has(step));
  const picked = new Set(all.filter(({ path }) => isIn(wanted, path) && !isIn(unwanted, path)));
  const byPath = new Map(all.map((change) => [change.path, change]));
  for (const change of all.toReversed()) {
    const folder = byPath.get(parentOf(change.path));
    if (folder === undefined || isFolder(folder.before) === isFolder(folder.after)) continue;
    const isReplaced = folder.before !== undefined && folder.after !== undefined;
    // A new folder is needed for what is made in it, and an old one for what stays in it.
    const isNeeded = isFolder(folder.after)
      ? picked.has(change) && !picked.has(folder)
      : !picked.has(change) && picked.has(folder);
    if (isNeeded && isReplaced)
      throw new ToolError(`${nameOf(folder.path)} changes between a file and a folder, so it can only be taken whole.`);
    if (isNeeded && folder.after) picked.add(folder);
    else if (isNeeded) picked.delete(folder);
  }
  // No folder is made only for files that are left out.
  const [hasAny, hasPicked] = [new Set(all.map(({ path }) => parentOf(path))), new Set<RawPath>()];
  for (const change of all.toReversed()) {
    if (!change.before && hasAny.has(change.path) && !hasPicked.has(change.path)) picked.delete(change);
    if (picked.has(change)) hasPicked.add(parentOf(change.path));
  }
  return { ...rest, changes: all.filter((each) => picked.has(each)), others: all.filter((each) => !picked.has(each)) };
}

function whyIdle(path: RawPath, { ignored, repositories, barred }: Omit<Differences, 'changes'>): string {
  const touches = (other: RawPath): boolean => isUnder(path, other) || isUnder(other, path);
  const why =
    barred.find((each) => touches(each.path))?.why ??
    (ignored.some(touches) ? 'git ignores what changed there, and such files are never applied.' : undefined) ??
    (repositories.some(touches) ? "A repository's own folder is never applied." : 'draft_status lists the changes.');
  return `The draft has no change to apply at ${nameOf(path)}. ${why}`;
}

/** The changes that a review lists. It is enough to list the content of a folder that is made or deleted in the usual way. */
export function listed<Each extends Change>(changes: readonly Each[]): Each[] {
  const isImplied = ({ path, before, after }: Change, at: number): boolean =>
    (changes[at + 1]?.path.startsWith(`${path}/`) ?? false) &&
    (after === undefined || (before === undefined && [0o755, 0o775].includes(after.mode)));
  return changes.filter((change, at) => !isImplied(change, at));
}

export function staleError(paths: readonly RawPath[]): ToolError {
  return new ToolError(
    `Nothing was applied. Someone has changed ${counted(paths.length, 'file')} in the real workspace since the draft first did: ` +
      `${someOf(paths, 50)}. Call discard_draft with those paths, make your changes again on the new content, and apply again.`,
    { outcome: 'stale' },
  );
}

export const MOVING =
  'A file changed while the draft was being read, so nothing was done. Stop what writes to it, and try again.';

/** Explains the errors that come from a background command changing a file while it is read. */
export function ifMoving(error: unknown): unknown {
  const isRace = /^(?:ENOENT|ENOTDIR|ELOOP|EINVAL|EISDIR)$/.test(codeOf(error) ?? '');
  return isRace ? new ToolError(MOVING, { outcome: 'stale' }) : error;
}

/** Adds the digests of both versions. */
export async function pinned(
  { layers }: Draft,
  changes: readonly Change[],
  signal: AbortSignal,
): Promise<PlannedChange[]> {
  const planned: PlannedChange[] = [];
  for (const change of changes) {
    signal.throwIfAborted();
    const { path, before, after } = change;
    try {
      const digests = {
        before: before ? await layers.real.digest(path, before) : '',
        after: after ? await layers.upper.digest(path, after) : '',
      };
      planned.push({ ...change, digests });
    } catch (error) {
      if (codeOf(error) === 'EACCES')
        throw new ToolError(
          `The server has no right to read ${nameOf(path)}. Give its owner that right, or leave it out.`,
        );
      throw ifMoving(error);
    }
  }
  return planned;
}

/** Identifies one change, by both of its sides. */
export function digestOf({ path, before, after, digests }: PlannedChange): string {
  return digest([path, before?.type, before?.mode, after?.type, after?.mode, digests]);
}

export const pathsOf = (changes: readonly Change[]): string[] => listed(changes).map(({ path }) => path);
