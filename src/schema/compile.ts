import { isDeepStrictEqual } from 'node:util';
import { _, type Code, type KeywordCxt, type ValidateFunction } from 'ajv';
import { Ajv2020 } from 'ajv/dist/2020.js';
import addFormats from 'ajv-formats';
import { fullFormats } from 'ajv-formats/dist/formats.js';
import { isJsonObject, type JsonObject } from '../contract/fields.ts';
import { isAssertion } from './dialects.ts';
import type { WorkBudget } from './limits.ts';
import { mapSchema } from './walk.ts';
import { child, listOf, objectOf } from '../base/values.ts';

/** Compiles a standardised schema. Each gets an Ajv of its own, which spends from that schema's budget. */
export function compile(schema: JsonObject, allErrors: boolean, budget: WorkBudget): ValidateFunction {
  // Nothing here may change a value: coercion and defaults belong to the normaliser.
  // Ajv's optimiser doubles the time to compile, and V8 does the same work anyway.
  const ajv = new Ajv2020({
    code: { optimize: false },
    strict: false,
    ownProperties: true,
    validateSchema: false,
    logger: false,
    meta: false,
    allErrors,
  });
  addFormats.default(ajv, { keywords: false });
  meter(ajv, budget);
  ajv
    .removeKeyword('multipleOf')
    .addKeyword({ keyword: 'multipleOf', type: 'number', errors: false, validate: divides });
  ajv.addKeyword({
    keyword: 'sameAsOneOf',
    errors: false,
    error: { message: 'must be one of the listed values' },
    validate: (listed: unknown[], value: unknown) => {
      budget.spend(20 * listed.length);
      return listed.some((each) => isDeepStrictEqual(each, value));
    },
  });
  return ajv.compile(mapSchema(schema, forAjv));
}

function forAjv(node: JsonObject): JsonObject {
  // Ajv looks for an `$id` even inside an example, and throws if it finds one twice.
  const asserting = Object.entries(node).filter(([keyword]) => isAssertion(keyword) || keyword === '$defs');
  // Its comparison of objects throws on one that has a member named `valueOf` or `toString`.
  const safe = asserting.map(([keyword, value]) => {
    const listed = keyword === 'const' ? [value] : keyword === 'enum' ? listOf(value) : [];
    return listed.some((each) => typeof each === 'object' && each !== null)
      ? ['sameAsOneOf', listed]
      : [keyword, value];
  });
  return Object.fromEntries(safe);
}

/** In doubles, 19.99 / 0.01 is not whole. Ajv's own tolerance is absolute, so it would still refuse large amounts. */
function divides(step: number, value: number): boolean {
  if (Number.isSafeInteger(value) && Number.isSafeInteger(step)) return value % step === 0;
  const times = value / step;
  return !(Math.abs(times - Math.round(times)) > 2 * Number.EPSILON * Math.abs(times));
}

// Ajv tries every branch of a union at every level, so a small value can cost it exponential time. Each keyword that loops
// is therefore made to pay for its work first, in the code that Ajv generates.
const perBranch = ({ schema }: KeywordCxt): Code => _`${2 * listOf(schema).length}`;
const perItem = ({ data }: KeywordCxt): Code => _`${data}.length`;
const perName = ({ data }: KeywordCxt): Code => _`4 * Object.keys(${data}).length`;
const perCharacter = ({ data }: KeywordCxt): Code => _`(${data}.length >> 6)`;

const COSTS: Record<string, (cxt: KeywordCxt) => Code> = {
  anyOf: perBranch,
  oneOf: perBranch,
  allOf: perBranch,
  // A reference is a call with a new path, and one that fails copies all the errors so far.
  $ref: () => _`20 + (errors >> 3)`,
  enum: ({ schema }) => _`${listOf(schema).length >> 2}`,
  items: perItem,
  // It keeps an error for each item that does not match.
  contains: ({ data }) => _`50 * ${data}.length`,
  properties: ({ schema }) => _`${Object.keys(objectOf(schema)).length >> 1}`,
  additionalProperties: perName,
  unevaluatedProperties: perName,
  patternProperties: perName,
  propertyNames: perName,
  minProperties: perName,
  maxProperties: perName,
  minLength: perCharacter,
  maxLength: perCharacter,
  pattern: perCharacter,
  format: perCharacter,
};

/** Makes what this Ajv compiles spend from `budget`, and replaces those of its checks that take more than linear time. */
function meter(ajv: Ajv2020, budget: WorkBudget): void {
  for (const [keyword, cost] of Object.entries(COSTS)) {
    const definition = ajv.getKeyword(keyword);
    if (typeof definition !== 'object' || !('code' in definition)) continue;
    const { code } = definition;
    definition.code = (cxt, ruleType) => {
      cxt.gen.code(_`${cxt.gen.scopeValue('obj', { ref: budget })}.spend(${cost(cxt)})`);
      if (keyword === 'properties') Object.assign(cxt, { schema: tagsFirst(cxt.schema) });
      code(cxt, ruleType);
    };
  }
  ajv.removeKeyword('uniqueItems');
  ajv.addKeyword({
    keyword: 'uniqueItems',
    type: 'array',
    errors: false,
    error: { message: 'must not have the same item twice' },
    validate: (isAsked: unknown, items: unknown[]) => isAsked !== true || areDistinct(items, budget),
  });
  ajv.addFormat('url', isUrl);
  ajv.addFormat('byte', isBase64);
}

/** With its tag checked first, the wrong branch of a tagged union fails before any of its members is entered. */
function tagsFirst(properties: unknown): object {
  const isTag = (schema: unknown): number => Number((child(schema, 'const') ?? child(schema, 'enum')) !== undefined);
  return Object.fromEntries(Object.entries(objectOf(properties)).sort(([, a], [, b]) => isTag(b) - isTag(a)));
}

/** Ajv compares every pair of objects. Equal values have the same text once their names are sorted, so sorting finds them. */
function areDistinct(items: readonly unknown[], budget: WorkBudget): boolean {
  let unsure = 0;
  function textOf(value: unknown): string {
    budget.spend(20 + (typeof value === 'string' ? value.length >> 6 : 0));
    // Two long numbers may have come to the same double.
    if (typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER) return `?${unsure++}`;
    if (Array.isArray(value)) return `[${value.map(textOf).join()}]`;
    if (!isJsonObject(value)) return JSON.stringify(value);
    const names = Object.keys(value).sort();
    return `{${names.map((name) => `${JSON.stringify(name)}:${textOf(value[name])}`).join()}}`;
  }
  const texts = items.map(textOf).sort();
  return texts.every((text, at) => text !== texts[at + 1]);
}

/** The usual pattern is quadratic in the rest of the address, so it is shown only the scheme and the host. */
function isUrl(text: string): boolean {
  const [, scheme, host] = /^([a-z]+:\/\/)(?:[^\s/]*@)?([^\s/@:]{1,255}(?::\d{1,5})?)(?:\/\S*)?$/i.exec(text) ?? [];
  return host !== undefined && fullFormats.url instanceof RegExp && fullFormats.url.test(scheme + host);
}

/** The usual pattern overflows the stack on a few megabytes. */
function isBase64(text: string): boolean {
  const joined = text.replace(/[\r\n]+/g, '');
  return joined.length % 4 === 0 && !/[^A-Za-z0-9+/]/.test(joined.replace(/==?$/, ''));
}
