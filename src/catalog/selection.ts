import type { Selectable } from '../sdk/selector.ts';
import type { AbsentServer } from './catalog.ts';
import type { ToolFilter } from '../contract/catalog.ts';
import { quote } from '../base/text/cut.ts';
import { suggest } from '../base/text/suggest.ts';
import { type CatalogTool, instructionsFor, whyUnavailable } from './entry.ts';

/** The tools that a server offers at one moment. */
export interface Shelf {
  /** Sorted by name. */
  tools: readonly CatalogTool[];
  find(name: string): CatalogTool | undefined;
  /** The longest name first. */
  absent: readonly AbsentServer[];
  isOffered(tool: Selectable): boolean;
}

/** The tools that one caller has. Nothing it says depends on a tool outside it. */
export class Selection {
  readonly #shelf: Shelf;
  readonly #includes: (tool: CatalogTool) => boolean;
  readonly #selects: (tool: Selectable) => boolean;
  #overMcp: Selection | undefined;
  #instructions: string | undefined;
  #groups: Map<string, CatalogTool[]> | undefined;
  #index: Promise<(query: string) => CatalogTool[]> | undefined;

  /** `selects` is asked about the tools of absent servers, of which only the names are known. */
  constructor(shelf: Shelf, includes: (tool: CatalogTool) => boolean, selects = (_tool: Selectable): boolean => true) {
    this.#selects = selects;
    this.#shelf = shelf;
    this.#includes = includes;
  }

  /** Less the tools that are declared with `mcp: false`. */
  get overMcp(): Selection {
    this.#overMcp ??= new Selection(
      this.#shelf,
      (tool) => tool.definition.mcp !== false && this.#includes(tool),
      this.#selects,
    );
    return this.#overMcp;
  }

  /** What upstream servers say about using these tools. */
  get instructions(): string | undefined {
    return (this.#instructions ??= instructionsFor(this.#under('')) ?? '') || undefined;
  }

  /** By name or alias, whether available or not. */
  find(name: string): CatalogTool | undefined {
    const tool = this.#shelf.find(name);
    return tool !== undefined && this.#includes(tool) ? tool : undefined;
  }

  /** The available ones, by name. */
  list(filter: ToolFilter = {}): CatalogTool[] {
    return this.#under(filter.category ?? '').filter((tool) => fits(tool, filter));
  }

  unavailable(): { name: string; category: string; reason: string }[] {
    return this.#under('').flatMap((tool) => {
      const reason = whyUnavailable(tool);
      return reason === undefined ? [] : { name: tool.name, category: tool.category, reason };
    });
  }

  hasGroup(category: string): boolean {
    return category !== '' && this.#under(category).some((tool) => whyUnavailable(tool) === undefined);
  }

  /** The available ones that match, best first. */
  async search(query: string, filter: ToolFilter = {}): Promise<CatalogTool[]> {
    this.#index ??= import('./search.ts').then(({ indexOf }) => indexOf(this.#under('')));
    return (await this.#index)(query).filter((tool) => fits(tool, filter));
  }

  /** The tools of a category and its descendants, whether available or not. */
  #under(category: string): readonly CatalogTool[] {
    if (this.#groups === undefined) {
      this.#groups = new Map();
      for (const tool of this.#shelf.tools.filter(this.#includes)) {
        const names = tool.category.split('.');
        for (let depth = 0; depth <= names.length; depth++) {
          const path = names.slice(0, depth).join('.');
          const members = this.#groups.get(path) ?? [];
          if (members.push(tool) === 1) this.#groups.set(path, members);
        }
      }
    }
    return this.#groups.get(category) ?? [];
  }

  categories(): string[] {
    return [...new Set(this.list().map((tool) => tool.category))].sort();
  }

  /** Undefined unless the name could be that of one of the caller's tools, on an upstream server that is absent. */
  explainAbsent(name: string): string | undefined {
    const server = this.#shelf.absent.find(({ category }) => name.startsWith(`${category}_`));
    if (server === undefined || !/^[\w-]{1,64}$/.test(name)) return undefined;
    const tool = { name, category: server.category, aliases: [] };
    const isOwn = this.#shelf.isOffered(tool) && this.#selects(tool);
    return isOwn ? `The tool ${name} is unavailable: ${server.why()}` : undefined;
  }

  explainUnknown(name: string): string {
    const names = this.list().map((tool) => tool.name);
    return `There is no tool named ${quote(name)}${suggest(name, names) || '. Use one from the list of tools.'}`;
  }
}

function fits(tool: CatalogTool, { category, tag }: ToolFilter): boolean {
  return (
    (category === undefined || `${tool.category}.`.startsWith(`${category}.`)) &&
    (tag === undefined || tool.definition.tags?.includes(tag) === true) &&
    whyUnavailable(tool) === undefined
  );
}
