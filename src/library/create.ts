import { createApp } from '../app.ts';
import { standardKeys } from '../access/key-files.ts';
import { claimDataDir } from '../config/claim.ts';
import { loadConfig } from '../config/load.ts';
import { requireKnownOptions } from './input.ts';
import type { Toolbooth, ToolboothOptions } from './types.ts';
import { verbsOf } from './verbs.ts';

export async function createToolbooth(options: ToolboothOptions = {}): Promise<Toolbooth> {
  requireKnownOptions(options, ['config', 'tools', 'dependencies', 'approvalProviders', 'auditSinks', 'authenticate']);
  const { config: given, authenticate } = options;
  const source = typeof given === 'string' ? { flags: { config: given } } : { inCode: given };
  const loaded = loadConfig({ cwd: process.cwd(), env: process.env, ...source });
  // A test leaves no files, and a host with its own login gets no key that it does not know of.
  const keepsKeys = loaded.database.url !== 'memory' && authenticate === undefined;
  const config =
    keepsKeys || loaded.database.url === undefined
      ? await claimDataDir(loaded, (notice) => process.emitWarning(notice, 'ToolboothWarning'))
      : loaded;
  const keys = standardKeys(process.env, keepsKeys ? config.data_dir : undefined, { admin: true });
  const mayBeLocal = authenticate === undefined;
  return verbsOf(await createApp(config, { ...options, standardKeys: keys, mayBeLocal }));
}
