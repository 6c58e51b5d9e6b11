import type { Logger } from 'pino';
import { Catalog, READ_TOOL } from './catalog/catalog.ts';
import { declareTools } from './catalog/declare.ts';
import { type CatalogTool, catalogTool } from './catalog/entry.ts';
import type { Config } from './config/schema.ts';
import { messageOf, refuseToStart } from './contract/errors.ts';
import { Exporter } from './providers/export.ts';
import { NetworkGuard } from './guards/network/guard.ts';
import { ProcessGuard } from './guards/process/guard.ts';
import { settleInterruptedCommands } from './guards/process/planted.ts';
import { WorkspaceGuard } from './guards/workspace/guard.ts';
import { createPolicy, type Policy } from './policy/policy.ts';
import { loadedCode } from './catalog/sources/loaded-code.ts';
import { loadModules } from './catalog/sources/modules.ts';
import { type Reception, Upstreams } from './catalog/sources/upstream/upstreams.ts';
import { createDeclarationChecker, plain } from './sdk/declaration.ts';
import type { Tool } from './sdk/define-tool.ts';
import { selectorFaults } from './sdk/selector.ts';
import { readResult } from './tools/meta/read-result.ts';
import { type AwaitCall, waitForCall } from './tools/meta/wait.ts';
import { builtInTools } from './tools/built-in.ts';
import type { Guards } from './tools/parts.ts';
import { WorkerPool } from './base/workers.ts';
import { declaredInSettings, withWorkflowsAsTools } from './workflows/declare.ts';
import { type Plan, planWorkflows } from './workflows/plan.ts';

export interface ToolboxParts {
  inCode: readonly unknown[];
  log: Logger;
  awaitCall: AwaitCall;
  atClose: (stop: () => Promise<unknown>) => void;
}

export interface Toolbox extends Guards {
  catalog: Catalog;
  policy: Policy;
  plans: ReadonlyMap<CatalogTool, Plan>;
  exporter: Exporter;
  /** Lets upstream servers change the catalog, now that there is a log to record that in. */
  attachUpstreams: (record: Reception['record']) => Promise<void>;
}

/** Builds the guards, the catalog of the tools that stand on them, and the policy over those. */
export async function openToolbox(config: Config, { inCode, log, awaitCall, atClose }: ToolboxParts): Promise<Toolbox> {
  const { limits } = config;
  settleInterruptedCommands(config.data_dir);
  const fromModules = await loadModules(config.modules);
  const guards = await openGuards(config, log);
  const workers = new WorkerPool();
  atClose(() => Promise.all([workers.close(), guards.network.close(), guards.processes.close()]));

  const check = createDeclarationChecker(limits.max_tool_seconds);
  // A test checks these. Compiling the checker for them would be a tenth of every start.
  const builtIn = (tool: Tool): CatalogTool => catalogTool(tool, plain(tool.inputSchema), 'the built-in tools');
  const declarations = [
    ...fromModules,
    ...inCode.map((tool, at) => ({ origin: `tools[${at}]`, tool })),
    ...declaredInSettings(config.workflows),
  ];
  const declared = declareTools(withWorkflowsAsTools(declarations), check);
  const hasOwnReader = declared.some(({ name, aliases }) => [name, ...aliases].includes(READ_TOOL));
  const own = [
    { ...builtIn(waitForCall(awaitCall, limits.max_tool_seconds)), isCompanion: true, waits: true },
    ...(hasOwnReader ? [] : [{ ...builtIn(readResult(limits)), isCompanion: true }]),
    ...builtInTools({ ...config, ...guards, workers, atClose }).map(builtIn),
    ...declared,
  ];
  const upstreams = new Upstreams({ log, limits, check });
  atClose(() => upstreams.close());
  const foreign = await upstreams.start(config.upstreams);
  const policy = await fitConfiguration(config, [...own, ...foreign]);

  const catalog = new Catalog({
    own,
    offered: config.tools,
    mayHold: (tool, preset) => config.approvals.on_ask === 'hold' && policy.mayAsk(tool, preset),
  });
  catalog.adopt(foreign);
  const plans = await planWorkflows(catalog.declared, (name) => catalog.all.find(name));
  const attachUpstreams: Toolbox['attachUpstreams'] = (record) =>
    upstreams.attach({
      record,
      adopt: (tools) => catalog.adopt(tools),
      faultsWith: (tools) =>
        fitConfiguration(config, [...own, ...tools]).then(
          () => [],
          (error: unknown) => [messageOf(error)],
        ),
    });
  return { ...guards, catalog, policy, plans, exporter: new Exporter(), attachUpstreams };
}

async function openGuards(config: Config, log: Logger): Promise<Guards> {
  const { files, modules, upstreams } = config;
  const workspace = await WorkspaceGuard.open({
    root: config.workspace,
    deny: files.deny,
    extensions: files.extensions,
    secret: [config.data_dir, ...config.candidates, ...config.secret],
    frozen: [
      ...(await loadedCode([...modules, ...process.argv.slice(1, 2)], Object.values(upstreams))),
      process.execPath,
      ...config.trusted,
      ...files.read_only,
    ],
    databases: Object.values(config.databases).flatMap(({ url }) => /^sqlite:(.+)/s.exec(url)?.[1] ?? []),
  });
  const dataDir = config.database.url === 'memory' ? undefined : config.data_dir;
  return {
    workspace,
    network: new NetworkGuard(config.network),
    processes: await ProcessGuard.open({ settings: config.shell, workspace, dataDir, log }),
  };
}

/** Checks every selector and rule against the tools, and gives the policy. */
async function fitConfiguration(config: Config, tools: readonly CatalogTool[]): Promise<Policy> {
  const { auth, webhooks } = config;
  const faults = [
    ...selectorFaults('tools', config.tools, tools),
    ...auth.keys.flatMap((key, at) => selectorFaults(`auth.keys[${at}].tools`, key.tools ?? [], tools)),
    ...selectorFaults('auth.jwt.tools', auth.jwt?.tools ?? [], tools),
    ...Object.entries(webhooks).flatMap(([name, hook]) =>
      selectorFaults(`webhooks.${name}.tools`, hook.tools ?? [], tools),
    ),
  ];
  if (faults.length > 0) throw refuseToStart('The list of tools has faults', faults);
  return createPolicy(config.policy, tools, (own) => refuseToStart('The policy has faults', own));
}
