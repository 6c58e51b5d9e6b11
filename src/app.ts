import type { FastifyPluginAsync } from 'fastify';
import type { StandardKey } from './access/key-files.ts';
import { KeyUses } from './access/key-uses.ts';
import { Roster } from './access/keyring.ts';
import { SignInCodes } from './access/sign-in/link-codes.ts';
import { AccessSnapshot } from './access/snapshot.ts';
import { Decisions } from './approvals/decisions.ts';
import { createOutreach } from './approvals/outreach.ts';
import type { ApprovalProvider } from './approvals/providers.ts';
import { SlackSocket } from './approvals/slack/socket.ts';
import { RefusalCounter } from './audit/refusals.ts';
import { type Sealer, startSealing } from './audit/sealer.ts';
import type { Scrubber } from './base/text/scrubber.ts';
import { within } from './base/timing/within.ts';
import { Homes } from './calls/homes/homes.ts';
import { Pipeline } from './calls/pipeline.ts';
import { Places } from './calls/places.ts';
import { type Replica, Runtimes } from './calls/replica.ts';
import { callIds } from './calls/store/id.ts';
import { callReads } from './calls/store/read.ts';
import type { Config } from './config/schema.ts';
import { openDatabase } from './db/open.ts';
import { Wakeups } from './db/wakeups.ts';
import { Followers } from './delivery/follower.ts';
import { readerFor } from './delivery/notifier.ts';
import { type AuditSink, sinkReaders } from './delivery/sinks.ts';
import type { Authenticate } from './http/callers.ts';
import { createPlugin } from './http/plugin.ts';
import { statedUrlOf } from './http/settings.ts';
import { Exporter } from './providers/export.ts';
import { Turns } from './providers/turns/turns.ts';
import { startRetention } from './retention.ts';
import { Fleet } from './runtime/fleet.ts';
import { RuntimeLoader } from './runtime/loader.ts';
import { type Deliveries, Reloader, recordLoad } from './runtime/reloader.ts';
import { storeOf } from './runtime/sites.ts';
import { Counter } from './stats/counter.ts';
import type { Metrics } from './stats/metrics.ts';
import { startWorkflows } from './workflows/loop.ts';

export interface AppOptions {
  standardKeys: readonly StandardKey[];
  /** False if requests with no key can never count as local. */
  mayBeLocal: boolean;
  tools?: readonly unknown[] | undefined;
  dependencies?: Readonly<Record<string, unknown>> | undefined;
  approvalProviders?: readonly ApprovalProvider[] | undefined;
  auditSinks?: readonly AuditSink[] | undefined;
  authenticate?: Authenticate | undefined;
}

export interface App {
  replica: Replica;
  reloader: Reloader;
  fleet: Fleet;
  exporter: Exporter;
  pipeline: Pipeline;
  decisions: Decisions;
  turns: Turns;
  sealer: Sealer;
  signIns: SignInCodes;
  plugin: FastifyPluginAsync;
  /** Lets running calls end, then closes the database. It does not wait for a database that hangs. */
  close: () => Promise<void>;
}

/** The part of `server.shutdown_seconds` that is kept for storing the last results and events. */
const STORING_SECONDS = 3;
/** However short `server.shutdown_seconds` is, a program that lives on after `close` gives a slow database this long. */
const LEAST_PATIENCE_SECONDS = 10;
/** What each step of closing still gets when the time is up, so that one step which hangs does not cost the others. */
const LAST_CHANCE_SECONDS = 0.25;

/** How long running calls go on at shutdown. The rest of the time, at most half, is for stopping them and storing that. */
export function secondsToFinish({ server, calls }: Pick<Config, 'server' | 'calls'>): number {
  return Math.max(server.shutdown_seconds / 2, server.shutdown_seconds - calls.abort_grace_seconds - STORING_SECONDS);
}

/** Builds the whole product but for its listening socket. Whatever can be checked without the database comes first. */
export async function createApp(config: Config, options: AppOptions): Promise<App> {
  /** What has been started, the latest first. */
  const stops: (() => Promise<unknown>)[] = [];
  let closing: Promise<void> | undefined;
  async function stopAll(): Promise<void> {
    const end = performance.now() + 1000 * Math.max(config.server.shutdown_seconds, LEAST_PATIENCE_SECONDS);
    for (const stop of stops) await within(Math.max((end - performance.now()) / 1000, LAST_CHANCE_SECONDS), stop());
  }
  try {
    const app = await assemble(config, options, (stop) => stops.unshift(stop));
    return { ...app, close: () => (closing ??= stopAll()) };
  } catch (error) {
    await stopAll();
    throw error;
  }
}

async function assemble(
  config: Config,
  options: AppOptions,
  atClose: (stop: () => Promise<unknown>) => void,
): Promise<Omit<App, 'close'>> {
  const { standardKeys, mayBeLocal, tools = [], dependencies = {}, approvalProviders = [], auditSinks = [] } = options;
  const { limits, calls: settings } = config;
  const roster = new Roster();
  const loader = new RuntimeLoader(config, { roster, standardKeys, mayBeLocal, inCode: tools });
  const { log } = loader;
  const sinks = sinkReaders(config.sinks, auditSinks);
  atClose(() => loader.close());
  const load = await loader.load(config);
  // Once there is a reloader, the loads are its to close.
  const started: { reloader?: Reloader } = {};
  atClose(() => started.reloader?.close() ?? load.keeper.closeAllBut());
  const first = await loader.build(load);

  const db = await openDatabase(config.database, config.data_dir, log);
  atClose(() => db.close());
  const wakeups = new Wakeups(db);
  const dataDir = config.database.url === 'memory' ? undefined : config.data_dir;
  const sealer = await startSealing(db, config.audit, dataDir, wakeups, log);
  atClose(() => sealer.stop());
  const access = new AccessSnapshot(db, roster, wakeups, log);
  atClose(() => access.stop());
  await access.refresh();
  const keyUses = new KeyUses(db, log);
  atClose(() => keyUses.stop());
  const refusals = new RefusalCounter(db, config.audit.summary_seconds, log);
  atClose(() => refusals.stop());
  await recordLoad(db, first);
  const { sites } = first.runtime;
  const places = new Places({ db, log, wakeups, settings }, config.files.shared);
  atClose(() => places.stop());
  await places.claim(sites.roots);
  const runtimes = new Runtimes(first.runtime);
  const scrub = (text: string): string => runtimes.current.scrubber.text(text);
  const homes = await Homes.start({ db, log, places, sites, scrub, store: storeOf(config), settings: config });
  atClose(() => homes.stop());

  const reads = callReads(db);
  const replica = {
    db,
    reads,
    wakeups,
    runtimes,
    access,
    places,
    homes,
    log,
    newId: callIds(),
    limits,
    settings,
    dependencies,
  };
  const pipeline = await Pipeline.start(replica);
  const stopWorkflows = startWorkflows(replica, pipeline);
  let draining: Promise<unknown> | undefined;
  const drain = (): Promise<unknown> =>
    (draining ??= Promise.all([pipeline.close(secondsToFinish(config)), stopWorkflows(), started.reloader?.stop()]));
  atClose(drain);
  const decisions = new Decisions(replica, pipeline);

  const { poll_seconds: pollSeconds, lease_seconds: leaseSeconds } = settings;
  const following = { db, log, scrubber: (): Scrubber => runtimes.current.scrubber, pollSeconds, leaseSeconds };
  const followers = new Followers(following, sealer, wakeups);
  const publicUrl = statedUrlOf(config.server) ?? `http://localhost:${config.server.port}`;
  const reloader = new Reloader(replica, first, {
    loader,
    followers,
    deliveriesOf(current): Deliveries {
      const { notifiers, slack } = createOutreach(replica, decisions, { ...current, publicUrl }, approvalProviders);
      return { readers: [...sinks, ...notifiers.map((notifier) => readerFor(following, notifier))], slack };
    },
  });
  started.reloader = reloader;
  const fleet = new Fleet(replica, reloader);
  // The calls end first, so that the followers can still pass on their last events.
  atClose(() => drain().then(() => Promise.all([followers.replace([]), fleet.leave()])));
  await Promise.all([reloader.start(), fleet.join()]);
  const slackSocket = new SlackSocket(replica, () => reloader.deliveries.slack);
  atClose(() => slackSocket.stop());
  const readers = (): string[] => followers.names;
  const stopRetention = startRetention(replica, config.audit, sealer.keys, readers);

  let loadedMetrics: Promise<Metrics> | undefined;
  const metrics = (): Promise<Metrics> =>
    (loadedMetrics ??= import('./stats/metrics.ts').then(({ Metrics }) => new Metrics()));
  const counter = new Counter(db, log, (counted) =>
    metrics().then((own) => counted.forEach((each) => own.ended(each))),
  );
  // The calls must not wait their turn behind a loop that is stuck on the database.
  atClose(() => Promise.all([drain(), stopRetention(), counter.stop()]));
  const exporter = new Exporter();
  const shared = {
    replica,
    pipeline,
    decisions,
    sealer,
    fleet,
    exporter,
    turns: new Turns(replica, pipeline),
    signIns: new SignInCodes(),
  };
  const plugin = createPlugin({
    ...shared,
    openMcp: async () => (await import('./mcp/handler.ts')).createHandler({ ...shared, settings: config.mcp }),
    slack: () => reloader.deliveries.slack,
    counter,
    metrics,
    readers,
    refusals,
    keyUses,
    settings: config.server,
    authenticate: options.authenticate,
  });
  return { ...shared, reloader, plugin };
}
