import type { CatalogTool } from '../../catalog/entry.ts';
import type { JsonObject } from '../../contract/fields.ts';
import type { Principal } from '../../contract/principal.ts';
import type { Site } from '../../guards/sites.ts';
import { isToolError, ToolError } from '../../sdk/tool-error.ts';
import type { Ending } from '../ending.ts';
import { homePlace, workspacePlace } from '../places.ts';
import type { Replica, Runtime } from '../replica.ts';
import type { ParkedContext } from '../store/parked.ts';
import type { Home } from './home.ts';
import type { Found } from './homes.ts';

/** As much of a call as decides where it runs. */
interface Placed {
  tool: CatalogTool;
  args: Readonly<JsonObject>;
  principal: Principal;
  sessionId: string | null;
  replica: Pick<Replica, 'homes'>;
  runtime: Pick<Runtime, 'config' | 'sites'>;
  failed(error: unknown): Ending;
}

/** On which replica one call runs, and in which workspace or draft. */
export class Whereabouts {
  readonly #call: Placed;
  readonly #parked: Pick<ParkedContext, 'site'> | undefined;
  #found: Found;
  /** Set once one of its functions has run at its home. */
  #site: Site | undefined;

  constructor(call: Placed, parked: Pick<ParkedContext, 'site'> | undefined) {
    this.#call = call;
    this.#parked = parked;
  }

  /** Whether its tool works on the caller's draft. */
  get isInDraft(): boolean {
    const { reach = 'disk' } = this.#call.tool;
    return reach !== 'disk' && (this.#call.principal.drafts ?? this.#call.runtime.config.drafts.enabled);
  }

  /** Whether `locate` has anything to find. */
  get mayHaveHome(): boolean {
    return this.#call.tool.reach === 'commands' || this.isInDraft;
  }

  /** Present once `locate` has found it on this replica. */
  get home(): Home | undefined {
    return typeof this.#found === 'object' ? this.#found : undefined;
  }

  get hasHomeElsewhere(): boolean {
    return typeof this.#found === 'string';
  }

  /** Where its tool works. A call that is in a draft has none outside `visit`, so that it can never reach the real files. */
  get site(): Site {
    if (this.#site === undefined && this.isInDraft) throw new Error('the call has not entered its draft');
    return this.#site ?? this.#realSite;
  }

  /** Where it must run. Undefined if any replica will do. */
  get place(): string | undefined {
    return typeof this.#found === 'object' ? homePlace(this.#found.id) : (this.#found ?? this.workspacePlace);
  }

  /** Whether it was parked for another workspace, or with drafts on where they are now off, or the other way round. */
  get hasMoved(): boolean {
    return this.#parked !== undefined && this.#parked.site !== this.siteName;
  }

  /**
   * Finds the session's home, and makes one if the call needs that. Gives an ending if it cannot be had. With `abandons`, a
   * draft whose replica is gone is given up.
   */
  async locate(abandons = false): Promise<Ending | undefined> {
    if (!this.mayHaveHome) return undefined;
    const [isDraft, { sessionId, tool, args }] = [this.isInDraft, this.#call];
    try {
      this.#found = await this.#call.replica.homes.find({
        site: this.#realSite,
        principal: this.#call.principal.name,
        sessionId,
        isDraft,
        makes: isDraft || args.background === true,
        abandons,
      });
      return undefined;
    } catch (error) {
      if (!isToolError(error)) throw error;
      // This call is the way out, which it takes once it has been admitted.
      const isWayOut = !abandons && tool.reach === 'draft' && tool.name === 'discard_draft' && args.paths === undefined;
      return isWayOut ? undefined : this.#call.failed(error);
    }
  }

  /** Runs one of the tool's functions at the call's site. */
  visit<Value>(work: () => Promise<Value>): Promise<Value> {
    const [{ home }, { tool }] = [this, this.#call];
    if (home === undefined) return work();
    const isDue = this.#site === undefined && (tool.reach !== 'commands' || this.#call.args.network === true);
    // What the draft's own tools cost must follow the size of its changes, and not that of the workspace.
    const catchesUp = tool.reach === 'files' ? isDue && 'if changed' : (isDue || tool.reach === 'draft') && 'always';
    return this.#call.replica.homes.visit(home, catchesUp, (site) => {
      this.#site = site;
      return work();
    });
  }

  get #realSite(): Site {
    const [{ sites }, { workspace }] = [this.#call.runtime, this.#call.principal];
    if (workspace === undefined || sites.has(workspace)) return sites.of(workspace);
    throw new ToolError('The workspace that this call was made for is no longer configured.');
  }

  /** A call is parked with this. Its home may pass to another replica while it waits, and is found again at its claim. */
  get workspacePlace(): string | undefined {
    const { reach } = this.#call.tool;
    if (reach === undefined || (reach === 'context' && !this.isInDraft)) return undefined;
    return workspacePlace((reach === 'disk' ? this.#call.runtime.sites.main : this.#realSite).workspace.root);
  }

  /** Undefined for the server's own workspace, with no draft. */
  get siteName(): string | undefined {
    const { reach = 'disk' } = this.#call.tool;
    const own = reach === 'disk' ? undefined : this.#call.principal.workspace;
    return this.isInDraft ? `draft ${own ?? ''}` : own;
  }
}
