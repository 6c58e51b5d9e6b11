import { readFileSync, renameSync, writeFileSync } from 'node:fs';
import type { RawPath } from '../process/scan.ts';
import {
  childrenIfAny,
  type Entry,
  isBeingApplied,
  isMerged,
  type Layer,
  type Layers,
  parentOf,
  removeAll,
  withRightTo,
} from './layers.ts';

/** One state of a path. A large file has no `digest`, and one that the draft has applied has no `stamp`. */
export interface Version {
  type: Entry['type'];
  mode: number;
  stamp?: string | undefined;
  digest?: string | undefined;
}

/** What the real workspace had at a path when the draft first changed it. */
interface Origin {
  /** Null if it had nothing. `unsure` if it changed at about that time, so that the draft may have seen either version. */
  was: Version | null | 'unsure';
  /** The draft had seen every real change from before this moment. It also stands for the paths below that have no origin. */
  since: number;
  /** The draft's entry was last seen to be the same as `was`, so it may only be hiding later changes. */
  isSettled?: boolean;
}

/** A larger file counts as changed as soon as it is touched. */
const MAX_DIGESTED_BYTES = 8 * 1024 * 1024;

/**
 * Remembers what each of a draft's changes was made on, so that it is never applied over a person's later work. The overlay
 * tells nobody when it copies a file up, so this looks for new entries after each call, and goes by the real file's time.
 */
export class Origins {
  /** The draft has seen every real change from before this moment. */
  since = 0;
  readonly #file: string;
  readonly #known = new Map<RawPath, Origin>();
  /** The draft's folders that have been listed, with the folders in each. */
  readonly #listed = new Map<RawPath, { stamp: string; folders: RawPath[] }>();
  /** The draft's folders through which the real ones showed at the last survey. */
  #merged = new Set<RawPath>();
  #isSaved = true;

  /** If the record is lost, every changed file counts as changed by someone else too. */
  constructor(file: string) {
    this.#file = file;
    try {
      const saved: { since: number; known: [RawPath, Origin][]; merged?: RawPath[] } = JSON.parse(
        readFileSync(file, 'utf8'),
      );
      this.since = saved.since;
      this.#known = new Map(saved.known);
      this.#merged = new Set(saved.merged);
    } catch {
      // The draft is new.
    }
  }

  /** Records the entries that have appeared in the draft since the last survey. */
  async survey(layers: Layers): Promise<void> {
    const merged = new Set<RawPath>();
    await this.#survey(layers, '', false, merged);
    for (const path of this.#merged) {
      const origin = this.#known.get(path);
      if (merged.has(path) || origin === undefined) continue;
      // The draft has just removed this folder, and saw the real changes in it until then.
      this.#set(path, { ...origin, since: this.since });
    }
    if (merged.size !== this.#merged.size || [...merged].some((path) => !this.#merged.has(path))) this.#isSaved = false;
    this.#merged = merged;
    this.save();
  }

  /** Whether `entry` is what the real workspace had at this path when the draft first changed it. */
  async isUnchanged(real: Layer, path: RawPath, entry: Entry | undefined): Promise<boolean> {
    const own = this.#known.get(path);
    if (own !== undefined) return own.was !== 'unsure' && isVersion(real, path, entry, own.was);
    let above = parentOf(path);
    while (above !== '' && !this.#known.has(above)) above = parentOf(above);
    const { was, since } = this.#known.get(above) ?? { was: 'unsure', since: 0 };
    // A folder's time changes with its entries, which are judged one by one.
    if (entry === undefined || !isFolder(was)) return entry === undefined;
    // From now on its content decides, because an apply that is undone gives a file a new time.
    const { type, mode } = entry;
    const version = type === 'folder' ? { type, mode } : await versionBefore(real, path, entry, since);
    this.#set(path, { was: version, since });
    return version !== 'unsure';
  }

  /** Whether the draft's `entry` is still what it found at this path, so that only the real side has changed. */
  async isUntouched(upper: Layer, path: RawPath, entry: Entry | undefined): Promise<boolean> {
    const was = this.#known.get(path)?.was;
    return was !== undefined && was !== 'unsure' && isVersion(upper, path, entry, was);
  }

  /** Notes that the draft and the real workspace now both have this version. */
  settle(path: RawPath, was: Version | null): void {
    const known = this.#known.get(path);
    if (known?.isSettled && JSON.stringify(known.was) === JSON.stringify(was)) return;
    this.#set(path, { was, since: known?.since ?? this.since, isSettled: true });
  }

  /** Notes that the draft's entry is no change, though the real one has become another. */
  leaveBehind(path: RawPath): void {
    const known = this.#known.get(path);
    if (known && !known.isSettled) this.#set(path, { ...known, isSettled: true });
  }

  /** Forgets these paths, and all that lies under them. */
  forget(paths: readonly RawPath[]): void {
    const gone = new Set(paths);
    const isGone = (path: RawPath): boolean => gone.has(path) || (path !== '' && isGone(parentOf(path)));
    for (const path of this.#known.keys()) if (isGone(path)) this.#known.delete(path);
    for (const path of this.#merged) if (isGone(path)) this.#merged.delete(path);
    this.#listed.clear();
    this.#isSaved = false;
  }

  /**
   * Removes the draft's entries that are no changes, and that hide a newer real file. Nothing may be running in the draft.
   * If this gives true, the overlay must be made to forget its names.
   */
  async dropSpent(layers: Layers): Promise<boolean> {
    const { real, upper } = layers;
    const dropped: RawPath[] = [];
    const isSpent = async (path: RawPath): Promise<boolean> => {
      const entry = upper.entry(path);
      if (!(await this.isUntouched(upper, path, entry))) return false;
      if (entry?.type !== 'folder') return true;
      for (const inner of upper.children(path)) if (!(await isSpent(inner))) return false;
      // In a folder that hides the real one, a deletion leaves no entry, but only an origin.
      const hidden = real.entry(path)?.type === 'folder' && !isMerged(layers, path) ? real.children(path) : [];
      return !hidden.some((inner) => this.#known.get(inner)?.was && !upper.entry(inner));
    };
    const isInFolders = (path: RawPath): boolean =>
      path === '' || (isInFolders(parentOf(path)) && upper.entry(path)?.type === 'folder');
    for (const [path, { was, isSettled }] of this.#known) {
      if (was === 'unsure' || !(isSettled || isFolder(was))) continue;
      const now = real.entry(path);
      // A file that was only touched keeps its new time, which a build may go by.
      if (was?.stamp && was.stamp === now?.stamp) continue;
      try {
        // A folder that was copied only for its content's sake goes when the real one is removed, or gets another mode.
        if (!isSettled && now?.type === 'folder' && (now.mode === was?.mode || !isMerged(layers, path))) continue;
        if (!isInFolders(parentOf(path)) || !upper.entry(path) || !isMerged(layers, parentOf(path))) continue;
        if (!(await isSpent(path))) continue;
        await withRightTo(upper, parentOf(path), () => removeAll(upper.locate(path)));
        dropped.push(path);
      } catch {
        // A command has taken away the rights to it, so it stays.
      }
    }
    if (dropped.length > 0) this.forget(dropped);
    this.save();
    return dropped.length > 0;
  }

  /** A full disk must not stop the call that would free it. An older record only makes more changes count as stale. */
  save(isForced = false): void {
    if (this.#isSaved && !isForced) return;
    try {
      writeFileSync(
        `${this.#file}.new`,
        JSON.stringify({ since: this.since, known: [...this.#known], merged: [...this.#merged] }),
      );
      renameSync(`${this.#file}.new`, this.#file);
      this.#isSaved = true;
    } catch {
      this.#isSaved = false;
    }
  }

  #set(path: RawPath, origin: Origin): void {
    this.#known.set(path, origin);
    this.#isSaved = false;
  }

  /** `wasAbsent` says that the draft made this folder before the real workspace had one. */
  async #survey(layers: Layers, folder: RawPath, wasAbsent: boolean, merged: Set<RawPath>): Promise<void> {
    const { real, upper } = layers;
    const entry = upper.entry(folder);
    let listing = this.#listed.get(folder);
    if (entry === undefined || listing?.stamp !== entry.stamp || wasAbsent) {
      listing = { stamp: entry?.isRecent === false ? entry.stamp : '', folders: [] };
      for (const path of childrenIfAny(upper, folder)) {
        const own = upper.entry(path);
        if (own === undefined || /(?:^|\/)\.git$/i.test(path)) continue;
        if (own.type === 'folder') listing.folders.push(path);
        if (this.#known.has(path)) continue;
        this.#set(path, wasAbsent ? { was: null, since: this.since } : await this.#originOf(layers, path, own));
      }
      this.#listed.set(folder, listing);
    }
    // What lies in a folder that only the draft has needs no record, so a fresh node_modules costs nothing.
    for (const path of listing.folders) {
      const [origin, now] = [this.#known.get(path), real.entry(path)];
      if (origin === undefined || now?.type !== 'folder') continue;
      const isNew = !isFolder(origin.was);
      // An apply that is undone takes its new folders back.
      if (isNew && isBeingApplied(real)) continue;
      if (isNew) this.#set(path, { was: { type: 'folder', mode: now.mode }, since: origin.since });
      if (isMerged(layers, path)) merged.add(path);
      await this.#survey(layers, path, isNew, merged);
    }
  }

  async #originOf(layers: Layers, path: RawPath, own: Entry): Promise<Origin> {
    const { real, upper } = layers;
    const [entry, above] = [real.entry(path), this.#known.get(parentOf(path))];
    // In a folder that the draft has replaced, it has seen nothing real since then.
    const isHidden = entry && above && entry.changedAt >= above.since && !isMerged(layers, parentOf(path));
    const since = isHidden ? above.since : this.since;
    if (entry === undefined) return { was: null, since };
    if (entry.type === 'folder') return { was: { type: 'folder', mode: entry.mode }, since };
    const was = await versionBefore(real, path, entry, since);
    if (was === 'unsure') return { was, since };
    return { was, since, isSettled: own.size === entry.size && (await isVersion(upper, path, own, was)) };
  }
}

/** The version of a file or a link, or `unsure` if it has changed at that moment or later. */
async function versionBefore(real: Layer, path: RawPath, entry: Entry, moment: number): Promise<Version | 'unsure'> {
  if (entry.changedAt >= moment) return 'unsure';
  const { type, mode, size, stamp } = entry;
  const digest = size > MAX_DIGESTED_BYTES ? undefined : await real.digest(path, entry).catch(() => undefined);
  return real.entry(path)?.stamp === stamp ? { type, mode, stamp, digest } : 'unsure';
}

const isFolder = (was: Origin['was']): boolean => was !== 'unsure' && was?.type === 'folder';

async function isVersion(
  layer: Layer,
  path: RawPath,
  entry: Entry | undefined,
  version: Version | null,
): Promise<boolean> {
  if (entry === undefined || entry.type === 'whiteout') return version === null;
  if (entry.type !== version?.type || entry.mode !== version.mode) return false;
  if (entry.type === 'folder') return true;
  if (version.digest === undefined) return entry.stamp === version.stamp;
  return version.digest === (await layer.digest(path, entry).catch(() => undefined));
}
