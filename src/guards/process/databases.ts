import { closeSync, existsSync, fchmodSync, lchownSync, openSync, readFileSync, rmSync } from 'node:fs';
import { filesOfDatabase, statOf } from '../workspace/paths.ts';

const LOCKS = '/proc/locks';

/**
 * A mount cannot protect a file that is absent, and a journal that a command planted would be applied to the database.
 * So each absent file is made empty, which SQLite takes for absent. Gives the files that it made.
 */
export function reserveDatabase(path: string): string[] {
  const like = statOf(path);
  return filesOfDatabase(path).filter((file) => {
    try {
      const descriptor = openSync(file, 'wx', 0o644);
      // Whoever may write to the database must be able to use its journal.
      if (like) fchmodSync(descriptor, like.mode & 0o666);
      closeSync(descriptor);
      if (like && process.getuid?.() === 0) lchownSync(file, like.uid, like.gid);
      return true;
    } catch {
      // It exists, or its folder is one that no command can write to either.
      return false;
    }
  });
}

/** Removes the reserved files that are still empty. They stay if a program has the database locked, and may be using them. */
export function releaseDatabase(path: string, reserved: ReadonlySet<string>): void {
  const own = filesOfDatabase(path).filter((file) => reserved.has(file));
  if (own.length === 0 || !existsSync(LOCKS) || readFileSync(LOCKS, 'latin1').includes(`:${statOf(path)?.ino} `))
    return;
  for (const file of own) if (statOf(file)?.size === 0) rmSync(file, { force: true });
}
