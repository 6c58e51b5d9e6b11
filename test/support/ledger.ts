import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Site } from './storage.ts';

/** The effects that the tools of `fixtures/ledger.mjs` have had. */
export function ledger({ workspace }: Site): { id: string; memo: string }[] {
  const file = join(workspace, 'ledger');
  const lines = existsSync(file) ? readFileSync(file, 'utf8').split('\n') : [];
  return lines.slice(0, -1).map((line) => JSON.parse(line));
}

/** Lets the payments that wait for this name end. */
export function release({ workspace }: Site, name: string) {
  writeFileSync(join(workspace, name), '');
}
