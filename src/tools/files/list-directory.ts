import type { Stats } from 'node:fs';
import { join } from 'node:path';
import { entryAt } from '../../guards/workspace/anchor.ts';
import { explainAbsence } from '../../guards/workspace/errors.ts';
import { counted } from '../../text/counted.ts';
import { quote } from '../../text/cut.ts';
import { pace } from '../../timing/pace.ts';
import type { WorkspacePath } from '../../tool/context.ts';
import { defineTool, type Tool, ToolError, Type } from '../../tool/index.ts';
import { shownPath } from './diff.ts';
import { type FileFamily, inFamily } from './family.ts';
import { compileGlob, Glob } from './glob.ts';
import { readFolder } from './tree.ts';

interface Listed {
  name: string;
  path: string;
  is_file: boolean;
  is_dir: boolean;
  size: number;
  modified: number;
}

export function listDirectory(family: FileFamily): Tool {
  const { workspace, files } = family;

  /** A link is described by its target, if tools may go there. */
  async function describe(name: string, path: string, own: Stats): Promise<Listed> {
    const followed = own.isSymbolicLink()
      ? workspace
          .resolve(path, 'read')
          .then(entryAt)
          .catch(() => {})
      : undefined;
    const stats = (await followed) ?? own;
    const size = stats.isFile() ? stats.size : 0;
    return { name, path, is_file: stats.isFile(), is_dir: stats.isDirectory(), size, modified: stats.mtimeMs / 1000 };
  }

  return defineTool({
    name: 'list_directory',
    description: `List a folder in the workspace, ${files.list_entries} entries at most. It follows no link and stays out of .git.`,
    ...inFamily(family),
    risk: 'safe',
    tags: ['file', 'read', 'directory'],
    examples: [{ description: 'Every Python file', arguments: { pattern: '*.py', recursive: true } }],
    inputSchema: Type.Object({
      path: Type.String({ minLength: 1, default: '.', description: "From the workspace's root." }),
      pattern: Glob({ default: '*' }),
      recursive: Type.Boolean({ default: false, description: 'Also list the folders inside it.' }),
    }),
    async run({ path, pattern, recursive }, { signal, metadata }): Promise<Listed[]> {
      const top = await workspace.find(path, 'read');
      const stats = await entryAt(top);
      if (stats === undefined) throw explainAbsence(path);
      if (!stats.isDirectory()) throw new ToolError(`${quote(path)} is not a folder. Use read_file or get_file_info.`);
      const base = top.relative === '.' ? '' : `${top.relative}/`;
      // A model may write the glob from the root, rather than from this folder.
      const glob = pattern.startsWith(base) ? pattern.slice(base.length) : pattern;
      const [matches, giveWay] = [compileGlob(glob), pace(signal)];
      const depth = recursive || pattern.includes('**') ? Number.POSITIVE_INFINITY : glob.split('/').length;
      const listed: Listed[] = [];
      const unreadable: string[] = [];
      // Level by level, so that one huge folder does not crowd out its neighbours.
      const folders: { place: WorkspacePath; level: number }[] = [{ place: top, level: 1 }];
      for (const { place, level } of folders) {
        const entries = await readFolder(place, giveWay).catch((error: unknown) => {
          if (place === top || !(error instanceof ToolError)) throw error;
          unreadable.push(place.relative);
          return [];
        });
        for (const { name, stats: own } of entries) {
          const relative = place.relative === '.' ? name : `${place.relative}/${name}`;
          if (own === undefined || workspace.hides(relative)) continue;
          if (listed.length <= files.list_entries && matches(relative.slice(base.length)))
            listed.push(await describe(name, relative, own));
          const isEntered = own.isDirectory() && level < depth && name !== '.git';
          if (isEntered) folders.push({ place: { absolute: join(place.absolute, name), relative }, level: level + 1 });
          await giveWay();
        }
        if (listed.length > files.list_entries) break;
      }
      if (listed.splice(files.list_entries).length > 0) metadata.truncated = true;
      if (unreadable.length > 0) metadata.unreadable = unreadable.slice(0, 20);
      return listed.sort((a, b) => (a.path < b.path ? -1 : 1));
    },
    present(listed, { recursive }, { metadata }): string {
      const lines = listed.map(
        ({ path, is_dir, is_file, size }) =>
          shownPath(path) + (is_dir ? '/' : is_file ? ` (${counted(size, 'byte')})` : ''),
      );
      const notes = [
        metadata.truncated === true &&
          `[Truncated at ${files.list_entries} entries. List a smaller folder, or use a pattern.]`,
        Array.isArray(metadata.unreadable) && `[These folders could not be read: ${metadata.unreadable.join(', ')}]`,
      ];
      return (
        [...notes.filter(Boolean), ...lines].join('\n') ||
        `Nothing is there, or nothing matches.${recursive ? '' : ' Set recursive to look in the folders inside.'}`
      );
    },
  });
}
