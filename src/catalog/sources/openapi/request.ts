import { unescape } from 'node:querystring';
import { isJsonObject, type JsonObject } from '../../../contract/fields.ts';
import { child } from '../../../base/values.ts';
import { quote } from '../../../base/text/cut.ts';
import { inAscii } from '../../../base/text/json.ts';
import { writeExactly } from '../../../base/text/numbers.ts';
import { ToolError } from '../../../sdk/tool-error.ts';
import { type Configured, PLACEHOLDER } from './parameters.ts';
import type { Location, Parameter, Plan } from './plan.ts';
import { assignments, expand, type Pair, pairsOf, percent, refusal, type Styled, verbatim } from './styles.ts';

/** What a call's arguments put before the body. It has nothing from the configuration. */
export interface Head {
  /** From the server's base path on, and encoded. */
  path: string;
  /** Each is `name=value`, as is each cookie. */
  query: string[];
  cookies: string[];
  headers: Pair[];
}

type Given = Parameter & Styled;

const isEmptyObject = (value: unknown): boolean => isJsonObject(value) && Object.keys(value).length === 0;

export function headOf(plan: Plan, args: JsonObject, configured: Configured): Head {
  const given = plan.parameters.flatMap((parameter): Given[] => {
    const value = child(args, parameter.argument);
    // Only JSON can spell null. Anywhere else it means that there is no value.
    if (value === undefined || (value === null && !parameter.isJson)) return [];
    // A required object, such as Spring's `pageable`, may have no member that must be given.
    if (parameter.in === 'query' && parameter.explode && !parameter.isJson && isEmptyObject(value)) return [];
    return [{ ...parameter, value: parameter.isJson ? writeExactly(value) : value }];
  });
  const at = (location: Location): Given[] => given.filter((each) => each.in === location);
  const pairsAt = (location: 'query' | 'cookie', others: readonly string[]): string[] => {
    const declared = plan.parameters.filter((each) => each.in === location).map(({ name }) => name);
    return assignments(pairsOf(at(location), [...declared, ...configured[location], ...others]));
  };
  const [template = '', ...rest] = plan.path.split('?');
  const fixed = filled(rest.join('?'), at('path'));
  const segments = template.split('/').map((segment) => segmentOf(segment, at('path')));
  return {
    path: segments.join('/'),
    query: [
      ...(fixed ? [fixed] : []),
      // Many frameworks read the query and the body as one set of parameters.
      ...pairsAt('query', [
        ...new URLSearchParams(fixed).keys(),
        ...at('path').map(({ name }) => name),
        ...(plan.body?.names ?? []),
      ]),
    ],
    cookies: pairsAt('cookie', []),
    headers: at('header').map((each) => [each.name, headerOf(each)]),
  };
}

function filled(template: string, given: readonly Given[]): string {
  const parts = template.split(PLACEHOLDER).map((part, at) => {
    if (at % 2 === 0) return part.replace(/[^\w!$&'()*+,;=:@%./?~-]+/gu, percent);
    const found = given.find(({ name }) => name === part);
    const text = found ? expand(found, percent) : '';
    if (text === '') throw refusal(part, 'is part of the path, and cannot be empty');
    return text;
  });
  return parts.join('');
}

/** Servers and proxies decode a path before they route it, and some do so twice. So encoding a slash or a dot is not enough. */
function segmentOf(template: string, given: readonly Given[]): string {
  const segment = filled(template, given);
  const inside = given.filter(({ name }) => template.includes(`{${name}}`));
  const [first] = inside;
  if (first === undefined) return segment;
  const parts = template.split(PLACEHOLDER);
  for (const between of parts.filter((part, at) => at % 2 === 0 && at > 0 && at < parts.length - 1 && part !== '')) {
    const holder = inside.find((each) => expand(each, verbatim).includes(between));
    if (holder)
      throw refusal(holder.argument, `cannot hold ${quote(between)}, which separates the parts of ${template}`);
  }
  const steps = unescape(unescape(segment)).split(/[/\\]/);
  if (steps.length > 1 && !inside.some(({ takesSlashes }) => takesSlashes))
    throw refusal(
      first.argument,
      'is one part of the path, and cannot hold a slash unless the operator lists it in multi_segment',
    );
  // Java's servers drop what follows a semicolon, which is how a matrix parameter starts.
  const isOdd = (step: string): boolean =>
    /^\s*\.{1,2}\s*(?:;|$)|^$|\p{Cc}/u.test(step) || (step.startsWith(';') && first.style !== 'matrix');
  if (steps.some(isOdd))
    throw refusal(
      first.argument,
      'would change the path around it. No part of it can be empty, "." or "..", or have a control character',
    );
  return segment;
}

function headerOf(given: Given): string {
  const text = expand(given, verbatim);
  const written = given.isJson ? inAscii(text) : text;
  if (/[^\t -~]|^\s|\s$/.test(written))
    throw refusal(given.argument, 'is a header, so it must be one line of ASCII with no space at either end');
  return written;
}

/** Many routers ignore a slash at the end. */
const bare = (path: string): string => path.replace(/\/?(?:[?#].*)?$/s, '');
/** A segment with no parameter counts for more than the letters of any that has one. */
const SPELT_OUT = 1000;

/** Knows the routes of a document, so that an argument cannot turn one operation's path into another's. */
export class DocumentRoutes {
  readonly #routes: readonly Pick<Plan, 'method' | 'path'>[];
  readonly #rivals = new WeakMap<Plan, { path: string; pattern: RegExp }[]>();

  constructor(routes: readonly Pick<Plan, 'method' | 'path'>[]) {
    this.#routes = routes;
  }

  /** With `export` for the id, `/orders/{id}` would reach `/orders/export`, which may have another risk and other rules. */
  requireOwn(plan: Plan, { path }: Head): void {
    if (!plan.path.includes('{')) return;
    const rivals = this.#rivals.get(plan) ?? this.#rivalsOf(plan);
    this.#rivals.set(plan, rivals);
    const decoded = unescape(bare(path));
    const rival = rivals.find(({ pattern }) => pattern.test(decoded));
    if (rival !== undefined)
      throw new ToolError(
        `Nothing was sent, because these arguments make the path of another operation, ${plan.method} ${rival.path}.`,
      );
  }

  /** Some routers prefer the route that spells out more of the path, and others the one that does so first. */
  #rivalsOf(plan: Plan): { path: string; pattern: RegExp }[] {
    const scoresOf = (path: string): number[] =>
      bare(path)
        .split('/')
        .map((each) => (each.includes('{') ? each.replace(PLACEHOLDER, '').length : SPELT_OUT));
    const own = scoresOf(plan.path);
    function isPreferred(path: string): boolean {
      const leads = scoresOf(path).map((score, at) => score - (own[at] ?? 0));
      return (leads.find(Boolean) ?? 0) > 0 || leads.reduce((sum, each) => sum + each) > SPELT_OUT / 2;
    }
    return this.#routes
      .filter(({ method, path }) => method === plan.method && isPreferred(path))
      .map(({ path }) => {
        const parts = bare(path).split(PLACEHOLDER);
        const source = parts.map((part, at) => (at % 2 === 0 ? part.replace(/[^\w/]/g, '\\$&') : '[^/]+')).join('');
        return { path, pattern: new RegExp(`^${source}$`, 'i') };
      });
  }
}
