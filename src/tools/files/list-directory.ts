import type { Stats } from 'node:fs';
import { entryAt } from '../../guards/workspace/anchor.ts';
import { counted } from '../../base/text/counted.ts';
import { quote } from '../../base/text/cut.ts';
import { pace } from '../../base/timing/pace.ts';
import { defineTool, type Tool, ToolError, Type } from '../../sdk/index.ts';
import { LeftOut, leftOutNotes } from '../grep/left-out.ts';
import { IncludeIgnored, scopeOf } from '../grep/scope.ts';
import { leadsToFolder, walk } from '../grep/walk.ts';
import { shownPath } from './diff.ts';
import { type FileFamily, inFamily } from './family.ts';
import { Glob } from './glob.ts';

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
    description: `List a folder in the workspace, ${files.list_entries} entries at most. It follows no link, stays out of .git, and leaves out what .gitignore lists unless the call names it.`,
    ...inFamily(family),
    risk: 'safe',
    tags: ['file', 'read', 'directory'],
    examples: [{ description: 'Every Python file', arguments: { pattern: '*.py', recursive: true } }],
    inputSchema: Type.Object({
      path: Type.String({ minLength: 1, default: '.', description: "From the workspace's root." }),
      pattern: Glob({ default: '*' }),
      recursive: Type.Boolean({ default: false, description: 'Also list the folders inside it.' }),
      include_ignored: IncludeIgnored,
    }),
    async run({ path, pattern, recursive, include_ignored: includeIgnored }, { signal, metadata }): Promise<Listed[]> {
      const scope = await scopeOf(workspace, { path, glob: pattern, includeIgnored });
      if (!scope.start.isFolder) throw new ToolError(`${quote(path)} is not a folder. Use read_file or get_file_info.`);
      const depth = recursive && !scope.isAnchored ? Number.POSITIVE_INFINITY : scope.depth;
      const listed: Listed[] = [];
      const leftOut = new LeftOut();
      const otherCase: string[] = [];
      for await (const seen of walk(workspace, scope, depth, leftOut, pace(signal))) {
        const { name, path: relative, stats, isAboveDepth } = seen;
        const spelt = stats.isDirectory() ? `${relative}/` : relative;
        const fits = scope.fits(spelt);
        if (seen.standing === 'ignored') {
          const isNamed = fits && `/${scope.glob}`.endsWith(`/${name}`);
          if ((fits && !isNamed) || (stats.isDirectory() && isAboveDepth)) leftOut.add('ignored', spelt);
          if (!isNamed) continue;
        }
        if (stats.isSymbolicLink() && isAboveDepth && (await leadsToFolder(workspace, relative)))
          leftOut.add('links', relative);
        if (fits && listed.push(await describe(name, relative, stats)) > files.list_entries) break;
        if (listed.length === 0 && scope.fits(spelt, true)) otherCase.push(spelt);
      }
      if (listed.splice(files.list_entries).length > 0) metadata.truncated = true;
      if (listed.length === 0) for (const each of otherCase) leftOut.add('letter_case', each);
      leftOut.report(metadata);
      return listed.sort((a, b) => (a.path < b.path ? -1 : 1));
    },
    present(listed, { recursive, pattern }, { metadata }): string {
      const lines = listed.map(
        ({ path, is_dir, is_file, size }) =>
          shownPath(path) + (is_dir ? '/' : is_file ? ` (${counted(size, 'byte')})` : ''),
      );
      const cut = `[Truncated at ${files.list_entries} entries. List a smaller folder, or use a pattern.]`;
      const notes = [...(metadata.truncated === true ? [cut] : []), ...leftOutNotes(metadata)];
      if (lines.length > 0) return [...notes, ...lines].join('\n');
      const advice = recursive || /\/|\*\*/.test(pattern) ? '' : ' Set recursive to look in the folders inside.';
      return [`${notes.length > 0 ? 'Nothing' : 'Nothing is there, or nothing'} matches.${advice}`, ...notes].join(
        '\n',
      );
    },
  });
}
