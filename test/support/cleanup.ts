import { spawnSync } from 'node:child_process';
import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished, TestRunner } from 'vitest';

const afterFile: (() => unknown)[] = [];

/** Runs `undo` after the present test, or after the file if no test is running. The latest goes first. */
export function later(undo: () => unknown) {
  const run = async () => {
    await undo();
  };
  if (TestRunner.getCurrentTest()) onTestFinished(run);
  else afterFile.unshift(run);
}

export async function cleanUp() {
  for (const undo of afterFile.splice(0)) await undo();
}

export function scratchFolder() {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'toolbooth-test-')));
  const remove = () => rmSync(folder, { recursive: true, force: true });
  later(() => {
    try {
      remove();
    } catch {
      // Only root can empty a read-only folder, or the one in which an overlay works.
      spawnSync('chmod', ['-R', 'u+rwX', folder]);
      remove();
    }
  });
  return folder;
}
