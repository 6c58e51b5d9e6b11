import { join, posix } from 'node:path';
import { entryAt } from '../../guards/workspace/anchor.ts';
import { explainAbsence, notRegular } from '../../guards/workspace/errors.ts';
import type { WorkspaceGuard } from '../../guards/workspace/guard.ts';
import { lineage, statOf } from '../../guards/workspace/paths.ts';
import type { WorkspacePath } from '../../sdk/context.ts';
import { ToolError, Type } from '../../sdk/index.ts';
import { compileGlob, withSlashes } from '../files/glob.ts';
import { ignoresAt, type TopIgnores } from '../../guards/workspace/ignores.ts';
import { outOfView } from '../../guards/workspace/view.ts';

export const IncludeIgnored = Type.Boolean({
  default: false,
  description: 'Also take what .gitignore lists, such as node_modules.',
});

export interface Start extends WorkspacePath {
  isFolder: boolean;
}

/** The files that one search or listing covers. */
export interface SearchScope {
  /** The call's `path`, or the place further down that its glob names. */
  start: Start;
  /** This is undefined if no files are left out as ignored. */
  ignores: TopIgnores | undefined;
  glob: string;
  /** The glob is for paths rather than names, so nothing below `depth` can fit it. */
  isAnchored: boolean;
  /** How many levels below `start` the glob reaches. */
  depth: number;
  /** Whether the glob takes a path from the workspace's root. */
  fits: (path: string, isAnyCase?: boolean) => boolean;
}

export async function startOf(workspace: WorkspaceGuard, path: string): Promise<Start> {
  const place = await workspace.find(path, 'read');
  const stats = await entryAt(place);
  if (stats === undefined) throw explainAbsence(path);
  if (stats.isDirectory()) return { ...place, isFolder: true };
  if (!stats.isFile()) throw notRegular(path, false);
  return { ...place, isFolder: false };
}

export interface ScopeRequest {
  path: string;
  glob?: string;
  includeIgnored: boolean;
  /** A glob that spells out a whole path starts there, rather than at the folder above. */
  mayStartAtFile?: boolean;
}

const prefixOf = (folder: string): string => (folder === '.' ? '' : `${folder}/`);

export async function scopeOf(workspace: WorkspaceGuard, asked: ScopeRequest): Promise<SearchScope> {
  const given = await startOf(workspace, asked.path);
  const glob = withSlashes(asked.glob ?? '*').replace(`${outOfView(workspace.root)}/`, '/');
  const [exact, anyCase] = [compileGlob(glob), compileGlob(glob.toLowerCase())];
  // The path as the call spells it differs from the real one if it goes through a link, such as pnpm makes.
  const [real, spelt] = [prefixOf(given.relative), prefixOf(posix.normalize(asked.path).replace(/\/$/, ''))];
  const named = given.isFolder ? await namedBy(workspace, glob, [real, spelt], asked.mayStartAtFile) : undefined;
  const start = named?.start ?? given;
  const spellingsOf = (path: string): string[] => {
    const rest = path.slice(prefixOf(start.relative).length);
    if (named !== undefined) return [`${named.spelt}/${rest}`];
    // A model may write the glob from the folder that it searches, or from the root.
    return /\/./.test(glob) ? [...new Set([rest, path, spelt + rest])] : [rest];
  };
  const takesAll = glob === '*' || !start.isFolder || named?.spelt === namesIn(glob).join('/');
  const fits = (path: string, isAnyCase = false): boolean => {
    if (takesAll) return true;
    const answers = spellingsOf(path).map(isAnyCase ? anyCase : exact);
    return glob.startsWith('!') ? !answers.includes(false) : answers.includes(true);
  };
  const levels = namesIn(glob).length - (named?.spelt.split('/').length ?? 0);
  return {
    start,
    ignores: start.isFolder && !asked.includeIgnored ? ignoresAt(workspace.root, start.absolute) : undefined,
    glob,
    isAnchored: !takesAll && /^(?!!).*\/.*[^/]$/.test(glob),
    depth: glob.includes('**') ? Number.POSITIVE_INFINITY : levels,
    fits,
  };
}

const namesIn = (glob: string): string[] => glob.replace(/^!*\.?\/|\/$/g, '').split('/');

/** The deepest place that a glob's first names spell out, such as `app/[slug]` in `app/[slug]/*.tsx`. */
async function namedBy(
  workspace: WorkspaceGuard,
  glob: string,
  [real, spelt]: [string, string],
  mayStartAtFile = false,
): Promise<{ start: Start; spelt: string } | undefined> {
  if (glob.startsWith('!') || !glob.includes('/')) return undefined;
  const names = namesIn(glob.replaceAll('\\', ''));
  const isThere = (path: string): boolean =>
    !/(?:^|\/)\.{0,2}$/.test(path) && !workspace.hides(path) && statOf(join(workspace.root, path)) !== undefined;
  const readings = [...new Set([real, ''])].flatMap((base) => {
    const steps = lineage(names.slice(0, mayStartAtFile ? undefined : -1).join('/'));
    const missing = steps.findIndex((step) => !isThere(base + step));
    const step = steps[(missing === -1 ? steps.length : missing) - 1];
    const path = `${base}${step}/`;
    const isNear = [real, spelt].some((top) => path.startsWith(top) || top.startsWith(path));
    return step !== undefined && isNear ? [{ step, path }] : [];
  });
  // In a folder `app` that has its own `app`, the glob `app/*.py` can mean either, and so takes both.
  const [only, other] = readings;
  if (!only || other || [real, spelt].some((top) => top.startsWith(only.path))) return undefined;
  const start = await startOf(workspace, only.path.slice(0, -1)).catch((error: unknown) => {
    if (!(error instanceof ToolError)) throw error;
  });
  const isUsable = start?.isFolder || (mayStartAtFile && only.step === names.join('/'));
  return start && isUsable ? { start, spelt: only.step } : undefined;
}
