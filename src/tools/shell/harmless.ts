// A line with a command on `shell.allow` runs with write access, so nothing stops a part of it that was misjudged.
// This file says what may stand beside such a command. Each list names what is known to be harmless, and the rest asks.
import { isWithin } from '../../guards/workspace/paths.ts';
import type { ShellWord } from './words.ts';

const oneOf = (...lists: string[]): RegExp => new RegExp(`^(?:${lists.join(' ').replaceAll(' ', '|')})$`);

/** Variables that only choose a mode, and the values that each may have. */
const VARIABLES: readonly { names: RegExp; values: RegExp }[] = [
  {
    names: oneOf(
      '(?:APP|BABEL|DJANGO|FLASK|MIX|NODE|RACK|RAILS)_ENV CI PORT SEED VERBOSE LOG_?LEVEL',
      'CLICOLOR CLICOLOR_FORCE COLUMNS FORCE_COLOR LINES NO_COLOR TERM',
      'DEBUG_PRINT_LIMIT NODE_DISABLE_COLORS NODE_NO_WARNINGS CGO_ENABLED GOMAXPROCS OMP_NUM_THREADS',
      'PYTHON(?:DONTWRITEBYTECODE|FAULTHANDLER|HASHSEED|UNBUFFERED|UTF8)',
      'CARGO_INCREMENTAL CARGO_TERM_COLOR RUST_BACKTRACE RUST_TEST_NOCAPTURE RUST_TEST_THREADS',
    ),
    // A program may make a path of the value, as in `config/${NODE_ENV}.js`, so it has no dot and no slash.
    values: /^(?:\w[\w-]*)?$/,
  },
  { names: oneOf('DEBUG NODE_DEBUG RUST_LOG'), values: /^(?:[\w*][\w*:,=-]*)?$/ },
  { names: oneOf('TZ'), values: /^\w[\w+-]*(?:\/[\w+-]+){0,2}$/ },
  // In an encoding such as Big5, bash would not split the next line as our parser does.
  { names: oneOf('LANG LC_(?:ALL|COLLATE|CTYPE|MESSAGES|NUMERIC|TIME)'), values: /^(?:C|POSIX|\w+\.(?:UTF-|utf)8)$/ },
  { names: oneOf('GIT_PAGER PAGER'), values: /^(?:cat)?$/ },
];

/** `value` has its expansions as they are written, so one that is computed fits no list. */
export function isHarmlessVariable(name: string, value: string): boolean {
  return VARIABLES.some(({ names, values }) => names.test(name) && values.test(value));
}

/** Whether this is an `export` of harmless variables, or a `set` that only changes how failures are handled or shown. */
export function isHarmlessBuiltin(name: string, args: readonly ShellWord[]): boolean {
  if (name === 'set') return args.every(({ value }) => /^(?:[-+][euvx]*[euvxo]|errexit|nounset|pipefail)$/.test(value));
  const isHarmless = ({ value: text }: ShellWord): boolean => {
    const [, variable = '', , value = ''] = /^(\w+)=(["']?)(.*)\2$/s.exec(text) ?? [];
    return isHarmlessVariable(variable, value);
  };
  return name === 'export' && args.every(isHarmless);
}

const GIT_OPTIONS = oneOf('-C -P --no-optional-locks --no-pager');
const GIT_READERS = oneOf(
  'blame branch check-ignore describe diff grep log ls-files ls-tree merge-base reflog remote rev-list rev-parse',
  'shortlog show show-ref stash status tag worktree',
);
/** Git also takes any unambiguous start of a long flag, so only whole names are listed. */
const GIT_FLAGS = oneOf(
  'abbrev abbrev-commit abbrev-ref after all always author before branch cached check color color-words compact-summary',
  'contains count date decorate deleted diff-filter dirty exclude-standard exit-code files-with-matches first-parent',
  'follow format graph grep ignore-all-space ignore-case ignore-space-change ignored is-inside-work-tree left-right',
  'line-number list long max-count merged merges modified name-only name-status no-color no-decorate no-ext-diff',
  'no-index no-merged no-merges no-patch no-renames no-textconv numstat oneline others patch porcelain pretty quiet raw',
  'relative remotes reverse short shortstat show-current show-toplevel since skip sort staged stat summary tags unified',
  'until untracked-files verbose verify word-diff',
);

/** For a git command that the table rates `safe`: whether none of its words can make it write a file or run a program. */
export function isHarmlessGit(options: readonly ShellWord[], subcommand: string, args: readonly ShellWord[]): boolean {
  const isHarmless = (word: ShellWord): boolean => {
    const { value, form } = word;
    if (form !== 'literal') return isNarrowGlob(word);
    // These placeholders of a format start gpg.
    if (/%[-+ ]?G|%\(\*?signature/.test(value)) return false;
    // Words after `--` are checked too, because a flag may have taken the `--` for its value.
    if (!value.startsWith('-') || value === '--') return true;
    // The one short flag of these commands that runs a program is the `-O` of `git grep`.
    return value.startsWith('--') ? GIT_FLAGS.test(value.slice(2).replace(/=.*/s, '')) : !value.includes('O');
  };
  return (
    options.every(({ value, form }) => form === 'literal' && (!value.startsWith('-') || GIT_OPTIONS.test(value))) &&
    GIT_READERS.test(subcommand) &&
    args.every(isHarmless)
  );
}

/** A pattern such as `src/*.ts`, which cannot stand for a flag or for a path above the current folder. */
function isNarrowGlob({ value, form }: ShellWord): boolean {
  return form === 'glob' && /^(?:\.\/)?\w[\w.*/-]*$/.test(value) && !value.includes('/.');
}

/**
 * Whether writing to `path` only makes a file in the sandbox's own `/tmp`. That folder is also the home, from which
 * programs load dotfiles. A folder in it may be a mount, or the cache of a program, so the file must be at the top.
 */
export function isScratchFile(path: string, root: string): boolean {
  return /^\/tmp\/\w[\w.+-]*$/.test(path) && !isWithin(path, root) && !isWithin(root, path);
}

const OUTPUT_WORD =
  /^(?:after|before|diff|err|errors?|log|out|output|report|results?|status|std(?:err|out)|tests?)\d*$/;

/**
 * Whether a file is named as output is, so that no program looks for it. Many search the folders above the workspace,
 * which may include `/tmp`, for names such as `package.json`, `conftest.py`, `Gemfile` and `compile_flags.txt`.
 */
export function isNamedAsOutput(name: string): boolean {
  if (/\.(?:diff|err|log|out|patch)$/.test(name)) return true;
  const stem = name.replace(/\.(?:json|txt)$/, '');
  return !stem.includes('.') && (/^[a-z]\d*$/.test(stem) || stem.split(/[-_]/).some((word) => OUTPUT_WORD.test(word)));
}

/** Whether a word, read as a path, could lead from the workspace to `/tmp`. */
export function mayLeaveWorkspace(word: ShellWord, root: string): boolean {
  if (word.form !== 'literal') return !isNarrowGlob(word);
  return /(?:^|=)[/~]|\/tmp\/|(?<!\.)\.\.\//.test(`${word.value}/`.replaceAll(`${root}/`, './'));
}
