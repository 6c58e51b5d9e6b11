import { type Static, type TObject, type TSchema, type TSchemaOptions, type TUnsafe, Type } from 'typebox';
import { LongNumber } from './long-number.ts';

export type JsonObject = Record<string, unknown>;

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value) && !(value instanceof LongNumber);
}

/** An own member of an object or array, so that `constructor` is a name like any other. */
export function child(value: unknown, key: string): unknown {
  return typeof value === 'object' && value !== null && Object.hasOwn(value, key) ? Reflect.get(value, key) : undefined;
}

export function listOf(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

export function objectOf(value: unknown): JsonObject {
  return isJsonObject(value) ? value : {};
}

export function oneOf<const Values extends readonly string[]>(
  values: Values,
  options: TSchemaOptions = {},
): TUnsafe<Values[number]> {
  return Type.Unsafe<Values[number]>({ type: 'string', enum: [...values], ...options });
}

export function nullable<Schema extends TSchema>(
  schema: Schema,
  options: TSchemaOptions = {},
): TUnsafe<Static<Schema> | null> {
  return Type.Unsafe<Static<Schema> | null>({ anyOf: [schema, { type: 'null' }], ...options });
}

export function anyObject(options: TSchemaOptions = {}): TUnsafe<JsonObject> {
  return Type.Unsafe<JsonObject>({ type: 'object', additionalProperties: true, ...options });
}

/** An object that refuses names it does not list, so that a typo is never silently ignored. */
export function closed<Properties extends Record<string, TSchema>>(
  properties: Properties,
  options: TSchemaOptions = {},
): TObject<Properties> {
  return Type.Object(properties, { additionalProperties: false, ...options });
}

/** Text that names something. It has no control character or lone surrogate, so it fits a text column and a log. */
export function label(options: TSchemaOptions = {}): TUnsafe<string> {
  return Type.Unsafe<string>({ type: 'string', minLength: 1, maxLength: 256, pattern: LABEL_PATTERN, ...options });
}

export const LABEL_PATTERN = '^[^\\p{Cc}\\p{Cs}]*$';

export const Timestamp = Type.String({ format: 'date-time' });
// The format alone would admit a `urn:uuid:` prefix, which Postgres refuses.
export const CallId = Type.String({ format: 'uuid', maxLength: 36 });
export const DEFAULT_PAGE_LIMIT = 100;
export const PageLimit = Type.Integer({ minimum: 1, maximum: 1000, default: DEFAULT_PAGE_LIMIT });
export const Order = (usual: string): TUnsafe<'oldest' | 'newest'> =>
  oneOf(['oldest', 'newest'], {
    description: `Which come first: \`${usual}\` if absent. \`after\` goes on in that order.`,
  });
export const Reason = Type.String({ maxLength: 4000 });

/** In a query, each attribute of a filter is a parameter of its own, whose name starts with this. */
export const ATTRIBUTE_PREFIX = 'attributes.';

export type AttributeFilter = Record<string, string | number | boolean>;
export const AttributeFilterSchema = Type.Unsafe<AttributeFilter>({
  type: 'object',
  additionalProperties: { type: ['string', 'number', 'boolean'] },
  maxProperties: 16,
  description:
    'Written as `attributes.NAME=VALUE`, for up to 16 names. The call must have them all. A number or a boolean matches its text.',
});
