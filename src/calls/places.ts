import { readFileSync, statSync } from 'node:fs';
import { hostname } from 'node:os';
import { digest } from '../base/text/json.ts';
import { Loop } from '../base/timing/loop.ts';
import { Contact } from '../db/contact.ts';
import type { Replica } from './replica.ts';

// A place is the name of something that only some replicas have. A call that needs one is rated, previewed and run there.

export const workspacePlace = (root: string): string => `workspace:${digest(root).slice(0, 16)}`;

/** Long enough for another disk to take over the place of one whose replicas have died. */
export const takeoverSeconds = (settings: Replica['settings']): number =>
  settings.lease_seconds + settings.queue_seconds;

// A disk that has held the workspace keeps it for as long as any replica on that disk renews it. `$4` says that the
// database has been there for a whole lease, so that a lapse cannot be due to an outage.
const HOLD_WORKSPACE = `
  WITH before AS (
    SELECT disk FROM workspaces WHERE place = $1
  ), held AS (
    INSERT INTO workspaces AS old (place, disk, held_until) VALUES ($1, $2, now() + $3::float8 * interval '1 second')
    ON CONFLICT (place) DO UPDATE SET disk = $2, held_until = excluded.held_until
    WHERE old.disk = $2 OR old.held_until = '-infinity' OR ($4 AND old.held_until < now())
    RETURNING (SELECT disk FROM before) <> $2 AS has_moved
  ), recorded AS (
    INSERT INTO audit_events (event_type, metadata) SELECT 'workspace_moved', $5::text::json FROM held WHERE has_moved
  )
  SELECT has_moved FROM held`;

// With other replicas running, the lease is left to lapse, so that a restart does not hand the workspace to another disk.
const RELEASE_IF_ALONE = `
  UPDATE workspaces SET held_until = '-infinity' WHERE place = $1 AND disk = $2 AND NOT EXISTS (SELECT FROM replicas WHERE expires_at > now())`;

type Parts = Pick<Replica, 'db' | 'log' | 'wakeups' | 'settings'>;

/** Knows which places this replica has. Of the replicas with one workspace path, only those on one disk have that workspace. */
export class Places {
  readonly #parts: Parts;
  readonly #root: string;
  readonly #workspace: string;
  readonly #disk: string;
  readonly #contact: Contact;
  #loop: Loop | undefined;
  #heldUntil = Number.POSITIVE_INFINITY;
  #wasHeld = true;

  /** `isShared` says that every replica has the same files at `root`. */
  static async start(parts: Parts, root: string, isShared: boolean): Promise<Places> {
    const places = new Places(parts, root);
    if (isShared || !parts.db.shared) return places;
    await places.#hold();
    places.#loop = new Loop('Holding the workspace', parts.settings.lease_seconds / 6, parts.log, () => places.#hold());
    return places;
  }

  private constructor(parts: Parts, root: string) {
    const { dev, ino } = statSync(root, { bigint: true });
    // Containers on one machine have host names of their own, and share its boot id.
    const machine = process.platform === 'linux' ? readFileSync('/proc/sys/kernel/random/boot_id', 'utf8') : hostname();
    this.#parts = parts;
    this.#root = root;
    this.#workspace = workspacePlace(root);
    this.#disk = `${machine.trim()} ${dev} ${ino}`;
    this.#contact = new Contact(parts.settings.lease_seconds / 6);
  }

  /** The places that this replica has now. */
  get held(): string[] {
    return this.has(this.#workspace) ? [this.#workspace] : [];
  }

  /** True for a call that needs no place. */
  has(place: string | undefined): boolean {
    return place === undefined || (place === this.#workspace && performance.now() < this.#heldUntil);
  }

  /** Whether this replica has the place, or would take it over if its holders went silent. */
  mayGet(place: string | undefined): boolean {
    return place === undefined || place === this.#workspace;
  }

  async stop(): Promise<void> {
    if (this.#loop === undefined) return;
    await this.#loop.stop();
    await this.#parts.db.query(RELEASE_IF_ALONE, [this.#workspace, this.#disk]).catch(() => {});
  }

  async #hold(): Promise<void> {
    const { db, log, wakeups, settings } = this.#parts;
    const [seconds, askedAt] = [settings.lease_seconds, performance.now()];
    const mayTakeOver = this.#contact.hasLasted(seconds);
    const about = { workspace: this.#root, host: hostname() };
    const [held] = await this.#contact.through(
      db.query<{ has_moved: boolean | null }>(HOLD_WORKSPACE, [
        this.#workspace,
        this.#disk,
        seconds,
        mayTakeOver,
        JSON.stringify(about),
      ]),
    );
    const isBack = held !== undefined && !this.has(this.#workspace);
    this.#heldUntil = held ? askedAt + 1000 * seconds : 0;
    if (held?.has_moved)
      log.warn(about, 'The workspace was last on another disk, whose replicas are gone. Its calls now run here');
    if (!held && this.#wasHeld)
      log.warn(about, 'Another replica has this workspace on another disk, so the calls that use it run there');
    this.#wasHeld = held !== undefined;
    if (isBack) wakeups.here('queued');
  }
}
