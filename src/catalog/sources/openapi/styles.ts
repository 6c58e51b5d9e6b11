import { isJsonObject } from '../../../contract/fields.ts';
import { LongNumber } from '../../../contract/long-number.ts';
import { isMethodOverride } from '../../../guards/network/guard.ts';
import { quote } from '../../../base/text/cut.ts';
import { ToolError } from '../../../sdk/tool-error.ts';
import { folded, overlap, type Style } from './plan.ts';

export type Encode = (text: string) => string;
export type Pair = readonly [name: string, value: string];

/** A value, with its name in the request and how it is written. */
export interface Styled extends Style {
  name: string;
  value: unknown;
}

const DELIMITERS: Partial<Record<Style['style'], string>> = {
  spaceDelimited: ' ',
  pipeDelimited: '|',
  tabDelimited: '\t',
};

export const refusal = (name: string, why: string): ToolError =>
  new ToolError(`Nothing was sent, because ${quote(name)} ${why}.`);

export const verbatim: Encode = (text) => text;

/** Leaves only what RFC 3986 calls unreserved. */
export const percent: Encode = (text) =>
  encodeURIComponent(text).replace(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`);

/** For `allowReserved`. Whatever could end the value, or be read as a space, is still encoded. */
const keepingReserved: Encode = (text) => text.replace(/(?:[^:/?@!$'()*,%]|%(?![\da-f]{2}))+/giu, percent);

export function scalar(name: string, value: unknown): string {
  if (value instanceof LongNumber) return value.digits;
  if (typeof value === 'number' || typeof value === 'boolean') return String(value);
  if (typeof value !== 'string')
    throw refusal(
      name,
      'holds null, a list or an object where this request can only carry text, a number or a boolean',
    );
  if (!value.isWellFormed()) throw refusal(name, 'holds half of a surrogate pair, which UTF-8 cannot carry');
  return value;
}

/** The items of a list, or the names and values of an object in turn. */
function textsOf({ name, value }: Styled): string[] {
  return (isJsonObject(value) ? Object.entries(value).flat() : [value].flat()).map((each) => scalar(name, each));
}

/** Refuses an item that the service could not tell from two. */
function joined({ name, value }: Styled, texts: readonly string[], delimiter: string): string {
  if ((Array.isArray(value) || isJsonObject(value)) && texts.some((text) => text.includes(delimiter)))
    throw refusal(
      name,
      `has an item with ${quote(decodeURIComponent(delimiter))} in it, which is what separates its items`,
    );
  return texts.join(delimiter);
}

function unexploded(styled: Styled, encode: Encode): string {
  const delimiter = DELIMITERS[styled.style];
  return joined(styled, textsOf(styled).map(encode), delimiter === undefined ? ',' : encode(delimiter));
}

/** A value as it stands in a path or a header. */
export function expand(styled: Styled, encode: Encode): string {
  const { name, value, style, explode } = styled;
  const assigned = (key: string, text: string): string => (text === '' && style === 'matrix' ? key : `${key}=${text}`);
  const named = (text: string): string => (style === 'matrix' ? assigned(encode(name), text) : text);
  const prefix = style === 'matrix' ? ';' : style === 'label' ? '.' : '';
  if (!explode) return prefix + named(unexploded(styled, encode));
  const written = (each: unknown): string => encode(scalar(name, each));
  const items = isJsonObject(value)
    ? Object.entries(value).map(([key, each]) => assigned(written(key), written(each)))
    : [value].flat().map((each) => named(written(each)));
  return prefix + joined(styled, items, prefix || ',');
}

/**
 * Values as the pairs of a query, of cookies or of a form. An exploded object gives its members' names to its pairs, so none
 * of those may be another's, or one of `taken`.
 */
export function pairsOf(all: readonly Styled[], taken: readonly string[], plain: Encode = percent): Pair[] {
  const names = new Set(taken.map(folded));
  return all.flatMap((styled): Pair[] => {
    const { name, value, style, explode, allowReserved, members } = styled;
    const encode = allowReserved && plain === percent ? keepingReserved : plain;
    if (style === 'deepObject') {
      return deepPairs(name, name, value).map(([key, text]) => {
        const other = taken.find((each) => each !== name && overlap(each, key));
        if (other !== undefined) throw refusal(name, `would set ${quote(other)}, which is another parameter`);
        return [plain(key), encode(text)];
      });
    }
    if (!explode) return [[plain(name), unexploded(styled, encode)]];
    requireFilled(name, value);
    if (!isJsonObject(value)) return textsOf(styled).map((text) => [plain(name), encode(text)]);
    const keys = Object.keys(value);
    for (const key of keys) {
      if (members?.includes(key) === false)
        throw refusal(name, `has no member ${quote(key)} (accepted: ${members.join(', ')})`);
      if (isMethodOverride(key) || (names.has(folded(key)) && folded(key) !== folded(name)))
        throw refusal(name, `has the member ${quote(key)}, which the service would take for another parameter`);
    }
    for (const key of keys) names.add(folded(key));
    return Object.entries(value).flatMap(([key, member]) => {
      requireFilled(name, member);
      return [member].flat().map((each): Pair => [plain(scalar(name, key)), encode(scalar(name, each))]);
    });
  });
}

/** The specification stops at one level. Services that take more write each further one in the same way. */
function deepPairs(name: string, key: string, value: unknown): Pair[] {
  if (!Array.isArray(value) && !isJsonObject(value)) return [[key, scalar(name, value)]];
  requireFilled(name, value);
  return Object.entries(value).flatMap(([step, inner]) => {
    if (/[[\]]/.test(step)) throw refusal(name, `has the member ${quote(step)}, whose name cannot hold a bracket`);
    return deepPairs(name, `${key}[${scalar(name, step)}]`, inner);
  });
}

/** With no pair, a filter that should match nothing would match everything. */
export function requireFilled(name: string, value: unknown): void {
  if ((Array.isArray(value) || isJsonObject(value)) && Object.keys(value).length === 0)
    throw refusal(
      name,
      'is or holds an empty list or object, which this request cannot carry. Fill it, or leave it out',
    );
}

export const assignments = (pairs: readonly Pair[]): string[] => pairs.map((pair) => pair.join('='));
