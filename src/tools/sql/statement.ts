import { quote } from '../../base/text/cut.ts';
import { ToolError } from '../../sdk/index.ts';
import { type Dialect, type Parameters, READ_ONLY, type Statement } from './engine.ts';
import { type SqlToken, tokenize } from './tokens.ts';

export interface QueryArguments {
  sql: string;
  parameters?: Parameters;
  write: boolean;
}

/** A read-only transaction alone would let through DO, LOCK, REINDEX, CHECKPOINT and more. */
const READS: Record<Dialect, string[]> = {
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

/** Refuses early and clearly. The database, which would refuse the harmful ones too, has the last word. */
export function readStatement({ sql, parameters = [], write }: QueryArguments, dialect: Dialect): Statement {
  if (sql.includes('\0')) throw new ToolError('The SQL holds a NUL character. Remove it.');
  const all = tokenize(sql, dialect);
  const isCode = ({ text }: SqlToken): boolean => text !== ';';
  const last = all.findLastIndex(isCode);
  const tokens = all.slice(all.findIndex(isCode), last + 1);
  const words = tokens.map(({ text }) => text.toUpperCase());
  const verb = words.find((word) => word !== '(');
  if (verb === undefined) throw new ToolError('The SQL holds no statement.');

  // These have semicolons inside, and only the database can tell where they end.
  const hasBody = verb === 'CREATE' && words.some((word) => /^(?:TRIGGER|RULE|ATOMIC)$/.test(word));
  if (words.includes(';') && !hasBody) throw new ToolError('A call runs one statement. Send each in its own call.');
  const why = REFUSED.find(([verbs]) => verbs.test(verb))?.[1];
  if (why !== undefined) throw new ToolError(`${verb} is refused: ${why}`);
  if (verb === 'VACUUM' && words.includes('INTO')) {
    throw new ToolError('VACUUM INTO is refused: a connection reaches only its own file.');
  }
  if (!write && !READS[dialect].includes(verb)) {
    const advice = WRITES.test(verb) ? READ_ONLY : LIST_TABLES[dialect];
    throw new ToolError(`A read starts with one of ${READS[dialect].join(', ')}, not ${quote(verb)}. ${advice}`);
  }
  checkPlaceholders(words, Object.values(parameters), dialect);

  const text = sql.slice(0, all[last + 1]?.at);
  if (Array.isArray(parameters) || dialect === 'SQLite') return { text, verb, parameters, write };
  return { ...numbered(text, tokens, parameters), verb, write };
}

function checkPlaceholders(words: readonly string[], values: readonly unknown[], dialect: Dialect): void {
  const isPlaceholder = (word = ''): boolean => /^(?:\?|[:$@]\w)/.test(word);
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
    !words.some((word) => /^[:$]\w/.test(word))
  ) {
    throw new ToolError('PostgreSQL takes $1, $2 and so on, not ?.');
  }
}

/** PostgreSQL knows only `$1`. */
function numbered(
  sql: string,
  tokens: SqlToken[],
  named: Record<string, unknown>,
): Pick<Statement, 'text' | 'parameters'> {
  const numbers = new Map<string, number>();
  let [text, copied, brackets] = ['', 0, 0];
  for (const { text: token, at } of tokens) {
    if (token === '[') brackets++;
    if (token === ']') brackets--;
    if (/^\$\d+$/.test(token)) throw new ToolError(`${token} needs parameters as an array. An object is for :name.`);
    const isSlice = brackets > 0 && /[\w)\]]/.test(sql.charAt(at - 1));
    if (!/^:[^:]/.test(token) || isSlice) continue;
    const name = token.slice(1);
    if (!Object.hasOwn(named, name))
      throw new ToolError(`The SQL uses ${token}, but parameters has no ${quote(name)}.`);
    if (!numbers.has(name)) numbers.set(name, numbers.size + 1);
    text += `${sql.slice(copied, at)} $${numbers.get(name)}`;
    copied = at + token.length;
  }
  return { text: text + sql.slice(copied), parameters: [...numbers.keys()].map((name) => named[name]) };
}
