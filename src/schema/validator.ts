import type { ErrorObject, ValidateFunction } from 'ajv';
import type { Static, TSchema } from 'typebox';
import { RequestError } from '../contract/errors.ts';
import { isJsonObject, type JsonObject } from '../contract/fields.ts';
import { approximate } from '../base/text/numbers.ts';
import { compile } from './compile.ts';
import { describeShapes, type Fault, formatFault, formatPath, MAX_FAULTS } from './faults.ts';
import { WorkBudget, OverLimit, TOO_COSTLY } from './limits.ts';
import { type NormaliseOptions, Normaliser, narrow, unknownName } from './normalise.ts';
import { itemShapes, memberShapes, type Shape, shapesOf } from './shapes.ts';
import { nodesOf, pointerSteps } from './walk.ts';
import { child, mapValues, objectOf } from '../base/values.ts';

export type Checked<Value> = { ok: true; value: Value } | { ok: false; faults: Fault[] };

/** Past this many values only the first fault is sought, since the validator makes an object for each one. */
const MAX_SIZE_FOR_ALL_FAULTS = 10_000;

/** The keywords whose demands `describeShapes` puts into words. */
const DESCRIBED =
  /^(?:type|enum|const|anyOf|format|pattern|multipleOf|(?:exclusive)?m(?:in|ax)(?:imum|Length|Items))$/i;

/** Undefined if finding them would cost too much. */
type Errors = readonly ErrorObject[] | undefined;

const isWide = ({ properties }: JsonObject): boolean => Object.keys(objectOf(properties)).length > 300;

/** A standardised schema that is compiled on first use, and whose faults name the field, what came and what is accepted. */
export class Validator<Value = unknown> {
  readonly shapes: readonly Shape[];
  readonly #schema: JsonObject;
  readonly #budget = new WorkBudget();
  #toFirstFault: ValidateFunction | undefined;
  #toAllFaults: ValidateFunction | undefined;

  /** With `stated`, any other member of the root can only be its default, so its schema is not compiled. */
  constructor(schema: JsonObject, stated?: readonly string[]) {
    this.#schema = stated
      ? { ...schema, properties: mapValues(objectOf(schema.properties), (own, name) => !stated.includes(name) || own) }
      : schema;
    this.shapes = shapesOf(schema);
  }

  /** Checks a value as it is. */
  check(value: unknown): Checked<Value> {
    const errors = this.#errorsOf(value, false);
    return this.#passed(value, errors) ? { ok: true, value } : { ok: false, faults: this.#explain(value, errors) };
  }

  /** Everything that is wrong with a small value, as it is. */
  faultsOf(value: unknown): Fault[] {
    return this.#explain(value, this.#errorsOf(value, true));
  }

  /** Normalises a value, then checks it. The value given is not changed. */
  normalise(given: unknown, options: NormaliseOptions = { maxDepth: 64 }): Checked<Value> {
    const normaliser = new Normaliser(options);
    const normalised = normaliser.normalise(given, this.shapes);
    if (normalised === undefined) return { ok: false, faults: normaliser.faults };
    const { value } = normalised;
    const checkable = (exact: unknown): unknown => (options.keepsLongNumbers ? approximate(exact) : exact);
    // What another server would take as it is needs no mending, and gets none.
    const mayStay = options.isForeign && !normaliser.hasRenamed && normaliser.faults.length === 0;
    if (mayStay && this.#passed(given, this.#errorsOf(checkable(given), false))) return { ok: true, value: given };
    const checked = checkable(value);
    const first = this.#errorsOf(checked, false);
    if (this.#passed(value, first) && normaliser.faults.length === 0) return { ok: true, value };
    const all = first?.length && normaliser.size <= MAX_SIZE_FOR_ALL_FAULTS ? this.#errorsOf(checked, true) : undefined;
    const faults = [...normaliser.faults, ...this.#explain(checked, all ?? first)];
    const paths = faults.map((fault) => formatPath(fault.path));
    return { ok: false, faults: faults.filter((_, at) => paths.indexOf(paths[at] ?? '') === at).slice(0, MAX_FAULTS) };
  }

  #passed(_value: unknown, errors: Errors): _value is Value {
    return errors?.length === 0;
  }

  #errorsOf(value: unknown, all: boolean): Errors {
    // The search for further faults is only a courtesy.
    this.#budget.renew(all ? 0.05 : 1);
    try {
      const validate = this.#compiled(all);
      return validate(value) ? [] : (validate.errors ?? []).splice(0).slice(0, 10 * MAX_FAULTS);
    } catch (error) {
      // A pattern can overflow the stack on a long text.
      if (error instanceof OverLimit || error instanceof RangeError) return undefined;
      throw error;
    }
  }

  #compiled(all: boolean): ValidateFunction {
    if (all) return (this.#toAllFaults ??= compile(this.#schema, true, this.#budget));
    // Code that stops at the first fault nests a level for each property, and V8 cannot parse thousands of levels.
    this.#toFirstFault ??= nodesOf(this.#schema).some(isWide)
      ? this.#compiled(true)
      : compile(this.#schema, false, this.#budget);
    return this.#toFirstFault;
  }

  #explain(value: unknown, errors: Errors): Fault[] {
    if (errors === undefined) return [{ path: [], problem: `it ${TOO_COSTLY}` }];
    // Many errors lead through the same objects, which may be large.
    const narrowed = new Map<JsonObject, readonly Shape[]>();
    const narrowOnce: typeof narrow = (shapes, object) => {
      const owners = narrowed.get(object) ?? narrow(shapes, object);
      narrowed.set(object, owners);
      return owners;
    };
    const faults = errors.flatMap((error) => this.#fault(error, value, narrowOnce) ?? []);
    // A union fails as a whole too. The fault inside the branch that was meant says more.
    const paths = faults.map((fault) => JSON.stringify(fault.path).slice(0, -1));
    const innermost = faults.filter((_, at) => {
      const path = paths[at] ?? '';
      return paths.indexOf(path) === at && !paths.some((other) => other.startsWith(path === '[' ? '["' : `${path},`));
    });
    return innermost.length > 0 || errors.length === 0 ? innermost : [{ path: [], problem: 'does not fit the schema' }];
  }

  /** Undefined for an error that comes from a branch of a union which the value was not meant for. */
  #fault(error: ErrorObject, root: unknown, ownersOf: typeof narrow): Fault | undefined {
    const path: (string | number)[] = [];
    let [value, shapes] = [root, this.shapes];
    for (const step of pointerSteps(error.instancePath)) {
      path.push(Array.isArray(value) ? Number(step) : step);
      shapes = isJsonObject(value)
        ? (memberShapes(ownersOf(shapes, value), step) ?? [])
        : itemShapes(shapes, Number(step));
      value = child(value, step);
    }
    const owners = isJsonObject(value) ? ownersOf(shapes, value) : [];
    const { missingProperty: missing, additionalProperty: extra } = error.params;
    if (error.keyword === 'required' && typeof missing === 'string') {
      if (owners.length === 1 && shapes.length > 1 && !owners[0]?.required.includes(missing)) return undefined;
      const expected = describeShapes(memberShapes(owners, missing) ?? []);
      return { path: [...path, missing], problem: `is required; expected ${expected}` };
    }
    if (typeof extra === 'string') {
      const isKnown = shapes.length > 1 && memberShapes(owners, extra) !== undefined;
      return isKnown ? undefined : { path: [...path, extra], problem: unknownName(extra, owners) };
    }
    if (/^(?:const|enum|type)$/.test(error.keyword) && shapes.some((shape) => shape.suits(value))) {
      if (typeof value !== 'object' || error.keyword === 'type') return undefined;
    }
    const isDescribed = DESCRIBED.test(error.keyword) && shapes.length > 0;
    return {
      path,
      got: { value },
      problem: isDescribed ? `expected ${describeShapes(shapes)}` : `it ${error.message}`,
    };
  }
}

export function validatorFor<Schema extends TSchema>(
  schema: Schema,
  stated?: readonly string[],
): Validator<Static<Schema>> {
  return new Validator(Object.fromEntries(Object.entries(schema)), stated);
}

/** A 422 that lists what is wrong with `subject`. */
export function invalid(subject: string, faults: readonly Fault[]): RequestError {
  return new RequestError(
    'invalid_request',
    `Invalid ${subject}: ${faults.map((fault) => formatFault(fault)).join('\n')}`,
  );
}

export function orRefuse<Value>(checked: Checked<Value>, subject: string): Value {
  if (checked.ok) return checked.value;
  throw invalid(subject, checked.faults);
}
