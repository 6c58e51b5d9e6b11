import { isDeepStrictEqual } from 'node:util';
import { head, quote } from '../base/text/cut.ts';
import type { CatalogTool } from '../catalog/entry.ts';
import type { Binding } from '../catalog/options.ts';
import { isJsonObject, type JsonObject } from '../contract/fields.ts';
import { Facts } from '../policy/condition.ts';
import type { Expression } from '../policy/expression.ts';
import { decode } from '../schema/decode.ts';
import { OverLimit } from '../schema/limits.ts';
import { itemShapes, memberShapes, type Shape } from '../schema/shapes.ts';
import { shapesInside } from '../sdk/arguments.ts';
import { folded } from './names.ts';

/** Nothing that a model writes or that changes by itself is among them, so a held call would be bound the same again. */
export const BIND_VARIABLES = ['attributes', 'principal', 'session', 'tool'];

/** One entry of a `bind`. */
export interface Bind {
  name: string;
  source: string;
  expression: Expression;
  /** Where it stands in the configuration. */
  where: string;
}

/** A name in one object of a call's arguments. `holder` is the argument that has this object, or `TOP`. */
interface Place {
  holder: string;
  name: string;
}

const TOP = '';

const pathOf = ({ holder, name }: Place): string => (holder === TOP ? name : `${holder}.${name}`);

function listedIn({ arguments: { shapes } }: CatalogTool, holder: string): string[] {
  return [...new Set((holder === TOP ? shapes : shapesInside(shapes, holder)).flatMap(({ names }) => [...names]))];
}

/** The arguments of a tool that can be bound. */
export function namesOf(tool: CatalogTool): string[] {
  return listedIn(tool, TOP).flatMap((holder) => [
    holder,
    ...listedIn(tool, holder).map((name) => `${holder}.${name}`),
  ]);
}

/** Where a call could state a bound name, whether or not the tool lists it there. */
function reachOf(tool: CatalogTool, name: string): Place[] {
  const [, first = '', rest] = /^([^.]+)\.(.+)$/s.exec(name) ?? [];
  const holders = rest === undefined ? [] : listedIn(tool, TOP).filter((own) => folded(own) === folded(first));
  return [
    { holder: TOP, name },
    // An operation's body is an argument of its own if it is a list, or if its names clash with those of parameters.
    ...(tool.executor.kind === 'upstream' ? [{ holder: 'body', name }] : []),
    ...holders.map((holder) => ({ holder, name: rest ?? '' })),
  ];
}

/** Where the tool has a bound name, in its own spellings. */
export function placesOf(tool: CatalogTool, name: string): Place[] {
  return reachOf(tool, name).flatMap(({ holder, name: wanted }) =>
    listedIn(tool, holder).flatMap((own) => (folded(own) === folded(wanted) ? { holder, name: own } : [])),
  );
}

/** How a tool's bound arguments are filled. One that has none of the names still refuses them, since it may take any argument. */
export function bindingOf(tool: CatalogTool, binds: readonly Bind[], faults: string[]): Binding {
  const filled = new Map<string, Place & { bind: Bind }>();
  for (const bind of binds) {
    for (const place of placesOf(tool, bind.name)) {
      const other = filled.get(pathOf(place))?.bind ?? bind;
      if (other.source !== bind.source)
        faults.push(`${bind.where}: ${other.where} binds this argument of ${tool.name} to something else`);
      filled.set(pathOf(place), { ...place, bind });
    }
  }
  const places = [...filled.values()];
  const namesIn = (holder: string): string[] => places.filter((each) => each.holder === holder).map(({ name }) => name);
  const reach = binds.flatMap(({ name }) => reachOf(tool, name));
  const holders = [...new Set(reach.map(({ holder }) => holder))].filter((holder) => holder !== TOP);
  const inside = new Map(
    holders.map((holder) => [holder, namesIn(holder)] as const).filter(([, names]) => names.length > 0),
  );
  const schema = tool.arguments.withBound({ atTop: namesIn(TOP), inside });
  const [{ shapes }, listed] = [tool.arguments, new Set(listedIn(tool, TOP))];

  function isBound({ holder, name }: Place): boolean {
    // A server that ignores letter case could read `Body` in place of `body`.
    if (holder === TOP && !listed.has(name) && [...inside.keys()].some((each) => folded(each) === folded(name)))
      return true;
    const owners = holder === TOP ? shapes : shapesInside(shapes, holder);
    const meant = [name, ...owners.flatMap(({ aliases }) => aliases.get(name) ?? [])].map(folded);
    return reach.some((each) => each.holder === holder && meant.includes(folded(each.name)));
  }

  /** The arguments with `change` applied to each object that can hold a bound name. Text is read as normalising would read it. */
  function inEachHolder(
    given: unknown,
    maxDepth: number,
    change: (owner: JsonObject, holder: string) => JsonObject,
  ): unknown {
    const read = (value: unknown, own: readonly Shape[]): unknown =>
      typeof value === 'string' ? decode(value, own, maxDepth, undefined, true) : value;
    const args = read(given, shapes);
    if (!isJsonObject(args)) return args;
    const changed = change(args, TOP);
    for (const holder of holders) {
      const own = memberShapes(shapes, holder) ?? [];
      const inner = (value: unknown): unknown => (isJsonObject(value) ? change(value, holder) : value);
      const value = read(changed[holder], own);
      // With no filter at all, a search would find every customer. Normalising takes an empty text for an absent argument.
      if ((value ?? '') === '' && inside.has(holder) && own.some(({ types }) => types.has('object')))
        changed[holder] = inner({});
      else if (Array.isArray(value)) changed[holder] = value.map((item, at) => inner(read(item, itemShapes(own, at))));
      else if (isJsonObject(value)) changed[holder] = inner(value);
    }
    return changed;
  }

  const binding: Binding = {
    schema,
    split(args, maxDepth) {
      const set: [string, unknown][] = [];
      const rest = inEachHolder(args, maxDepth, (owner, holder) => {
        const entries = Object.entries(owner);
        for (const [name, value] of entries) if (isBound({ holder, name })) set.push([pathOf({ holder, name }), value]);
        return Object.fromEntries(entries.filter(([name]) => !isBound({ holder, name })));
      });
      return { set, rest };
    },
    read(given, whose, maxDepth, includeHidden) {
      const { principal, sessionId, attributes } = whose;
      const facts = new Facts({
        principal,
        sessionId,
        attributes,
        tool,
        args: {},
        risk: tool.usualRisk,
        riskReason: undefined,
      });
      const values = places.map((place) => ({ ...place, value: place.bind.expression.evaluate(facts) }));
      const denial = (place: (typeof places)[number], why: string): { denial: string } => ({
        denial: `The server sets the argument ${pathOf(place)} from ${place.bind.source}, ${why}.`,
      });
      for (const place of values) {
        const why = whyNothing(place.value);
        if (why) return denial(place, why);
      }
      const stated = new Set<string>();
      let whole: unknown;
      try {
        whole = inEachHolder(given, maxDepth, (owner, holder) => {
          for (const name of Object.keys(owner)) if (isBound({ holder, name })) stated.add(pathOf({ holder, name }));
          const own = values.filter((each) => each.holder === holder).map(({ name, value }) => [name, value]);
          return { ...owner, ...Object.fromEntries(own) };
        });
      } catch (error) {
        if (error instanceof OverLimit) return { ok: false, faults: [`it ${error.message}`], names: [] };
        throw error;
      }
      const names = [...stated].slice(0, 10);
      if (names.length > 0)
        return { ok: false, faults: names.map((name) => `${quote(name)} is set by the server; leave it out`), names };
      const read = schema.read(whole, maxDepth, includeHidden);
      if (read.ok) return read;
      // A fault starts with its path, and would quote the value.
      const paths = read.faults.map((fault) =>
        folded(
          fault
            .split(': ', 1)
            .join()
            .replace(/\[\d+\]/g, ''),
        ),
      );
      const unfit = places.find((place) => paths.includes(folded(pathOf(place))));
      return unfit ? denial(unfit, 'whose value the tool does not take') : read;
    },
    holds(args, whose, maxDepth) {
      const again = binding.read(binding.split(args, maxDepth).rest, whose, maxDepth, true);
      return 'args' in again && isDeepStrictEqual(again.args, args);
    },
  };
  return binding;
}

/** An empty text or list may select every record, as an absent filter does. */
function whyNothing(value: unknown): string | undefined {
  if (value instanceof Error) return `which could not be evaluated (${head(value.message, 200)})`;
  const isEmpty = typeof value === 'string' ? value.trim() === '' : Array.isArray(value) && value.length === 0;
  return value == null || isEmpty ? 'which gives nothing for this call' : undefined;
}
