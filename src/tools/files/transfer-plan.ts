import { readlink } from 'node:fs/promises';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { atPlace, entryAt } from '../../guards/workspace/anchor.ts';
import { type Listings, requireNoTwin } from '../../guards/workspace/look-alikes.ts';
import { isWithin } from '../../guards/workspace/paths.ts';
import { quote } from '../../base/text/cut.ts';
import type { WorkspacePath } from '../../sdk/context.ts';
import { ToolError } from '../../sdk/index.ts';
import type { FileFamily } from './family.ts';
import { type TreeEntry, kindOf, treeAt } from './tree.ts';
import type { Placement } from './tree-changes.ts';

const MAX_NAMED = 10;

export interface Ends {
  verb: 'move' | 'copy';
  from: WorkspacePath;
  to: WorkspacePath;
}

export interface TransferPlan {
  placements: Placement[];
  /** What is in the way, and will be gone. */
  replaced: TreeEntry[];
}

/** Where a move or a copy starts and ends. A move takes a link as it is, and a copy follows the one it is given. */
export async function endsOf(
  { workspace }: FileFamily,
  verb: Ends['verb'],
  source: string,
  destination: string,
): Promise<Ends> {
  const from = await (verb === 'move' ? workspace.resolveEntry(source, 'write') : workspace.resolve(source, 'read'));
  const named = await workspace.resolve(destination, 'write');
  const isFolder = async (place: WorkspacePath): Promise<boolean> => (await entryAt(place))?.isDirectory() === true;
  const goesInside = !(await isFolder(from)) && (destination.endsWith('/') || (await isFolder(named)));
  const to = goesInside ? workspace.under(named, basename(source), 'write') : named;
  if (!isWithin(to.absolute, from.absolute)) return { verb, from, to };
  throw new ToolError(`${quote(from.relative)} cannot go onto or into itself. Choose another destination.`);
}

/** Checks every entry at both ends, so that nothing changes unless all of it may. */
export async function planTransfer(
  family: FileFamily,
  { verb, from, to }: Ends,
  signal: AbortSignal,
): Promise<TransferPlan> {
  const { workspace } = family;
  const plan: TransferPlan = { placements: [], replaced: [] };
  const isMerge = (await entryAt(to)) !== undefined;
  const listings: Listings = new Map();
  for (const entry of await treeAt(family, from, verb === 'move' ? 'write' : 'read', signal)) {
    const { place, stats } = entry;
    const there = workspace.under(to, relative(from.absolute, place.absolute), 'write');
    if (!stats.isDirectory()) workspace.requireOutOfTheWay(there);
    // A new name must not open what the old one kept shut.
    if (stats.isFile() && workspace.showsContentOf(there.relative)) workspace.requireContentShown(place);
    if (verb === 'copy' && kindOf(stats) === 'other') {
      throw new ToolError(`${quote(place.relative)} is not a regular file, so nothing was copied.`);
    }
    const old = isMerge ? await entryAt(there) : undefined;
    // A backslash in a name that comes from the disk is no slip.
    if ((isMerge || place === from) && old === undefined && !there.relative.includes('\\')) {
      await requireNoTwin(workspace, there.relative, verb === 'move' ? from : undefined, listings);
    }
    if (old !== undefined && (verb === 'copy' || !old.isFile()) && kindOf(old) !== kindOf(stats)) {
      throw new ToolError(
        `${quote(there.relative)} is a ${kindOf(old)}, and cannot be replaced by a ${kindOf(stats)}. Delete it first.`,
      );
    }
    if (old !== undefined && verb === 'move' && stats.isDirectory()) {
      const inside = quote(`${to.relative}/${basename(from.absolute)}`);
      throw new ToolError(`${quote(to.relative)} already exists. Give the folder's whole new path, such as ${inside}.`);
    }
    if (old !== undefined && !old.isDirectory()) plan.replaced.push({ place: there, stats: old });
    plan.placements.push({ ...entry, to: there });
    signal.throwIfAborted();
  }
  return plan;
}

/** Names the relative links that will lead somewhere else from their new place, as pnpm's do at another depth. */
export async function strayLinkNotes({ from, to: top }: Ends, { placements }: TransferPlan): Promise<string[]> {
  const strays: string[] = [];
  for (const { place, stats, to } of placements) {
    if (!stats.isSymbolicLink()) continue;
    const target = await atPlace(place, (path) => readlink(path));
    const [was, now] = [resolve(dirname(place.absolute), target), resolve(dirname(to.absolute), target)];
    // A link to something that goes along with it should lead to that thing's new place.
    const along = isWithin(was, from.absolute) ? join(top.absolute, relative(from.absolute, was)) : was;
    if (now !== was && now !== along) strays.push(quote(to.relative));
  }
  if (strays.length === 0) return [];
  const more = strays.length > MAX_NAMED ? ` and ${strays.length - MAX_NAMED} more` : '';
  return [
    `A relative link keeps its text, so these no longer lead where they did: ${strays.slice(0, MAX_NAMED).join(', ')}${more}.`,
  ];
}
