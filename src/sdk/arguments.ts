import { isJsonObject, type JsonObject } from '../contract/fields.ts';
import { MASK } from '../contract/masks.ts';
import { AmbiguousName, asAssumed } from '../schema/assumed.ts';
import { standardise } from '../schema/dialects.ts';
import { formatFault, type Path } from '../schema/faults.ts';
import { withoutFormats } from '../schema/foreign.ts';
import { portableNames } from '../schema/portable-names.ts';
import { itemShapes, keywordOf, memberShapes, type Shape, shapesOf } from '../schema/shapes.ts';
import { Validator } from '../schema/validator.ts';
import { mapSchema, nodesOf } from '../schema/walk.ts';
import { child, mapValues, namesOf, objectOf } from '../base/values.ts';
import { isOpenScalar, maskSecrets } from './secrets.ts';

export type ReadArguments =
  | { ok: true; args: JsonObject }
  | { ok: false; faults: string[] /** The argument that each fault is about. */; names: (string | undefined)[] };

/** The arguments that `tool_options` fills. */
export interface Bound {
  atTop: string[];
  /** By the argument that holds them, as an object or as a list of objects. */
  inside: ReadonlyMap<string, readonly string[]>;
}

const UNBOUND: Bound = { atTop: [], inside: new Map() };

/** The shapes of an argument, and of its items if it is a list. */
export function shapesInside(shapes: readonly Shape[], argument: string): Shape[] {
  const own = memberShapes(shapes, argument) ?? [];
  return [
    ...own,
    ...itemShapes(
      own.filter(({ types }) => types.has('array')),
      0,
    ),
  ];
}

/** A call's scrubbing costs time for each of its secrets. */
const MAX_SECRETS = 100;

/** Everything that follows from a tool's input schema. */
export class ArgumentSchema {
  readonly #schema: JsonObject;
  readonly #hidden: readonly string[];
  readonly #isForeign: boolean;
  readonly hasSecrets: boolean;
  readonly bound: Bound;
  // Of a large catalog, most tools never need these.
  #madeValidator: Validator<JsonObject> | undefined;
  #portableNames: ReadonlyMap<string, string> | undefined;
  #exported: JsonObject | undefined;

  /** `isForeign` says that the schema is another server's, as `foreignSchema` gives it. Its defaults are never filled in. */
  constructor(schema: JsonObject, hidden: readonly string[] = [], isForeign = false, bound: Bound = UNBOUND) {
    this.bound = bound;
    this.#isForeign = isForeign;
    this.#schema = standardise(schema).schema;
    this.#hidden = hidden;
    this.hasSecrets = nodesOf(this.#schema).some((node) => node.secret === true);
  }

  /** The same schema, with arguments that models are not offered. `read` takes them, since by then they have been filled. */
  withBound(bound: Bound): ArgumentSchema {
    if (bound.atTop.length + bound.inside.size === 0) return this;
    const hidden = this.#hidden.filter((name) => !bound.atTop.includes(name));
    return new ArgumentSchema(this.#schema, hidden, this.#isForeign, bound);
  }

  /** The arguments that a model may neither see nor set. */
  get #withheld(): string[] {
    return [...this.#hidden, ...this.bound.atTop];
  }

  get #validator(): Validator<JsonObject> {
    return (this.#madeValidator ??= new Validator(this.#isForeign ? withoutFormats(this.#schema) : this.#schema));
  }

  /** The names that some exports give to properties, by their own. Calls may use either. */
  get portableNames(): ReadonlyMap<string, string> {
    return (this.#portableNames ??= portableNames(this.#schema));
  }

  /** Normalises and validates what a caller sent. The result is what policy sees, what is stored and what runs. */
  read(given: unknown, maxDepth: number, includeHidden = false): ReadArguments {
    const checked = this.#validator.normalise(given, {
      maxDepth,
      otherNames: this.portableNames,
      hidden: includeHidden ? [] : this.#hidden,
      unlisted: this.bound.atTop,
      isForeign: this.#isForeign,
      keepsLongNumbers: this.#isForeign,
    });
    if (!checked.ok) {
      const mayQuote = ([name]: Path): boolean => this.#mayShow(name);
      return {
        ok: false,
        faults: checked.faults.map((fault) => formatFault(fault, mayQuote)),
        names: checked.faults.map(({ path }) => path[0]?.toString()),
      };
    }
    try {
      this.assumed(checked.value);
    } catch (error) {
      if (error instanceof AmbiguousName) return { ok: false, faults: [error.message], names: [] };
      throw error;
    }
    if (this.mask(checked.value).secrets.length <= MAX_SECRETS) return { ok: true, args: checked.value };
    return { ok: false, faults: [`the secret arguments hold more than ${MAX_SECRETS} values`], names: [] };
  }

  /**
   * Valid arguments as another server would take them if it applied its defaults and read names loosely, which it may not do.
   * They are the same object if that changes nothing. They are for policy to weigh, and are never sent.
   */
  assumed(args: unknown): unknown {
    return this.#isForeign ? asAssumed(args, this.shapes) : args;
  }

  /** The argument that a caller means by this name, if there is one that it may set. */
  ownName(given: string): string | undefined {
    const { shapes } = this;
    const isAlias = (name: string): boolean =>
      namesOf(keywordOf(memberShapes(shapes, name), 'aliases')).includes(given);
    const name = shapes.flatMap((shape) => [...shape.names]).find(isAlias) ?? given;
    return memberShapes(shapes, name) === undefined || this.#withheld.includes(name) ? undefined : name;
  }

  get shapes(): readonly Shape[] {
    return this.#validator.shapes;
  }

  /** Valid arguments as they may be shown. */
  mask(args: JsonObject): ReturnType<typeof maskSecrets> {
    return this.hasSecrets ? maskSecrets(args, this.#validator.shapes) : { shown: args, secrets: [] };
  }

  /** Invalid arguments as they may be shown. A secret could be under a misspelt name, or anywhere in broken JSON. */
  maskInvalid(given: unknown): unknown {
    if (!this.hasSecrets) return given;
    if (!isJsonObject(given)) return MASK;
    return mapValues(given, (value, name) => (this.#mayShow(name) && typeof value !== 'object' ? value : MASK));
  }

  #mayShow(name: string | number | undefined): boolean {
    return !this.hasSecrets || (typeof name === 'string' && isOpenScalar(memberShapes(this.#validator.shapes, name)));
  }

  /** The schema that models get: no hidden arguments, none of this server's keywords, and our own defaults made optional. */
  get exported(): JsonObject {
    this.#exported ??= mapSchema(this.forForms, ({ secret: _secret, aliases: _aliases, ...node }) => node);
    return this.#exported;
  }

  /** The same with `secret` and `aliases`, which a form for a person needs. */
  get forForms(): JsonObject {
    return exportSchema(this.#schema, this.#withheld, this.bound.inside, this.#isForeign);
  }
}

function exportSchema(
  original: JsonObject,
  atTop: readonly string[],
  inside: Bound['inside'],
  isForeign: boolean,
): JsonObject {
  const schema = structuredClone(original);
  // It takes them from every part that describes the object, through `allOf` and `$ref` too.
  function withhold(shapes: readonly Shape[], hidden: readonly string[]): void {
    for (const part of shapes.flatMap((shape) => shape.parts)) {
      for (const name of hidden) Reflect.deleteProperty(objectOf(part.properties), name);
      if (part.required !== undefined) part.required = namesOf(part.required).filter((name) => !hidden.includes(name));
    }
  }
  for (const [argument, names] of inside) withhold(shapesInside(shapesOf(schema), argument), names);
  withhold(shapesOf(schema), atTop);
  const isFilledIn = (property: unknown): boolean =>
    !isForeign && keywordOf(shapesOf(schema, property), 'default') !== undefined;
  const optional = mapSchema(schema, ({ required, ...node }) => {
    const still = namesOf(required).filter((name) => !isFilledIn(child(node.properties, name)));
    return still.length > 0 ? { ...node, required: still } : node;
  });
  const exported = mapSchema(optional, ({ ...node }) => {
    if (node.secret === true) delete node.default;
    return node;
  });
  return { type: 'object', ...exported };
}
