import { requireNoLookAlike } from '../../guards/workspace/look-alikes.ts';
import { quote } from '../../base/text/cut.ts';
import type { WorkspacePath } from '../../sdk/context.ts';
import { defineTool, type Preview, type Tool, ToolError, Type } from '../../sdk/index.ts';
import { type FileFamily, FilePath, inFamily } from './family.ts';
import { requireUnchanged } from './snapshot.ts';
import { describeTree, type TreeEntry, fingerprintOf, kindOf, treeAt } from './tree.ts';
import { removeTree } from './tree-changes.ts';

export function deletePath(family: FileFamily): Tool {
  async function target(path: string): Promise<WorkspacePath> {
    const place = await family.workspace.resolveEntry(path, 'write');
    await requireNoLookAlike(family.workspace, path);
    if (place.relative === '.') throw new ToolError('The workspace itself cannot be deleted. Name something in it.');
    return place;
  }
  async function doomed(place: WorkspacePath, recursive: boolean, signal: AbortSignal): Promise<TreeEntry[]> {
    const tree = await treeAt(family, place, 'write', signal);
    if (recursive || tree.length === 1) return tree;
    throw new ToolError(
      `${quote(place.relative)} holds ${tree.length - 1} entries. To delete them too, set recursive to true.`,
    );
  }

  return defineTool({
    name: 'delete_path',
    description: 'Delete a file, a link or a folder in the workspace, for good. A link goes, and its target stays.',
    ...inFamily(family),
    usualRisk: 'dangerous',
    risk: () => (family.workspace.isDraft ? 'safe' : 'dangerous'),
    tags: ['file', 'write', 'delete'],
    examples: [{ arguments: { path: 'src', recursive: true } }],
    inputSchema: Type.Object({
      path: FilePath,
      recursive: Type.Boolean({ default: false, description: 'Needed for a folder that is not empty.' }),
    }),
    async preview({ path, recursive }, { signal }): Promise<Preview> {
      const tree = await doomed(await target(path), recursive, signal);
      return { text: `Delete:\n${describeTree(tree)}`, fingerprint: await fingerprintOf(tree, signal), replaces: true };
    },
    async run({ path, recursive }, { signal, approvedFingerprint }) {
      const place = await target(path);
      const [top] = await family.locks.hold([place.absolute], async () => {
        const tree = await doomed(place, recursive, signal);
        await requireUnchanged(approvedFingerprint, () => fingerprintOf(tree, signal));
        await removeTree(tree, signal);
        return tree;
      });
      return { path: place.relative, deleted: true, type: top && kindOf(top.stats) };
    },
    present: ({ path, type }) => `Deleted the ${type} ${path}.`,
  });
}
