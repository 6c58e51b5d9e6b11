import { quote } from '../../base/text/cut.ts';
import { ToolError } from '../../sdk/index.ts';
import { type Dialect, type Parameters, READ_ONLY, type Statement } from './engine.ts';
import { depthsOf, type SqlToken, tokenize } from './tokens.ts';

export interface QueryArguments {
  sql: string;
  parameters?: Parameters;
  write: boolean;
}

/** A read-only transaction alone would let through DO, LOCK, REINDEX, CHECKPOINT and more. */
export const READS: Record<Dialect, string[]> = {
  PostgreSQL: ['SELECT', 'WITH', 'VALUES', 'TABLE', 'SHOW', 'EXPLAIN'],
  SQLite: ['SELECT', 'WITH', 'VALUES', 'PRAGMA', 'EXPLAIN'],
};

const WRITES =
  /^(?:INSERT|UPDATE|DELETE|MERGE|REPLACE|CREATE|ALTER|DROP|TRUNCATE|GRANT|REVOKE|COMMENT|CALL|DO|LOCK|VACUUM|ANALY[SZ]E|REINDEX|REFRESH|CLUSTER|CHECKPOINT|NOTIFY|IMPORT|REASSIGN|SECURITY)$/;

const LIST_TABLES: Record<Dialect, string> = {
  PostgreSQL: 'Tables are described in information_schema.columns.',
  SQLite: 'Tables are described in sqlite_schema.',
};

const REFUSED: [verbs: RegExp, why: string][] = [
  [/^(?:BEGIN|START|COMMIT|END|ROLLBACK|ABORT|SAVEPOINT|RELEASE)$/, 'each call is a transaction of its own.'],
  [
    /^(?:SET|RESET|DISCARD|PREPARE|EXECUTE|DEALLOCATE|DECLARE|FETCH|MOVE|CLOSE|LISTEN|UNLISTEN|LOAD)$/,
    'each call has a new session, so nothing carries over to the next.',
  ],
  [/^COPY$/, 'use SELECT to read rows, and INSERT to add them.'],
  [/^(?:ATTACH|DETACH)$/, 'a connection reaches only its own file.'],
];

/** Some SQL, less its comments and the semicolons around it. */
export interface SplitStatement {
  /** The SQL up to the end of its last statement, with spaces in place of what comes before the first. */
  text: string;
  tokens: SqlToken[];
  /** The tokens in capitals. */
  words: string[];
  /** Undefined if there is no statement. */
  verb: string | undefined;
  isSeveral: boolean;
}

export function splitStatement(sql: string, dialect: Dialect): SplitStatement {
  const all = tokenize(sql, dialect);
  const isCode = ({ text }: SqlToken): boolean => text !== ';';
  const last = all.findLastIndex(isCode);
  const tokens = all.slice(all.findIndex(isCode), last + 1);
  // The databases fold only ASCII, so `ınto` is a name.
  const words = tokens.map(({ text }) => text.replace(/[a-z]+/g, (letters) => letters.toUpperCase()));
  const verb = words.find((word) => word !== '(');
  // A preview puts EXPLAIN in front of the text, where a semicolon would end it.
  const start = all[0]?.text === ';' ? (tokens[0]?.at ?? 0) : 0;
  const text = ' '.repeat(start) + sql.slice(start, all[last + 1]?.at);
  return { text, tokens, words, verb, isSeveral: words.includes(';', endOfBody(words, dialect)) };
}

/** A trigger, a rule or a function may have semicolons in its body. Returns where that ends, or 0 if there is none. */
function endOfBody(words: readonly string[], dialect: Dialect): number {
  const head = words.slice(0, 7).join(' ');
  const closedAt = (at: number): number => (at === -1 ? words.length : at);
  const end = words.findIndex((word, at) => word === 'END' && words[at - 1] === ';');
  if (dialect === 'SQLite')
    return /^(?:EXPLAIN (?:QUERY PLAN )?)?CREATE (?:TEMP |TEMPORARY )?TRIGGER /.test(head) ? closedAt(end) : 0;
  if (!/^CREATE (?:OR REPLACE )?(?:RULE|FUNCTION|PROCEDURE) /.test(head)) return 0;
  let depth = 0;
  for (const [at, word] of words.entries()) {
    depth += Number(word === '(') - Number(word === ')');
    if (depth > 0) continue;
    if (word === ';') return at;
    if (word === 'BEGIN' && words[at + 1] === 'ATOMIC') return words[at + 2] === 'END' ? at : closedAt(end);
  }
  return words.length;
}

/** Why no call may run a statement of this kind, if none may. */
export function whyRefused(verb: string, words: readonly string[]): string | undefined {
  if (verb === 'VACUUM' && words.includes('INTO'))
    return 'VACUUM INTO is refused: a connection reaches only its own file.';
  const why = REFUSED.find(([verbs]) => verbs.test(verb))?.[1];
  return why && `${verb} is refused: ${why}`;
}

/** Whether its words show that a statement writes or locks rows, also inside a `WITH`. A function that it calls may write too. */
export function changesData(verb: string, words: readonly string[]): boolean {
  if (WRITES.test(verb)) return true;
  if (verb === 'EXPLAIN') {
    const run = runByExplain(words);
    return run.length > 0 && changesData(run.find((word) => word !== '(') ?? '', run);
  }
  /** For each open parenthesis, whether a SELECT has begun. Inside one, UPDATE and DELETE are only names. */
  const selecting = [false];
  let isName = false;
  for (const [at, word] of words.entries()) {
    const [before = '', next = ''] = [words[at - 1], words[at + 1]];
    if (word === '(') selecting.push(selecting.at(-1) ?? false);
    if (word === ')') selecting.pop();
    // After AS, or a dot that is not a number's, any word is a name.
    isName = before === '.' ? !/^\d/.test(words[at - 2] ?? '') : before === 'AS' && !isName;
    if (isName) continue;
    if (word === 'SELECT') selecting.splice(-1, 1, true);
    if (word === 'INTO') return true;
    if (word === 'FOR' && /^(?:(?:NO KEY )?UPDATE|(?:KEY )?SHARE)\b/.test(words.slice(at + 1, at + 4).join(' ')))
      return true;
    if (selecting.at(-1)) continue;
    if ((word === 'DELETE' && next === 'FROM') || (word === 'UPDATE' && !/^(?:AS|[(),]|)$/.test(next))) return true;
  }
  return false;
}

/** The words of the statement that an EXPLAIN runs. It runs none unless it has ANALYZE. */
function runByExplain(words: readonly string[]): readonly string[] {
  if (/^ANALY[SZ]E$/.test(words[1] ?? '')) return words.slice(words[2] === 'VERBOSE' ? 3 : 2);
  const end = words[1] === '(' ? words.indexOf(')') + 1 : 0;
  const isRun = /[(,] "?ANALY[SZ]E"? (?!['"]?(?:FALSE|OFF|0)\b)/.test(words.slice(0, end).join(' '));
  return isRun ? words.slice(end) : [];
}

/** Refuses early and clearly. The database, which would refuse the harmful ones too, has the last word. */
export function readStatement({ sql, parameters = [], write }: QueryArguments, dialect: Dialect): Statement {
  if (sql.includes('\0')) throw new ToolError('The SQL holds a NUL character. Remove it.');
  const { text, tokens, words, verb, isSeveral } = splitStatement(sql, dialect);
  if (verb === undefined) throw new ToolError('The SQL holds no statement.');
  if (isSeveral) throw new ToolError('A call runs one statement. Send each in its own call.');
  const refusal = whyRefused(verb, words);
  if (refusal !== undefined) throw new ToolError(refusal);
  if (!write && !READS[dialect].includes(verb)) {
    const advice = WRITES.test(verb) ? READ_ONLY : LIST_TABLES[dialect];
    throw new ToolError(`A read starts with one of ${READS[dialect].join(', ')}, not ${quote(verb)}. ${advice}`);
  }
  checkPlaceholders(words, Object.values(parameters), dialect);

  if (Array.isArray(parameters) || dialect === 'SQLite') return { text, verb, parameters, write };
  return { ...numbered(text, tokens, parameters), verb, write };
}

function checkPlaceholders(words: readonly string[], values: readonly unknown[], dialect: Dialect): void {
  const isPlaceholder = (word = ''): boolean => /^(?:\?|[:$@].)/.test(word);
  // SQLite would compare with the list's JSON text, and NOT IN would match every row.
  if (
    dialect === 'SQLite' &&
    values.some(Array.isArray) &&
    words.some(
      (word, at) => word === 'IN' && words[at + 1] === '(' && isPlaceholder(words[at + 2]) && words[at + 3] !== ',',
    )
  ) {
    throw new ToolError('A list is bound as one JSON text. Write IN (SELECT value FROM json_each(?)).');
  }
  if (
    dialect === 'PostgreSQL' &&
    values.length > 0 &&
    words.includes('?') &&
    !words.some((word) => /^[:$][\w\u0080-\uffff]/.test(word))
  ) {
    throw new ToolError('PostgreSQL takes $1, $2 and so on, not ?.');
  }
}

/** Whether a token of PostgreSQL is a `:name`, and neither a cast nor the end of a slice such as `list[1:n]`. */
export function isNamedPlaceholder(sql: string, { text, at }: SqlToken, openBrackets = 0): boolean {
  return /^:[^:]/.test(text) && !(openBrackets > 0 && /[\w$)\]'"\u0080-\uffff]/.test(sql.charAt(at - 1)));
}

/** PostgreSQL knows only `$1`. */
function numbered(
  sql: string,
  tokens: SqlToken[],
  named: Record<string, unknown>,
): Pick<Statement, 'text' | 'parameters'> {
  const numbers = new Map<string, number>();
  const depths = depthsOf(tokens);
  let [text, copied] = ['', 0];
  for (const [index, { text: token, at }] of tokens.entries()) {
    if (/^\$\d+$/.test(token)) throw new ToolError(`${token} needs parameters as an array. An object is for :name.`);
    if (!isNamedPlaceholder(sql, { text: token, at }, depths[index])) continue;
    const name = token.slice(1);
    if (!Object.hasOwn(named, name))
      throw new ToolError(`The SQL uses ${token}, but parameters has no ${quote(name)}.`);
    if (!numbers.has(name)) numbers.set(name, numbers.size + 1);
    text += `${sql.slice(copied, at)} $${numbers.get(name)}`;
    copied = at + token.length;
  }
  return { text: text + sql.slice(copied), parameters: [...numbers.keys()].map((name) => named[name]) };
}
