import { stat } from 'node:fs/promises';
import type { SlackInteractions } from '../approvals/slack/interactions.ts';
import { recordServerEvent } from '../audit/events.ts';
import { VERSION } from '../base/package.ts';
import { Loop } from '../base/timing/loop.ts';
import { child } from '../base/values.ts';
import type { Replica } from '../calls/replica.ts';
import { loadedCode } from '../catalog/sources/loaded-code.ts';
import type { Source } from '../catalog/sources/upstream/listing.ts';
import { recordListing } from '../catalog/sources/upstream/record.ts';
import { reread } from '../config/reload.ts';
import type { Config } from '../config/schema.ts';
import type { ConfigStatus, UpstreamState } from '../contract/config.ts';
import { messageOf, RequestError, StartupError } from '../contract/errors.ts';
import { storable } from '../contract/visible.ts';
import type { Followers, LogReader } from '../delivery/follower.ts';
import type { LoadedConfig } from './load.ts';
import type { BuiltRuntime, RuntimeLoader } from './loader.ts';
import { Queue } from '../base/timing/queue.ts';

/** The ways in which a configuration reaches the outside world. */
export interface Deliveries {
  readers: readonly LogReader[];
  slack: SlackInteractions | undefined;
}

export interface ReloaderParts {
  loader: RuntimeLoader;
  followers: Followers;
  /** It throws if the notices of the configuration have a fault. */
  deliveriesOf: (config: Config) => Deliveries;
}

/** What asked for a reload. `actor` is the principal, if a request did. */
export interface Cause {
  via: 'request' | 'signal' | 'watch' | 'replica' | 'library';
  actor?: string;
}

const WATCH_SECONDS = 0.25;

/** Puts new runtimes in force: after a reload, and when an upstream server lists other tools. */
export class Reloader {
  deliveries: Deliveries;
  status: ConfigStatus;
  readonly #replica: Pick<Replica, 'db' | 'log' | 'places' | 'runtimes' | 'wakeups'>;
  readonly #parts: ReloaderParts;
  #built: BuiltRuntime;
  /** Reloads take turns here, and swaps in the second queue. A reload that waits for an upstream server holds up no swap. */
  readonly #reloads = new Queue();
  readonly #swaps = new Queue();
  /** The loads that are no longer in force, each with the one that replaced it, until they are closed. */
  readonly #retiring = new Map<LoadedConfig, LoadedConfig>();
  /** The modules of the last configuration that could be read, whether or not it was put in force. */
  #modules: readonly string[];
  #watcher: Loop | undefined;
  #isStopped = false;

  constructor(
    replica: Pick<Replica, 'db' | 'log' | 'places' | 'runtimes' | 'wakeups'>,
    first: BuiltRuntime,
    parts: ReloaderParts,
  ) {
    const { config, version } = first.runtime;
    this.#replica = replica;
    this.#parts = parts;
    this.#built = first;
    this.#modules = config.modules;
    this.deliveries = parts.deliveriesOf(config);
    this.status = { version, loaded_at: new Date().toISOString(), needs_restart: [], fault: null };
  }

  /** Starts the first runtime's notices, and lets upstream servers change the catalog from now on. */
  async start(): Promise<void> {
    const { loader, followers } = this.#parts;
    await followers.prepare(this.deliveries.readers);
    await followers.replace(this.deliveries.readers);
    loader.onListed((upstream) => this.#relist(upstream));
    for (const { value } of this.#built.load.upstreams.values()) await this.#relist(value);
  }

  get upstreams(): UpstreamState[] {
    const { load, listings, runtime } = this.#built;
    return listings.map(({ name, listed, absent }) => {
      const source = load.upstreams.get(name)?.value;
      const cause = source?.fault && child(source, 'cause');
      const fault = typeof cause === 'string' ? `${source?.fault}: ${cause}` : (source?.fault ?? absent?.why());
      const kind = source?.settings.openapi === undefined ? 'mcp' : 'openapi';
      return { name, kind, tools: listed?.length ?? 0, fault: fault ? storable(runtime.scrubber.text(fault)) : null };
    });
  }

  /** Reads the configuration and the modules again. If they have a fault, it throws that, and nothing changes. */
  reload(cause: Cause): Promise<void> {
    const { db, log, wakeups } = this.#replica;
    return this.#reloads.add(async () => {
      if (this.#isStopped) throw new RequestError('shutting_down', 'The server is shutting down.');
      try {
        await this.#reload(cause);
      } catch (error) {
        const fault = this.#parts.loader.scrubber.text(messageOf(error));
        const isKnown = error instanceof StartupError || error instanceof RequestError;
        log.error(
          { ...cause, fault, err: isKnown ? undefined : error },
          'The reload failed, so the configuration before it stays in force',
        );
        this.status = { ...this.status, fault };
        const metadata = this.#built.runtime.redactor.fields({ via: cause.via, fault });
        await recordServerEvent(db, 'reload_failed', JSON.parse(metadata), cause.actor).catch(() => {});
        throw error instanceof StartupError
          ? new RequestError('invalid_config', `Nothing was changed. ${fault}`)
          : error;
      } finally {
        wakeups.here('reload');
      }
    });
  }

  /** Reloads whenever the configuration's file or a module's files have changed, and have then stayed the same for a moment. */
  async watch(): Promise<void> {
    let files = await this.#watchedFiles();
    let loaded = await stampOf(files);
    let last = loaded;
    this.#watcher = new Loop('Watching the configuration', WATCH_SECONDS, this.#replica.log, async () => {
      const stamp = await stampOf(files);
      const isSettled = stamp.join() === last.join();
      last = stamp;
      if (stamp.join() === loaded.join() || !isSettled) return;
      await this.reload({ via: 'watch' }).catch(() => {});
      // A file that was saved again during the reload keeps its older stamp, so that it is read once more.
      const before = new Map(files.map((file, at) => [file, stamp[at]]));
      files = await this.#watchedFiles();
      loaded = (await stampOf(files)).map((now, at) => before.get(files[at] ?? '') ?? now);
    });
  }

  /** Takes no more reloads, and waits for the one under way. */
  async stop(): Promise<void> {
    this.#isStopped = true;
    await Promise.all([this.#watcher?.stop(), this.#reloads.add(async () => {})]);
  }

  /** Closes every load, once the calls have ended. */
  async close(): Promise<void> {
    this.#isStopped = true;
    await Promise.all([
      ...[...this.#retiring.keys()].map((load) => this.#retire(load)),
      this.#built.load.keeper.closeAllBut(),
    ]);
  }

  async #watchedFiles(): Promise<string[]> {
    const { file } = this.#built.runtime.config;
    return [...(file ? [file] : []), ...(await loadedCode(this.#modules)).candidates, ...this.#built.load.documents];
  }

  async #reload(cause: Cause): Promise<void> {
    const [{ loader, followers, deliveriesOf }, before] = [this.#parts, this.#built.load];
    const { config, needsRestart } = reread(before.config);
    this.#modules = config.modules;
    const deliveries = deliveriesOf(config);
    const load = await loader.load(config, before);
    await this.#swaps
      .add(async () => {
        const next = await loader.build(load);
        await this.#replica.places.claim(next.runtime.sites.roots);
        // A call that is held just after the swap must already be ahead of a new notice's cursor.
        await followers.prepare(deliveries.readers);
        await recordLoad(this.#replica.db, next, cause, this.#built);
        this.deliveries = deliveries;
        this.status = { ...this.status, loaded_at: new Date().toISOString(), needs_restart: needsRestart, fault: null };
        this.#swap(next);
      })
      .catch(async (error: unknown) => {
        await load.keeper.closeAllBut(before.keeper);
        throw error;
      });
    await followers.replace(deliveries.readers);
    this.#replica.log.info({ ...cause, version: this.status.version }, 'Reloaded the configuration');
    if (needsRestart.length > 0)
      this.#replica.log.warn(
        { settings: needsRestart },
        'These settings have changed, and take effect only after a restart',
      );
  }

  #relist(upstream: Source): Promise<void> {
    const { loader } = this.#parts;
    return this.#swaps.add(async () => {
      const { load, listings, runtime } = this.#built;
      const [{ name }, listed] = [upstream, loader.listOf(upstream)];
      // The server belongs to a reload that is still under way, or to a load that has been replaced.
      if (load.upstreams.get(name)?.value !== upstream || listed === undefined) return;
      if (listings.find((listing) => listing.name === name)?.listed === listed) return;
      await recordListing(this.#replica.db, runtime.redactor, name, listed);
      this.#swap(await loader.relist(this.#built, upstream));
    });
  }

  #swap(next: BuiltRuntime): void {
    const { load } = this.#built;
    this.#built = next;
    this.status = { ...this.status, version: next.runtime.version };
    const isReplaced = load !== next.load;
    if (isReplaced) this.#retiring.set(load, next.load);
    this.#replica.runtimes.swap(next.runtime, () => void (isReplaced && this.#retire(load)));
    this.#replica.wakeups.here('runtime');
  }

  async #retire(load: LoadedConfig): Promise<void> {
    const next = this.#retiring.get(load);
    if (this.#retiring.delete(load)) await load.keeper.closeAllBut(next?.keeper);
  }
}

/** Writes a runtime's policy, and the changes to its upstream tools, to the audit log before the runtime is put in force. */
export async function recordLoad(
  db: Replica['db'],
  next: BuiltRuntime,
  cause?: Cause,
  before?: BuiltRuntime,
): Promise<void> {
  const { config, redactor } = next.runtime;
  const { providers, ...deciding } = config.approvals;
  const loaded = {
    version: VERSION,
    config_version: next.load.version,
    via: cause?.via ?? 'start',
    profile: config.profile,
    policy: config.policy,
    approvals: { ...deciding, providers: providers.map(({ name }) => name) },
  };
  await recordServerEvent(db, 'policy_loaded', JSON.parse(redactor.whole(JSON.stringify(loaded))), cause?.actor);
  for (const { name, listed } of next.listings) if (listed) await recordListing(db, redactor, name, listed);
  for (const { name } of before?.listings ?? [])
    if (!next.load.upstreams.has(name)) await recordListing(db, redactor, name, []);
}

/** Editors replace a file, and Kubernetes swaps a link above it, so the files are polled and not subscribed to. */
function stampOf(files: readonly string[]): Promise<string[]> {
  const stamp = (file: string): Promise<string> =>
    stat(file).then(
      (found) => (found.isFile() ? `${found.ino} ${found.size} ${found.ctimeMs}` : 'folder'),
      () => 'absent',
    );
  return Promise.all(files.map(stamp));
}
