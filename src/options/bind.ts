import { isDeepStrictEqual } from 'node:util';
import { head, quote } from '../base/text/cut.ts';
import type { Binding, CatalogTool } from '../catalog/entry.ts';
import { isJsonObject, type JsonObject } from '../contract/fields.ts';
import { Facts } from '../policy/condition.ts';
import type { Expression } from '../policy/expression.ts';
import { decode } from '../schema/decode.ts';
import { OverLimit } from '../schema/limits.ts';
import { itemShapes, memberShapes, type Shape } from '../schema/shapes.ts';
import { bodyShapesOf } from '../sdk/arguments.ts';

/** Nothing that a model writes or that changes by itself is among them, so a held call would be bound the same again. */
export const BIND_VARIABLES = ['attributes', 'principal', 'session', 'tool'];

/** One entry of a `bind`. */
export interface Bind {
  name: string;
  source: string;
  expression: Expression;
  /** Where it stands in the configuration. */
  place: string;
}

/** One service may have `customer_id` in its paths and `customerId` in its bodies, and another may take either for both. */
const folded = (name: string): string => name.toLowerCase().replace(/[^\p{L}\p{N}]/gu, '');

const listedIn = (shapes: readonly Shape[]): string[] => [...new Set(shapes.flatMap(({ names }) => [...names]))];

/** An operation's body is an argument of its own if it is a list, or if its names clash with those of parameters. */
function bodyOf({ executor, arguments: { shapes } }: CatalogTool): readonly Shape[] {
  return executor.kind === 'upstream' ? bodyShapesOf(shapes) : [];
}

/** The arguments of a tool that can be bound. */
export function namesOf(tool: CatalogTool): string[] {
  return listedIn([...tool.arguments.shapes, ...bodyOf(tool)]);
}

/** The tool's own spellings of a bound name. */
export function boundIn(tool: CatalogTool, name: string): string[] {
  return namesOf(tool).filter((own) => folded(own) === folded(name));
}

/** How a tool's bound arguments are filled. One that has none of the names still refuses them, since it may take any argument. */
export function bindingOf(tool: CatalogTool, binds: readonly Bind[], faults: string[]): Binding {
  const byName = new Map<string, Bind>();
  for (const bind of binds) {
    const other = byName.get(folded(bind.name)) ?? bind;
    if (other.source !== bind.source && boundIn(tool, bind.name).length > 0)
      faults.push(`${bind.place}: ${other.place} binds this argument of ${tool.name} to something else`);
    byName.set(folded(bind.name), other);
  }
  const { shapes } = tool.arguments;
  const boundOf = (owners: readonly Shape[]): string[] => listedIn(owners).filter((name) => byName.has(folded(name)));
  const bound = { atTop: boundOf(shapes), inBody: boundOf(bodyOf(tool)) };
  const needed = [...bound.atTop, ...bound.inBody].flatMap((name) => {
    const bind = byName.get(folded(name));
    return bind ? { ...bind, name } : [];
  });
  const schema = tool.arguments.withBound(bound);
  const isBound = (name: string): boolean =>
    byName.has(folded(name)) || shapes.some(({ aliases }) => bound.atTop.includes(aliases.get(name) ?? ''));

  /** The arguments with `change` applied to each object that can hold a bound one. Text is read as normalising would read it. */
  function inEachOwner(
    given: unknown,
    maxDepth: number,
    change: (owner: JsonObject, names: string[]) => JsonObject,
  ): unknown {
    const read = (value: unknown, own: readonly Shape[]): unknown =>
      typeof value === 'string' ? decode(value, own, maxDepth, undefined, true) : value;
    const args = read(given, shapes);
    if (!isJsonObject(args)) return args;
    const changed = change(args, bound.atTop);
    if (tool.executor.kind !== 'upstream' || !Object.hasOwn(changed, 'body')) return changed;
    const own = memberShapes(shapes, 'body') ?? [];
    const inBody = (value: unknown): unknown => (isJsonObject(value) ? change(value, bound.inBody) : value);
    const body = read(changed.body, own);
    return {
      ...changed,
      body: Array.isArray(body) ? body.map((item, at) => inBody(read(item, itemShapes(own, at)))) : inBody(body),
    };
  }

  const binding: Binding = {
    schema,
    split(args, maxDepth) {
      const set: [string, unknown][] = [];
      const rest = inEachOwner(args, maxDepth, (owner) => {
        const entries = Object.entries(owner);
        for (const entry of entries) if (isBound(entry[0])) set.push(entry);
        return Object.fromEntries(entries.filter(([name]) => !isBound(name)));
      });
      return { set, rest };
    },
    read(given, conversation, maxDepth, includeHidden) {
      const facts = new Facts({ ...conversation, tool, args: {}, risk: tool.usualRisk, riskReason: undefined });
      const values = new Map(needed.map(({ name, expression }) => [name, expression.evaluate(facts)]));
      for (const { name, source } of needed) {
        const why = whyNothing(values.get(name));
        if (why) return { denial: `The server sets the argument ${name} from ${source}, which ${why}.` };
      }
      const stated = new Set<string>();
      let filled: unknown;
      try {
        filled = inEachOwner(given, maxDepth, (owner, names) => {
          for (const name of Object.keys(owner)) if (isBound(name)) stated.add(name);
          return { ...owner, ...Object.fromEntries(names.map((name) => [name, values.get(name)])) };
        });
      } catch (error) {
        if (error instanceof OverLimit) return { ok: false, faults: [`it ${error.message}`], names: [] };
        throw error;
      }
      const names = [...stated].slice(0, 10);
      if (names.length > 0)
        return { ok: false, faults: names.map((name) => `${quote(name)} is set by the server; leave it out`), names };
      const read = schema.read(filled, maxDepth, includeHidden);
      const unfit = read.ok
        ? undefined
        : needed.find(({ name }) => bound.atTop.includes(name) && read.names.includes(name));
      return unfit
        ? {
            denial: `The server sets the argument ${unfit.name} from ${unfit.source}, whose value the tool does not take.`,
          }
        : read;
    },
    holds(args, conversation, maxDepth) {
      const again = binding.read(binding.split(args, maxDepth).rest, conversation, maxDepth, true);
      return 'args' in again && isDeepStrictEqual(again.args, args);
    },
  };
  return binding;
}

/** An empty text or list may select every record, as an absent filter does. */
function whyNothing(value: unknown): string | undefined {
  if (value instanceof Error) return `could not be evaluated (${head(value.message, 200)})`;
  const isEmpty = typeof value === 'string' ? value.trim() === '' : Array.isArray(value) && value.length === 0;
  return value == null || isEmpty ? 'gives nothing for this call' : undefined;
}
