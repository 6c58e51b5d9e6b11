import { hash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { type CatalogTool, instructionsFor } from '../catalog/entry.ts';
import { groupsOf, topOf } from '../catalog/hierarchy.ts';
import type { Selection } from '../catalog/selection.ts';
import { type Schemas, type ToolFilter, VIEWS, type View } from '../contract/catalog.ts';
import { messageOf, RequestError } from '../contract/errors.ts';
import { quote } from '../base/text/cut.ts';
import { anthropicTools } from './anthropic.ts';
import type { ToolFormat } from './format.ts';
import { geminiTools, interactionsTools } from './gemini.ts';
import { mcpTools } from './mcp.ts';
import { openAiTools, responsesTools } from './openai.ts';
import type { Changes } from './portable.ts';

export const TOOL_FORMATS: { [Name in keyof Schemas]: ToolFormat<object, Omit<Schemas[Name], 'warnings'>> } = {
  openai: openAiTools,
  'openai-responses': responsesTools,
  anthropic: anthropicTools,
  gemini: geminiTools,
  'gemini-interactions': interactionsTools,
  mcp: mcpTools,
};

export interface SchemaFilter extends ToolFilter {
  /** Only the tools with these names. */
  tools?: readonly string[];
  /** For OpenAI and Anthropic. */
  strict?: boolean;
  /** `hierarchical` offers one tool for each top category. */
  view?: View | undefined;
}

export interface Exported {
  json: string;
  etag: string;
}

const CACHE_CHARACTERS = 32 * 1024 * 1024;

/** Writes a caller's tools for a provider. Which tools those are is asked each time, and the writing is cached. */
export class Exporter {
  readonly #cache = new LRUCache<string, Exported>({
    maxSize: CACHE_CHARACTERS,
    sizeCalculation: ({ json }) => json.length,
  });
  readonly #ids = new WeakMap<CatalogTool, number>();
  #nextId = 0;

  export(
    format: keyof Schemas,
    selection: Selection,
    { tools: names, strict = false, view = 'flat', ...filter }: SchemaFilter,
  ): Exported {
    if (!Object.hasOwn(TOOL_FORMATS, format)) {
      throw new RequestError(
        'invalid_request',
        `Unknown format ${quote(format)}. Use one of ${Object.keys(TOOL_FORMATS).join(', ')}.`,
      );
    }
    if (!VIEWS.includes(view))
      throw new RequestError('invalid_request', `Unknown view ${quote(view)}. Use ${VIEWS.join(' or ')}.`);
    const listed = new Set(selection.list(filter));
    const asked = new Set(names?.map((name) => selection.find(name)) ?? listed);
    const tools = [...listed].filter((tool) => asked.has(tool));
    const warnings = (names ?? []).flatMap((name) => {
      const tool = selection.find(name);
      if (tool === undefined && !selection.explainAbsent(name)) return selection.explainUnknown(name);
      return tool && listed.has(tool) ? [] : `${name} is left out: it is unavailable, or fits no other filter.`;
    });
    if (strict && (format.startsWith('gemini') || format === 'mcp'))
      warnings.push(`The ${format} format has no strict form, so strict is ignored.`);

    const visible = format === 'mcp' ? selection.overMcp : selection;
    const clashes = view === 'flat' ? [] : [...new Set(tools.map(topOf))].filter((name) => visible.find(name));
    const key = hash(
      'sha256',
      JSON.stringify([format, strict, view, clashes, tools.map((tool) => this.#idOf(tool)), warnings]),
    );
    let exported = this.#cache.get(key);
    if (exported === undefined) {
      const offered =
        view === 'flat'
          ? tools
          : groupsOf(
              visible,
              tools.filter(({ name }) => visible.find(name)),
              warnings,
            );
      const json = JSON.stringify({
        ...write(TOOL_FORMATS[format], offered, strict, warnings),
        instructions: instructionsFor(tools),
      });
      exported = { json, etag: `"${hash('sha256', json, 'base64url')}"` };
      this.#cache.set(key, exported);
    }
    return exported;
  }

  #idOf(tool: CatalogTool): number {
    const id = this.#ids.get(tool) ?? this.#nextId++;
    this.#ids.set(tool, id);
    return id;
  }
}

function write(
  format: ToolFormat<object, object>,
  tools: readonly CatalogTool[],
  isStrict: boolean,
  others: readonly string[],
): object {
  const [define, warnings] = [format.definer(isStrict), [...others]];
  const definitions = tools.flatMap((tool) => {
    const changes: Changes = new Set();
    try {
      const definition = define(tool, changes);
      warnings.push(...[...changes].map((change) => `${tool.name} ${change}.`));
      return definition ?? [];
    } catch (error) {
      // One bad tool would fail the provider's whole request.
      warnings.push(`${tool.name} is left out: its schema cannot be written in this format (${messageOf(error)}).`);
      return [];
    }
  });
  const { limit } = format;
  if (limit && definitions.length > limit.tools) {
    warnings.push(
      `These are ${definitions.length} tools, and ${limit.provider} accepts at most ${limit.tools}. Narrow the list with tools=, category= or tag=, or use view=hierarchical.`,
    );
  }
  return { ...format.body(definitions), warnings };
}
