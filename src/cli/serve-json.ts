import { type ServeFlags, start } from './serve.ts';
import { statedConfig } from './settings.ts';
import { Output } from './terminal/output.ts';

/** Serves with the banner on stderr, and one line of JSON on stdout once it listens. */
export async function serveForScript({ watch, ...flags }: ServeFlags): Promise<void> {
  const [out, config] = [new Output({ json: true }), statedConfig(flags)];
  // A sink on stdout writes JSON lines, and has already moved the banner.
  if (!config.sinks.some(({ type }) => type === 'stdout'))
    process.stdout.write = process.stderr.write.bind(process.stderr);
  const { url, dataDir, stopped } = await start(config, watch);
  out.json({ url, workspace: config.workspace, data_dir: dataDir });
  process.exit(await stopped);
}
