import { mkdir } from 'node:fs/promises';
import { atPlace, entryAt, unless } from '../../guards/workspace/anchor.ts';
import { quote } from '../../base/text/cut.ts';
import type { WorkspacePath } from '../../sdk/context.ts';
import { defineTool, type Preview, type Tool, ToolError, Type } from '../../sdk/index.ts';
import { shownPath } from './diff.ts';
import { type FileFamily, FilePath, inFamily, riskOfChanging } from './family.ts';
import { requireUnchanged } from './snapshot.ts';

async function isThere(place: WorkspacePath): Promise<boolean> {
  const entry = await entryAt(place);
  if (entry === undefined || entry.isDirectory()) return entry !== undefined;
  throw new ToolError(`${quote(place.relative)} already exists, and is not a folder.`);
}

export function createDirectory(family: FileFamily): Tool {
  const { workspace } = family;
  return defineTool({
    name: 'create_directory',
    description: 'Make a folder in the workspace, and any that are missing above it.',
    ...inFamily(family),
    tags: ['file', 'write', 'directory'],
    examples: [{ arguments: { path: 'reports/2030' } }],
    inputSchema: Type.Object({ path: FilePath }),
    risk: async ({ path }) => riskOfChanging(family, await workspace.resolve(path, 'write')),
    async preview({ path }): Promise<Preview> {
      const place = await workspace.findRoom(path);
      const exists = (await isThere(place)) ? ' It already exists.' : '';
      return { text: `Make the folder ${shownPath(place.relative)}.${exists}`, fingerprint: place.relative };
    },
    async run({ path }, { approvedFingerprint }) {
      const place = await workspace.findRoom(path);
      await requireUnchanged(approvedFingerprint, async () => place.relative);
      const make = (at: string): Promise<boolean | undefined> => mkdir(at).then(() => true, unless('EEXIST'));
      const created = !(await isThere(place)) && (await atPlace(place, make, { makeParents: true })) === true;
      return { path: place.relative, created };
    },
    present: ({ path, created }) => (created ? `Made the folder ${path}.` : `The folder ${path} already exists.`),
  });
}
