import { join } from 'node:path';
import { readExactly } from '../workspace/anchor.ts';
import { gitPartOf, MASKERS } from '../workspace/git-folder.ts';
import { MAX_GIT_FILE_BYTES, type WorkspaceGuard } from '../workspace/guard.ts';
import { type Mask, toRaw } from './scan.ts';

/** A file that is hidden only because of a credential in it. */
export interface CredentialFile {
  /** From the workspace's root. */
  path: string;
  /** Absent unless it is one of a repository's own files. */
  part: keyof typeof MASKERS | undefined;
}

/** Which of those files a command sees as they are. */
export type CredentialSight = 'all' | 'git' | undefined;

export function findCredentials(workspace: WorkspaceGuard, suspects: readonly string[]): CredentialFile[] {
  return suspects
    .filter((path) => workspace.holdsCredential(path))
    .map((path) => {
      const part = gitPartOf(workspace.root, path);
      return { path, part: part === 'content' ? undefined : part };
    });
}

export function isShown({ part }: CredentialFile, sight: CredentialSight): boolean {
  return sight === 'all' || (sight === 'git' && part !== undefined);
}

/** git cannot work without its own files, so a command gets a copy of each with the credentials masked. */
export function maskOf(root: string, { path, part }: CredentialFile): Mask {
  const mask = { path: toRaw(join(root, path)), isFolder: false };
  const text = part && readExactly(join(root, path), MAX_GIT_FILE_BYTES)?.toString('latin1');
  return part && text ? { ...mask, standIn: Buffer.from(MASKERS[part](text), 'latin1') } : mask;
}
