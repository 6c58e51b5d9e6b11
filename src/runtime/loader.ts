import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import { Redactor } from '../audit/redact.ts';
import { createLogger } from '../base/log/logger.ts';
import { Masker } from '../base/text/masker.ts';
import { Scrubber, type Secret } from '../base/text/scrubber.ts';
import { WorkerPool } from '../base/workers.ts';
import type { Runtime } from '../calls/replica.ts';
import { Catalog } from '../catalog/catalog.ts';
import { unconfinedIn } from '../catalog/entry.ts';
import { absentListing, type Listing, listingOf, type Source } from '../catalog/sources/upstream/listing.ts';
import type { Listed } from '../catalog/sources/upstream/tool.ts';
import { credentialsOf } from '../config/credentials.ts';
import type { Config } from '../config/schema.ts';
import { messageOf, refuseToStart } from '../contract/errors.ts';
import { createPolicy } from '../policy/policy.ts';
import { createDeclarationChecker } from '../sdk/declaration.ts';
import { selectorFaults } from '../sdk/selector.ts';
import { planWorkflows } from '../workflows/plan.ts';
import { type ProcessServices, type LoadedConfig, load, shortDigest } from './load.ts';
import { draftedSites, openSites } from './sites.ts';

/** A runtime, with what it was made of. */
export interface BuiltRuntime {
  runtime: Runtime;
  load: LoadedConfig;
  listings: readonly Listing[];
}

export type LoaderOptions = Pick<ProcessServices, 'roster' | 'standardKeys' | 'mayBeLocal' | 'inCode'>;

/** Makes runtimes from configurations. It needs no database, and puts none of them in force. */
export class RuntimeLoader {
  readonly log: Logger;
  /** It knows the credentials of every configuration that has been read, since an old one may still be good somewhere. */
  scrubber: Scrubber;
  readonly #first: Config;
  readonly #options: LoaderOptions;
  readonly #masker: Masker;
  readonly #lists = new WeakMap<Source, readonly Listed[]>();
  readonly #relisted = new Set<(upstream: Source, listed: readonly Listed[]) => Promise<void>>();
  #secrets: readonly Secret[];
  #services: ProcessServices | undefined;

  constructor(first: Config, options: LoaderOptions) {
    this.#first = first;
    this.#options = options;
    this.#secrets = credentialsOf(first, options.standardKeys);
    this.scrubber = new Scrubber(this.#secrets);
    this.#masker = new Masker(first.audit.redact);
    this.log = createLogger(first.server.log_level, () => this.scrubber, this.#masker);
  }

  /** `listener` is awaited for each new list of tools. If it throws, the server is asked for its list again later. */
  onListed(listener: (upstream: Source, listed: readonly Listed[]) => Promise<void>): void {
    this.#relisted.add(listener);
  }

  /** Reads the modules and connects to the upstream servers, taking over from `before` whatever has not changed. */
  async load(config: Config, before?: LoadedConfig): Promise<LoadedConfig> {
    const isNew = (secret: Secret): boolean => !this.#secrets.some((known) => isDeepStrictEqual(known, secret));
    const added = before ? credentialsOf(config, this.#options.standardKeys).filter(isNew) : [];
    if (added.length > 0) this.scrubber = new Scrubber((this.#secrets = [...this.#secrets, ...added]));
    return load((this.#services ??= await this.#openServices()), config, before);
  }

  /** Throws unless the configuration fits the tools. */
  build(loaded: LoadedConfig): Promise<BuiltRuntime> {
    return this.#assemble(
      loaded,
      [...loaded.upstreams.values()].map(({ value }) => this.#listingOf(loaded, value)),
    );
  }

  /** Takes in a server's new list. If the configuration does not fit that, all the server's tools are left out. */
  async relist({ load: loaded, listings }: BuiltRuntime, upstream: Source): Promise<BuiltRuntime> {
    const { name } = upstream;
    const fresh = this.#listingOf(loaded, upstream);
    const having = (listing: Listing): Promise<BuiltRuntime> =>
      this.#assemble(
        loaded,
        listings.map((each) => (each.name === name ? listing : each)),
      );
    // A rule for a tool that has been renamed would no longer guard it.
    return having(fresh).catch((error: unknown) => {
      this.log.error(
        { upstream: name, faults: [messageOf(error)] },
        "An upstream server's tools no longer fit the configuration, so all are left out",
      );
      return having(
        absentListing(name, fresh.listed, () => `the tools of ${name} no longer fit this server's configuration`),
      );
    });
  }

  listOf(upstream: Source): readonly Listed[] | undefined {
    return this.#lists.get(upstream);
  }

  /** Closes what outlasts every load. */
  async close(): Promise<void> {
    this.#services?.workers.close();
    await this.#services?.sites.close();
  }

  async #openServices(): Promise<ProcessServices> {
    const [config, log] = [this.#first, this.log];
    return {
      ...this.#options,
      log,
      sites: await openSites(config, log),
      workers: new WorkerPool(),
      check: createDeclarationChecker(config.limits.max_tool_seconds),
      onListed: async (upstream, listed) => {
        this.#lists.set(upstream, listed);
        for (const listener of this.#relisted) await listener(upstream, listed);
      },
    };
  }

  #listingOf({ config, services }: LoadedConfig, upstream: Source): Listing {
    return listingOf(upstream, config.upstreams[upstream.name] ?? upstream.settings, this.listOf(upstream), services);
  }

  async #assemble(loaded: LoadedConfig, listings: readonly Listing[]): Promise<BuiltRuntime> {
    const { config, own, keyring, network, services } = loaded;
    const { auth, webhooks, approvals, limits } = config;
    refuseIfAny(
      'The upstreams have faults',
      listings.flatMap(({ faults }) => faults),
    );
    const absent = listings.flatMap((listing) => listing.absent ?? []);
    let tools = [...own, ...listings.flatMap((listing) => listing.tools)];
    if (config.tool_options.length > 0)
      tools = await (await import('../options/apply.ts')).applyToolOptions(config.tool_options, tools, absent);
    const named = [...tools, ...absent];
    refuseIfAny('The list of tools has faults', [
      ...selectorFaults('tools', config.tools, named),
      ...auth.keys.flatMap((key, at) => selectorFaults(`auth.keys[${at}].tools`, key.tools ?? [], named)),
      ...selectorFaults('auth.jwt.tools', auth.jwt?.tools ?? [], named),
      ...selectorFaults('auth.oidc.tools', auth.oidc?.tools ?? [], named),
      ...Object.entries(webhooks).flatMap(([name, hook]) =>
        selectorFaults(`webhooks.${name}.tools`, hook.tools ?? [], named),
      ),
    ]);
    const policy = await createPolicy(
      config.policy,
      named,
      (faults) => refuseToStart('The policy has faults', faults),
      approvals.expires_seconds,
    );
    const catalog = new Catalog({
      tools,
      absent,
      offered: config.tools,
      drafts: { usually: config.drafts.enabled, ever: draftedSites(services.sites, config).length > 0 },
      mayHold: (tool, preset) => approvals.on_ask === 'hold' && policy.mayAsk(tool, preset),
    });
    // Another server chooses its tools' names, so a clash there must not be able to stop this one.
    const clashes = (isUpstream: boolean): string[] =>
      catalog.clashes
        .filter(({ tool }) => (tool.executor.kind === 'upstream') === isUpstream)
        .map(({ fault }) => fault);
    refuseIfAny('The list of tools has faults', clashes(false));
    if (catalog.clashes.length > 0) this.log.warn({ faults: clashes(true) }, 'Some upstream tools are left out');
    const unconfined = config.tool_options.length > 0 ? unconfinedIn(catalog.all.list()) : [];
    if (unconfined.length > 0)
      this.log.warn(
        { count: unconfined.length, tools: unconfined.slice(0, 20) },
        'Some tools lack a bound argument, so it does not confine them',
      );
    const plans = await planWorkflows(catalog);

    const lists = listings.map(
      ({ listed, absent: isAbsent }) => !isAbsent && listed?.map(({ digest }) => digest).sort(),
    );
    const version = listings.length === 0 ? loaded.version : `${loaded.version}.${shortDigest(lists, 4)}`;
    const { scrubber } = this;
    const redactor = new Redactor(scrubber, this.#masker, limits.event_characters);
    const runtime = {
      version,
      config,
      catalog,
      policy,
      keyring,
      provider: loaded.provider?.value,
      plans,
      sites: services.sites,
      network: network.value,
      scrubber,
      redactor,
    };
    return { runtime, load: loaded, listings };
  }
}

function refuseIfAny(subject: string, faults: readonly string[]): void {
  if (faults.length > 0) throw refuseToStart(subject, faults);
}
