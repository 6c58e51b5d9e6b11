import { mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { PACKAGE_ROOT } from '../../src/base/package.ts';
import { freePort } from '../../bench/support/port.ts';
import { CLI } from './process.ts';
import { newSite, postgresUrl } from './storage.ts';

/** A user's empty project, with this package installed and `toolbooth` on its PATH. */
export async function userProject() {
  // A new user's PostgreSQL has no tables. Making the embedded database anew for each project would take seconds.
  const site = await newSite({ empty: postgresUrl !== undefined });
  const [bin, modules] = [join(site.root, 'bin'), join(site.root, 'node_modules')];
  for (const folder of [bin, modules]) mkdirSync(folder);
  const installed = join(PACKAGE_ROOT, 'node_modules');
  for (const name of readdirSync(installed)) symlinkSync(join(installed, name), join(modules, name));
  symlinkSync(PACKAGE_ROOT, join(modules, 'toolbooth'));
  writeFileSync(join(bin, 'toolbooth'), `#!/bin/sh\nexec '${process.execPath}' '${CLI}' "$@"\n`, { mode: 0o755 });
  writeFileSync(join(site.root, 'package.json'), '{ "type": "module" }');
  const port = await freePort();
  const env = {
    PATH: [bin, process.env.PATH, join(installed, '.bin')].join(delimiter),
    PORT: String(port),
    TOOLBOOTH_URL: `http://localhost:${port}`,
    DATABASE_URL: site.url,
    TOOLBOOTH_DATA_DIR: site.dataDir,
    XDG_STATE_HOME: join(site.root, 'state'),
  };
  return { ...site, port, env };
}
