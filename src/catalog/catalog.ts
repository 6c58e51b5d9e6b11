import { LRUCache } from 'lru-cache';
import type { Principal } from '../contract/principal.ts';
import type { Preset } from '../contract/risk.ts';
import { compileSelectors, type Selectable, type UnlistedTools } from '../sdk/selector.ts';
import type { CatalogTool } from './entry.ts';
import { Selection, type Shelf } from './selection.ts';

export const WAIT_TOOL = 'wait_for_call';
export const READ_TOOL = 'read_result';

/** An upstream server whose tools are not known, or cannot be used. */
export interface AbsentServer extends UnlistedTools {
  why(): string;
}

export interface CatalogOptions {
  /** The first to claim a name keeps it. */
  tools: readonly CatalogTool[];
  absent: readonly AbsentServer[];
  /** Selectors for what the server offers at all. */
  offered: readonly string[];
  /** Whether a caller has drafts unless its key says, and whether any caller has. */
  drafts: Record<'usually' | 'ever', boolean>;
  /** Whether policy could hold a call to the tool. */
  mayHold: (tool: CatalogTool, preset: Preset | undefined) => boolean;
}

const EVERY_TOOL: readonly string[] = ['*'];

/** Every tool of one runtime, and each caller's share of them. */
export class Catalog {
  /** It includes those that the server does not offer, which a selector may still name. */
  readonly declared: readonly CatalogTool[];
  readonly absent: readonly AbsentServer[];
  /** Whatever anyone could call. */
  readonly all: Selection;
  /** The tools that are left out because an earlier one has their name. */
  readonly clashes: { tool: CatalogTool; fault: string }[] = [];
  /** Whether any tool takes a secret argument. An upstream server's tools never do. */
  readonly hasSecrets: boolean;
  readonly hasMasks: boolean;
  readonly #options: CatalogOptions;
  readonly #isOffered: (tool: Selectable) => boolean;
  readonly #shelf: Shelf;
  readonly #selections = new WeakMap<readonly string[], Map<string | undefined, Selection>>();
  readonly #alike = new LRUCache<string, Selection>({ max: 100 });

  constructor(options: CatalogOptions) {
    this.#options = options;
    this.declared = options.tools;
    this.absent = options.absent;
    this.hasSecrets = options.tools.some((tool) => tool.arguments.hasSecrets);
    this.hasMasks = options.tools.some((tool) => tool.mask);
    this.#isOffered = compileSelectors(options.offered);
    this.#shelf = this.#arrange();
    this.all = new Selection(this.#shelf, () => true);
  }

  /** All that a selector may name. */
  get selectable(): readonly (CatalogTool | AbsentServer)[] {
    return [...this.declared, ...this.absent];
  }

  /** The tool that a stored call was made for. Undefined if it has changed or gone since. */
  findSame(name: string, fingerprint: string): CatalogTool | undefined {
    const tool = this.all.find(name);
    return tool?.fingerprints.includes(fingerprint) ? tool : undefined;
  }

  selectionOf({
    tools: selectors = EVERY_TOOL,
    preset,
    drafts = this.#options.drafts.usually,
  }: Pick<Principal, 'preset' | 'drafts'> & { tools?: readonly string[] }): Selection {
    const byPreset = this.#selections.get(selectors) ?? new Map<string | undefined, Selection>();
    const manner = drafts ? `${preset} drafts` : preset;
    let selection = byPreset.get(manner);
    if (selection === undefined) {
      // A host application states its principals anew for each request.
      const key = JSON.stringify([selectors, manner]);
      selection = this.#alike.get(key) ?? this.#select(selectors, preset, drafts);
      this.#alike.set(key, selection);
      this.#selections.set(selectors, byPreset.set(manner, selection));
    }
    return selection;
  }

  /** A caller with any tool also gets `read_result`, and one whose calls can be held gets `wait_for_call`, unless it excludes them. */
  #select(selectors: readonly string[], preset: Preset | undefined, drafts: boolean): Selection {
    const shelf = this.#shelf;
    const isOwn = selectors === EVERY_TOOL ? (): boolean => true : compileSelectors(selectors);
    const needs = ({ executor, follows }: CatalogTool): boolean =>
      shelf.tools.some((tool) => {
        if (follows) return follows(tool) && isOwn(tool);
        return !tool.isCompanion && has(tool) && (executor.kind !== 'wait' || this.#options.mayHold(tool, preset));
      });
    const companions = new Map<CatalogTool, boolean>();
    const has = (tool: CatalogTool): boolean => {
      if (tool.reach === 'draft' && !drafts) return false;
      if (!tool.isCompanion && !tool.follows) return isOwn(tool);
      const isHad =
        companions.get(tool) ??
        ((isOwn(tool) && this.#isOffered(tool)) || (!isExcluded(tool, selectors) && needs(tool)));
      companions.set(tool, isHad);
      return isHad;
    };
    return new Selection(shelf, has, isOwn);
  }

  /** Names clash only among what is offered, so leaving a built-in tool out frees its name. */
  #arrange(): Shelf {
    const byName = new Map<string, CatalogTool>();
    const { offered, drafts } = this.#options;
    const isLed = ({ follows }: CatalogTool): boolean =>
      follows !== undefined && this.declared.some((tool) => follows(tool) && this.#isOffered(tool));
    for (const tool of this.declared) {
      if (tool.reach === 'draft' && !drafts.ever) continue;
      if (tool.isCompanion || isLed(tool) ? isExcluded(tool, offered) : !this.#isOffered(tool)) continue;
      for (const name of [tool.name, ...tool.aliases]) {
        const holder = byName.get(name);
        if (holder === undefined) byName.set(name, tool);
        else
          this.clashes.push({ tool, fault: `${tool.origin}: the name "${name}" is already taken in ${holder.origin}` });
      }
    }
    return {
      tools: [...new Set(byName.values())].sort((a, b) => (a.name < b.name ? -1 : 1)),
      find: (name) => byName.get(name),
      absent: this.absent,
      isOffered: this.#isOffered,
    };
  }
}

function isExcluded(tool: CatalogTool, selectors: readonly string[]): boolean {
  return !compileSelectors(['*', ...selectors])(tool);
}
