import { lstatSync, readlinkSync, type Stats } from 'node:fs';
import { lstat, realpath } from 'node:fs/promises';
import { basename, dirname, join, parse, sep } from 'node:path';
import { codeOf } from '../../contract/errors.ts';
import { viewOf } from './view.ts';

/** Whether `path` is `folder` or lies under it. Both are absolute and normalised. */
export function isWithin(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder.endsWith(sep) ? folder : folder + sep);
}

/** Any scheme counts, so that `file://` is refused as a URL instead of being looked up as a folder. */
export const isUrl = (given: string): boolean => /^[a-z][a-z\d+.-]+:\/\//i.test(given);

/** The one spelling of the names that some file systems take for the same. */
export function folded(path: string): string {
  return path.normalize('NFKC').toLowerCase();
}

export class DanglingLink extends Error {
  readonly link: string;

  constructor(link: string) {
    super('A link has no target.');
    this.link = link;
  }
}

/** Where an absolute path leads, with every link followed. Its last parts need not exist yet. */
export async function realLocation(path: string): Promise<string> {
  if (viewOf(path) !== '') return locationInView(path);
  try {
    return await realpath(path);
  } catch (error) {
    if (!['ENOENT', 'ENOTDIR'].includes(codeOf(error) ?? '') || dirname(path) === path) throw error;
  }
  const location = join(await realLocation(dirname(path)), basename(path));
  const entry = await lstat(location).catch(() => undefined);
  if (entry?.isSymbolicLink()) throw new DanglingLink(location);
  return location;
}

/** `realpath` would leave the view. Nothing but the workspace is in it, so a link that leads elsewhere has no target there. */
function locationInView(path: string): string {
  const { links, end } = routeOf(path);
  if (links.length >= MAX_LINKS) throw Object.assign(new Error('too many links'), { code: 'ELOOP' });
  const dangling = links.find((link) => statOf(routeOf(link).end) === undefined);
  if (dangling !== undefined) throw new DanglingLink(dangling);
  return end;
}

/** The path and each folder above it, from the top down. */
export function lineage(path: string): string[] {
  const parent = dirname(path);
  return parent === path || parent === '.' ? [path] : [...lineage(parent), path];
}

export interface LinkRoute {
  /** Each link on the way. */
  links: string[];
  /** Where the way ends, whether or not anything is there. */
  end: string;
}

const MAX_LINKS = 40;

/** Follows an absolute path as the system would, and notes the links, any of which could redirect it. */
export function routeOf(path: string): LinkRoute {
  const links: string[] = [];
  const view = viewOf(path);
  let end = parse(path).root;
  const steps = path.slice(view.length + end.length).split(sep);
  for (let step = steps.shift(); step !== undefined; step = steps.shift()) {
    const next = join(end, step);
    const isLink = links.length < MAX_LINKS && statOf(view + next)?.isSymbolicLink();
    const target = isLink ? readlinkSync(view + next) : undefined;
    if (target === undefined) end = next;
    else {
      links.push(view + next);
      end = parse(target).root || end;
      steps.unshift(...target.slice(parse(target).root.length).split(sep));
    }
  }
  return { links, end: view + end };
}

/** The entry itself, not a link's target. Undefined if there is none that can be seen. */
export function statOf(path: string | Buffer): Stats | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}

/**
 * Whether an entry's change time is far enough before `moment` that a later change must give it another. File systems
 * keep a coarse clock, and some only whole seconds.
 */
export function settledBefore({ ctimeMs }: Stats, moment: number): boolean {
  return ctimeMs < moment - (ctimeMs % 1000 === 0 ? 2000 : 20);
}

/** A SQLite file and those that SQLite would apply to it. */
export function filesOfDatabase(path: string): string[] {
  return ['', '-journal', '-wal', '-shm'].map((ending) => path + ending);
}
