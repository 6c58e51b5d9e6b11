import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { Capture } from '../../guards/process/capture.ts';
import { runChild } from '../../guards/process/child.ts';
import { entryAt } from '../../guards/workspace/anchor.ts';
import { explainAbsence, notRegular } from '../../guards/workspace/errors.ts';
import type { WorkspaceGuard } from '../../guards/workspace/guard.ts';
import type { WorkspacePath } from '../../tool/context.ts';
import { ToolError, Type } from '../../tool/index.ts';

export const SEARCH = { category: 'developer.search', risk: 'safe' } as const;

export const SearchPath = Type.String({
  minLength: 1,
  default: '.',
  description: "A folder or a file, from the workspace's root.",
});

export const MaxResults = Type.Integer({ minimum: 1, maximum: 10_000, default: 100 });

export interface Start extends WorkspacePath {
  isFolder: boolean;
}

export async function startOf(workspace: WorkspaceGuard, path: string): Promise<Start> {
  const place = await workspace.find(path, 'read');
  const stats = await entryAt(place);
  if (stats === undefined) throw explainAbsence(path);
  if (stats.isDirectory()) return { ...place, isFolder: true };
  if (!stats.isFile()) throw notRegular(path, false);
  workspace.requireContentShown(place);
  return { ...place, isFolder: false };
}

/**
 * Runs ripgrep from the workspace's root, where it follows no link. It knows nothing of `files.deny`, so whatever it
 * prints must pass `mayShow`. Every path that it prints starts with `./`.
 */
export async function ripgrep(
  { root }: WorkspaceGuard,
  start: WorkspacePath,
  options: readonly string[],
  consume: (bytes: Buffer) => void,
  signal: AbortSignal,
): Promise<void> {
  const { rgPath } = await import('@vscode/ripgrep');
  // Its messages about files could quote one that is hidden.
  const usual = [
    '--no-config',
    '--no-messages',
    '--no-ignore-messages',
    '--hidden',
    '--glob=!.git',
    '--null',
    '--path-separator=/',
  ];
  if (!existsSync(join(root, '.git'))) usual.push('--no-require-git');
  const said = new Capture(2000);
  const argv = [rgPath, ...usual, ...options, '--', start.relative === '.' ? './' : `./${start.relative}`];
  const code = await runChild(
    { argv, cwd: root, env: {}, output: [consume, (bytes): void => said.add(bytes)], extra: [], mkfifo: undefined },
    signal,
  );
  signal.throwIfAborted();
  if (code > 2) throw new Error(`ripgrep ended with ${code}: ${said.text()}`);
  // A file that could not be read also gives 2, but says nothing.
  if (code < 2 || said.text() === '') return;
  const why = /^error: .*/m.exec(said.text())?.[0] ?? said.text().replace(/^rg: |\n[^]*/g, '');
  throw new ToolError(
    `The pattern cannot be used (${why}). A match lies within one line. Put a backslash before ( ) [ ] { } * + ? | . to ` +
      'mean the character itself, or use search_files, which takes plain text.',
  );
}

export function mayShow(workspace: WorkspaceGuard, path: string): boolean {
  return !workspace.conceals(path) && workspace.showsContentOf(path);
}
