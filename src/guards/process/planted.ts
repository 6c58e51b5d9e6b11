import { randomBytes } from 'node:crypto';
import {
  chmodSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { codeOf, StartupError } from '../../contract/errors.ts';
import { isWithin, lineage, statOf } from '../workspace/paths.ts';
import { type Flagging, unflag } from './git/flagging.ts';

/** What a mount cannot protect, and so is compared after a command: paths that must stay absent, and links. */
export interface Watch {
  root: string;
  absent: string[];
  links: { path: string; target: string }[];
}

export interface SetAside {
  path: string;
  /** Absent if a link was only removed. */
  movedTo: string | undefined;
}

/** Undoes what has changed, and loses nothing: a planted file is renamed. */
export function setAsidePlanted({ root, absent, links }: Watch): SetAside[] {
  const stepsTo = (path: string): string[] => lineage(path).filter((step) => isWithin(step, root));
  const found: SetAside[] = [];
  // The links come first, since an absent path is only watched from where they lead.
  for (const { path, target } of links) {
    stepsTo(dirname(path)).forEach(unlock);
    if (statOf(path)?.isSymbolicLink() && readlinkSync(path) === target) continue;
    found.push({ path, movedTo: statOf(path) && moveAside(path) });
    mkdirSync(dirname(path), { recursive: true });
    symlinkSync(target, path);
  }
  for (const path of absent) {
    const culprit = stepsTo(path).find((step) => {
      const entry = unlock(step);
      return entry !== undefined && (step === path || entry === 'link');
    });
    if (culprit !== undefined) found.push({ path: culprit, movedTo: moveAside(culprit) });
  }
  return found;
}

/** A command could hide what it planted by taking the rights to a folder away, and give them back later. */
function unlock(path: string): 'link' | 'other' | undefined {
  const stats = statOf(path);
  if (stats?.isDirectory() && (stats.mode & 0o100) === 0) chmodSync(path, stats.mode | 0o100);
  return stats && (stats.isSymbolicLink() ? 'link' : 'other');
}

function moveAside(path: string): string {
  const [aside, { mode } = { mode: 0o700 }] = [
    `${path}.set-aside-${randomBytes(4).toString('hex')}`,
    statOf(dirname(path)),
  ];
  if ((mode & 0o200) === 0) chmodSync(dirname(path), mode | 0o200);
  renameSync(path, aside);
  return aside;
}

const JOURNAL = 'commands';

/** Notes on disk what must be undone after a command, in case the server dies first. Gives a way to remove the note. */
export function journal(dataDir: string, record: Watch | Flagging): () => void {
  const file = join(dataDir, JOURNAL, `${process.pid}-${randomBytes(8).toString('hex')}.json`);
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  writeFileSync(`${file}.new`, JSON.stringify(record));
  renameSync(`${file}.new`, file);
  return () => rmSync(file, { force: true });
}

/** At start, before anything is loaded: does for a server that died what it would have done after its commands. */
export function settleInterruptedCommands(dataDir: string): void {
  const folder = join(dataDir, JOURNAL);
  const names = statOf(folder) ? readdirSync(folder).filter((name) => name.endsWith('.json')) : [];
  const found = names.flatMap((name) => {
    const file = join(folder, name);
    const text = statOf(file) && readFileSync(file, 'utf8');
    const record: Watch | Flagging | undefined = text ? JSON.parse(text) : undefined;
    const changes = record && 'absent' in record ? setAsidePlanted(record) : [];
    if (isAnotherLiveProcess(Number.parseInt(name, 10))) return changes;
    try {
      if (record && 'added' in record) unflag(record, true);
    } catch {
      // An index that is gone or damaged has no flags to take out.
    }
    rmSync(file, { force: true });
    return changes;
  });
  if (found.length === 0) return;
  const lines = found.map(({ path, movedTo }) => `  ${path} ${movedTo ? `is now ${movedTo}` : 'is restored'}`);
  throw new StartupError(
    'The server stopped while a command ran, and something that it would load has changed since:\n' +
      `${lines.join('\n')}\nIf the change was yours, move it back. Then start again.`,
  );
}

export function isAnotherLiveProcess(pid: number): boolean {
  try {
    return pid !== process.pid && process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) === 'EPERM';
  }
}
