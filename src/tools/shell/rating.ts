import { basename } from 'node:path';
import { head } from '../../base/text/cut.ts';
import { isRiskier, type Risk, RISKS } from '../../contract/risk.ts';
import { isHarmlessVariable, isNamedAsOutput, isScratchFile, mayLeaveWorkspace } from './harmless.ts';
import type { RiskRow } from './table.ts';
import type { ShellWord } from './words.ts';

/** What one part of a command line does. */
export interface CommandFinding {
  risk: Risk;
  /** The reason, worded to complete a sentence whose subject is the part of the command line. */
  why: string;
  /**
   * `allowed` means that `shell.allow` lists the command. `reads-git` marks git commands that only read, and
   * `changes-git` all other git commands. `maybe-blocked` means that a computed word could put it on `shell.block`.
   */
  trait?: RiskRow['trait'] | 'allowed' | 'reads-git' | 'changes-git' | 'maybe-blocked';
  /** The literal path of a file that the part writes, if that is all that the finding is about. */
  writes?: string;
  /** The words that could point a command on `shell.allow` at a file: its own arguments, or the folder of a `cd`. */
  pointers?: readonly ShellWord[];
}

export interface Located extends CommandFinding {
  /** The part of the command line, as it is written. */
  part: string;
}

export const UNREADABLE: CommandFinding = { risk: 'dangerous', why: 'cannot be parsed, so what it does is unknown' };
export const NOT_PLAIN: CommandFinding = { risk: 'safe', why: 'could run other code' };
export const SETS_MODE: CommandFinding = { risk: 'safe', why: 'sets a harmless variable', trait: 'plain' };

export function writing({ value, form }: ShellWord): CommandFinding {
  return { risk: 'caution', why: 'writes a file', ...(form === 'literal' && { writes: value }) };
}

/** Variables that change which code a program loads or starts. */
const STEERS =
  /^(?:PATH|HOME|ENV|PS4|SHELL\w*|BASH\w*|(?:LD|DYLD|GIT|XDG)_\w+|\w*(?:PAGER|EDITOR|OPTIONS|OPTS?|PATH))$/;

export function assigning(name: string, value: string): CommandFinding {
  if (isHarmlessVariable(name, value)) return SETS_MODE;
  const isHarmless = !STEERS.test(name) || (name.endsWith('PAGER') && /^(?:cat)?$/.test(value));
  return isHarmless ? NOT_PLAIN : { risk: 'caution', why: `sets ${name}, which can change what runs` };
}

export interface Circumstances {
  isSandboxed: boolean;
  /** The real path of the workspace. */
  root: string;
  /** The reason, if any, why every command that is not on `shell.allow` needs approval. */
  whyNoReading: string | undefined;
  /**
   * The reasons, if any, why git cannot read or change the repository without seeing content that is hidden from tools.
   */
  whyNoGitReading?: string | undefined;
  whyNoGitChanges?: string | undefined;
}

export interface CommandRating {
  risk: Risk;
  /** The parts that are not safe, worst first. */
  concerns: Located[];
  write: boolean;
  /** Whether the rating assumes that the command sees everything in the git repository. */
  opensGit: boolean;
}

/** A command line is as risky as its worst part. */
export function rate(found: readonly Located[], circumstances: Circumstances): CommandRating {
  const findings = circumstances.isSandboxed ? withScratchFiles(found, circumstances.root) : found;
  const excused = new Set(findings.filter(({ trait }) => trait === 'allowed').map(({ part }) => part));
  const write = excused.size > 0 || findings.some(({ risk }) => risk !== 'safe');
  const ofGit = findings.flatMap((finding): Located[] => {
    const { whyNoGitReading, whyNoGitChanges } = circumstances;
    const why = finding.trait === 'changes-git' ? whyNoGitChanges : finding.trait === 'reads-git' && whyNoGitReading;
    return why ? [{ ...finding, risk: 'dangerous', why: `needs all that git holds, and ${why}` }] : [];
  });
  const concerns = findings
    .map((finding) => (excused.has(finding.part) ? finding : raised(finding, excused.size > 0, circumstances)))
    .concat(ofGit)
    .filter(({ risk }) => risk !== 'safe')
    .sort((a, b) => RISKS.indexOf(b.risk) - RISKS.indexOf(a.risk));
  return { risk: concerns[0]?.risk ?? 'safe', concerns, write, opensGit: ofGit.length > 0 };
}

/** A file in the sandbox's own `/tmp` ends with the call. Writing one is safe, unless an allowed command might load it. */
function withScratchFiles(findings: readonly Located[], root: string): Located[] {
  const hasAllowed = findings.some(({ trait }) => trait === 'allowed');
  const mayBePointedAt = findings.some(({ pointers }) => pointers?.some((word) => mayLeaveWorkspace(word, root)));
  return findings.map((finding): Located => {
    const { writes } = finding;
    if (writes === undefined || !isScratchFile(writes, root)) return finding;
    return hasAllowed && (mayBePointedAt || !isNamedAsOutput(basename(writes)))
      ? { ...finding, why: 'writes a file that a command on shell.allow might load' }
      : { ...finding, risk: 'safe', why: 'writes a temporary file', trait: 'plain' };
  });
}

function raised(finding: Located, keepsWrite: boolean, { isSandboxed, whyNoReading }: Circumstances): Located {
  const { risk, trait } = finding;
  if (isRiskier(risk, 'caution')) return finding;
  const why = isSandboxed ? whyNoReading : 'would run with no sandbox';
  if (why !== undefined) return { ...finding, risk: 'dangerous', why };
  // A command wrongly classified as read-only is harmless only on a read-only mount, so write access raises its risk.
  // `reads-git` is only a mark. The command has another finding, which says whether it is plain.
  if (risk !== 'safe' || !keepsWrite || trait === 'plain' || trait === 'reads-git') return finding;
  return { ...finding, risk: 'caution', why: 'would share write access with a command on shell.allow' };
}

export function describeConcern({ part, why }: Located): string {
  const line = part.replaceAll('\n', '\\n');
  return `\`${line.length > 200 ? `${head(line, 197)}...` : line}\` ${why}.`;
}
