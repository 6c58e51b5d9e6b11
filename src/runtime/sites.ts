import { join } from 'node:path';
import type { Logger } from 'pino';
import type { Config } from '../config/schema.ts';
import { StartupError } from '../contract/errors.ts';
import { whyNoDrafts } from '../guards/draft/trial.ts';
import { removeOldViews } from '../guards/process/git/screen.ts';
import { settleInterruptedCommands } from '../guards/process/planted.ts';
import { type Site, Sites } from '../guards/sites.ts';

/** The folder of the drafts. */
export const storeOf = ({ data_dir: dataDir }: Config): string => join(dataDir, 'drafts');

export const ownWorkspaces = ({ auth }: Config): string[] => auth.keys.flatMap(({ workspace }) => workspace ?? []);

/** Opens the server's own workspace, once what a server that died left in it has been settled. */
export function openSites(config: Config, log: Logger): Promise<Sites> {
  const { files, shell } = config;
  const dataDir = config.database.url === 'memory' ? undefined : config.data_dir;
  settleInterruptedCommands(config.data_dir);
  if (dataDir !== undefined) removeOldViews(dataDir);
  const rules = {
    root: config.workspace,
    deny: files.deny,
    extensions: files.extensions,
    secret: [config.data_dir, ...config.candidates, ...config.secret],
    frozen: [process.execPath, ...files.read_only],
  };
  return Sites.open({ rules, shell, dataDir, log }, ownWorkspaces(config));
}

/** The workspaces in which some caller has drafts. */
export function draftedSites(sites: Sites, { drafts, auth }: Config): Site[] {
  const ofKeys = auth.keys.filter((key) => key.drafts ?? drafts.enabled).map(({ workspace }) => sites.of(workspace));
  return [...new Set([...(drafts.enabled ? [sites.main] : []), ...ofKeys])];
}

const tried = new WeakSet<Site>();

/** Opens the keys' workspaces, and throws unless drafts really work wherever they are on. */
export async function prepareSites(sites: Sites, config: Config): Promise<void> {
  for (const path of ownWorkspaces(config)) await sites.add(path);
  for (const site of draftedSites(sites, config).filter((each) => !tried.has(each))) {
    const why = await whyNoDrafts(site, storeOf(config), config);
    if (why !== undefined) {
      throw new StartupError(
        `Drafts are on, and do not work for ${site.workspace.root}: ${why}. "toolbooth doctor" says how to mend that.`,
      );
    }
    tried.add(site);
  }
}
