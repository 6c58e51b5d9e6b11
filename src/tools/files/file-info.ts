import { readdir } from 'node:fs/promises';
import { basename, extname } from 'node:path';
import { codeOf } from '../../contract/errors.ts';
import { entryAt, inFolder } from '../../guards/workspace/anchor.ts';
import { explainAbsence } from '../../guards/workspace/errors.ts';
import { explainLookAlikes, lookAlikesOf } from '../../guards/workspace/look-alikes.ts';
import { defineTool, type Tool, ToolError, Type } from '../../sdk/index.ts';
import { type FileFamily, FilePath, inFamily } from './family.ts';

export function fileExists(family: FileFamily): Tool {
  return defineTool({
    name: 'file_exists',
    description: 'Check whether a path in the workspace exists, and whether it is a file or a folder.',
    ...inFamily(family),
    risk: 'safe',
    tags: ['file', 'read'],
    examples: [{ arguments: { path: 'README.md' } }],
    inputSchema: Type.Object({ path: FilePath }),
    async run({ path }) {
      const place = await family.workspace.resolve(path, 'read');
      const stats = await entryAt(place).catch((error: unknown) => {
        if (error instanceof ToolError && codeOf(error.cause) === 'ENOTDIR') return undefined;
        throw error;
      });
      const alike = stats === undefined ? await lookAlikesOf(family.workspace, path, 'loosely') : [];
      return {
        path: place.relative,
        exists: stats !== undefined,
        is_file: stats?.isFile() ?? false,
        is_dir: stats?.isDirectory() ?? false,
        note: alike.length > 0 ? explainLookAlikes(path, alike) : undefined,
      };
    },
  });
}

export function getFileInfo(family: FileFamily): Tool {
  const { workspace } = family;
  return defineTool({
    name: 'get_file_info',
    description: 'Get the size, times (in epoch seconds) and permissions of a file or a folder in the workspace.',
    ...inFamily(family),
    risk: 'safe',
    tags: ['file', 'read'],
    examples: [{ arguments: { path: 'README.md' } }],
    inputSchema: Type.Object({ path: FilePath }),
    async run({ path }) {
      const [named, place] = [await workspace.resolveEntry(path, 'read'), await workspace.find(path, 'read')];
      const stats = await entryAt(place);
      if (stats === undefined) throw explainAbsence(path);
      const names = stats.isDirectory() ? await inFolder(place, (folder) => readdir(folder)) : undefined;
      const prefix = place.relative === '.' ? '' : `${place.relative}/`;
      return {
        path: named.relative,
        name: basename(named.relative),
        is_file: stats.isFile(),
        is_dir: stats.isDirectory(),
        is_symlink: named.absolute !== place.absolute,
        link_target: named.absolute === place.absolute ? undefined : place.relative,
        size_bytes: stats.size,
        // Not every file system records a birth.
        created: (stats.birthtimeMs || stats.ctimeMs) / 1000,
        modified: stats.mtimeMs / 1000,
        accessed: stats.atimeMs / 1000,
        permissions: (stats.mode & 0o777).toString(8).padStart(3, '0'),
        extension: stats.isFile() ? extname(named.relative) : undefined,
        children_count: names?.filter((name) => !workspace.hides(prefix + name)).length,
      };
    },
  });
}
