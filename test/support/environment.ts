import { rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll } from 'vitest';
import { cleanUp } from './cleanup.ts';

// A developer's own settings must never point a test at their data.
for (const name of Object.keys(process.env)) {
  if (/^(?:TOOLBOOTH_|DATABASE_URL$|HOST$|PORT$)/.test(name)) delete process.env[name];
}

const state = join(tmpdir(), `toolbooth-test-state-${process.pid}`);
process.env.XDG_STATE_HOME = state;

// These two shorten the start of each process. No test reaches an outside host, so none needs further certificates.
delete process.env.NODE_EXTRA_CA_CERTS;
process.env.NODE_OPTIONS = `--require ${JSON.stringify(join(import.meta.dirname, 'quick-wasm.cjs'))}`;

afterAll(async () => {
  await cleanUp();
  rmSync(state, { recursive: true, force: true });
});
