import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { serving, toolbooth } from './process.ts';
import { settingsFor } from './server.ts';
import { newSite, type Site } from './storage.ts';

export const LEDGER = join(import.meta.dirname, '../fixtures/ledger.mjs');

interface Options {
  site?: Site;
  /** The name of the configuration's file. */
  name?: string;
  /** By their paths from the site's root. */
  files?: Record<string, string>;
  flags?: string[];
}

/** `toolbooth serve` as a process, with ways to change its files and to reload them. */
export async function reloading(
  first: object,
  { site: given, name = 'booth.yaml', files = {}, flags = [] }: Options = {},
) {
  const site = given ?? (await newSite());
  function write(path: string, text: string) {
    mkdirSync(dirname(join(site.root, path)), { recursive: true });
    writeFileSync(join(site.root, path), text);
  }
  const configure = (config: object) =>
    write(name, JSON.stringify(settingsFor(site, { server: { shutdown_seconds: 10, log_level: 'info' }, ...config })));
  for (const [path, text] of Object.entries(files)) write(path, text);
  configure(first);
  const server = await serving(toolbooth(['serve', '--config', name, ...flags], site.root));
  function reload(config?: object, query = '') {
    if (config) configure(config);
    return server.root.post(`/config/reload${query}`);
  }
  return { ...server, site, write, configure, reload };
}

/** The source of a tool. `more` is further members. */
export const toolSource = (name: string, gives: string, more = '') =>
  `{ name: '${name}', description: 'A tool.', risk: 'safe', inputSchema: { type: 'object' }, run: async (args, ctx) => ${gives}, ${more} }`;
