import { basename } from 'node:path';
import { pace } from '../../base/timing/pace.ts';
import { codeOf, messageOf } from '../../contract/errors.ts';
import type { RawPath } from '../process/scan.ts';
import { isGitFolder } from '../workspace/git-folder.ts';
import type { WorkspaceGuard } from '../workspace/guard.ts';
import { type Ignores, ignoresAt, inside, isIgnoredByGit } from '../workspace/ignores.ts';
import { type Entry, isBeingApplied, isMerged, type Layers, textOf } from './layers.ts';
import type { Origins, Version } from './origins.ts';

/** A path at which the draft differs from the real workspace. */
export interface Change {
  path: RawPath;
  /** The real entry. */
  before: Entry | undefined;
  /** The draft's entry. */
  after: Entry | undefined;
  /** The real entry has changed since the draft first changed the path. */
  isStale: boolean;
}

export interface Differences {
  /** Each folder comes before its content. */
  changes: Change[];
  /** What git ignores. A folder stands for all that is in it. */
  ignored: RawPath[];
  /** The repositories' own folders that the draft has changed. */
  repositories: RawPath[];
  /** What cannot be applied, each with a sentence that says why. */
  barred: { path: RawPath; why: string }[];
}

export interface Compared {
  layers: Layers;
  origins: Origins;
  guards: Record<'real' | 'view', WorkspaceGuard>;
}

/** A folder that is being compared. */
interface Folder {
  path: RawPath;
  /** Whether the real workspace has a folder here, and whether the draft has. */
  isReal: boolean;
  isDrafted: boolean;
  isStale: boolean;
  /** Deletions go by the real workspace's rules, since the draft may have deleted its own too. */
  realRules: () => Ignores | undefined;
  draftRules: () => Ignores | undefined;
}

/** Linux takes paths of 4,096 bytes, and a folder's must leave room for a name. */
const MAX_PATH = 3800;
const CHANGING = 'It was being changed at this moment.';
const UNREADABLE: Record<string, string> = {
  EACCES: 'The server has no right to read it. Give its owner that right.',
  ENOENT: CHANGING,
  ENOTDIR: CHANGING,
  EISDIR: CHANGING,
  EINVAL: CHANGING,
  ELOOP: CHANGING,
};

/** Finds what a draft would change. It reads only the draft's own files, and the real ones that those hide. */
export async function compare({ layers, origins, guards }: Compared, signal: AbortSignal): Promise<Differences> {
  const { real, upper, view } = layers;
  const found: Differences = { changes: [], ignored: [], repositories: [], barred: [] };
  const giveWay = pace(signal);
  /** The paths at which the draft has an entry that is no change. */
  const alike = new Map<RawPath, Version | null>();
  const leftOut = (): number => found.ignored.length + found.repositories.length + found.barred.length;

  async function compareIn(folder: Folder): Promise<void> {
    const { path, isReal, isDrafted } = folder;
    const own = isDrafted ? upper.children(path) : [];
    const isCovered = isReal && !(isDrafted && isMerged(layers, path));
    const shown = new Set(isCovered && isDrafted ? view.children(path) : []);
    const covered = isCovered ? real.children(path).filter((each) => !shown.has(each)) : [];
    for (const each of [...new Set([...own, ...covered])].sort()) {
      await giveWay();
      const mark = found.changes.length;
      await compareAt(each, folder).catch((error: unknown) => {
        const why = UNREADABLE[codeOf(error) ?? ''];
        if (why === undefined) throw error;
        found.changes.length = mark;
        found.barred.push({ path: each, why });
      });
    }
  }

  async function compareAt(path: RawPath, folder: Folder): Promise<void> {
    const [before, own] = [
      folder.isReal ? real.entry(path) : undefined,
      folder.isDrafted ? upper.entry(path) : undefined,
    ];
    const after = own?.type === 'whiteout' ? undefined : own;
    if (view.locate(path).length >= MAX_PATH) return void found.barred.push({ path, why: 'Its path is too long.' });
    if (before === undefined && after === undefined) return own && void alike.set(path, null);
    const [text, wasFolder, isFolder] = [textOf(path), before?.type === 'folder', after?.type === 'folder'];
    const name = basename(text);
    if (/^\.git$/i.test(name) || (wasFolder && isGitFolder(`${real.root}/${text}`)))
      return void found.repositories.push(path);
    const rules = after ? folder.draftRules() : folder.realRules();
    if (rules && (await isIgnoredByGit(rules, (after ? isFolder : wasFolder) ? `${name}/` : name, giveWay)))
      return void found.ignored.push(path);
    if (before && after && (await isSame(path, before, after))) return;
    const why = whyBarred(guards, text, before, after);
    if (why !== undefined) return void found.barred.push({ path, why });

    const isUntouched = own !== undefined && (await origins.isUntouched(upper, path, own));
    if (isUntouched && !isFolder) return origins.leaveBehind(path);
    const isShared = wasFolder && isFolder;
    const hasMoved = !(await origins.isUnchanged(real, path, before));
    const change = { path, before, after, isStale: folder.isStale || hasMoved };
    const isChange = !isShared || (before?.mode !== after?.mode && !isUntouched);
    const [at, omitted] = [found.changes.length, leftOut()];
    if (isChange) found.changes.push(change);
    if (!wasFolder && !isFolder) return;

    const within = (outer: () => Ignores | undefined): (() => Ignores | undefined) =>
      once(() => {
        const above = outer();
        return above && inside(above, name);
      });
    await compareIn({
      path,
      isReal: wasFolder,
      isDrafted: isFolder,
      isStale: isFolder && !isShared && change.isStale,
      realRules: within(folder.realRules),
      draftRules: within(folder.draftRules),
    });
    const [hasOmissions, hasChanges] = [leftOut() > omitted, found.changes.length > at + 1];
    const isAlike = isShared && before?.mode === after?.mode && found.changes.length === at && !hasOmissions;
    // A folder that the draft removed and made again would otherwise go on hiding the real one after its apply.
    if (before && isAlike && !isMerged(layers, path))
      alike.set(path, { type: 'folder', mode: before.mode, stamp: before.stamp });
    if (isShared) return;
    if (wasFolder && hasOmissions && after) {
      found.changes.length = at;
      found.barred.push({ path, why: 'The folder that it would replace holds files that are never applied.' });
    } else if (wasFolder ? hasOmissions : !hasChanges && (isUntouched || (hasOmissions && !before))) {
      // A folder stays for what is left in it, and none is made only for what is left out.
      found.changes.splice(at, 1);
    }
  }

  async function isSame(path: RawPath, before: Entry, after: Entry): Promise<boolean> {
    const { type, mode, size, stamp } = before;
    if (type === 'folder' || type !== after.type || mode !== after.mode || size !== after.size) return false;
    const digest = await real.digest(path, before);
    if (digest !== (await upper.digest(path, after))) return false;
    alike.set(path, { type, mode, stamp, digest });
    return true;
  }

  const rulesAt = (root: string): Folder['realRules'] => once(() => ignoresAt(root, root));
  const [realRules, draftRules] = [rulesAt(real.root), rulesAt(view.root)];
  await compareIn({ path: '', isReal: true, isDrafted: true, isStale: false, realRules, draftRules });
  // A settled entry is no longer a change. So none is settled against a real file that an undoing may take back, or has.
  if (alike.size > 0 && !isBeingApplied(real))
    for (const [path, version] of alike)
      if (real.entry(path)?.stamp === version?.stamp)
        origins.settle(path, version?.type === 'folder' ? { ...version, stamp: undefined } : version);
  origins.save();
  return found;
}

/** The real workspace's guard decides what may be written there, and the draft's what may be shown. */
function whyBarred(
  { real, view }: Compared['guards'],
  path: string,
  before: Entry | undefined,
  after: Entry | undefined,
): string | undefined {
  if (before?.type === 'special' || after?.type === 'special') return 'It is a socket, a pipe or a device.';
  if (after?.type === 'file' && after.mode & 0o6000) return 'It would run with the rights of its owner or group.';
  try {
    const place = real.under({ absolute: real.root, relative: '.' }, path, 'write');
    if (after?.type !== 'folder' || (before && before.type !== 'folder')) real.requireOutOfTheWay(place);
    if (after?.type === 'file') view.under({ absolute: view.root, relative: '.' }, path, 'write');
    return undefined;
  } catch (error) {
    return messageOf(error).replace(/^"(?:[^"\\]|\\.)*"/, 'It');
  }
}

function once<Value>(make: () => Value): () => Value {
  let made: { value: Value } | undefined;
  return () => (made ??= { value: make() }).value;
}
