import { lstatSync, type Stats } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { entryAt, inFolder } from '../../guards/workspace/anchor.ts';
import { explainAbsence } from '../../guards/workspace/errors.ts';
import { counted } from '../../base/text/counted.ts';
import { quote } from '../../base/text/cut.ts';
import { digest } from '../../base/text/json.ts';
import { pace } from '../../base/timing/pace.ts';
import type { Access, WorkspacePath } from '../../sdk/context.ts';
import { ToolError } from '../../sdk/index.ts';
import { shownPath } from './diff.ts';
import type { FileFamily } from './family.ts';
import { digestOfFile } from './snapshot.ts';

export interface TreeEntry {
  place: WorkspacePath;
  /** The stats describe the entry itself, not a link's target. */
  stats: Stats;
}

export type EntryKind = 'file' | 'directory' | 'symlink' | 'other';

export function kindOf(stats: Stats): EntryKind {
  return stats.isFile() ? 'file' : stats.isDirectory() ? 'directory' : stats.isSymbolicLink() ? 'symlink' : 'other';
}

/** A folder's entries, by name. `stats` is absent for one that has just gone, or whose name is not UTF-8. */
export function readFolder(
  folder: WorkspacePath,
  giveWay: () => Promise<void>,
): Promise<{ name: string; stats: Stats | undefined }[]> {
  return inFolder(folder, async (path) => {
    const entries = [];
    for (const name of (await readdir(path)).sort()) {
      entries.push({ name, stats: lstatSync(`${path}/${name}`, { throwIfNoEntry: false }) });
      await giveWay();
    }
    return entries;
  });
}

/** An entry and everything under it, each folder before its content. It refuses the whole if tools may not have a part. */
export async function treeAt(
  { workspace, files }: FileFamily,
  top: WorkspacePath,
  access: Access,
  signal: AbortSignal,
): Promise<TreeEntry[]> {
  const stats = await entryAt(top);
  if (stats === undefined) throw explainAbsence(top.relative);
  const giveWay = pace(signal);
  const tree: TreeEntry[] = [];
  async function visit(entry: TreeEntry): Promise<void> {
    if (tree.push(entry) > files.tree_entries) {
      throw new ToolError(
        `${quote(top.relative)} holds more than ${files.tree_entries} entries (files.tree_entries). Take it in parts.`,
      );
    }
    if (!entry.stats.isDirectory()) return access === 'write' ? workspace.requireOutOfTheWay(entry.place) : undefined;
    for (const { name, stats } of await readFolder(entry.place, giveWay)) {
      const place = workspace.under(entry.place, name, access);
      if (stats === undefined) {
        const why = name.includes('\ufffd')
          ? 'has a name that is not UTF-8, so only a command can reach it'
          : 'has just gone';
        throw new ToolError(`${quote(place.relative)} ${why}. Nothing was changed.`);
      }
      await visit({ place, stats });
      await giveWay();
    }
  }
  await visit({ place: top, stats });
  return tree;
}

/** A lone file is known by its content, and anything else by what the file system says of each entry. */
export async function fingerprintOf(tree: readonly TreeEntry[], signal: AbortSignal): Promise<string> {
  const [only, other] = tree;
  if (only?.stats.isFile() && other === undefined) {
    return digest([only.place.relative, await digestOfFile(only.place, signal)]);
  }
  return digest(
    tree.map(({ place, stats }) =>
      [place.relative, ...(stats.isDirectory() ? [] : [stats.ino, stats.size, stats.ctimeMs])].join(),
    ),
  );
}

const MAX_LISTED = 1000;

/** Describes a tree for an approver. The totals include the entries that the list leaves out. */
export function describeTree(tree: readonly TreeEntry[]): string {
  const lines = tree.slice(0, MAX_LISTED).map(({ place, stats }) => {
    const note = {
      file: ` (${counted(stats.size, 'byte')})`,
      directory: '/',
      symlink: ' (a link, not its target)',
      other: ' (special)',
    };
    return `  ${shownPath(place.relative)}${note[kindOf(stats)]}`;
  });
  if (tree.length > MAX_LISTED) lines.push(`  and ${tree.length - MAX_LISTED} more`);
  const bytes = tree.reduce((sum, { stats }) => sum + (stats.isFile() ? stats.size : 0), 0);
  return [...lines, ...(tree.length > 1 ? [`In all ${tree.length} entries and ${counted(bytes, 'byte')}.`] : [])].join(
    '\n',
  );
}
