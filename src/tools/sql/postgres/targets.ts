import type { Effect } from '../effects.ts';
import { tokenize } from '../tokens.ts';

/** A write that some SQL asks for. */
export interface WriteTarget {
  /** The name as it is written, with its schema and its quotes. */
  name: string;
  action: Effect['action'];
  /** The columns that an update sets. */
  columns: string[];
  /** `ONLY` leaves out the tables that inherit from it. */
  isOnly: boolean;
  /** Whether it is a `TRUNCATE` with `CASCADE`. */
  cascades: boolean;
}

/** The words of some SQL, with each dotted name as one. Those that are not quoted are in lower case. */
export function wordsOf(sql: string): string[] {
  const words: string[] = [];
  let end = 0;
  for (const { text, at } of tokenize(sql, 'PostgreSQL')) {
    const word = /^["'$]/.test(text) ? text : text.replace(/[A-Z]+/g, (letters) => letters.toLowerCase());
    const last = words.at(-1) ?? '';
    // A doubled quote in a name reads as two tokens.
    const goesOn =
      word === '.' ||
      (last.endsWith('.') && !/^\d/.test(last)) ||
      (at === end && last.endsWith('"') && word.startsWith('"'));
    words.push(goesOn ? (words.pop() ?? '') + word : word);
    end = at + text.length;
  }
  return words;
}

export const unquoted = (word: string): string => word.replace(/^"(.*)"$/s, '$1').replaceAll('""', '"');
export const isName = (word = ''): boolean => /^["a-z_\u0080-\uffff]/.test(word);

/** The writes in a statement, a rule or the body of a function. It goes by their words, so it runs and locks nothing. */
export function targetsIn(sql: string): WriteTarget[] {
  const words = wordsOf(sql);
  const targets: WriteTarget[] = [];
  const add = (action: WriteTarget['action'], from: number, columns: string[] = [], cascades = false): void => {
    const isOnly = words[from] === 'only';
    const name = words[isOnly ? from + 1 : from] ?? '';
    if (isName(name)) targets.push({ name, action, columns, isOnly, cascades });
  };
  /** Where the last `INSERT` or `MERGE` names its table, which its `UPDATE SET` and `THEN DELETE` do not repeat. */
  let [into, isMerge] = [-1, false];
  for (const [at, word] of words.entries()) {
    const [before, next] = [words[at - 1] ?? '', words[at + 1]];
    if (next === 'into' && (word === 'insert' || word === 'merge')) [into, isMerge] = [at + 2, word === 'merge'];
    if (word === ';') isMerge = false;
    if (word === 'insert' && (next === 'into' || isMerge)) add('INSERT', into);
    else if (word === 'delete' && (next === 'from' || isMerge)) add('DELETE', next === 'from' ? at + 2 : into);
    else if (word === 'update' && !/^(?:for|key|on|or|before|after|of)$/.test(before)) {
      const set = words.slice(at, at + 7).indexOf('set');
      if (set !== -1) add('UPDATE', set === 1 ? into : at + 1, columnsSet(words, at + set + 1));
    } else if (word === 'truncate' && /^(?:|;|begin|then|else|loop)$/.test(before)) {
      const end = words.indexOf(';', at) === -1 ? words.length : words.indexOf(';', at);
      const first = next === 'table' ? at + 2 : at + 1;
      for (let from = first; from < end; from++) {
        if (from === first || words[from - 1] === ',') add('TRUNCATE', from, [], words[end - 1] === 'cascade');
      }
    } else if (words[0] === 'do' && /^[$']/.test(word)) {
      targets.push(...targetsIn(word.replace(/^(\$[^$]*\$|')(.*)\1$/s, ';$2').replace(/^[$']/, '')));
    }
  }
  return targets;
}

/** The names before each `=` of a `SET` clause, as in `a = 1, (b, c) = (2, 3)`. */
function columnsSet(words: readonly string[], from: number): string[] {
  const columns: string[] = [];
  for (let [at, depth, isValue] = [from, 0, false]; at < words.length && depth >= 0; at++) {
    const word = words[at] ?? '';
    if (word === ';' || (depth === 0 && /^(?:where|returning|update)$/.test(word))) break;
    if (word === '(' || word === '[') depth++;
    else if (word === ')' || word === ']') depth--;
    else if (depth === 0 && (word === '=' || word === ',')) isValue = word === '=';
    else if (!isValue && isName(word)) columns.push(unquoted(word));
  }
  return columns;
}
