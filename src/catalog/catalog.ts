import { LRUCache } from 'lru-cache';
import { refuseToStart } from '../contract/errors.ts';
import type { Principal } from '../contract/principal.ts';
import type { Preset } from '../contract/risk.ts';
import { compileSelectors } from '../sdk/selector.ts';
import type { CatalogTool } from './entry.ts';
import { Selection, type Shelf } from './selection.ts';

export const WAIT_TOOL = 'wait_for_call';
export const READ_TOOL = 'read_result';

export interface CatalogOptions {
  /** The tools that are there for as long as the server is. */
  own: readonly CatalogTool[];
  /** Selectors for what the server offers at all. */
  offered: readonly string[];
  /** Whether policy could hold a call to the tool. */
  mayHold: (tool: CatalogTool, preset: Preset | undefined) => boolean;
}

const EVERY_TOOL: readonly string[] = ['*'];

/** Every tool, and each caller's share of them. Upstream servers' tools come and go. */
export class Catalog {
  readonly #options: CatalogOptions;
  readonly #isOffered: (tool: CatalogTool) => boolean;
  #foreign: readonly CatalogTool[] = [];
  #shelf: Shelf;
  #selections = new WeakMap<readonly string[], Map<Preset | undefined, Selection>>();
  readonly #alike = new LRUCache<string, Selection>({ max: 100 });
  /** Whatever anyone could call. */
  all: Selection;
  /** Whether any tool takes a secret argument. An upstream server's tools never do. */
  readonly hasSecrets: boolean;

  constructor(options: CatalogOptions) {
    this.#options = options;
    this.hasSecrets = options.own.some((tool) => tool.arguments.hasSecrets);
    this.#isOffered = compileSelectors(options.offered);
    const { shelf, clashes } = this.#arrange();
    if (clashes.length > 0) throw refuseToStart('The list of tools has faults', clashes);
    this.#shelf = shelf;
    this.all = new Selection(shelf, () => true);
  }

  /** Also those that the server does not offer, which a selector may still name. */
  get declared(): readonly CatalogTool[] {
    return [...this.#options.own, ...this.#foreign];
  }

  /** Takes these in place of the upstream tools before. The first to claim a name keeps it. Gives the clashes. */
  adopt(foreign: readonly CatalogTool[]): string[] {
    this.#foreign = foreign;
    const { shelf, clashes } = this.#arrange();
    this.#shelf = shelf;
    this.#selections = new WeakMap();
    this.#alike.clear();
    this.all = new Selection(shelf, () => true);
    return clashes;
  }

  selectionOf({
    tools: selectors = EVERY_TOOL,
    preset,
  }: Pick<Principal, 'preset'> & { tools?: readonly string[] }): Selection {
    const byPreset = this.#selections.get(selectors) ?? new Map<Preset | undefined, Selection>();
    let selection = byPreset.get(preset);
    if (selection === undefined) {
      // A host application states its principals anew for each request.
      const key = JSON.stringify([selectors, preset]);
      selection = this.#alike.get(key) ?? this.#select(selectors, preset);
      this.#alike.set(key, selection);
      this.#selections.set(selectors, byPreset.set(preset, selection));
    }
    return selection;
  }

  /** Without naming them, a caller with any tool gets the one that reads on, and one whose calls can be held the one that waits. */
  #select(selectors: readonly string[], preset: Preset | undefined): Selection {
    const shelf = this.#shelf;
    const isOwn = selectors === EVERY_TOOL ? (): boolean => true : compileSelectors(selectors);
    const needs = (companion: CatalogTool): boolean =>
      shelf.tools.some(
        (tool) => !tool.isCompanion && isOwn(tool) && (!companion.waits || this.#options.mayHold(tool, preset)),
      );
    const companions = new Map<CatalogTool, boolean>();
    return new Selection(shelf, (tool) => {
      if (!tool.isCompanion) return isOwn(tool);
      const has =
        companions.get(tool) ??
        ((isOwn(tool) && this.#isOffered(tool)) || (!isExcluded(tool, selectors) && needs(tool)));
      companions.set(tool, has);
      return has;
    });
  }

  /** Names clash only among what is offered, so leaving a built-in tool out frees its name. */
  #arrange(): { shelf: Shelf; clashes: string[] } {
    const byName = new Map<string, CatalogTool>();
    const clashes: string[] = [];
    const offered = this.declared.filter((tool) =>
      tool.isCompanion ? !isExcluded(tool, this.#options.offered) : this.#isOffered(tool),
    );
    for (const tool of offered.filter(({ unlisted }) => !unlisted)) {
      for (const name of [tool.name, ...tool.aliases]) {
        const holder = byName.get(name);
        if (holder === undefined) byName.set(name, tool);
        else clashes.push(`${tool.origin}: the name "${name}" is already taken in ${holder.origin}`);
      }
    }
    const tools = [...new Set(byName.values())].sort((a, b) => (a.name < b.name ? -1 : 1));
    const standIn = (name: string): CatalogTool | undefined => {
      const source = offered.find(({ unlisted, category }) => unlisted && name.startsWith(`${category}_`));
      const tool =
        source && /^[\w-]{1,64}$/.test(name) ? { ...source, name, unlisted: false, isStandIn: true } : undefined;
      return tool && this.#isOffered(tool) ? tool : undefined;
    };
    return { shelf: { tools, find: (name) => byName.get(name) ?? standIn(name) }, clashes };
  }
}

function isExcluded(tool: CatalogTool, selectors: readonly string[]): boolean {
  return !compileSelectors(['*', ...selectors])(tool);
}
