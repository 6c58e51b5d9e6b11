import { head } from '../../base/text/cut.ts';
import { messageOf } from '../../contract/errors.ts';
import { storable } from '../../contract/visible.ts';
import type { CatchUp, Draft } from '../../guards/draft/draft.ts';
import type { Background } from '../../guards/process/background.ts';
import { Namespaces } from '../../guards/process/namespaces.ts';
import type { Site } from '../../guards/sites.ts';
import { ToolError } from '../../sdk/tool-error.ts';
import type { HomeFacts } from './rows.ts';

/** What one session has on this replica: its background commands with their loopback, and perhaps a draft. */
export class Home {
  readonly id: string;
  /** The real workspace. */
  readonly site: Site;
  readonly background: Background;
  readonly draft: Draft | undefined;
  usedAt: number;
  /** Whether its row says that the draft may have changes, which keeps a replica without its files from taking it over. */
  isRowWary = false;
  /** The ids of the background commands that its row lists. */
  listedCommands = '';
  #visitors = 0;
  #isClosed = false;
  #joined: Promise<Site> | undefined;

  constructor(id: string, site: Site, background: Background, draft: Draft | undefined, usedAt: number) {
    this.id = id;
    this.site = site;
    this.background = background;
    this.draft = draft;
    this.usedAt = usedAt;
  }

  get isBusy(): boolean {
    return this.#visitors > 0 || this.background.running.length > 0;
  }

  get hasVisitors(): boolean {
    return this.#visitors > 0;
  }

  get isClosed(): boolean {
    return this.#isClosed;
  }

  facts(scrub: (text: string) => string): HomeFacts {
    const { id, draft, background, usedAt } = this;
    const count = draft?.count ?? null;
    // A call that is under way may be making the first change.
    const changes = !draft ? 0 : count === 0 && this.isBusy ? null : count;
    return {
      id,
      used_at: new Date(usedAt),
      changes,
      bytes: draft?.size.bytes ?? 0,
      processes: background.running.length,
      commands: background.running.map((each) => ({
        id: each.id,
        command: storable(head(scrub(each.command), 2000)),
        started_at: each.startedAt.toISOString(),
      })),
    };
  }

  get commandIds(): string {
    return this.background.running.map(({ id }) => id).join();
  }

  /** Runs one of a call's functions here. `before` is awaited once the home can no longer be closed for being idle. */
  async visit<Value>(
    catchesUp: CatchUp,
    before: () => Promise<void>,
    work: (site: Site) => Promise<Value>,
  ): Promise<Value> {
    this.#visitors++;
    try {
      await before();
      return await (this.draft ? this.draft.visit(catchesUp, work) : work(await this.#join()));
    } finally {
      this.#visitors--;
      this.usedAt = Date.now();
    }
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.background.stopAll('It was stopped with the server.');
    await this.draft?.close();
    await (await this.#joined?.catch(() => undefined))?.surroundings?.namespaces.close();
  }

  /** With no sandbox, commands have the machine's own loopback. */
  async #join(): Promise<Site> {
    const { site } = this;
    if (site.processes.whyUnconfined !== undefined) return site;
    const open = async (): Promise<Site> => ({
      ...site,
      surroundings: { namespaces: await Namespaces.open(site.processes.namespacePrograms()) },
    });
    const joining = (this.#joined ??= open());
    const joined = await joining.catch((error: unknown) => {
      this.#joined = undefined;
      throw new ToolError(`Nothing ran: the session's network could not be made (${messageOf(error)}). Tell the user.`);
    });
    if (joined.surroundings?.namespaces.isOpen) return joined;
    if (this.#joined === joining) this.#joined = undefined;
    return this.#join();
  }
}
