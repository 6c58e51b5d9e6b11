import type { Risk } from '../../contract/risk.ts';

/** A command has the worst risk of the rows that match it, and `caution` if none does. */
export interface RiskRow {
  /** Names, or `git` and a subcommand, separated by commas. A final `*` stands for any ending. */
  commands: string;
  /** Matches only if some argument fits this. */
  ifAny?: RegExp;
  /** Matches only if the arguments, joined by spaces, fit this. */
  ifAll?: RegExp;
  risk: Risk;
  why: string;
  /**
   * `plain`: no argument can make it write or run anything, so it may share a command with one that keeps write access.
   * `download`: it fetches. `runs-input`: it runs what it is fed.
   */
  trait?: 'plain' | 'download' | 'runs-input';
}

const READS = 'only reads';
const WRITES = 'writes a file';
const RUNS = 'runs another program';
const DELETES = 'deletes';
const FORCES = 'is a forced git operation, or discards work';
const INTERPRETERS = 'python*, node, perl, ruby, php, deno, bun';

const SAFE: Omit<RiskRow, 'risk' | 'why'>[] = [
  {
    commands:
      ':, basename, cat, cd, cksum, cmp, comm, cut, df, dirname, du, echo, egrep, exit, expand, expr, false, fgrep, fmt, fold, ' +
      'grep, head, id, join, ls, md5sum, nl, nproc, od, paste, printenv, pwd, readlink, realpath, rev, seq, sha1sum, ' +
      'sha256sum, sha512sum, sleep, stat, tac, tail, tr, true, type, uname, wc, which, whoami, yes',
    trait: 'plain',
  },
  {
    commands:
      '[, awk, base64, break, column, continue, date, diff, export, file, find, gawk, hexdump, jq, mawk, popd, ' +
      'printf, ps, pushd, read, rg, sed, set, sort, strings, test, tree, uniq, wait, xxd',
  },
  { commands: `${INTERPRETERS}, cargo, gcc, git, go, java, make, npm, pip*, rustc`, ifAll: /^(?:--version|-V)$/ },
  { commands: 'node, npm', ifAll: /^-v$/ },
  { commands: 'go, java', ifAll: /^-?version$/ },
  { commands: 'free, hostname, uptime', ifAll: /^(?:-[ghm])?$/ },
  { commands: 'git symbolic-ref', ifAll: /^(?:--short )?HEAD$/ },
  { commands: 'git submodule', ifAll: /^(?:status)?$/ },
  {
    commands:
      'git check-ignore, git count-objects, git describe, git for-each-ref, git log, git ls-files, git ls-tree, ' +
      'git merge-base, git name-rev, git rev-list, git rev-parse, git shortlog, git show-ref, git status',
  },
  {
    commands: 'git branch, git tag',
    ifAll:
      /^(?:(?:-[arv]+|--(?:all|remotes|show-current|(?:sort|format)=\S+))(?: |$))*(?:(?:-l|--list|--contains|--merged|--no-merged)(?: [^- ]\S*)?)?$/,
  },
  { commands: 'git remote', ifAll: /^(?:-v|get-url \S+)?$/ },
  { commands: 'git config', ifAll: /^(?:-l|--list|(?:--get |get )?\w+\.\S+)$/ },
  { commands: 'git reflog', ifAll: /^(?:-(?:n ?)?\d+)?$/ },
  { commands: 'git stash, git worktree', ifAll: /^list$/ },
  { commands: 'git annotate, git blame, git cat-file, git diff, git diff-tree, git grep, git show' },
];

const CAUTION: Omit<RiskRow, 'risk'>[] = [
  { commands: 'find', ifAny: /^-(?:fls|fprint)/, why: WRITES },
  { commands: 'sed', ifAny: /^-[a-zA-Z]*i|^--i/, why: 'edits a file in place' },
  { commands: 'sort, tree, base64', ifAny: /^-[a-zA-Z]*o|^--o/, why: WRITES },
  { commands: 'sort', ifAny: /^--co/, why: RUNS },
  { commands: 'tree', ifAny: /^-[a-zA-Z]*R/, why: WRITES },
  { commands: 'uniq, xxd', ifAll: /(?:^| )(?:-|[^-\d ]\S*) (?:-\S+ )*[^- ]/, why: 'writes to its second operand' },
  { commands: 'file', ifAny: /^-[a-zA-Z]*C|^--co/, why: WRITES },
  { commands: 'date', ifAny: /^-[a-zA-HJ-Z]*s|^--s|^\d{8}/, why: 'sets the clock' },
  { commands: 'rg', ifAny: /^--(?:pre(?:=|$)|hostname-bin|search-zip)|^-[a-zA-Z]*z/, why: RUNS },
  {
    commands: 'awk, gawk, mawk',
    ifAny: /\bprintf?\b[^;}]{0,500}>|^-[-Wdeo-pEfil]|@(?:load|include|\w+\()/,
    why: 'may write, or load other code',
  },
  { commands: 'git diff, git diff-tree, git log, git rev-list, git shortlog, git show', ifAny: /^--ou/, why: WRITES },
  { commands: 'git grep', ifAny: /^-[a-zA-Z]*O|^--op/, why: RUNS },
  { commands: 'curl, wget, fetch, http, aria2c', why: 'uses the network', trait: 'download' },
  {
    commands: INTERPRETERS,
    ifAll: /^(?:-[uIBsS] ?)*(?:-(?: |$)|\/dev\/stdin|$)/,
    why: 'runs its input',
    trait: 'runs-input',
  },
];

const DANGEROUS: Omit<RiskRow, 'risk'>[] = [
  { commands: 'dd, rm, rmdir, shred, truncate, unlink', why: DELETES },
  { commands: 'find', ifAny: /^-delete$/, why: DELETES },
  { commands: 'rsync, tar', ifAny: /^--(?:del|remove-)/, why: DELETES },
  { commands: 'chattr, chgrp, chmod, chown, setcap, setfacl', why: 'changes permissions' },
  { commands: 'fuser, kill, killall, pkill, skill', why: 'sends signals' },
  {
    commands: 'at, crontab, halt, mount, poweroff, reboot, service, shutdown, systemctl, umount',
    why: 'changes the machine',
  },
  {
    commands: 'alias, chroot, enable, flock, hash, nsenter, parallel, script, unshare, watch',
    why: 'hides which commands run',
  },
  {
    commands: 'awk, gawk, mawk',
    ifAny:
      /\bsystem\s*\(|\bprintf?\b[^;}]{0,500}[^|"]\| *(?:"[^"]*"|\w+) *(?:[;}]|$)|\|&? *getline|" *\| *"[^"]*"[;} ]*$/,
    why: RUNS,
  },
  {
    commands: 'git filter-branch, git filter-repo, git prune, git update-ref',
    why: FORCES,
  },
  {
    commands: 'git clean, git restore, git rm',
    ifAll: /^(?!-n$|--dry-run$|--(?:staged|cached)(?: [^- ]\S*)+$)/,
    why: FORCES,
  },
  { commands: 'git checkout', ifAll: /^(?:[^- ]\S* [^- ]|\S*\.[a-z]\w*$)/, why: FORCES },
  { commands: 'mv', ifAll: / \/(?:tmp|dev)(?:\/\S*)?$/, why: 'moves files to where they are lost' },
  { commands: 'git branch, git tag', ifAny: /^-[a-zA-Z]*[dDfMC]|^--(?:d|forc)/, why: FORCES },
  { commands: 'git push', ifAny: /^-[a-zA-Z]*[df]|^--(?:de|for|m|pru)|^[+:]/, why: FORCES },
  { commands: 'git checkout, git switch', ifAny: /^-[a-zA-Z]*[fBC]|^--(?:$|f|di)|^\.$/, why: FORCES },
  { commands: 'git reset', ifAny: /^--(?:h|me|k)/, why: FORCES },
  {
    commands: 'git gc, git reflog, git stash, git worktree',
    ifAny: /^(?:clear|delete|drop|expire|remove|--prune.*)$/,
    why: FORCES,
  },
  { commands: 'git bisect, git rebase, git submodule', ifAny: /^(?:run|foreach|-x.*|--ex.*)$/, why: RUNS },
  {
    commands: 'git config',
    ifAll: /(?:^| )(?:alias|core|credential|diff|filter|include\w*)\.\S+ \S/i,
    why: 'can make git run other programs',
  },
];

const BLOCKED: Omit<RiskRow, 'risk'>[] = [
  { commands: 'doas, pkexec, run0, runuser, su, sudo, sudoedit', why: 'acts as another user' },
  {
    commands: 'blkdiscard, cfdisk, fdisk, mke2fs, mkfs*, mkswap, parted, sfdisk, sgdisk, wipefs',
    why: 'formats a disk',
  },
  { commands: 'dd, shred', ifAny: /^(?:of=)?\/dev\/(?:[shv]d|xvd|nvme|mmcblk|disk|mapper)/, why: 'touches a raw disk' },
  {
    commands: 'rm',
    ifAny:
      /^(?:(?:\/+(?!\/)(?:\.\.?|bin|boot|etc|home|lib|root|usr|var)?|~|\$HOME|\$\{HOME\})(?:\/+\.\.?)*\/*\*?|--no-pre.*)$/,
    why: 'removes the system or a home',
  },
];

export const TABLE: readonly RiskRow[] = [
  ...SAFE.map((row): RiskRow => ({ ...row, risk: 'safe', why: READS })),
  ...CAUTION.map((row): RiskRow => ({ ...row, risk: 'caution' })),
  ...DANGEROUS.map((row): RiskRow => ({ ...row, risk: 'dangerous' })),
  ...BLOCKED.map((row): RiskRow => ({ ...row, risk: 'blocked' })),
];

const NAMED = TABLE.map((row) => ({ row, names: row.commands.split(', ') }));
const STEMS = NAMED.flatMap(({ names }) => names.filter((name) => name.endsWith('*')).map((name) => name.slice(0, -1)));
const BY_NAME = new Map(NAMED.flatMap(({ names }) => names.map((name) => [name, search(name)])));

export function rowsFor(command: string): RiskRow[] {
  return BY_NAME.get(command) ?? (STEMS.some((stem) => command.startsWith(stem)) ? search(command) : []);
}

function search(command: string): RiskRow[] {
  const fits = (name: string): boolean =>
    name.endsWith('*') ? command.startsWith(name.slice(0, -1)) : command === name;
  return NAMED.filter(({ names }) => names.some(fits)).map(({ row }) => row);
}
