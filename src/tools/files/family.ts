import type { WorkerPool } from '../../base/workers.ts';
import type { LimitSettings } from '../../contract/settings.ts';
import type { WorkspaceGuard } from '../../guards/workspace/guard.ts';
import { isWithin } from '../../guards/workspace/paths.ts';
import type { FileSettings } from '../../guards/workspace/settings.ts';
import type { WorkspacePath } from '../../sdk/context.ts';
import type { RiskRating } from '../../sdk/define-tool.ts';
import { Type } from '../../sdk/index.ts';

/** What the file tools of one server share. */
export interface FileFamily {
  workspace: WorkspaceGuard;
  workers: WorkerPool;
  files: FileSettings;
  limits: LimitSettings;
  locks: PathLocks;
}

/** Held calls go stale if the server's workspace becomes another folder. */
export function inFamily({ workspace }: FileFamily): { category: string; target: string } {
  return { category: 'developer.files', target: workspace.root };
}

export const FilePath = Type.String({
  minLength: 1,
  description: "From the workspace's root.",
  aliases: ['file_path'],
});

export function riskOfChanging({ workspace }: FileFamily, ...places: WorkspacePath[]): RiskRating {
  if (workspace.isDraft) return { risk: 'safe' };
  const underGit = places.find((place) => /(?:^|\/)\.git(?:\/|$)/i.test(place.relative));
  if (underGit === undefined) return { risk: 'caution' };
  return { risk: 'dangerous', reason: `${underGit.relative} is under .git, where a change can make git run commands.` };
}

/**
 * Serialises changes to the same file, or to a folder and its contents, so that no change comes between another's last
 * check and its write.
 */
export class PathLocks {
  readonly #turns = new Set<{ paths: readonly string[]; ended: Promise<unknown> }>();

  async hold<Result>(paths: readonly string[], work: () => Promise<Result>): Promise<Result> {
    const overlaps = (other: string): boolean => paths.some((path) => isWithin(path, other) || isWithin(other, path));
    const earlier = [...this.#turns].filter((turn) => turn.paths.some(overlaps));
    const turn = { paths, ended: Promise.allSettled(earlier.map(({ ended }) => ended)).then(work) };
    this.#turns.add(turn);
    try {
      return await turn.ended;
    } finally {
      this.#turns.delete(turn);
    }
  }
}
