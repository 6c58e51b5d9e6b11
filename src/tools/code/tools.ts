import { dirname } from 'node:path';
import { messageOf } from '../../contract/errors.ts';
import { oneOf } from '../../contract/fields.ts';
import type { Site } from '../../guards/sites.ts';
import { compileRe2 } from '../../base/text/re2.ts';
import { defineTool, type Tool, ToolError, Type } from '../../sdk/index.ts';
import { shownPath } from '../files/diff.ts';
import { listing } from '../grep/listing.ts';
import { MaxResults, SEARCH, SearchPath } from '../grep/ripgrep.ts';
import { IncludeIgnored, scopeOf, startOf } from '../grep/scope.ts';
import { CodeIndex, type IndexParts, outlineCache } from './code-index.ts';
import { FirstResults } from './first-results.ts';
import { LANGUAGES } from './languages.ts';
import { type Definition, isDefinition, type Mention, mentionsOf, SYMBOL_TYPES, type SymbolType } from './outline.ts';

const READS = `It reads the syntax of ${LANGUAGES}, so comments and strings never match.`;

/** All sites share one cache, so that its limit holds, and a draft finds the unchanged files parsed. */
export function codeTools(parts: IndexParts): (site: Site) => Tool[] {
  const cache = outlineCache(parts.files.index_bytes);
  return ({ workspace }) => toolsOver(workspace, new CodeIndex({ ...parts, workspace }, cache));
}

function toolsOver(workspace: Site['workspace'], index: CodeIndex): Tool[] {
  const codeSearch = defineTool({
    name: 'code_search',
    description: `Find where functions, classes, methods and variables are defined, by name. ${READS}`,
    ...SEARCH,
    tags: ['search', 'code', 'symbol', 'definition'],
    examples: [{ description: 'Every function', arguments: { symbol_type: 'function' } }],
    inputSchema: Type.Object({
      query: Type.String({
        maxLength: 500,
        default: '.*',
        description: 'A regular expression, found anywhere in the name.',
      }),
      path: SearchPath,
      symbol_type: Type.Optional(
        oneOf(SYMBOL_TYPES, {
          description:
            'Structs, interfaces, traits, enums and named types count as classes. Constants and fields count as variables.',
        }),
      ),
      case_sensitive: Type.Boolean({ default: false }),
      include_ignored: IncludeIgnored,
      max_results: MaxResults,
    }),
    async run(args, ctx) {
      const { query, path, symbol_type: wanted, include_ignored: includeIgnored } = args;
      // `Cart.total`, as the output names a method, or `Cart::total`.
      const isQualified = /^\^?\w+(?:\\?\.|::)\w+\$?$/.test(query);
      const matches = nameMatcher(isQualified ? query.replace('::', '.') : query, args.case_sensitive);
      const results = new FirstResults<Definition>(args.max_results);
      const otherTypes = new Set<SymbolType>();
      await index.visit(await scopeOf(workspace, { path, includeIgnored }), ctx, (file, outline) => {
        const named = outline.definitions.filter(({ name, parent }) =>
          matches(isQualified ? `${parent}.${name}` : name),
        );
        for (const { type } of named) otherTypes.add(type);
        return results.add(file, outline, wanted ? named.filter(({ type }) => type === wanted) : named);
      });
      if (wanted && otherTypes.size > 0 && !otherTypes.has(wanted)) ctx.metadata.other_types = [...otherTypes].sort();
      return results
        .take(ctx.metadata)
        .map(({ name, type, file, line, text, parent }) => ({ name, type, file, line, text, parent }));
    },
    present: (found, _args, { metadata }) =>
      listing(
        found.map(
          ({ name, type, file, line, text, parent }) =>
            `${shownPath(file)}:${line}: ${type} ${parent ? `${parent}.` : ''}${name}: ${text}`,
        ),
        metadata,
        Array.isArray(metadata.other_types)
          ? `The name is defined with another symbol_type: ${metadata.other_types.join(', ')}.`
          : 'The query is matched against names alone, with no keywords. For a local variable, or a name that a macro makes, use find_references.',
      ),
  });

  const findReferences = defineTool({
    name: 'find_references',
    description: `Find every use of a name in code. ${READS} It goes by the name alone, and does not resolve types.`,
    ...SEARCH,
    tags: ['search', 'code', 'symbol', 'usage'],
    examples: [{ arguments: { symbol: 'total', include_definition: true } }],
    inputSchema: Type.Object({
      symbol: Type.String({
        minLength: 1,
        maxLength: 500,
        description: 'One exact name, such as save, not User.save.',
      }),
      path: SearchPath,
      scope: oneOf(['project', 'directory', 'file'], {
        default: 'project',
        description:
          'If path is a file: search the whole workspace, its folder, or it alone. A folder is always searched whole.',
      }),
      include_definition: Type.Boolean({ default: false }),
      include_ignored: IncludeIgnored,
      max_results: MaxResults,
    }),
    async run(args, ctx) {
      const { symbol, path, scope, include_definition: withDefinitions, include_ignored: includeIgnored } = args;
      // An empty list would say that it is unused.
      if (!/^[#$\p{ID_Continue}]+$|^`[^`\t\n]+`$/u.test(symbol)) {
        throw new ToolError(
          'symbol must be one plain name, with no dots, brackets or spaces. For other text, use grep_search.',
        );
      }
      const given = await startOf(workspace, path);
      if (scope === 'file' && given.isFolder) throw new ToolError('With the scope "file", path must name a file.');
      const wider = scope === 'project' ? '.' : dirname(given.relative);
      const within = await scopeOf(workspace, {
        path: given.isFolder || scope === 'file' ? path : wider,
        includeIgnored,
      });
      const results = new FirstResults<Mention>(args.max_results);
      await index.visit(within, ctx, (file, outline) =>
        results.add(
          file,
          outline,
          mentionsOf(outline, symbol).filter(({ use }) => withDefinitions || !isDefinition(use)),
        ),
      );
      return results.take(ctx.metadata).map(({ use, file, line, text }) => ({
        symbol,
        type: use,
        file,
        line,
        text,
        is_definition: isDefinition(use),
      }));
    },
    present: (found, _args, { metadata }) =>
      listing(
        found.map(({ type, file, line, text }) => `${shownPath(file)}:${line}: ${type}: ${text}`),
        metadata,
      ),
  });
  return [codeSearch, findReferences];
}

function nameMatcher(query: string, isCaseSensitive: boolean): (name: string) => boolean {
  if (query === '.*') return () => true;
  try {
    const expression = compileRe2(isCaseSensitive ? query : `(?i)${query}`);
    return (name) => expression.test(name);
  } catch (error) {
    throw new ToolError(
      `The query cannot be used (${messageOf(error)}). Write a regular expression with no look-around, such as ^get_.*`,
    );
  }
}
