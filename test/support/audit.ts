import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { writeKeyPair } from '../../src/audit/proof/keys.ts';
import { PACKAGE_ROOT } from '../../src/base/package.ts';
import { KEYS } from './api.ts';
import { scratchFolder } from './cleanup.ts';
import { launch, toolbooth } from './process.ts';

export function auditKey() {
  const stem = join(scratchFolder(), 'audit');
  writeKeyPair(stem);
  return { pem: `${stem}.pem`, pub: `${stem}.pub` };
}

export async function exported(url: string, query = '') {
  return (await fetch(`${url}/audit/export?${query}`, { headers: { authorization: `Bearer ${KEYS.auditor}` } })).text();
}

export function fileOf(content: string | Buffer) {
  const file = join(scratchFolder(), 'file');
  writeFileSync(file, content);
  return file;
}

/** What `toolbooth audit verify` makes of an export, with its exit code. */
export async function verifyOffline(content: string | Buffer, ...flags: string[]) {
  const { code, stdout, stderr } = await toolbooth(
    ['audit', 'verify', fileOf(content), '--json', ...flags],
    scratchFolder(),
  ).exited;
  return { code, stderr, ...JSON.parse(stdout || '{}') };
}

export function verifyInPython(content: string, ...keys: string[]) {
  return launch('python3', ['examples/verify-audit/verify.py', fileOf(content), ...keys], PACKAGE_ROOT).exited;
}
