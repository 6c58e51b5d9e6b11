import type { RunFamily } from './running.ts';

/** What the sandbox makes programs say, and what to do about it. */
const HINTS: readonly [RegExp, string][] = [
  [
    /unsupported file type|can only add regular files/,
    "[That file is hidden from commands. Leave it out, as in: git diff -- . ':!FILE']",
  ],
  [
    /hash mismatch/,
    '[That version is withheld, because the file may hold secrets or is outside the workspace. git then says that its hash is wrong.]',
  ],
  [
    /bad object HEAD|\.git\/.*Read-only file system/,
    '[Where a repository may hold a secret or is outside the workspace, a command sees only part of it and cannot change it. To ask for all of ' +
      'it, call git itself, with cwd in that repository.]',
  ],
  [
    /could not (?:write|commit) config file.*busy/,
    '[That configuration is read-only here. If it holds a credential, a git command that a person approves can ' +
      'change it. If it is outside the workspace, only the user can.]',
  ],
  [
    /not a git repository/,
    '[A repository outside the workspace is shown only if the workspace is its linked work tree (git worktree repair ' +
      'mends a moved one), its submodule, or a folder that it does not ignore.]',
  ],
  [
    /Author identity unknown/,
    "[The user's own git settings are not visible here. Use git -c user.name=NAME -c user.email=ADDRESS commit]",
  ],
  [
    /Could not resolve host|Temporary failure in name resolution|EAI_AGAIN/,
    '[A command has no network unless the call sets network to true.]',
  ],
];

const HINTS_IN_DRAFT: readonly [RegExp, string][] = [
  [
    /bad object HEAD|\.git\/.*Read-only file system|unable to write new.index file/,
    '[In a draft, git can change only a repository that is inside the workspace, and only if the command line itself calls it. apply_draft needs no commit.]',
  ],
  [
    /Invalid cross-device link|EXDEV/,
    '[In a draft, a folder of the real workspace cannot be renamed in one step. Use mv or move_path, which copy it.]',
  ],
  [
    /Value too large for defined data type|EOVERFLOW/,
    "[A draft cannot change a file or a folder that belongs to another user or group than the server's. Tell the user.]",
  ],
];

/** Signs that git was asked about the rest of the work tree, or would have changed it. */
const [LOOKS_OUT, STOPPED_OUTSIDE] = [
  /\.\.\/|\s\.\.(?:[\s;]|$)|:\/(?!\/)|:\(top|--\w*stat\b|--follow|\s-[SG]/,
  /would be overwritten|not uptodate|Permission denied|Read-only file system/,
];
const ONLY_A_FOLDER =
  '[The workspace is one folder of this repository. The content of files outside it is withheld, so git cannot ' +
  'search it or count its lines, and does not show their unstaged changes. Only the user can run a checkout, merge ' +
  'or reset that would change them.]';

/** What a model should know about a command's errors. */
export function hintsFor({ workspace, processes }: RunFamily, command: string, stderr: string): string[] {
  const known = processes.whyUnconfined === undefined ? [...(workspace.isDraft ? HINTS_IN_DRAFT : []), ...HINTS] : [];
  const hint = known.find(([sign]) => sign.test(stderr))?.[1];
  const meetsEdge = /\bgit\b/.test(command) && (LOOKS_OUT.test(command) || STOPPED_OUTSIDE.test(stderr));
  return [...(hint ? [hint] : []), ...(processes.isFolderOfCheckout && meetsEdge ? [ONLY_A_FOLDER] : [])];
}
