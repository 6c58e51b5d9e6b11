import { messageOf } from '../../../contract/errors.ts';
import type { JsonObject } from '../../../contract/fields.ts';
import type { Fault } from '../../../schema/faults.ts';
import { Validator } from '../../../schema/validator.ts';
import { plain } from '../../../sdk/declaration.ts';
import type { ParameterSettings } from './settings.ts';

export function inputSchemaOf(parameters: readonly ParameterSettings[]): JsonObject {
  const required = parameters.filter((each) => !each.optional && each.default === undefined).map(({ name }) => name);
  const properties = Object.fromEntries(
    parameters.map((each) => [each.name, { ...schemaOf(each), description: each.description, default: each.default }]),
  );
  return plain({ type: 'object', properties, ...(required.length > 0 && { required }) });
}

function schemaOf(parameter: ParameterSettings): JsonObject {
  const { type, min_items: minItems, max_items: maxItems } = parameter;
  const scalar = scalarSchemaOf(parameter);
  return type === 'array' ? plain({ type, items: scalar, minItems, maxItems }) : scalar;
}

/** The schema of the value or, for an array, of each item. */
function scalarSchemaOf(parameter: ParameterSettings): JsonObject {
  const { type, items, enum: values, minimum, maximum, min_length, max_length, pattern } = parameter;
  const lengths = { minLength: min_length, maxLength: max_length };
  return plain({ type: items ?? type, enum: values, minimum, maximum, ...lengths, pattern });
}

const RANGES = [
  ['minimum', 'maximum'],
  ['min_length', 'max_length'],
  ['min_items', 'max_items'],
] as const;

/** The faults of one parameter, by their paths within it. */
export function parameterFaults(parameter: ParameterSettings): Fault[] {
  const faults = keywordFaults(parameter);
  if (faults.length > 0) return faults;
  const within = (path: Fault['path'], schema: JsonObject, value: unknown): Fault[] =>
    new Validator(schema).faultsOf(value).map((fault) => ({ ...fault, path: [...path, ...fault.path] }));
  const listed = (parameter.enum ?? []).flatMap((value, at) =>
    within(['enum', at], scalarSchemaOf({ ...parameter, enum: undefined }), value),
  );
  if (listed.length > 0 || parameter.default === undefined) return listed;
  return within(['default'], schemaOf(parameter), parameter.default);
}

/** JSON Schema ignores a bound that is for another type, and the operator would believe that it holds. */
function keywordFaults(parameter: ParameterSettings): Fault[] {
  const { type, items, pattern } = parameter;
  if (type === 'array' && items === undefined)
    return [{ path: ['items'], problem: 'is required for an array; give string, integer, number or boolean' }];
  const scalar = type === 'array' ? items : type;
  const onlyFor = (what: string, suits: boolean, keys: readonly (keyof ParameterSettings)[]): Fault[] =>
    keys
      .filter((key) => !suits && parameter[key] !== undefined)
      .map((key) => ({ path: [key], problem: `applies only to ${what}` }));
  const faults = [
    ...onlyFor('an array', type === 'array', ['items', 'min_items', 'max_items']),
    ...onlyFor('a string', scalar === 'string', ['min_length', 'max_length', 'pattern']),
    ...onlyFor('an integer or a number', scalar === 'integer' || scalar === 'number', ['minimum', 'maximum']),
  ];
  for (const [least, most] of RANGES) {
    if ((parameter[least] ?? -Infinity) > (parameter[most] ?? Infinity))
      faults.push({ path: [least], problem: `is above ${most}, so no value fits` });
  }
  try {
    RegExp(pattern ?? '', 'u');
  } catch (error) {
    faults.push({ path: ['pattern'], problem: messageOf(error) });
  }
  return faults;
}
