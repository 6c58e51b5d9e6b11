import { head } from '../../base/text/cut.ts';
import { isRiskier, type Risk, RISKS } from '../../contract/risk.ts';
import type { RiskRow } from './table.ts';

/** What one part of a command line does. */
export interface CommandFinding {
  risk: Risk;
  /** Completes a sentence that starts with the part. */
  why: string;
  /** `allowed`: `shell.allow` lists it. The other two are git commands that only read, and all other git commands. */
  trait?: RiskRow['trait'] | 'allowed' | 'reads-git' | 'changes-git';
}

export interface Located extends CommandFinding {
  /** As it is written. */
  part: string;
}

export const UNREADABLE: CommandFinding = { risk: 'dangerous', why: 'cannot be parsed, so what it does is unknown' };
export const NOT_PLAIN: CommandFinding = { risk: 'safe', why: 'could run other code' };

/** Variables that change which code a program loads or starts. */
const STEERS =
  /^(?:PATH|HOME|ENV|PS4|SHELL\w*|BASH\w*|(?:LD|DYLD|GIT|XDG)_\w+|\w*(?:PAGER|EDITOR|OPTIONS|OPTS?|PATH))$/;

export function assigning(name: string, value: string): CommandFinding {
  const isHarmless = !STEERS.test(name) || (name.endsWith('PAGER') && /^(?:cat)?$/.test(value));
  return isHarmless ? NOT_PLAIN : { risk: 'caution', why: `sets ${name}, which can change what runs` };
}

export interface Circumstances {
  isSandboxed: boolean;
  /** Why no command may run unasked, unless it is on `shell.allow`. */
  whyNoReading: string | undefined;
  /** Why git cannot read, or change, the repository unless it sees what tools may not. */
  whyNoGitReading?: string | undefined;
  whyNoGitChanges?: string | undefined;
}

export interface CommandRating {
  risk: Risk;
  /** The parts that are not safe, worst first. */
  concerns: Located[];
  write: boolean;
  /** Whether it is rated for seeing all that git holds. */
  opensGit: boolean;
}

/** A command line is as risky as its worst part. */
export function rate(findings: readonly Located[], circumstances: Circumstances): CommandRating {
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

function raised(finding: Located, keepsWrite: boolean, { isSandboxed, whyNoReading }: Circumstances): Located {
  const { risk, trait } = finding;
  if (isRiskier(risk, 'caution')) return finding;
  const why = isSandboxed ? whyNoReading : 'would run with no sandbox';
  if (why !== undefined) return { ...finding, risk: 'dangerous', why };
  // Only the read-only mount makes up for a misjudged reader.
  if (risk !== 'safe' || !keepsWrite || trait === 'plain') return finding;
  return { ...finding, risk: 'caution', why: 'would share write access with a command on shell.allow' };
}

export function describeConcern({ part, why }: Located): string {
  const line = part.replaceAll('\n', '\\n');
  return `\`${line.length > 200 ? `${head(line, 197)}...` : line}\` ${why}.`;
}
