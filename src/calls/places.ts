import { readFileSync, statSync } from 'node:fs';
import { hostname } from 'node:os';
import { digest } from '../base/text/json.ts';
import { Loop } from '../base/timing/loop.ts';
import { Contact } from '../db/contact.ts';
import type { Replica } from './replica.ts';

// A place is the name of something that only some replicas have. A call that needs one is rated, previewed and run there.

const placesOfRoots = new Map<string, string>();

/** Each call that uses a workspace asks this several times. */
export function workspacePlace(root: string): string {
  const place = placesOfRoots.get(root) ?? `workspace:${digest(root).slice(0, 16)}`;
  placesOfRoots.set(root, place);
  return place;
}

export const homePlace = (id: string): string => `home:${id}`;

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

/** One workspace, and this replica's claim to it. */
interface Claim {
  root: string;
  disk: string;
  wasHeld: boolean;
}

/** Knows which places this replica has. Of the replicas with one workspace path, only those on one disk have that workspace. */
export class Places {
  readonly #parts: Parts;
  readonly #contact: Contact;
  readonly #claims = new Map<string, Claim>();
  readonly #heldUntil = new Map<string, number>();
  /** Absent if there is nobody to compete with for a workspace. */
  readonly #loop: Loop | undefined;

  /** `isShared` says that every replica has the same files in each workspace. */
  constructor(parts: Parts, isShared: boolean) {
    const seconds = parts.settings.lease_seconds / 6;
    const holdAll = async (): Promise<void> => {
      for (const [place, claim] of this.#claims) await this.#holdWorkspace(place, claim);
    };
    this.#parts = parts;
    this.#contact = new Contact(seconds);
    this.#loop =
      isShared || !parts.db.shared ? undefined : new Loop('Holding the workspace', seconds, parts.log, holdAll);
  }

  /** Claims the workspaces at these roots, from now on. */
  async claim(roots: readonly string[]): Promise<void> {
    for (const root of roots) {
      const place = workspacePlace(root);
      if (this.#claims.has(place)) continue;
      const { dev, ino } = statSync(root, { bigint: true });
      // Containers on one machine have host names of their own, and share its boot id.
      const machine =
        process.platform === 'linux' ? readFileSync('/proc/sys/kernel/random/boot_id', 'utf8') : hostname();
      const claim = { root, disk: `${machine.trim()} ${dev} ${ino}`, wasHeld: true };
      this.#claims.set(place, claim);
      if (this.#loop) await this.#holdWorkspace(place, claim);
      else this.#heldUntil.set(place, Number.POSITIVE_INFINITY);
    }
  }

  /** The places that this replica has now. */
  get held(): string[] {
    return [...this.#heldUntil.keys()].filter((place) => this.has(place));
  }

  /** True for a call that needs no place. */
  has(place: string | undefined): boolean {
    return place === undefined || performance.now() < (this.#heldUntil.get(place) ?? 0);
  }

  /** Whether this replica has the workspace, or would take it over if its holders went silent. */
  mayGet(place: string | undefined): boolean {
    return place === undefined || this.#claims.has(place);
  }

  /** Notes a lease that the database granted to a request made at `askedAt`. */
  hold(place: string, askedAt: number): void {
    const { db, settings } = this.#parts;
    this.#heldUntil.set(place, db.shared ? askedAt + 1000 * settings.lease_seconds : Number.POSITIVE_INFINITY);
  }

  release(place: string): void {
    this.#heldUntil.delete(place);
  }

  async stop(): Promise<void> {
    if (this.#loop === undefined) return;
    await this.#loop.stop();
    for (const [place, { disk }] of this.#claims)
      await this.#parts.db.query(RELEASE_IF_ALONE, [place, disk]).catch(() => {});
  }

  async #holdWorkspace(place: string, claim: Claim): Promise<void> {
    const { db, log, wakeups, settings } = this.#parts;
    const [seconds, askedAt] = [settings.lease_seconds, performance.now()];
    const mayTakeOver = this.#contact.hasLasted(seconds);
    const about = { workspace: claim.root, host: hostname() };
    const [held] = await this.#contact.through(
      db.query<{ has_moved: boolean | null }>(HOLD_WORKSPACE, [
        place,
        claim.disk,
        seconds,
        mayTakeOver,
        JSON.stringify(about),
      ]),
    );
    const isBack = held !== undefined && !this.has(place);
    if (held) this.hold(place, askedAt);
    else this.release(place);
    if (held?.has_moved)
      log.warn(about, 'The workspace was last on another disk, whose replicas are gone. Its calls now run here');
    if (!held && claim.wasHeld)
      log.warn(about, 'Another replica has this workspace on another disk, so the calls that use it run there');
    claim.wasHeld = held !== undefined;
    if (isBack) wakeups.here('queued');
  }
}
