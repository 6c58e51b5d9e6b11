import { existsSync } from 'node:fs';
import { pino } from 'pino';
import { readMachineFacts, sandboxCure } from '../../base/sandbox-cure.ts';
import type { Config } from '../../config/schema.ts';
import { whyNoDrafts } from '../../guards/draft/trial.ts';
import { type Site, Sites } from '../../guards/sites.ts';
import { lineage } from '../../guards/workspace/paths.ts';
import { draftedSites, ownWorkspaces } from '../../runtime/sites.ts';
import { examine, type Finding, fault, fine, warning } from './finding.ts';

/** Runs a command in the sandbox, and in a draft of each workspace that has them. */
export async function checkSandbox(config: Config): Promise<Finding[]> {
  const { workspace: root, files, shell } = config;
  const drafts: Finding[] = [];
  const sandbox = await examine(
    'Sandbox',
    'Name a folder that exists with --workspace, or in `workspace`.',
    async () => {
      const sites = await Sites.open(
        {
          rules: { root, deny: files.deny, secret: [], frozen: [] },
          shell: { ...shell, sandbox: shell.sandbox === 'off' ? 'off' : 'auto' },
          dataDir: undefined,
          log: pino({ level: 'silent' }),
        },
        ownWorkspaces(config),
      );
      try {
        for (const path of ownWorkspaces(config)) await sites.add(path);
        for (const site of draftedSites(sites, config)) drafts.push(await checkDrafts(site, config));
      } finally {
        await sites.close();
      }
      const why = sites.main.processes.whyUnconfined;
      if (why === undefined) return `bubblewrap confines commands to ${sites.main.workspace.root}`;
      const finding = shell.sandbox === 'required' ? fault : warning;
      return finding('Sandbox', `none, so every command is dangerous: ${why}`, cureFor(why));
    },
  );
  return [sandbox, ...drafts];
}

async function checkDrafts(site: Site, config: Config): Promise<Finding> {
  // The data directory is not made here, so the trial uses the disk that it would be on.
  const why = await whyNoDrafts(site, lineage(config.data_dir).findLast(existsSync) ?? config.data_dir, config);
  return why === undefined
    ? fine('Drafts', `they work for ${site.workspace.root}`)
    : fault('Drafts', why, cureFor(why));
}

function cureFor(why: string): string {
  return why.includes('shell.sandbox is off') ? 'Set shell.sandbox to auto.' : sandboxCure(why, readMachineFacts());
}
