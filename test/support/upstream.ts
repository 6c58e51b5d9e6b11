import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratchFolder } from './cleanup.ts';

export const listed = (name: string, more = {}) => ({
  name,
  description: `Does ${name}.`,
  inputSchema: { type: 'object' },
  ...more,
});

/** The settings for an upstream named `up`, which does what its plan says. */
export function scripted(first: object, settings = {}) {
  const file = join(scratchFolder(), 'plan.json');
  const plan = (next: object) => {
    writeFileSync(`${file}.new`, JSON.stringify(next));
    renameSync(`${file}.new`, file);
  };
  plan(first);
  const args = [join(import.meta.dirname, '../fixtures/upstream.mjs')];
  return {
    plan,
    calls: () => (existsSync(`${file}.calls`) ? readFileSync(`${file}.calls`, 'utf8').trim().split('\n') : []),
    upstreams: {
      up: { command: process.execPath, args, env: { PLAN: file }, risk: 'safe', start_seconds: 60, ...settings },
    },
  };
}
