import type { FastifyPluginAsync } from 'fastify';
import { AccessSnapshot } from './access/snapshot.ts';
import { Decisions } from './approvals/decisions.ts';
import { createOutreach } from './approvals/outreach.ts';
import type { ApprovalProvider } from './approvals/providers.ts';
import { recordServerEvent } from './audit/events.ts';
import { readerFor } from './delivery/notifier.ts';
import { Redactor } from './audit/redact.ts';
import { RefusalCounter } from './audit/refusals.ts';
import type { Sealer } from './audit/sealer.ts';
import { startSealing } from './audit/trail.ts';
import { startFollowing } from './delivery/follower.ts';
import type { StandardKey } from './access/key-files.ts';
import { Keyring } from './access/keyring.ts';
import { SignInCodes } from './access/sign-in.ts';
import { callIds } from './calls/store/id.ts';
import { startRetention } from './retention.ts';
import { Pipeline } from './calls/pipeline.ts';
import { callReads } from './calls/store/read.ts';
import type { Services } from './calls/services.ts';
import { credentialsOf } from './config/credentials.ts';
import type { Config } from './config/schema.ts';
import { openDatabase } from './db/open.ts';
import type { Authenticate } from './http/callers.ts';
import { createPlugin } from './http/plugin.ts';
import { VERSION } from './base/package.ts';
import { createLogger } from './base/log/logger.ts';
import { type AuditSink, sinkReaders } from './delivery/sinks.ts';
import { recordListing } from './catalog/sources/upstream/record.ts';
import { Counter } from './stats/counter.ts';
import type { Metrics } from './stats/metrics.ts';
import { Masker } from './base/text/masker.ts';
import { Scrubber } from './base/text/scrubber.ts';
import { within } from './base/timing/within.ts';
import { openToolbox } from './runtime.ts';
import { Turns } from './providers/turns/turns.ts';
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
  services: Services;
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
  const {
    standardKeys,
    mayBeLocal,
    tools = [],
    dependencies = {},
    approvalProviders = [],
    auditSinks = [],
    authenticate,
  } = options;
  const { limits, auth, approvals, calls: settings } = config;
  const scrubber = new Scrubber(credentialsOf(config, standardKeys));
  const masker = new Masker(config.audit.redact);
  const log = createLogger(config.server.log_level, scrubber, masker);
  const sinks = sinkReaders(config.sinks, auditSinks);
  const readToken = auth.jwt && (await import('./access/jwt.ts')).createTokenReader(auth.jwt, log);
  const keyring = new Keyring(auth.keys, standardKeys, mayBeLocal && !readToken, readToken);
  const { attachUpstreams, plans, ...toolbox } = await openToolbox(config, {
    inCode: tools,
    log,
    awaitCall: (principal, id, wait) => pipeline.awaitOwn(principal, id, wait),
    atClose,
  });

  const db = await openDatabase(config.database, config.data_dir, log);
  atClose(() => db.close());
  const sealer = await startSealing(
    db,
    config.audit,
    config.database.url === 'memory' ? undefined : config.data_dir,
    log,
  );
  atClose(() => sealer.stop());
  const access = new AccessSnapshot(db, keyring, log);
  atClose(() => access.stop());
  await access.refresh();
  const refusals = new RefusalCounter(db, config.audit.summary_seconds, log);
  atClose(() => refusals.stop());
  const { providers, ...deciding } = approvals;
  const loaded = {
    version: VERSION,
    profile: config.profile,
    policy: config.policy,
    approvals: { ...deciding, providers: providers.map(({ name }) => name) },
  };
  await recordServerEvent(db, 'policy_loaded', JSON.parse(masker.json(scrubber.json(JSON.stringify(loaded)))));

  const redactor = new Redactor(scrubber, masker, limits.event_characters);
  await attachUpstreams((upstream, listed) => recordListing(db, redactor, upstream, listed));
  const services: Services = {
    ...toolbox,
    ...callReads(db),
    db,
    log,
    newId: callIds(),
    keyring,
    access,
    dependencies,
    scrubber,
    redactor,
    limits,
    settings,
    approvals,
  };
  const pipeline: Pipeline = await Pipeline.start(services);
  const stopWorkflows = startWorkflows(services, pipeline, plans);
  let draining: Promise<unknown> | undefined;
  const drain = (): Promise<unknown> =>
    (draining ??= Promise.all([pipeline.close(secondsToFinish(config)), stopWorkflows()]));
  atClose(drain);
  const decisions = new Decisions(services, pipeline);
  const { notifiers, slack } = createOutreach(services, decisions, config, approvalProviders);
  const following = { db, log, scrubber, pollSeconds: settings.poll_seconds, leaseSeconds: settings.lease_seconds };
  const all = [...sinks, ...notifiers.map((notifier) => readerFor(following, notifier))];
  const readers = all.map(({ name }) => name);
  const stopFollowing = await startFollowing(following, sealer, all);
  // The calls end first, so that the readers can still pass on their last events.
  atClose(() => drain().then(stopFollowing));
  const stopRetention = startRetention(services, config.audit, sealer.keys, readers);

  let loadedMetrics: Promise<Metrics> | undefined;
  const metrics = (): Promise<Metrics> =>
    (loadedMetrics ??= import('./stats/metrics.ts').then(({ Metrics }) => new Metrics()));
  const counter = new Counter(db, log, (counted) =>
    metrics().then((own) => counted.forEach((each) => own.ended(each))),
  );
  // The calls must not wait their turn behind a loop that is stuck on the database.
  atClose(() => Promise.all([drain(), stopRetention(), counter.stop()]));
  const signIns = new SignInCodes();
  const turns = new Turns(services, pipeline);
  const plugin = createPlugin({
    services,
    turns,
    pipeline,
    decisions,
    openMcp: async () => (await import('./mcp/handler.ts')).createHandler({ services, pipeline, settings: config.mcp }),
    slack,
    sealer,
    counter,
    metrics,
    signIns,
    readers,
    refusals,
    settings: config.server,
    authenticate,
  });
  return { services, pipeline, decisions, turns, sealer, signIns, plugin };
}
