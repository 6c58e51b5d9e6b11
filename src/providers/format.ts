import type { CatalogTool } from '../catalog/entry.ts';
import type { JsonObject } from '../contract/fields.ts';
import { child } from '../base/values.ts';
import { head } from '../base/text/cut.ts';
import type { Image, ImageLimits } from './images.ts';
import type { Changes } from './portable.ts';

/** How one provider is offered tools. */
export interface ToolFormat<Definition, Body> {
  /** Makes the function that defines each tool of one request. It gives nothing for a tool that is left out. */
  definer(isStrict: boolean): (tool: CatalogTool, changes: Changes) => Definition | undefined;
  body(definitions: Definition[]): Body;
  limit?: { provider: string; tools: number };
}

/** What the answer to a call must know of it, beside its id and name. It is stored with the turn. */
export interface Form {
  /** OpenAI's custom tools, which take free text, have an answer of their own type. */
  isCustom?: true;
  /** The program of OpenAI's that made the call, which the answer names again. */
  caller?: JsonObject;
  /** Before Gemini 3, a model refuses an image inside a function's result. */
  isOlderModel?: true;
}

/** One call in a model's reply. Not yet checked. */
export interface Asked {
  id: unknown;
  name: unknown;
  arguments: unknown;
  form?: Form | undefined;
}

export interface Answered {
  id: string | null;
  name: string;
  output: string;
  isError: boolean;
  images: readonly Image[];
  form?: Form | undefined;
}

/** How one provider's models call tools, and are answered. */
export interface TurnFormat {
  /** Undefined if this is not such a reply. */
  callsIn(reply: unknown): Asked[] | undefined;
  /** The provider's own words, if they say that the reply was cut off or blocked. A bare message may not say. */
  whyUnfinished(reply: unknown): string | undefined;
  /** Absent if its results are text alone. */
  imageLimits?: ImageLimits;
  messages(answers: readonly Answered[]): JsonObject[];
}

/**
 * `name: value`, unless the field is absent or has one of the values that end a whole reply. Providers add new ways to stop, and
 * one that is not known here must not run half of a call.
 */
export function unlessWhole(owner: unknown, name: string, whole: readonly unknown[]): string | undefined {
  const value = child(owner, name);
  const isWhole = value === undefined || whole.includes(typeof value === 'string' ? value.toLowerCase() : value);
  return isWhole ? undefined : `${name}: ${head(JSON.stringify(value), 80)}`;
}

/** The calls among a reply's items that no later item answers. A reply may hold earlier steps, and those must not run again. */
export function unanswered(items: readonly unknown[], isCall: (item: unknown) => boolean, idName: string): unknown[] {
  const answered = new Set<unknown>();
  const open = items.toReversed().filter((item) => {
    if (/_(?:output|result)$/.test(String(child(item, 'type')))) answered.add(child(item, 'call_id') ?? null);
    return isCall(item) && !answered.has(child(item, idName));
  });
  return open.reverse();
}
