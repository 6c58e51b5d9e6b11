import { hash, randomUUID } from 'node:crypto';
import { linkSync, mkdirSync, readdirSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import type { Logger } from 'pino';
import { Loop } from '../../base/timing/loop.ts';
import { Queue, Queues } from '../../base/timing/queue.ts';
import type { Database } from '../../db/database.ts';
import { type CatchUp, Draft } from '../../guards/draft/draft.ts';
import { DraftFolder, type DraftOwner } from '../../guards/draft/folder.ts';
import { Journal, JOURNALS } from '../../guards/draft/journal.ts';
import type { DraftSettings } from '../../guards/draft/settings.ts';
import { Background, type Census } from '../../guards/process/background.ts';
import { toRaw } from '../../guards/process/scan.ts';
import type { ShellSettings } from '../../guards/process/settings.ts';
import type { Site, Sites } from '../../guards/sites.ts';
import { explainFileError } from '../../guards/workspace/errors.ts';
import { statOf } from '../../guards/workspace/paths.ts';
import { ToolError } from '../../sdk/tool-error.ts';
import { homePlace, type Places, workspacePlace } from '../places.ts';
import type { CallSettings } from '../settings.ts';
import { Home } from './home.ts';
import {
  deleteHomeIfHeld,
  expireHome,
  forgetExpiredHome,
  type Holder,
  readHome,
  renewHomesIfHeld,
  takeHomeIfFree,
} from './rows.ts';

export interface HomesParts {
  db: Database;
  log: Logger;
  places: Places;
  sites: Sites;
  /** Masks the known secrets in a command before it is stored. */
  scrub: (text: string) => string;
  /** The folder of the drafts. */
  store: string;
  settings: { calls: CallSettings; drafts: DraftSettings; shell: ShellSettings; database: { url?: string } };
}

/** A session, and what its call wants of a home. */
export interface Seeker {
  site: Site;
  principal: string;
  sessionId: string | null;
  isDraft: boolean;
  /** Whether to make one if there is none. */
  makes: boolean;
  /** Whether to give up a draft whose replica is gone, and start another. */
  abandons: boolean;
}

/** A home here, or the place of one on another replica. Undefined if the session has none yet. */
export type Found = Home | string | undefined;

/** How long a home that nobody uses keeps its process, and the output of its commands. */
const RESTING_MS = 10 * 60_000;
const TENDING_SECONDS = 1;
const ID = /^[\da-f]{32}$/;

/** The homes of this replica. A row of `homes` tells the others where each one is. */
export class Homes {
  readonly #parts: HomesParts;
  readonly #all = new Map<string, Home>();
  /** What is being opened or removed, by the home's id. */
  readonly #changing = new Queues<string>();
  readonly #writes = new Queue();
  readonly #census: Census = new Set();
  readonly #closing = new AbortController();
  readonly #holder = randomUUID();
  readonly #loops: Loop[];
  #storeId: string | undefined;

  static async start(parts: HomesParts): Promise<Homes> {
    const homes = new Homes(parts);
    await homes.#adopt();
    return homes;
  }

  private constructor(parts: HomesParts) {
    const { log, settings } = parts;
    this.#parts = parts;
    // Counting a large draft's changes takes a while, and must not hold up the leases.
    this.#loops = [
      new Loop('Holding drafts', settings.calls.lease_seconds / 6, log, () => this.#renew().then(() => this.#adopt())),
      new Loop('Tending drafts', TENDING_SECONDS, log, () => this.#tend()),
    ];
  }

  /** Throws a `ToolError` if the session's draft cannot be had. */
  async find(seeker: Seeker): Promise<Found> {
    const { site, principal, sessionId, isDraft } = seeker;
    const owner = { workspace: site.workspace.root, principal, session_id: sessionId };
    const id = hash('sha256', JSON.stringify([owner, isDraft])).slice(0, 32);
    const own = this.#all.get(id);
    if (own && this.#parts.places.has(homePlace(id))) return own;
    if (!seeker.makes && !this.#parts.db.shared) return undefined;
    return this.#changing.add(id, () => this.#find(id, owner, seeker));
  }

  /** Runs one of a call's functions at its home. */
  visit<Value>(home: Home, catchesUp: CatchUp, work: (site: Site) => Promise<Value>): Promise<Value> {
    // No change is made before the row says that there may be some.
    const warn = async (): Promise<void> => {
      if (home.draft && !home.isRowWary) await this.publish(home);
      if (home.isClosed)
        throw new ToolError("Nothing ran: the session's draft or commands were just closed. Try again.");
    };
    return home.visit(catchesUp, warn, work);
  }

  /** The home with this id, if this replica has it. */
  here(id: string): Home | undefined {
    return this.#all.get(id);
  }

  /** Brings a home's row up to date now. */
  publish(home: Home): Promise<void> {
    return this.#writes.add(() => this.#write([home]));
  }

  /** Sets a draft aside for an admin. False if a call is running in it. */
  closeFor(home: Home, admin: string): Promise<boolean> {
    return this.#changing.add(home.id, async () => {
      if (home.hasVisitors) return false;
      await this.#remove(home, admin);
      return true;
    });
  }

  /** Ends the background commands. The drafts stay, for the next start. */
  async stop(): Promise<void> {
    const all = [...this.#all.values()];
    this.#closing.abort(new Error('the server is stopping'));
    await Promise.all(this.#loops.map((loop) => loop.stop()));
    await Promise.all(all.map((home) => this.#close(home)));
    for (const { draft } of all) draft?.folder.release();
    const facts = all.map((home) => home.facts(this.#parts.scrub));
    if (facts.length > 0) await renewHomesIfHeld(this.#parts.db, facts, this.#holder, 0).catch(() => {});
  }

  get #me(): Holder {
    const { lease_seconds: seconds } = this.#parts.settings.calls;
    return { holder: this.#holder, store: this.#storeId ?? '', host: hostname(), lease_seconds: seconds };
  }

  async #find(id: string, owner: DraftOwner, seeker: Seeker): Promise<Found> {
    const { db, places } = this.#parts;
    const { site, isDraft, makes, abandons } = seeker;
    const hasWorkspace = places.has(workspacePlace(owner.workspace));
    const own = this.#all.get(id);
    if (own && hasWorkspace) await this.publish(own);
    if (own && places.has(homePlace(id))) return own;
    const row = await readHome(db, id);
    if (row?.set_aside_in) {
      await forgetExpiredHome(db, id);
      const why =
        row.closed_by === null
          ? 'was not used for too long (drafts.idle_seconds, drafts.max), so it was closed with changes that were never applied'
          : 'was closed by an administrator, and what it had not applied is gone from it';
      throw new ToolError(
        `Nothing ran. This session's draft ${why}. Tell the user, who can find its files through the audit log. The next call starts a new draft.`,
      );
    }
    const isInMyStore = isDraft && row?.store === this.#openStore();
    if (row?.is_held && !(isInMyStore && hasWorkspace)) return homePlace(id);
    if (!hasWorkspace || !makes) return undefined;
    if (row && !isInMyStore && row.changes !== 0 && !abandons) {
      throw new ToolError(
        `Nothing ran. This session's draft is on the replica ${row.host}, which is not running, or no longer has the ` +
          'workspace. Tell the user. To give its changes up and start again, call discard_draft with no paths.',
      );
    }
    if (isDraft && !statOf(join(this.#parts.store, id))) await this.#makeRoom();
    return (await this.#open(id, owner, site, isDraft, abandons)) ?? homePlace(id);
  }

  /** Undefined if another replica has it. */
  async #open(
    id: string,
    owner: DraftOwner,
    site: Site,
    isDraft: boolean,
    abandons: boolean,
  ): Promise<Home | undefined> {
    const { db, log, places, store, settings } = this.#parts;
    let folder: DraftFolder | undefined;
    try {
      if (isDraft) this.#openStore();
      folder = isDraft ? DraftFolder.take(join(realpathSync(store), id), owner) : undefined;
    } catch (error) {
      throw explainFileError(error, 'the draft');
    }
    if (isDraft && folder === undefined) return undefined;
    // Its last holder may have just died in the middle of an apply.
    if (isDraft) await Journal.settleAll(join(store, JOURNALS), log);
    const askedAt = performance.now();
    const isTaken = await takeHomeIfFree(db, { id, is_draft: isDraft, ...owner, ...this.#me }, abandons).catch(
      (error: unknown) => {
        folder?.release();
        throw error;
      },
    );
    const background = new Background(site.processes, settings.shell, this.#census);
    const draft = folder && new Draft(folder, site, background, settings.drafts);
    const home = new Home(id, site, background, draft, folder?.usedAt ?? Date.now());
    if (!isTaken) {
      await draft?.takeStock().catch(() => {});
      await this.#remove(home);
      return undefined;
    }
    this.#all.set(id, home);
    places.hold(homePlace(id), askedAt);
    return home;
  }

  /** Gives the id of the drafts' folder, which every replica with that folder reads alike. */
  #openStore(): string {
    if (this.#storeId !== undefined) return this.#storeId;
    const [file, fresh] = [join(this.#parts.store, 'id'), join(this.#parts.store, `id.${this.#holder}`)];
    if (!statOf(file)) {
      mkdirSync(this.#parts.store, { recursive: true, mode: 0o700 });
      writeFileSync(fresh, randomUUID(), { flush: true });
      try {
        linkSync(fresh, file);
      } catch {
        // Another replica has just made it.
      }
      rmSync(fresh);
    }
    return (this.#storeId = readFileSync(file, 'utf8'));
  }

  /** Takes over the drafts of this store that no process has, as after a restart, and settles their applies. */
  async #adopt(): Promise<void> {
    const { store, sites, places, log } = this.#parts;
    if (!statOf(store)) return;
    await Journal.settleAll(join(store, JOURNALS), log);
    // A database in memory could keep no record of what becomes of them. They still open when their sessions call.
    if (this.#parts.settings.database.url === 'memory') return;
    for (const id of readdirSync(store).filter((name) => ID.test(name) && !this.#all.has(name))) {
      const owner = DraftFolder.ownerOf(join(store, id));
      const site = owner && sites.withRoot(owner.workspace);
      if (!owner || !site || !places.has(workspacePlace(owner.workspace))) continue;
      await this.#changing.add(id, async () => {
        if (!this.#all.has(id) && statOf(join(store, id))) await this.#open(id, owner, site, true, false);
      });
    }
  }

  /** A home counts only while this replica has its workspace. */
  #renew(): Promise<void> {
    const isHere = ({ site }: Home): boolean => this.#parts.places.has(workspacePlace(site.workspace.root));
    return this.#writes.add(() => this.#write([...this.#all.values()].filter(isHere)));
  }

  /** Renews their leases. These writes take turns, so that an older count cannot land after a newer one. */
  async #write(homes: readonly Home[]): Promise<void> {
    const { db, places, log, settings } = this.#parts;
    if (homes.length === 0) return;
    const [facts, askedAt] = [homes.map((home) => home.facts(this.#parts.scrub)), performance.now()];
    for (const [at, home] of homes.entries()) if (facts[at]?.changes === 0) home.isRowWary = false;
    for (const home of homes) home.listedCommands = home.commandIds;
    const held = new Set(await renewHomesIfHeld(db, facts, this.#holder, settings.calls.lease_seconds));
    for (const [at, home] of homes.entries()) {
      if (home.isClosed) continue;
      home.isRowWary = facts[at]?.changes !== 0;
      if (held.has(home.id)) places.hold(homePlace(home.id), askedAt);
      else this.#remove(home).catch((err: unknown) => log.error({ err }, 'A draft that has moved could not be closed'));
    }
  }

  async #tend(): Promise<void> {
    const { settings, log } = this.#parts;
    for (const home of this.#all.values()) {
      const { id, draft, background, site } = home;
      try {
        if (background.running.length > 0) home.usedAt = Date.now();
        if (home.commandIds !== home.listedCommands) await this.publish(home);
        await background.stopExposed(toRaw(site.workspace.root), this.#closing.signal);
        // An agent's calls come in bursts, and counting waits for the end of one.
        if (Date.now() - home.usedAt > 500 * TENDING_SECONDS || home.isBusy) await draft?.takeStock();
        const idleMs = (): number => (home.isBusy ? 0 : Date.now() - home.usedAt);
        if (idleMs() > RESTING_MS) await draft?.rest();
        const isOver = (): boolean => idleMs() > (draft ? 1000 * settings.drafts.idle_seconds : RESTING_MS);
        if (isOver()) await this.#changing.add(id, async () => isOver() && this.#remove(home));
      } catch (err) {
        if (!home.isClosed && !this.#closing.signal.aborted)
          log.debug({ err, draft_id: id }, 'A draft could not be tended');
      }
    }
  }

  /** If there is no room for another draft, removes the longest unused one that has no changes, or else one that seems abandoned. */
  async #makeRoom(): Promise<void> {
    const { max, idle_seconds: idleSeconds } = this.#parts.settings.drafts;
    const drafts = (): Home[] => [...this.#all.values()].filter(({ draft }) => draft);
    const isEmpty = ({ draft }: Home): boolean => draft?.count === 0;
    const isAbandoned = ({ usedAt }: Home): boolean => Date.now() - usedAt > (1000 * idleSeconds) / 10;
    for (const mayGo of [isEmpty, isAbandoned]) {
      for (const home of drafts().sort((one, other) => one.usedAt - other.usedAt)) {
        if (drafts().length < max) return;
        // A draft that cannot be counted is not empty, and must not keep others from opening.
        if (!home.isBusy) await home.draft?.takeStock().catch(() => {});
        await this.#changing.add(home.id, async () => !home.isBusy && mayGo(home) && this.#remove(home));
      }
    }
    if (drafts().length < max) return;
    throw new ToolError(
      `Nothing ran: the server has ${max} drafts that are in use or have changes (drafts.max). Tell the user.`,
    );
  }

  async #close(home: Home): Promise<void> {
    this.#all.delete(home.id);
    this.#parts.places.release(homePlace(home.id));
    await home.close();
  }

  /** A draft that may have changes is set aside, and that is recorded. So is one that an admin closes. */
  async #remove(home: Home, admin?: string): Promise<void> {
    const { db, log } = this.#parts;
    const { draft, id } = home;
    if (home.isClosed) return;
    await this.#close(home);
    if (draft === undefined || (draft.count === 0 && admin === undefined))
      await deleteHomeIfHeld(db, id, this.#holder).finally(() => draft?.folder.remove());
    else {
      const { owner } = draft.folder;
      const kept = draft.folder.asidePath();
      await expireHome(db, home.facts(this.#parts.scrub), owner, this.#me, kept, admin).catch((error: unknown) => {
        draft.folder.release();
        throw error;
      });
      draft.folder.setAside(kept);
      log.warn(
        { ...owner, set_aside_in: kept },
        'A draft with changes that were never applied is closed, and its files are kept',
      );
      await draft.folder.remove();
    }
  }
}
