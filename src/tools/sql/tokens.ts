import type { Dialect } from './engine.ts';

export interface SqlToken {
  text: string;
  at: number;
}

const LETTER = String.raw`A-Za-z_\u0080-\uffff`;
const WORD = String.raw`[${LETTER}\d][${LETTER}\d$]*`;
const QUOTED = `'[^']*'?|"[^"]*"?`;
/** After a line break, a quote takes up the string before it, whose backslashes then still escape. */
const CONTINUATION = String.raw`'[ \t\f\v]*(?:--[^\n\r]*)?[\n\r](?:[ \t\f\v\n\r]|--[^\n\r]*[\n\r])*'`;
const ESCAPED = String.raw`[eE]'[^'\\]*(?:(?:\\.|''|${CONTINUATION})[^'\\]*)*'?`;
const DOLLAR_QUOTED = String.raw`(\$(?:[${LETTER}][${LETTER}\d]*)?\$).*?(?:\1|$)`;

const PATTERNS: Record<Dialect, string> = {
  PostgreSQL: String.raw`--[^\n\r]*|/\*|${ESCAPED}|${DOLLAR_QUOTED}|${QUOTED}|::|:[${LETTER}][${LETTER}\d]*|\$\d+|${WORD}|\S`,
  // To SQLite, a byte order mark at the start of a token is white space.
  SQLite: String.raw`\ufeff|--[^\n]*|/\*.*?(?:\*/|$)|${QUOTED}|\x60[^\x60]*\x60?|\[[^\]]*\]?|\?\d+|[:@$]?${WORD}|\S`,
};

const SKIPPED: Record<Dialect, RegExp> = { PostgreSQL: /^--/, SQLite: /^(?:--|\/\*|\ufeff)/ };

/** Splits SQL as the database would, less its comments. What is left unclosed runs to the end, for the database to report. */
export function tokenize(sql: string, dialect: Dialect): SqlToken[] {
  const pattern = new RegExp(PATTERNS[dialect], 'gs');
  const tokens: SqlToken[] = [];
  for (let match = pattern.exec(sql); match !== null; match = pattern.exec(sql)) {
    const [text] = match;
    if (text === '/*' && dialect === 'PostgreSQL') pattern.lastIndex = endOfNestedComment(sql, match.index);
    else if (!SKIPPED[dialect].test(text)) tokens.push({ text, at: match.index });
  }
  return tokens;
}

/** How many square brackets are open at each token. */
export function depthsOf(tokens: readonly SqlToken[]): number[] {
  let depth = 0;
  return tokens.map(({ text }) => (depth += Number(text === '[') - Number(text === ']')));
}

function endOfNestedComment(sql: string, start: number): number {
  const marks = /\/\*|\*\//g;
  marks.lastIndex = start;
  let depth = 0;
  for (let mark = marks.exec(sql); mark !== null; mark = marks.exec(sql)) {
    depth += mark[0] === '/*' ? 1 : -1;
    if (depth === 0) return marks.lastIndex;
  }
  return sql.length;
}
