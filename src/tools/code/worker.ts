import { join } from 'node:path';
import { legacyHookDecode } from '@exodus/bytes/encoding.js';
import { Language, Parser, Query } from 'web-tree-sitter';
import { readExactly } from '../../guards/workspace/anchor.ts';
import { PACKAGE_ROOT } from '../../base/package.ts';
import { withoutAnnotations } from './annotations.ts';
import { outlineOf } from './extract.ts';
import type { Grammar } from './languages.ts';
import type { FileOutline } from './outline.ts';
import { QUERIES } from './queries.ts';

export interface ParseTask {
  files: { absolute: string; grammar: Grammar }[];
  maxBytes: number;
}

/** Recovering from errors can take a parser minutes on text that is not its language. */
const PARSE_MS = 10_000;
const FLOW_PRAGMA = /^[ /*]+@flow\b/m;

await Parser.init();
const readers = new Map<Grammar, { parser: Parser; query: Query }>();

async function readerOf(grammar: Grammar): Promise<{ parser: Parser; query: Query }> {
  let reader = readers.get(grammar);
  if (reader === undefined) {
    const language = await Language.load(join(PACKAGE_ROOT, 'dist/grammars', `tree-sitter-${grammar}.wasm`));
    reader = { parser: new Parser().setLanguage(language), query: new Query(language, QUERIES[grammar]) };
    readers.set(grammar, reader);
  }
  return reader;
}

/** Gives null for a file that could not be read or parsed. */
export default async function parseFiles({ files, maxBytes }: ParseTask): Promise<(FileOutline | null)[]> {
  const outlines: (FileOutline | null)[] = [];
  for (const { absolute, grammar } of files) {
    const bytes = readExactly(absolute, maxBytes);
    const source = bytes ? legacyHookDecode(bytes, 'utf-8') : '';
    // Flow's types derail the grammar of JavaScript, and are near enough to TypeScript's.
    const isFlow = grammar === 'javascript' && FLOW_PRAGMA.test(source);
    const { parser, query } = await readerOf(isFlow ? 'tsx' : grammar);
    const { text, removed } =
      grammar === 'c' || grammar === 'cpp' ? withoutAnnotations(source) : { text: source, removed: [] };
    const deadline = performance.now() + PARSE_MS;
    const tree = bytes ? parser.parse(text, null, { progressCallback: () => performance.now() > deadline }) : null;
    outlines.push(tree && outlineOf(source, tree.rootNode, query, removed));
    if (tree === null) parser.reset();
    tree?.delete();
  }
  return outlines;
}
