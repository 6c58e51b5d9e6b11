import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { Loop } from '../base/timing/loop.ts';
import type { Replica } from '../calls/replica.ts';
import type { ConfigReport, ConfigStatus, UpstreamState } from '../contract/config.ts';
import { theRow } from '../db/database.ts';
import { sharedRuns } from '../db/group-commit.ts';
import type { Reloader } from './reloader.ts';

const LONGEST_BEAT_SECONDS = 5;
/** How long a request waits for the other replicas to reload. */
const OTHERS_SECONDS = 30;

// The embedded database has one replica, so any other row there is from an earlier start.
const BEAT = `
  WITH gone AS (
    DELETE FROM replicas WHERE id IN (
      SELECT id FROM replicas WHERE id <> $1 AND ($6 OR expires_at < now() - interval '1 day') FOR UPDATE SKIP LOCKED
    )
  )
  INSERT INTO replicas (id, name, status, expires_at) VALUES ($1, $2, $3::text::json, now() + $4::float8 * interval '1 second')
  ON CONFLICT (id) DO UPDATE SET status = excluded.status, seen_at = now(), expires_at = excluded.expires_at, reloads_done = $5
  RETURNING reloads_asked`;

const LIST = `
  SELECT id, name, started_at, seen_at, status, reloads_asked > reloads_done AS is_reloading
  FROM replicas WHERE expires_at > now() OR id = ANY ($1::uuid[]) ORDER BY started_at, id`;

const ASK_OTHERS =
  'UPDATE replicas SET reloads_asked = reloads_asked + 1 WHERE id <> $1 AND expires_at > now() RETURNING id';

interface ReplicaRow {
  id: string;
  name: string;
  started_at: Date;
  seen_at: Date;
  status: ConfigStatus & { upstreams?: UpstreamState[] };
  is_reloading: boolean;
}

type Parts = Pick<Replica, 'db' | 'log' | 'wakeups' | 'settings'>;

/** Tells the other replicas which configuration this one runs, and passes reloads between them. */
export class Fleet {
  readonly #id = randomUUID();
  readonly #replica: Parts;
  readonly #reloader: Reloader;
  readonly #loop: Loop;
  readonly #beat = sharedRuns(() => this.#writeStatus());
  #asked = 0;
  #done = 0;

  constructor(replica: Parts, reloader: Reloader) {
    const { log, wakeups, settings } = replica;
    this.#replica = replica;
    this.#reloader = reloader;
    const seconds = Math.min(settings.lease_seconds / 6, LONGEST_BEAT_SECONDS);
    this.#loop = new Loop('Reporting to other replicas', seconds, log, this.#beat);
    for (const wakeup of ['reload', 'runtime'] as const) wakeups.on(wakeup, () => this.#loop.wake());
  }

  /** The replicas in `asked` are listed even if they have gone silent. */
  async report(asked: readonly string[] = []): Promise<ConfigReport> {
    await this.#beat();
    const replicas = (await this.#replica.db.query<ReplicaRow>(LIST, [asked])).map(({ status, ...row }) => ({
      upstreams: [],
      ...row,
      ...status,
      started_at: row.started_at.toISOString(),
      seen_at: row.seen_at.toISOString(),
    }));
    const { status } = this.#reloader;
    return { id: this.#id, ...status, agreed: replicas.every(({ version }) => version === status.version), replicas };
  }

  /** Reloads this replica. With `all`, and if that worked, it then has each of the others read its own files. */
  async reload(actor: string, all: boolean): Promise<ConfigReport> {
    const { db, wakeups } = this.#replica;
    await this.#reloader.reload({ via: 'request', actor }).catch(async (error: unknown) => {
      await this.#beat().catch(() => {});
      throw error;
    });
    if (!all) return this.report();
    const asked = (await db.query<{ id: string }>(ASK_OTHERS, [this.#id])).map(({ id }) => id);
    wakeups.everywhere('reload');
    for (
      const end = performance.now() + 1000 * OTHERS_SECONDS;
      ;
      await wakeups.next('reload', AbortSignal.timeout(250))
    ) {
      const report = await this.report(asked);
      if (performance.now() > end || !report.replicas.some((each) => each.is_reloading)) return report;
    }
  }

  /** Writes this replica's row, so that it is listed before it takes calls. */
  join(): Promise<void> {
    return this.#beat();
  }

  async leave(): Promise<void> {
    await this.#loop.stop();
    await this.#replica.db.query('DELETE FROM replicas WHERE id = $1', [this.#id]).catch(() => {});
  }

  async #writeStatus(): Promise<void> {
    const { db, wakeups, settings } = this.#replica;
    const name = `${hostname()}:${process.pid}`;
    const status = JSON.stringify({ ...this.#reloader.status, upstreams: this.#reloader.upstreams });
    const { reloads_asked: asked } = theRow(
      await db.query<{ reloads_asked: number }>(BEAT, [
        this.#id,
        name,
        status,
        settings.lease_seconds,
        this.#done,
        !db.shared,
      ]),
    );
    const isAsked = asked > this.#asked;
    this.#asked = asked;
    if (!isAsked) return;
    // A fault is logged, and shows in this replica's status.
    void this.#reloader
      .reload({ via: 'replica' })
      .catch(() => {})
      .then(() => {
        this.#done = asked;
        wakeups.here('reload');
      });
  }
}
