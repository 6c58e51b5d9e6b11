import { homedir } from 'node:os';
import { basename, dirname, join, relative, sep } from 'node:path';
import ignore, { type Ignore } from 'ignore';
import { isWithin, lineage, routeOf } from './paths.ts';
import { type WorkTree, repositoryAt, textAt, trackedIn } from './repository.ts';
import { outOfView } from './view.ts';

/** One ignore file's rules. */
interface Layer {
  /** The file's index in `IGNORE_FILES`. A lower rank wins, and within a rank the nearer file wins. */
  rank: number;
  rules: Ignore;
  /** The way from the folder that the rules are for, as `` or `a/b/`. */
  prefix: string;
  text: string;
}

/** What decides which of one folder's entries are ignored, as git and ripgrep decide it. */
export interface Ignores {
  folder: string;
  layers: readonly Layer[];
  repository: (WorkTree & { prefix: string }) | undefined;
  /** Git ignores the folder itself, so only what it tracks is left. */
  isSealed: boolean;
}

/** The rules for the folder where a search or a listing starts. */
export interface TopIgnores extends Ignores {
  /** A rule above the workspace, or the user's own, would ignore all of it. None of those applies. */
  isCutOff: boolean;
  /** The user's own ignore file, if it applies. */
  userFile: string | undefined;
}

const IGNORE_FILES = ['.rgignore', '.ignore', '.gitignore'];
/** A rule of a lower rank than this holds even for a file that git tracks. */
export const GIT_RANK = 2;
const [EXCLUDE_RANK, USER_RANK] = [3, 4];
/** A name that only a rule for every name matches. */
const ANY_NAME = '\u0001';
/** A rule runs on the event loop, and each `**` multiplies the time that a miss can take. */
const SLOW_RULE = /^(?:.*?\*\*){4}.*/gm;

function layerAt(path: string, rank: number): Layer[] {
  const text = textAt(path);
  if (text === '') return [];
  return [{ rank, prefix: '', text, rules: ignore({ ignorecase: false }).add(text.replace(SLOW_RULE, '')) }];
}

/** Adds a folder's own ignore files to the rules that reach it from above. Git's rules stop at a repository's top. */
function withOwn({ folder, layers, repository, isSealed }: Ignores): Ignores {
  const own = repositoryAt(folder);
  const added = IGNORE_FILES.flatMap((name, rank) => layerAt(join(folder, name), rank));
  if (own) added.push(...layerAt(join(own.commonFolder, 'info/exclude'), EXCLUDE_RANK));
  const kept = layers.filter(({ rank }) => !own || rank < GIT_RANK || rank === USER_RANK);
  return {
    folder,
    layers: [...added, ...kept].sort((a, b) => a.rank - b.rank),
    repository: own ? { ...own, prefix: '' } : repository,
    isSealed: isSealed && !own,
  };
}

/** The rank of the file that ignores an entry, if one does. A folder's name ends in `/`. */
export function rankAgainst({ layers, isSealed }: Ignores, name: string): number | undefined {
  for (const { rank, rules, prefix } of layers) {
    if (isSealed && rank >= GIT_RANK) break;
    const { ignored, unignored } = rules.test(prefix + name);
    if (ignored || unignored) return ignored ? rank : undefined;
  }
  return isSealed ? GIT_RANK : undefined;
}

/** The rules inside one of a folder's folders. */
export function inside(outer: Ignores, name: string, folder = join(outer.folder, name)): Ignores {
  const step = `${name}/`;
  const layers = outer.layers.map((layer) => {
    const prefix = layer.prefix + step;
    if (!layer.rules.ignores(prefix)) return { ...layer, prefix };
    // Another file may have brought this folder back, and the library would still ignore everything under it.
    const reopened = `!/${prefix.replace(/[^/]+/g, '*')}`;
    return { ...layer, prefix, rules: ignore({ ignorecase: false }).add(layer.rules).add(reopened) };
  });
  return withOwn({
    folder,
    layers,
    repository: outer.repository && { ...outer.repository, prefix: outer.repository.prefix + step },
    isSealed: rankAgainst(outer, step) !== undefined,
  });
}

/** `tracked` is an entry that a rule of git's matches, and that git keeps all the same. A folder's name ends in `/`. */
export async function standingOf(
  ignores: Ignores,
  name: string,
  giveWay: () => Promise<void>,
): Promise<'ignored' | 'tracked' | undefined> {
  const rank = rankAgainst(ignores, name);
  if (rank === undefined) return undefined;
  const { repository } = ignores;
  if (rank < GIT_RANK || repository === undefined) return 'ignored';
  return (await trackedIn(repository, giveWay)).get(repository.prefix)?.has(name) ? 'tracked' : 'ignored';
}

/** Whether git itself ignores an entry, whatever the files that only searches read may say. A folder's name ends in `/`. */
export async function isIgnoredByGit(ignores: Ignores, name: string, giveWay: () => Promise<void>): Promise<boolean> {
  const layers = ignores.layers.filter(({ rank }) => rank >= GIT_RANK);
  return (await standingOf({ ...ignores, layers }, name, giveWay)) === 'ignored';
}

/** The rules for a folder of the workspace. There are none in a folder that is ignored whole, since a call has named it. */
export function ignoresAt(root: string, folder: string): TopIgnores | undefined {
  // The folders above a draft are those above the real workspace.
  const [top = root, ...below] = lineage(outOfView(root));
  const none: Ignores = { folder: top, layers: [], repository: undefined, isSealed: false };
  let ignores = below.reduce(
    (outer, step) => inside(outer, basename(step), step === below.at(-1) ? root : step),
    withOwn(none),
  );
  const userFile = userIgnoreFile();
  const layers = [...ignores.layers, ...layerAt(userFile, USER_RANK)];
  const outer = layers.filter(({ prefix, rank }) => prefix !== '' || rank === USER_RANK);
  const isCutOff = rankAgainst({ ...ignores, layers: outer }, ANY_NAME) !== undefined;
  ignores = { ...ignores, isSealed: false, layers: layers.filter((layer) => !isCutOff || !outer.includes(layer)) };
  if (folder !== root) {
    ignores = relative(root, folder)
      .split(sep)
      .reduce((outer, name) => inside(outer, name), ignores);
    if ([ANY_NAME, `${ANY_NAME}/`].every((name) => rankAgainst(ignores, name) !== undefined)) return undefined;
  }
  return {
    ...ignores,
    isCutOff,
    userFile: ignores.layers.some(({ rank }) => rank === USER_RANK) ? userFile : undefined,
  };
}

/** Git's `core.excludesFile` for the server's user. A repository's own setting is not read, since it could name any file. */
function userIgnoreFile(): string {
  const settings = join(process.env.XDG_CONFIG_HOME || join(homedir(), '.config'), 'git');
  const text = [join(homedir(), '.gitconfig'), join(settings, 'config')].map((path) => textAt(routeOf(path).end));
  const named = /^\s*excludesfile\s*=\s*"?([^"\r\n]*[^"\s])/im.exec(text.join('\n'))?.[1];
  return routeOf(named?.replace(/^~(?=\/)/, homedir) ?? join(settings, 'ignore')).end;
}

/** Tests files under a folder, by their absolute paths, against the rules alone. */
export function ruleMatcher(top: Ignores): (path: string) => boolean {
  const known = new Map([[top.folder, top]]);
  const ignoresOf = (folder: string): Ignores => {
    const ignores = known.get(folder) ?? inside(ignoresOf(dirname(folder)), basename(folder));
    known.set(folder, ignores);
    return ignores;
  };
  return (path) =>
    isWithin(dirname(path), top.folder) && rankAgainst(ignoresOf(dirname(path)), basename(path)) !== undefined;
}
