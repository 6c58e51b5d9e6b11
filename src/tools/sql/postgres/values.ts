import pg from 'pg';
import { readWithQuotes } from '../../../base/text/numbers.ts';

type Parser = (text: string) => unknown;

const MAX_DEPTH = 400;
const TEXT_ARRAY: number = 1009;

const asText: Parser = (text) => text;
const integer: Parser = (text) => (Number.isSafeInteger(Number(text)) ? Number(text) : text);
const float: Parser = (text) => (Number.isFinite(Number(text)) ? Number(text) : text);

function json(text: string): unknown {
  try {
    return readWithQuotes(text, MAX_DEPTH);
  } catch {
    // Too deep for a result to hold, but as text it loses nothing.
    return text;
  }
}

function arrayOf(parse: Parser): Parser {
  const each = (item: unknown): unknown =>
    Array.isArray(item) ? item.map(each) : typeof item === 'string' ? parse(item) : item;
  return (text) => each(pg.types.getTypeParser(TEXT_ARRAY)(text));
}

/** A type's id, that of its array, and how to read it. */
const TYPES: [number, number, Parser][] = [
  [16, 1000, (text) => text === 't'],
  [20, 1016, integer],
  [21, 1005, integer],
  [23, 1007, integer],
  [26, 1028, integer],
  [700, 1021, float],
  [701, 1022, float],
  [114, 199, json],
  [3802, 3807, json],
];
/** Of bytea, "char", name, text, char, varchar, inet, cidr, macaddr, money, numeric, uuid, and the dates and times. */
const TEXT_ARRAYS = [
  1001, 1002, 1003, 1009, 1014, 1015, 1041, 651, 1040, 791, 1231, 2951, 1182, 1183, 1270, 1115, 1185, 1187,
];

const PARSERS = new Map<number, Parser>([
  ...TYPES.map(([id, , parse]) => [id, parse] as const),
  ...TYPES.map(([, id, parse]) => [id, arrayOf(parse)] as const),
  ...TEXT_ARRAYS.map((id) => [id, arrayOf(asText)] as const),
]);

/** A JSON value where that loses nothing, and otherwise the database's own text. */
export function valueOf(text: string | null, type: number | undefined): unknown {
  return text === null ? null : (PARSERS.get(type ?? 0) ?? asText)(text);
}
