import { basename } from 'node:path';
import type { Risk } from '../../contract/risk.ts';
import { isHarmlessBuiltin, isHarmlessGit } from './harmless.ts';
import { type CommandFinding, NOT_PLAIN, UNREADABLE, writing } from './rating.ts';
import type { Lists } from './lists.ts';
import { sedFindings } from './sed.ts';
import { rowsFor } from './table.ts';
import { splitFind, type Unwrapped, unwrap } from './wrappers.ts';
import { type ShellWord, isComputed } from './words.ts';

const UNKNOWN: CommandFinding = { risk: 'caution', why: 'is not known to only read' };
const COMPUTED_NAME: CommandFinding = {
  risk: 'dangerous',
  why: 'has a computed name, so what it runs is unknown',
  trait: 'runs-input',
};
const COMPUTED_FLAGS: CommandFinding = {
  risk: 'caution',
  why: 'has a computed argument, which could be a flag that writes',
};
const MAYBE_BLOCKED: CommandFinding = {
  risk: 'dangerous',
  why: 'has a computed word, and could be on shell.block',
  trait: 'maybe-blocked',
};
const COPIES: CommandFinding = { risk: 'safe', why: 'copies its input', trait: 'plain' };
const HOME: ShellWord = { value: '~', form: 'literal' };

/** The expressions of the table are tried only on text this short, which keeps them all quick. */
const LONGEST_CHECKED = 4000;

/** Judges one simple command, and says what else it runs. */
export function judge(words: readonly ShellWord[], input: ShellWord | undefined, lists: Lists): Unwrapped {
  const [program, ...args] = words;
  if (program === undefined) return { findings: [] };
  if (program.form !== 'literal') return { findings: [COMPUTED_NAME] };
  const name = basename(program.value);
  const judged = unwrap(name, args, input) ?? byTable(name, args);
  const { findings } = judged;
  if (!/^(?:(?:\/usr)?\/bin\/)?[^/]+$/.test(program.value)) findings.push(UNKNOWN);
  const isBlocked = lists.blocks(words);
  if (isBlocked === true) findings.push({ risk: 'blocked', why: 'is on shell.block' });
  else if (isBlocked) findings.push(MAYBE_BLOCKED);
  if (isBlocked || !lists.allows(words) || findings.some(({ risk }) => risk === 'blocked')) return judged;
  // An allowance covers the command itself. What it would run, or be fed to, is still judged.
  const kept = findings.filter((finding) => finding === UNREADABLE || (finding.trait ?? 'plain') !== 'plain');
  const excused = kept.map(
    (finding): CommandFinding => (finding.risk === 'caution' ? { ...finding, risk: 'safe' } : finding),
  );
  const pointers = name === 'cd' ? [destinationOf(args)] : args;
  return { ...judged, findings: [{ risk: 'safe', why: 'is on shell.allow', trait: 'allowed', pointers }, ...excused] };
}

function byTable(name: string, args: readonly ShellWord[]): Unwrapped {
  if (name === 'git') return { findings: gitFindings(args) };
  if (name === 'tee') return { findings: teeFindings(args) };
  if (name === 'cd')
    return { findings: lookUp(name, args).map((finding) => ({ ...finding, pointers: [destinationOf(args)] })) };
  if (isHarmlessBuiltin(name, args)) return { findings: lookUp(name, args).map(asPlain) };
  if (name !== 'find') return { findings: lookUp(name, args) };
  const { own, commands } = splitFind(args);
  const isSteerable = own.some(
    (word, at) => isComputed(word) && !/^-i?(?:name|path|regex)$/.test(own[at - 1]?.value ?? ''),
  );
  return { findings: [...lookUp(name, own), ...(isSteerable ? [COMPUTED_FLAGS] : [])], commands };
}

function asPlain(finding: CommandFinding): CommandFinding {
  return finding.risk === 'safe' ? { ...finding, trait: 'plain' } : finding;
}

/** Where `cd` goes. With a flag that is not worked out, and is taken to be the home. */
function destinationOf([folder = HOME]: readonly ShellWord[]): ShellWord {
  return folder.value.startsWith('-') ? HOME : folder;
}

/** `tee` is judged as a redirection to each of its files would be. */
function teeFindings(args: readonly ShellWord[]): CommandFinding[] {
  // After the first file, a flag is a file's name too if POSIXLY_CORRECT is set.
  const files = /^(?:-a|--append)$/.test(args[0]?.value ?? '') ? args.slice(1) : args;
  const written = files.filter((file) => !isStream(file));
  return [COPIES, ...written.map((file) => (isUnderGit(file.value) ? UNDER_GIT : writing(file)))];
}

function gitFindings(args: readonly ShellWord[]): CommandFinding[] {
  const findings: CommandFinding[] = [];
  let at = 0;
  for (let word = args[at]; word?.value.startsWith('-') && word.value !== '--version'; word = args[at]) {
    if (
      word.value === '-c' &&
      !/^(?:color\.\w+=\w+|core\.(?:quotepath=\w+|pager=cat)|user\.\w+=.*)$/i.test(args[at + 1]?.value ?? '')
    ) {
      findings.push({ risk: 'dangerous', why: 'can make git run other programs' });
    } else if (/^--(?:git-dir|work-tree)=/.test(word.value)) findings.push(UNKNOWN);
    else if (!/^-(?:[cCP]|-no-pager|-no-optional-locks)$/.test(word.value)) return [UNREADABLE];
    at += /^-c$/i.test(word.value) ? 2 : 1;
  }
  const subcommand = args[at];
  if (subcommand === undefined || subcommand.value === '--version') return [...findings, ...lookUp('git', args)];
  if (subcommand.form !== 'literal' || args.slice(0, at).some(({ form }) => form === 'loose')) return [COMPUTED_NAME];
  const own = lookUp(`git ${subcommand.value}`, args.slice(at + 1));
  findings.push(...(isHarmlessGit(args.slice(0, at), subcommand.value, args.slice(at + 1)) ? own.map(asPlain) : own));
  const onlyReads = isKnownReader(`git ${subcommand.value}`) || findings.every(({ risk }) => risk === 'safe');
  return [...findings, { ...NOT_PLAIN, trait: onlyReads ? 'reads-git' : 'changes-git' }];
}

/** Whether no argument can make a git command change the repository, though one may make it write a file. */
function isKnownReader(command: string): boolean {
  return rowsFor(command).some(({ risk, ifAny, ifAll }) => risk === 'safe' && !ifAny && !ifAll);
}

function lookUp(command: string, args: readonly ShellWord[]): CommandFinding[] {
  const rows = rowsFor(command);
  const values = args.map(({ value }) => value.slice(0, LONGEST_CHECKED));
  const whole = values.join(' ').slice(0, LONGEST_CHECKED);
  // The empty word that stands for the input of xargs may be no word at all, so a risky row need not account for it.
  const fitsAll = (ifAll: RegExp, risk: Risk): boolean =>
    ifAll.test(whole) || (risk !== 'safe' && ifAll.test(whole.trimEnd()));
  const findings: CommandFinding[] = rows
    .filter(
      ({ ifAny, ifAll, risk }) =>
        (ifAny === undefined || values.some((value) => ifAny.test(value))) &&
        (ifAll === undefined || fitsAll(ifAll, risk)),
    )
    .map(({ risk, why, trait }) => ({ risk, why, trait }));
  if (findings.length === 0) findings.push(UNKNOWN);

  const dependsOnFlags = rows.some(({ ifAny, ifAll }) => ifAny ?? ifAll);
  // A quoted word is most often a file's name in a loop. If it is a flag after all, the workspace is still read-only.
  const isSteerable = args.some(
    (word) => isComputed(word) && (word.form !== 'quoted' || rows.some(({ ifAll, risk }) => ifAll && risk === 'safe')),
  );
  if (dependsOnFlags && isSteerable) findings.push(COMPUTED_FLAGS);
  if (dependsOnFlags && whole.length === LONGEST_CHECKED)
    findings.push({ risk: 'caution', why: 'is too long to check' });
  else if (command === 'sed') findings.push(...sedFindings(args));
  if (findings.some(({ risk }) => risk !== 'safe') && values.some(isUnderGit)) findings.push(UNDER_GIT);
  return findings;
}

export const UNDER_GIT: CommandFinding = {
  risk: 'dangerous',
  why: 'may write under .git, where a change can make git run commands',
};

/** Whether writing to this path makes no file. */
export function isStream({ value, form }: ShellWord): boolean {
  return form === 'literal' && /^\/dev\/(?:null|stdout|stderr)$/.test(value);
}

export function isUnderGit(path: string): boolean {
  return /^(?:[^*\s]*\/)?\.git\//i.test(path);
}
