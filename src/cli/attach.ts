import { resolve } from 'node:path';
import { attachDataDir } from '../config/claim.ts';
import { loadConfig } from '../config/load.ts';
import type { LocalFlags } from './settings.ts';
import { Output } from './terminal/output.ts';

export async function attach(folder: string, flags: LocalFlags): Promise<void> {
  const [dataDir, { workspace }] = [resolve(folder), loadConfig({ cwd: process.cwd(), env: process.env, flags })];
  const detached = await attachDataDir(dataDir, workspace);
  new Output(flags).show({ data_dir: dataDir, workspace, detached }, () => [
    [`${dataDir} now belongs to the workspace ${workspace}.`],
    ...detached.map((path) => [`${path}, which it had before, is kept and belongs to none.`]),
  ]);
}
