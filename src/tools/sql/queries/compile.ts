import { counted } from '../../../base/text/counted.ts';
import { quote } from '../../../base/text/cut.ts';
import { suggest } from '../../../base/text/suggest.ts';
import type { Fault } from '../../../schema/faults.ts';
import type { Dialect } from '../engine.ts';
import { changesData, isNamedPlaceholder, READS, splitStatement, whyRefused } from '../statement.ts';
import { depthsOf, type SqlToken } from '../tokens.ts';
import type { ParameterSettings, QuerySettings } from './settings.ts';

/** A query's SQL as its database takes it: with `$1` on PostgreSQL, and with `:name` on SQLite. */
export type Compiled = { ok: true; text: string; verb: string } | { ok: false; faults: Fault[] };

interface Placeholder extends SqlToken {
  /** A name, or a position that counts from 1. */
  means: string | number;
  /** It is all that stands in the parentheses of an `IN`. */
  isWholeList: boolean;
}

const HOW_TO_LIST: Record<Dialect, (placeholder: string) => string> = {
  PostgreSQL: (placeholder) => `= ANY (${placeholder}), or <> ALL (${placeholder}) for NOT IN`,
  SQLite: (placeholder) => `IN (SELECT value FROM json_each(${placeholder}))`,
};

/** Checks all that can be checked without the database. The paths of the faults are within the query's settings. */
export function compileQuery({ sql, write, parameters }: QuerySettings, dialect: Dialect): Compiled {
  const refuse = (problem: string): Compiled => ({ ok: false, faults: [{ path: ['sql'], problem }] });
  const { text, tokens, words, verb, isSeveral } = splitStatement(sql, dialect);
  if (sql.includes('\0')) return refuse('holds a NUL character');
  if (verb === undefined) return refuse('holds no statement');
  if (isSeveral) return refuse('holds several statements, and a query runs one');
  const refusal = whyRefused(verb, words);
  if (refusal !== undefined) return refuse(refusal);
  if (!write && changesData(verb, words)) return refuse('changes or locks data, so the query needs `write: true`');
  if (!write && !READS[dialect].includes(verb))
    return refuse(`a read starts with one of ${READS[dialect].join(', ')}, not ${quote(verb)}`);

  const placeholders = placeholdersIn(sql, tokens, dialect);
  if (dialect === 'PostgreSQL' && placeholders.length === 0 && parameters.length > 0 && words.includes('?'))
    return refuse('PostgreSQL takes $1 or :name, not ?');
  const kinds = new Set(placeholders.map(({ text: token, means }) => (token === '?' ? token : typeof means)));
  if (kinds.size > 1) return refuse('mixes kinds of placeholders; use only $1, only :name or only ?');
  const faults = mismatches(placeholders, parameters, dialect);
  if (faults.length > 0) return { ok: false, faults };

  let [compiled, copied] = ['', 0];
  for (const placeholder of placeholders) {
    const at = indexOf(placeholder, parameters);
    // The spaces keep a placeholder from running into the word beside it.
    compiled += `${text.slice(copied, placeholder.at)} ${dialect === 'SQLite' ? `:${parameters[at]?.name}` : `$${at + 1}`} `;
    copied = placeholder.at + placeholder.text.length;
  }
  return { ok: true, text: compiled + text.slice(copied), verb };
}

function placeholdersIn(sql: string, tokens: readonly SqlToken[], dialect: Dialect): Placeholder[] {
  const depths = depthsOf(tokens);
  let marks = 0;
  function meaningOf(token: SqlToken, index: number): Placeholder['means'] | undefined {
    const { text } = token;
    if (/^[$?]\d+$/.test(text)) return Number(text.slice(1));
    if (dialect === 'PostgreSQL') return isNamedPlaceholder(sql, token, depths[index]) ? text.slice(1) : undefined;
    if (text === '?') return ++marks;
    return /^[:@$]./.test(text) ? text.slice(1) : undefined;
  }
  return tokens.flatMap((token, index) => {
    const means = meaningOf(token, index);
    const around = [-2, -1, 1].map((step) => tokens[index + step]?.text.toUpperCase());
    return means === undefined ? [] : { ...token, means, isWholeList: around.join(' ') === 'IN ( )' };
  });
}

function indexOf({ means }: Placeholder, parameters: readonly ParameterSettings[]): number {
  return typeof means === 'number' ? means - 1 : parameters.findIndex(({ name }) => name === means);
}

function mismatches(
  placeholders: readonly Placeholder[],
  parameters: readonly ParameterSettings[],
  dialect: Dialect,
): Fault[] {
  const names = parameters.map(({ name }) => name);
  const has = `the query has ${counted(parameters.length, 'parameter')}`;
  const problems = placeholders.flatMap((placeholder) => {
    const { text, means, isWholeList } = placeholder;
    const parameter = parameters[indexOf(placeholder, parameters)];
    // The database would compare with the whole list as one value, and NOT IN would match every row.
    if (parameter?.type === 'array' && isWholeList)
      return `IN (${text}) does not spread an array; write ${HOW_TO_LIST[dialect](text)}`;
    if (parameter !== undefined) return [];
    if (typeof means === 'string') return `uses ${text}, but no parameter has that name${suggest(means, names)}`;
    return text === '?' ? `has ${counted(placeholders.length, 'placeholder')}, but ${has}` : `uses ${text}, but ${has}`;
  });
  // A parameter that goes nowhere is most likely a filter that has been forgotten.
  const used = new Set(placeholders.map((placeholder) => indexOf(placeholder, parameters)));
  const unused = names.filter((_, at) => !used.has(at)).map((name) => `does not use the parameter ${quote(name)}`);
  return [...new Set([...problems, ...unused])].map((problem) => ({ path: ['sql'], problem }));
}
