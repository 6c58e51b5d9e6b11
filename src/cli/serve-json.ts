import type { Flags } from '../config/overrides.ts';
import { start } from './serve.ts';
import { statedConfig } from './settings.ts';
import { Output } from './terminal/output.ts';

/** Serves with the banner on stderr, and one line of JSON on stdout once it listens. */
export async function serveForScript(flags: Flags): Promise<void> {
  const [out, config] = [new Output({ json: true }), statedConfig(flags)];
  // A sink on stdout writes JSON lines, and has already moved the banner.
  if (!config.sinks.some(({ type }) => type === 'stdout'))
    process.stdout.write = process.stderr.write.bind(process.stderr);
  const { url, dataDir, stopped } = await start(config);
  out.json({ url, workspace: config.workspace, data_dir: dataDir });
  process.exit(await stopped);
}
