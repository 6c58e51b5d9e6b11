import type { CatalogTool } from '../catalog/entry.ts';
import type { ContentBlock } from '../contract/content.ts';
import type { JsonObject } from '../contract/fields.ts';
import { child } from '../schema/walk.ts';
import { head } from '../text/cut.ts';
import type { Changes } from './portable.ts';

/** How one provider is offered tools. */
export interface ToolFormat<Definition, Body> {
  /** Makes the function that defines each tool of one request. It gives nothing for a tool that is left out. */
  definer(isStrict: boolean): (tool: CatalogTool, changes: Changes) => Definition | undefined;
  body(definitions: Definition[]): Body;
  limit?: { provider: string; tools: number };
}

/** One call in a model's reply. Not yet checked. */
export interface Asked {
  id: unknown;
  name: unknown;
  arguments: unknown;
}

export interface Answered {
  id: string | null;
  name: string;
  output: string;
  isError: boolean;
  content: readonly ContentBlock[];
}

/** How one provider's models call tools, and are answered. */
export interface TurnFormat {
  /** Undefined if this is not such a reply. */
  callsIn(reply: unknown): Asked[] | undefined;
  /** The provider's own words, if they say that the reply was cut off or blocked. A bare message may not say. */
  whyUnfinished(reply: unknown): string | undefined;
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

/** The images that all the providers take. */
export function imagesOf({ content }: Answered): { mimeType: string; data: string }[] {
  return content.flatMap((block) =>
    block.type === 'image' && /^image\/(?:png|jpeg|gif|webp)$/.test(block.mimeType) ? block : [],
  );
}
