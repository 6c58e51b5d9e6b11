import type { Node, Query } from 'web-tree-sitter';
import type { MacroAnnotation } from './annotations.ts';
import { definitionsOf, type Found } from './definitions.ts';
import { type Mention, type FileOutline, packMentions, type Use } from './outline.ts';

const NAMES = [
  ['identifier', 'type_identifier', 'field_identifier', 'namespace_identifier', 'package_identifier'],
  ['property_identifier', 'private_property_identifier', 'shorthand_field_identifier'],
  ['shorthand_property_identifier', 'shorthand_property_identifier_pattern'],
].flat();

/** The captures that are not a match's role. */
const PARTS = new Set(['name', 'value', 'owner', 'sign']);

/** Reads a syntax tree with a query from `queries.ts`. `removed` has the names that the parser was not shown. */
export function outlineOf(source: string, root: Node, query: Query, removed: readonly MacroAnnotation[]): FileOutline {
  const found: Found[] = [];
  const [imports, raws]: [Node[], Node[]] = [[], []];
  for (const { captures } of query.matches(root)) {
    const part = (wanted: string): Node | undefined => captures.find(({ name }) => name === wanted)?.node;
    const { name: role, node } = captures.find(({ name }) => !PARTS.has(name)) ?? {};
    if (role === undefined || node === undefined) continue;
    if (role === 'import') imports.push(node);
    else if (role === 'raw') raws.push(node);
    else found.push({ role, node, name: part('name'), value: part('value'), owner: part('owner') });
  }

  const mentions = new Map<string, Mention[]>();
  const mention = (name: string, each: Mention): void => {
    if (mentions.get(name)?.push(each) === undefined) mentions.set(name, [each]);
  };
  const { definitions, uses } = definitionsOf(found, source);
  const call = /\s*(?:<[\w\s,.:<>*&]{1,80}>)?\(/y;
  const useAt = (end: number): Use => {
    call.lastIndex = end;
    return call.test(source) ? 'call' : 'reference';
  };
  let next = 0;
  for (const { startIndex, endIndex, startPosition } of root.descendantsOfType(NAMES)) {
    while ((imports[next]?.endIndex ?? Number.POSITIVE_INFINITY) <= startIndex) next++;
    const isImported = (imports[next]?.startIndex ?? Number.POSITIVE_INFINITY) <= startIndex;
    const use = uses.get(endIndex) ?? (isImported ? 'import' : useAt(endIndex));
    mention(source.slice(startIndex, endIndex), { line: startPosition.row + 1, column: startPosition.column, use });
  }
  for (const raw of raws) {
    // In a Kotlin string only the name just after the dollar sign is code.
    const code =
      raw.type === 'string_content' ? /^[\p{L}_]\w*/gu : /"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\/\/.*|\n|\w+/g;
    let [line, lineAt] = [raw.startPosition.row + 1, -raw.startPosition.column];
    for (const { 0: word, index } of raw.text.matchAll(code)) {
      const use = useAt(raw.startIndex + index + word.length);
      if (word === '\n') [line, lineAt] = [line + 1, index + 1];
      else if (/^[\p{L}_]/u.test(word)) mention(word, { line, column: index - lineAt, use });
    }
  }
  let [line, lineAt, lineEnd] = [1, 0, source.indexOf('\n')];
  for (const { name, at } of removed) {
    for (; lineEnd !== -1 && lineEnd < at; lineEnd = source.indexOf('\n', lineAt))
      [line, lineAt] = [line + 1, lineEnd + 1];
    mention(name, { line, column: at - lineAt, use: 'reference' });
  }
  return { source, definitions, mentions: packMentions(mentions) };
}
