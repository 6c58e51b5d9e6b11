import { dirname, relative } from 'node:path';
import type { Logger } from 'pino';
import type { ReadToken } from '../access/jwt.ts';
import type { StandardKey } from '../access/key-files.ts';
import type { IdentityProvider } from '../access/sign-in/provider.ts';
import { credentialOf, Keyring, type Roster } from '../access/keyring.ts';
import { Keeper, type Kept } from '../base/kept.ts';
import { VERSION } from '../base/package.ts';
import { digest } from '../base/text/json.ts';
import { Scrubber } from '../base/text/scrubber.ts';
import { within } from '../base/timing/within.ts';
import type { WorkerPool } from '../base/workers.ts';
import { CallContext } from '../calls/run/context.ts';
import { READ_TOOL } from '../catalog/catalog.ts';
import { type Declaration, declareTools } from '../catalog/declare.ts';
import { type CatalogTool, metaEntry } from '../catalog/entry.ts';
import { type LoadedCode, loadedCode } from '../catalog/sources/loaded-code.ts';
import { forgetModules, loadModules } from '../catalog/sources/modules.ts';
import type { Reading, Service } from '../catalog/sources/openapi/service.ts';
import type { Source } from '../catalog/sources/upstream/listing.ts';
import { documentFileOf, upstreamFaults } from '../catalog/sources/upstream/settings.ts';
import type { Listed } from '../catalog/sources/upstream/tool.ts';
import type { Upstream } from '../catalog/sources/upstream/upstream.ts';
import { keepProvider, keepTokenReader } from './identity.ts';
import { credentialsOf } from '../config/credentials.ts';
import { RELOADED } from '../config/reload.ts';
import type { Config } from '../config/schema.ts';
import { refuseToStart } from '../contract/errors.ts';
import { NetworkGuard } from '../guards/network/guard.ts';
import type { Sites } from '../guards/sites.ts';
import type { WorkspaceGuard } from '../guards/workspace/guard.ts';
import type { ToolContext } from '../sdk/context.ts';
import type { DeclarationChecker } from '../sdk/declaration.ts';
import { entriesOf, FAMILIES } from '../tools/built-in.ts';
import { readResult } from '../tools/meta/read-result.ts';
import { searchTools } from '../tools/meta/search.ts';
import { waitForCall } from '../tools/meta/wait.ts';
import { SqlConnection } from '../tools/sql/connection.ts';
import { declareQueries } from '../tools/sql/queries/declare.ts';
import { declaredInSettings, withWorkflows } from '../workflows/declare.ts';
import { prepareSites } from './sites.ts';

/** These are made once, and serve every configuration that the process loads. */
export interface ProcessServices {
  log: Logger;
  sites: Sites;
  workers: WorkerPool;
  check: DeclarationChecker;
  roster: Roster;
  standardKeys: readonly StandardKey[];
  /** False if requests with no key can never count as local. */
  mayBeLocal: boolean;
  /** Tools from the host application. */
  inCode: readonly unknown[];
  onListed: (upstream: Source, tools: readonly Listed[]) => Promise<void>;
}

/** One reading of the configuration and the modules. With the upstream servers' lists of tools, it makes a runtime. */
export interface LoadedConfig {
  services: ProcessServices;
  config: Config;
  version: string;
  keeper: Keeper;
  keyring: Keyring;
  provider: Kept<IdentityProvider> | undefined;
  /** All the tools but those of upstream servers. */
  own: readonly CatalogTool[];
  code: Kept<Declaration[]>;
  readToken: Kept<ReadToken> | undefined;
  network: Kept<NetworkGuard>;
  databases: ReadonlyMap<string, Kept<SqlConnection>>;
  families: readonly Kept<CatalogTool[]>[];
  /** The longest name first, so that `git` cannot take a tool's name from `git_work`. */
  upstreams: ReadonlyMap<string, Kept<Source>>;
  /** The files of the upstreams' OpenAPI documents. */
  documents: readonly string[];
}

/** How long a reload waits for the commands that could be changing the code which it is about to load. */
const COMMAND_SECONDS = 10;
/** A shorter key could be guessed from the version, so it is left out of that, as other secrets are. */
const LONG_KEY = 24;
const BUILT_IN = 'the built-in tools';

/** Throws if anything has a fault. It then closes whatever it has opened, and leaves `before` as it was. */
export async function load(
  services: ProcessServices,
  config: Config,
  before: LoadedConfig | undefined,
): Promise<LoadedConfig> {
  const keeper = new Keeper();
  try {
    const { auth, limits } = config;
    const readToken = await keepTokenReader(keeper, services.log, config, before?.readToken);
    const provider = await keepProvider(keeper, config, before?.provider);
    // Taking away the last agent key must not open the server to requests that have none.
    const mayBeLocal = (before?.keyring.mayBeLocal ?? services.mayBeLocal) && !readToken && !provider;
    const keyring = new Keyring(auth, services.standardKeys, services.roster, mayBeLocal, readToken?.value);
    await prepareSites(services.sites, config);
    const [code, codeDigest] = await keepCode(keeper, services, config, before);
    const network = keeper.keep(before?.network, config.network, (atClose) => {
      const guard = new NetworkGuard(config.network);
      atClose(() => guard.close());
      return guard;
    });

    const databases = keepDatabases(keeper, services, config, before);
    const connections = new Map([...databases].map(([name, { value }]) => [name, value]));

    const families = FAMILIES.map((family, at) =>
      keeper.keep(
        before?.families[at],
        family.settings.map((name) => config[name]),
        (atClose) => {
          const { sites, workers } = services;
          return entriesOf(
            family,
            { ...config, ...sites.main, workers, network: network.value, connections, atClose },
            sites.main,
            BUILT_IN,
          );
        },
      ),
    );
    const declarations = [
      ...code.value,
      ...services.inCode.map((tool, at) => ({ origin: `tools[${at}]`, tool })),
      ...declareQueries(config.queries, connections, limits),
      ...declaredInSettings(config.workflows),
    ];
    const declared = declareTools(withWorkflows(declarations), services.check);
    const taken = new Set(declared.flatMap(({ name, aliases }) => [name, ...aliases]));
    const own = [
      metaEntry(waitForCall(limits.max_tool_seconds), BUILT_IN, 'wait', true),
      ...(taken.has(READ_TOOL) ? [] : [metaEntry(readResult(limits), BUILT_IN, 'meta', true)]),
      metaEntry(searchTools(limits), BUILT_IN, 'meta', false),
      ...families
        .flatMap(({ value }) => value)
        .filter(({ name, reach, follows }) => !(follows && reach !== 'draft' && taken.has(name))),
      ...declared,
    ];
    const { upstreams, documents } = await keepUpstreams(keeper, services, config, before);
    const version = versionOf(config, codeDigest);
    return {
      services,
      config,
      version,
      keeper,
      keyring,
      own,
      code,
      readToken,
      provider,
      network,
      databases,
      families,
      upstreams,
      documents,
    };
  } catch (error) {
    await keeper.closeAllBut(before?.keeper);
    throw error;
  }
}

/** A connection whose settings are the same keeps its count of sessions, whatever happens to the others. */
function keepDatabases(
  keeper: Keeper,
  services: ProcessServices,
  { databases }: Config,
  before: LoadedConfig | undefined,
): LoadedConfig['databases'] {
  return new Map(
    Object.entries(databases).map(([name, settings]) => [
      name,
      keeper.keep(
        before?.databases.get(name),
        settings,
        () => new SqlConnection(settings, { ...services, ...services.sites.main }),
      ),
    ]),
  );
}

/** Closes to tools all that the configuration runs, and runs the modules unless none of their files has changed. */
async function keepCode(
  keeper: Keeper,
  { sites }: ProcessServices,
  config: Config,
  before: LoadedConfig | undefined,
): Promise<[Kept<Declaration[]>, digest: string]> {
  const host = process.argv.slice(1, 2);
  const databases = Object.values(config.databases).flatMap(({ url }) => /^sqlite:(.+)/s.exec(url)?.[1] ?? []);
  async function survey(): Promise<{ frozen: string[]; sources: LoadedCode['sources'] }> {
    const [{ paths, sources }, others] = [
      await loadedCode(config.modules),
      await loadedCode(host, Object.values(config.upstreams)),
    ];
    return { frozen: [...paths, ...others.paths, ...config.trusted], sources };
  }
  async function run({ frozen, sources }: Awaited<ReturnType<typeof survey>>): Promise<[Kept<Declaration[]>, string]> {
    sites.protect(frozen, databases);
    const settings = [config.modules, sources];
    const isSame = keeper.isSame(before?.code, settings);
    if (before && !isSame) forgetModules([...sources.keys()].filter((file) => !host.includes(file)));
    const declarations = isSame ? [] : await loadModules(config.modules);
    return [keeper.keep(before?.code, settings, () => declarations), digest([...sources.values()])];
  }
  const found = await survey();
  const isUnchanged =
    keeper.isSame(before?.code, [config.modules, found.sources]) && sites.protects(found.frozen, databases);
  if (before === undefined || isUnchanged) return run(found);
  // A command can make a file that an import would find first. That is undone only when the command ends.
  return sites.whileNoneWrites([...found.frozen, ...databases], COMMAND_SECONDS, async () => run(await survey()));
}

/** Connects to the servers that are new or have changed, and waits a while for their tools. */
async function keepUpstreams(
  keeper: Keeper,
  services: ProcessServices,
  { upstreams, limits }: Config,
  before: LoadedConfig | undefined,
): Promise<Pick<LoadedConfig, 'upstreams' | 'documents'>> {
  const { log, onListed } = services;
  const entries = Object.entries(upstreams).sort(([a], [b]) => b.length - a.length);
  const faults = entries.flatMap(([name, settings]) => upstreamFaults(name, settings, limits.max_tool_seconds));
  if (faults.length > 0) throw refuseToStart('The upstreams have faults', faults);
  // A result comes as text and as structured content, and media grow as base64.
  const maxBytes = 4 * Math.max(limits.data_bytes, 4 * 1024 * 1024);
  const workspaceOf = (ctx: ToolContext): WorkspaceGuard => CallContext.callOf(ctx).where.site.workspace;
  const parts = { log, onListed, maxBytes, workspaceOf };
  const [kept, documents]: [Map<string, Kept<Source>>, string[]] = [new Map(), []];
  const waits: Promise<unknown>[] = [];
  for (const [name, settings] of entries) {
    const { command, args, env, cwd, openapi, url, headers, oauth, forward, refresh_seconds: refresh } = settings;
    const keep = (own: unknown, open: () => Upstream | Service): void => {
      const connection = [
        command,
        args,
        env,
        cwd,
        openapi,
        url,
        headers,
        oauth,
        forward,
        refresh,
        settings.multi_segment,
        own,
      ];
      const part = keeper.keep(before?.upstreams.get(name), connection, (atClose) => {
        const upstream = open();
        atClose(() => upstream.close());
        waits.push(within(settings.start_seconds, upstream.tried));
        return upstream;
      });
      kept.set(name, part);
    };
    if (openapi === undefined) {
      const { Upstream } = await import('../catalog/sources/upstream/upstream.ts');
      keep(undefined, () => new Upstream(name, settings, parts));
      continue;
    }
    const { readFile, Service } = await import('../catalog/sources/openapi/service.ts');
    const [path] = documentFileOf(settings);
    const reading = path ? await readProtected(services, () => readFile(name, settings, path), before) : undefined;
    documents.push(...(reading?.files ?? []));
    keep(
      reading?.digest,
      () => new Service(name, settings, reading ?? new URL(openapi), parts, before?.upstreams.get(name)?.value),
    );
  }
  await Promise.all(waits);
  return { upstreams: kept, documents };
}

/** Reads a document, and closes to tools the files that it turns out to refer to. */
async function readProtected(
  { sites }: ProcessServices,
  read: () => Reading,
  before: LoadedConfig | undefined,
): Promise<Reading> {
  const protect = (reading: Reading): Reading => {
    sites.protect(reading.files, []);
    return reading;
  };
  const first = read();
  if (before === undefined || sites.protects(first.files, [])) return protect(first);
  return sites.whileNoneWrites([...first.files], COMMAND_SECONDS, async () => protect(read()));
}

/**
 * Replicas may keep the same files in different folders. So the modules count by their content, and an upstream's paths as
 * they are from the configuration's folder.
 */
function versionOf(config: Config, codeDigest: string): string {
  const fromFile = (path: string): string => (config.file === undefined ? path : relative(dirname(config.file), path));
  const upstreams = Object.entries(config.upstreams).map(([name, each]) => [
    name,
    { ...each, cwd: fromFile(each.cwd), openapi: documentFileOf(each).map(fromFile)[0] ?? each.openapi },
  ]);
  const settings = { ...config, upstreams: Object.fromEntries(upstreams) };
  const sections = RELOADED.filter((name) => name !== 'modules').map((name) => settings[name]);
  const withoutSecrets = new Scrubber(credentialsOf(config, [])).json(JSON.stringify(sections));
  const keys = config.auth.keys.map(({ key }) => key.length >= LONG_KEY && credentialOf(key));
  return shortDigest([VERSION, JSON.parse(withoutSecrets), keys, codeDigest], 8);
}

export function shortDigest(value: unknown, length: number): string {
  return Buffer.from(digest(value), 'base64url').toString('hex').slice(0, length);
}
