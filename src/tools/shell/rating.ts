import { isRiskier, RISKS, type Risk } from '../../contract/risk.ts';
import { head } from '../../base/text/cut.ts';
import type { Located } from './finding.ts';

export interface Circumstances {
  isSandboxed: boolean;
  /** Why no command may run unasked, unless it is on `shell.allow`. */
  whyNoReading: string | undefined;
  /** Why git cannot read, or change, the repository unless it sees what tools may not. */
  whyNoGitReading?: string | undefined;
  whyNoGitChanges?: string | undefined;
}

export interface Rating {
  risk: Risk;
  /** The parts that are not safe, worst first. */
  concerns: Located[];
  write: boolean;
  /** Whether it is rated for seeing all that git holds. */
  opensGit: boolean;
}

/** A command line is as risky as its worst part. */
export function rate(findings: readonly Located[], circumstances: Circumstances): Rating {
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
