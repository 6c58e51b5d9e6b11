import { isUtf8 } from 'node:buffer';
import { readdir } from 'node:fs/promises';
import { join, posix, relative, resolve, sep } from 'node:path';
import { unescape as percentDecoded } from 'node:querystring';
import { pace } from '../../base/timing/pace.ts';
import type { Access, Workspace, WorkspacePath } from '../../sdk/context.ts';
import { isToolError, ToolError } from '../../sdk/tool-error.ts';
import { inFolder } from './anchor.ts';
import { firstDifference, inWords, kindOfDifference, likeness, spelledOut } from './likeness.ts';
import { isWithin, statOf } from './paths.ts';

/** The part of the workspace guard that a search for look-alike names uses. */
interface PathResolver extends Workspace {
  readonly rules: { root: string };
  resolveEntry(path: string, access: Access): Promise<WorkspacePath>;
}

/**
 * A path that the model probably meant. It is only suggested, and never substituted for the path that was
 * typed, because approvals and grants apply to the typed path.
 */
export interface LookAlike {
  /** The path from the workspace's root. Its last parts need not exist. */
  path: string;
  /** The first part that differs, as it is on disk and as it was typed. */
  first: { absolute: string; real: string; typed: string } | undefined;
  /** The bytes of the path's last part, if they are not UTF-8 and so cannot be written in a string path. */
  bytes?: Buffer;
}

/** A cache of each folder's names, grouped by comparison key, for a caller that checks many paths. */
export type Listings = Map<string, Map<string, string[]>>;

const MAX_TOLD = 3;

/**
 * These functions make comparison keys. Two names with the same `closely` key are twins, which cannot be told apart.
 * `loosely` also matches names that are clearly different but close enough to suggest.
 */
const KEYS = {
  closely: (name: string): string => likeness(name).trim(),
  loosely: (name: string): string =>
    /^[\w.-]*\w$/.test(name)
      ? name.toUpperCase()
      : likeness(percentDecoded(name).normalize('NFKD'))
          .replace(/\p{M}/gu, '')
          .replace(/ +/g, ' ')
          .replace(/^[ '"`]|[ '"`.]$/g, ''),
};

/**
 * Finds the paths that resemble `typed`, and never includes a hidden name. Returns none if the path exists as typed.
 */
export async function lookAlikesOf(
  workspace: PathResolver,
  typed: string,
  how: keyof typeof KEYS,
  listings: Listings = new Map(),
): Promise<LookAlike[]> {
  const { root, rules } = workspace;
  if (statOf(resolve(root, typed)) !== undefined) return [];
  const keyOf = KEYS[how];
  const orRefused = (error: unknown): undefined => {
    if (!isToolError(error)) throw error;
  };

  async function namesLike(folder: WorkspacePath, name: string): Promise<Buffer[]> {
    let listing = listings.get(folder.absolute);
    if (listing === undefined) {
      listing = await byKey((await inFolder(folder, (path) => readdir(path, 'latin1')).catch(orRefused)) ?? [], keyOf);
      listings.set(folder.absolute, listing);
    }
    return listing.get(keyOf(name))?.map((raw) => Buffer.from(raw, 'latin1')) ?? [];
  }

  async function walk(above: string, [name, ...below]: string[], first: LookAlike['first']): Promise<LookAlike[]> {
    if (name === undefined) return [{ path: above, first }];
    const asTyped = { path: posix.join(above, name, ...below), first };
    const folder = await workspace.resolve(above, 'read').catch(orRefused);
    if (folder === undefined) return [asTyped];
    const isOpen = async (path: string): Promise<boolean> =>
      (await workspace.resolveEntry(path, 'read').catch(orRefused)) !== undefined;
    const exact = Buffer.from(name);
    const names = statOf(join(folder.absolute, name)) ? [exact] : await namesLike(folder, name);
    // The listing has the name too if another call has made it in between.
    if (names.some((bytes) => bytes.equals(exact))) return walk(posix.join(above, name), below, first);
    const found: LookAlike[] = [];
    for (const bytes of names) {
      const real = bytes.toString();
      const path = posix.join(above, real);
      if (!(await isOpen(path))) continue;
      const differing = first ?? { absolute: join(folder.absolute, real), real, typed: name };
      if (!isUtf8(bytes)) found.push({ path, first: differing, bytes });
      else if (found.length < MAX_TOLD) found.push(...(await walk(path, below, differing)));
    }
    return found.length > 0 ? found : [asTyped];
  }

  const stepsOf = (path: string): string[] => {
    const absolute = resolve(root, path);
    const top = [root, rules.root].find((each) => isWithin(absolute, each));
    return top === undefined ? [] : relative(top, absolute).split(sep);
  };
  const exists = ({ path, bytes }: LookAlike): boolean => bytes !== undefined || statOf(join(root, path)) !== undefined;
  const found = (await walk('.', stepsOf(typed), undefined)).filter(({ first }) => first !== undefined);
  if (hasStrayBackslash(root, typed)) {
    // The backslash is either a Windows separator or a shell or glob escape.
    for (const path of [typed.replaceAll('\\', '/'), typed.replace(/\\([^\p{L}\p{N}])/gu, '$1')]) {
      const steps = /\\|^[a-z]:/i.test(path) ? [] : stepsOf(path);
      if (steps.length > 0) found.push(...(await walk('.', steps, undefined)));
    }
  }
  const open: LookAlike[] = [];
  for (const each of found) if (await workspace.resolveEntry(each.path, 'read').catch(orRefused)) open.push(each);
  return (open.some(exists) ? open.filter(exists) : open).slice(0, MAX_TOLD);
}

/**
 * Groups names by key. Each of `names` has one character for each byte. A name that is not UTF-8 gets two keys: one
 * with U+FFFD, as listings show it, and one as Latin-1, its likeliest encoding.
 */
async function byKey(names: readonly string[], keyOf: (name: string) => string): Promise<Map<string, string[]>> {
  const listing = new Map<string, string[]>();
  const add = (key: string, raw: string): unknown => listing.get(key)?.push(raw) ?? listing.set(key, [raw]);
  const giveWay = pace(new AbortController().signal);
  for (const [at, raw] of names.entries()) {
    const bytes = /\P{ASCII}/u.test(raw) ? Buffer.from(raw, 'latin1') : undefined;
    add(keyOf(bytes?.toString() ?? raw), raw);
    if (bytes !== undefined && !isUtf8(bytes)) add(keyOf(raw), raw);
    if (at % 1024 === 0) await giveWay();
  }
  return listing;
}

/** Whether a path has a backslash in a part that does not exist. A backslash in an existing name does not count. */
function hasStrayBackslash(root: string, typed: string): boolean {
  const last = sep === '/' ? typed.lastIndexOf('\\') : -1;
  return last !== -1 && statOf(resolve(root, typed.slice(0, `${typed}/`.indexOf('/', last)))) === undefined;
}

export function explainLookAlikes(typed: string, alike: readonly LookAlike[]): string {
  const told = alike.map(({ path, first, bytes }) => {
    if (bytes !== undefined) {
      const escaped = bytes
        .toString('latin1')
        .replace(/[^\w. -]/g, (byte) => `\\x${Buffer.from(byte, 'latin1').toString('hex')}`);
      return `The name of ${JSON.stringify(path)} is not UTF-8, so only a command can reach or rename it, as $'${escaped}' in bash.`;
    }
    const [plain, escaped] = [JSON.stringify(path), spelledOut(path)];
    const use = `Use ${plain}${plain === escaped ? '' : `, which in JSON is ${escaped}`}.`;
    if (first === undefined) return use;
    const { real, typed: given } = firstDifference(first.real, first.typed);
    const difference = `has ${inWords(real)} where you typed ${inWords(given)}.${kindOfDifference(real, given)}`;
    return `The name ${JSON.stringify(first.real)} is there, which ${difference} ${use}`;
  });
  const slashes =
    typed.includes('\\') && "A path starts from the workspace's root, with / between its parts and no escapes.";
  return [`${JSON.stringify(typed)} does not exist.`, slashes, told.join(' Or: ')].filter(Boolean).join(' ');
}

export async function requireNoLookAlike(workspace: PathResolver, typed: string): Promise<void> {
  const alike = await lookAlikesOf(workspace, typed, 'loosely');
  if (alike.length > 0 || hasStrayBackslash(workspace.root, typed))
    throw new ToolError(explainLookAlikes(typed, alike));
}

/** Refuses a new path that a person, macOS or Windows could not tell apart from an existing one. */
export async function requireNoTwin(
  workspace: PathResolver,
  typed: string,
  leaving?: WorkspacePath,
  listings?: Listings,
): Promise<void> {
  const alike = await lookAlikesOf(workspace, typed, 'closely', listings);
  const twins = alike.filter(({ first }) => leaving === undefined || first?.absolute !== leaving.absolute);
  if (twins.length === 0 && !hasStrayBackslash(workspace.root, typed)) return;
  throw new ToolError(
    `${explainLookAlikes(typed, twins)} Nothing was changed. Only a command can make a name that is so easily mistaken.`,
  );
}
