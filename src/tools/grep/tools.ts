import type { WorkspaceGuard } from '../../guards/workspace/guard.ts';
import { defineTool, type Tool, Type } from '../../sdk/index.ts';
import { shownPath } from '../files/diff.ts';
import { Encoding } from '../files/encoding.ts';
import { Glob } from '../files/glob.ts';
import { grep, type Match } from './grep.ts';
import { listing } from './listing.ts';
import { MaxResults, SEARCH, SearchPath } from './ripgrep.ts';
import { IncludeIgnored } from './scope.ts';

const SKIPS = 'It skips binary files, and what .gitignore lists unless the call names it.';
const pattern = (description: string): Type.TString => Type.String({ minLength: 1, maxLength: 10_000, description });

const ONE_LINE = 'A match lies within one line.';

export function textSearchTools(workspace: WorkspaceGuard): Tool[] {
  const searchFiles = defineTool({
    name: 'search_files',
    description: `Find the lines in the workspace's files that hold a text, in that letter case. ${SKIPS}`,
    ...SEARCH,
    tags: ['search', 'file', 'text'],
    examples: [{ arguments: { pattern: 'total(', include_glob: '*.py' } }],
    inputSchema: Type.Object({
      pattern: pattern('Plain text, unless regex is set.'),
      path: SearchPath,
      regex: Type.Boolean({ default: false }),
      include_glob: Glob({ default: '*' }),
      include_ignored: IncludeIgnored,
      encoding: Type.Optional(Encoding),
      max_results: MaxResults,
    }),
    async run(args, ctx) {
      const { pattern, path, regex: isRegex, include_glob: glob, encoding } = args;
      const { include_ignored: includeIgnored, max_results: maxResults } = args;
      const matches = await grep(
        workspace,
        { pattern, path, glob, isRegex, isCaseSensitive: true, context: 0, includeIgnored, encoding, maxResults },
        ctx,
      );
      return matches.map(({ file, line, text }) => ({ file, line, content: text }));
    },
    present: (matches, { regex }, { metadata }) =>
      listing(
        matches.map(({ file, line, content }) => `${shownPath(file)}:${line}:${content}`),
        metadata,
        regex ? ONE_LINE : 'The pattern was taken as plain text, in that letter case.',
      ),
  });

  const grepSearch = defineTool({
    name: 'grep_search',
    description: `Search the workspace's files with a regular expression, as ripgrep does, with lines of context. ${SKIPS}`,
    ...SEARCH,
    tags: ['search', 'regex', 'grep'],
    examples: [{ arguments: { pattern: 'def \\w+', context_lines: 1 } }],
    inputSchema: Type.Object({
      pattern: pattern('A regular expression that matches within one line.'),
      path: SearchPath,
      glob_pattern: Type.Optional(Glob()),
      case_sensitive: Type.Boolean({ default: true }),
      context_lines: Type.Integer({ minimum: 0, maximum: 50, default: 0, description: 'Before and after each match.' }),
      include_ignored: IncludeIgnored,
      encoding: Type.Optional(Encoding),
      max_results: MaxResults,
    }),
    run(args, ctx): Promise<Match[]> {
      const {
        pattern,
        path,
        encoding,
        include_ignored: includeIgnored,
        glob_pattern: glob = '*',
        case_sensitive: isCaseSensitive,
        context_lines: context,
        max_results: maxResults,
      } = args;
      return grep(
        workspace,
        { pattern, path, glob, isRegex: true, isCaseSensitive, context, includeIgnored, encoding, maxResults },
        ctx,
      );
    },
    present: (matches, _args, { metadata }) => listing(withContext(matches), metadata, ONE_LINE),
  });
  return [searchFiles, grepSearch];
}

/** As grep prints them: each line once, with a colon if it matches. */
function withContext(matches: readonly Match[]): string[] {
  const lines = new Map<string, string>();
  for (const { file, line, text, context_before: before, context_after: after } of matches) {
    for (const [at, each] of [...before, text, ...after].entries()) {
      const [number, mark] = [line - before.length + at, at === before.length ? ':' : '-'];
      const key = `${number} ${file}`;
      if (mark === ':' || !lines.has(key)) lines.set(key, `${shownPath(file)}${mark}${number}${mark}${each}`);
    }
  }
  return [...lines.values()];
}
