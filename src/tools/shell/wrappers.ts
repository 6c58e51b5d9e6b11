import { assigning, type CommandFinding, NOT_PLAIN, UNREADABLE } from './rating.ts';
import { type ShellWord, isComputed } from './words.ts';

/** What a command does itself, and what it has run for it. */
export interface Unwrapped {
  findings: CommandFinding[];
  commands?: ShellWord[][];
  scripts?: ShellWord[];
}

interface Prefix {
  /**
   * The wrapper's options that stand alone, and those that take the next word. With any other option, the start of the
   * wrapped command is unknown.
   */
  flags?: RegExp;
  valued?: RegExp;
  /** How many words come between the options and the command. */
  operands?: number;
  own: CommandFinding;
}

const PLAIN: CommandFinding = { risk: 'safe', why: 'only starts a command', trait: 'plain' };
const DETACHES: CommandFinding = { risk: 'caution', why: 'detaches a command' };
const ODD_VARIABLE: CommandFinding = { risk: 'caution', why: 'sets a variable with an unusual name' };

export const PREFIXES: Readonly<Record<string, Prefix>> = {
  builtin: { own: PLAIN },
  busybox: { own: NOT_PLAIN },
  command: { flags: /^-p$/, own: PLAIN },
  env: {
    flags: /^-(?:[i0v]*|-ignore-environment|-null|[uC].+|-(?:unset|chdir)=.*)$/,
    valued: /^-(?:[uC]|-unset|-chdir)$/,
    own: NOT_PLAIN,
  },
  exec: { flags: /^-[cl]+$/, valued: /^-a$/, own: NOT_PLAIN },
  ionice: { flags: /^-(?:t|[cn]\d+)$/, valued: /^-[cn]$/, own: PLAIN },
  nice: { flags: /^-(?:n?-?\d+|-adjustment=.*)$/, valued: /^-n$/, own: PLAIN },
  nohup: { own: DETACHES },
  setsid: { flags: /^-[cfw]+$/, own: DETACHES },
  stdbuf: { flags: /^-[ioe].+$/, valued: /^-[ioe]$/, own: PLAIN },
  time: { flags: /^-[pv]$/, valued: /^-f$/, own: PLAIN },
  timeout: {
    flags: /^-(?:v|[sk].+|-(?:foreground|preserve-status|(?:signal|kill-after)=.*))$/,
    valued: /^-[sk]$/,
    operands: 1,
    own: PLAIN,
  },
  xargs: {
    flags: /^-(?:[0rtx]+|[0rtx]*[ILPdns].+|i.*|-(?:null|no-run-if-empty|(?:max-\w+|delimiter|replace)=.*))$/,
    valued: /^-[0rtx]*[ILPadns]$/,
    own: NOT_PLAIN,
  },
};

export const SHELLS = ['ash', 'bash', 'dash', 'ksh', 'sh', 'zsh'];

/** Returns undefined for a command that runs no other command. `input` is its here-document or here-string. */
export function unwrap(name: string, args: readonly ShellWord[], input: ShellWord | undefined): Unwrapped | undefined {
  if (name === 'command' && /^-[vV]$/.test(args[0]?.value ?? '')) return { findings: [PLAIN] };
  const prefix = Object.hasOwn(PREFIXES, name) ? PREFIXES[name] : undefined;
  if (prefix !== undefined) return afterPrefix(name, prefix, args);
  if (SHELLS.includes(name)) return ofShell(name, args, input);
  const runsText: CommandFinding = { risk: 'caution', why: 'runs text as commands' };
  if (name === 'trap') {
    const operands = args[0]?.value === '--' ? args.slice(1) : args.filter(({ value }) => !value.startsWith('-'));
    return { findings: [runsText], scripts: operands.slice(0, 1).filter(({ value }) => value !== '-') };
  }
  if (name === 'source' || name === '.') return { findings: [ofScriptFile(args[0])] };
  if (name !== 'eval') return undefined;
  const form = args.every((each) => each.form === 'literal') ? 'literal' : 'loose';
  return {
    findings: [runsText],
    scripts: [
      {
        value: args
          .map(({ value }) => value)
          .join(' ')
          .replace(/^-- /, ''),
        form,
      },
    ],
  };
}

function afterPrefix(
  name: string,
  { flags, valued, operands = 0, own }: Prefix,
  args: readonly ShellWord[],
): Unwrapped {
  let at = 0;
  for (let word = args[at]?.value; word?.startsWith('-'); word = args[at]?.value) {
    if (word !== '--' && !valued?.test(word) && !flags?.test(word)) return { findings: [UNREADABLE] };
    at += valued?.test(word) ? 2 : 1;
    if (word === '--') break;
  }
  // The options of `env` remove variables or change the folder. With none, it does only what its assignments do.
  const findings = [name === 'env' && at === 0 ? PLAIN : own];
  // `env` takes a lone `-` for `-i` even after `--`.
  if (name === 'env' && args[at]?.value === '-') at += 1;
  for (let set = ofEnvWord(args[at]); name === 'env' && set !== undefined; set = ofEnvWord(args[++at]))
    findings.push(set);
  const [before, command] = [args.slice(0, at + operands), args.slice(at + operands)];
  if (before.some(({ form }) => form === 'loose' || form === 'glob')) findings.push(UNREADABLE);
  if (command.length === 0) return { findings };
  return { findings, commands: [name === 'xargs' ? fedByXargs(before, command) : command] };
}

/** Returns undefined for a word that sets no variable. Unlike bash, `env` takes any text before a `=` for a name. */
function ofEnvWord(word: ShellWord | undefined): CommandFinding | undefined {
  const [, variable, value = ''] = /^(\w+)=(.*)/s.exec(word?.value ?? '') ?? [];
  if (variable !== undefined) return assigning(variable, value);
  return word?.form === 'literal' && word.value.includes('=') ? ODD_VARIABLE : undefined;
}

function fedByXargs(options: readonly ShellWord[], command: readonly ShellWord[]): ShellWord[] {
  const joined = options.map(({ value }) => value).join('\0');
  const [found, mark] = /(?:^|\0)(?:-[0rtx]*I\0?|-i|--replace=)([^\0]*)/.exec(joined) ?? [];
  return found === undefined ? [...command, { value: '', form: 'quoted' }] : withPlaceholder(command, mark || '{}');
}

function withPlaceholder(command: readonly ShellWord[], mark: string): ShellWord[] {
  return command.map((word) =>
    word.value.includes(mark) && word.form !== 'loose' ? { ...word, form: 'quoted' } : word,
  );
}

/** The commands of `-exec` and its kin, and find's own words without them. */
export function splitFind(args: readonly ShellWord[]): { own: ShellWord[]; commands: ShellWord[][] } {
  const [own, commands]: [ShellWord[], ShellWord[][]] = [[], []];
  let command: ShellWord[] | undefined;
  for (const word of args) {
    if (command === undefined) {
      own.push(word);
      if (/^-(?:exec|ok)(?:dir)?$/.test(word.value)) commands.push((command = []));
    } else if (word.value === ';' || (word.value === '+' && command.at(-1)?.value === '{}')) command = undefined;
    else command.push(word);
  }
  return { own, commands: commands.map((each) => withPlaceholder(each, '{}')) };
}

export const RUNS_INPUT: CommandFinding = {
  risk: 'dangerous',
  why: 'runs commands that are not written here',
  trait: 'runs-input',
};

function ofScriptFile(file: ShellWord | undefined): CommandFinding {
  const isFed = file === undefined || isComputed(file) || /^(?:-$|\/dev\/|\/proc\/)/.test(file.value);
  return isFed ? RUNS_INPUT : { risk: 'caution', why: 'runs a script' };
}

function ofShell(name: string, args: readonly ShellWord[], input: ShellWord | undefined): Unwrapped {
  let [at, letters] = [0, ''];
  for (let word = args[at]; word !== undefined && /^[-+]/.test(word.value); word = args[at]) {
    if (word.form !== 'literal' || /^--(?!$|login$|norc$|noprofile$|posix$)/.test(word.value))
      return { findings: [RUNS_INPUT] };
    const isShort = !word.value.startsWith('--');
    if (isShort) letters += word.value;
    at += 1 + (isShort ? (word.value.match(/o/gi)?.length ?? 0) : 0);
  }
  // Only these two shells are sure to parse a script as our parser does.
  const own: CommandFinding =
    name === 'bash' || name === 'sh' ? NOT_PLAIN : { risk: 'caution', why: 'is another shell' };
  const script = letters.includes('c') ? args[at] : args[at] === undefined || letters.includes('s') ? input : undefined;
  if (script !== undefined) return { findings: [own], scripts: [script] };
  return { findings: [letters.includes('s') ? RUNS_INPUT : ofScriptFile(args[at])] };
}
