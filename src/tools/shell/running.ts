import { constants } from 'node:os';
import type { LimitSettings } from '../../contract/settings.ts';
import { isShown } from '../../guards/process/credential-files.ts';
import type { Withheld } from '../../guards/process/covers.ts';
import type { RunOptions } from '../../guards/process/guard.ts';
import type { ShellSettings } from '../../guards/process/settings.ts';
import type { Site } from '../../guards/sites.ts';
import type { FileSettings } from '../../guards/workspace/settings.ts';
import { quote } from '../../base/text/cut.ts';
import type { Spawned, ToolContext } from '../../sdk/context.ts';
import type { RiskRating } from '../../sdk/define-tool.ts';
import { ToolError, Type } from '../../sdk/index.ts';

/** What the tools that run programs share. */
export interface RunFamily extends Site {
  shell: ShellSettings;
  files: FileSettings;
  limits: LimitSettings;
}

/** Each call sets its own time. A held call goes stale if the sandbox is lost or gained. */
export function inRunFamily({ workspace, processes, limits }: RunFamily): {
  category: string;
  target: string;
  timeoutSeconds: number;
  sections: readonly string[];
} {
  const target = `${workspace.root} ${processes.whyUnconfined === undefined ? 'sandboxed' : 'unconfined'}`;
  const sections = ['\n[printed]\n', '\n[stderr]\n'];
  return { category: 'developer.run', target, timeoutSeconds: limits.max_tool_seconds, sections };
}

export function Timeout(seconds: number, { limits }: RunFamily): Type.TNumber {
  const maximum = limits.max_tool_seconds;
  return Type.Number({ exclusiveMinimum: 0, maximum, default: Math.min(seconds, maximum), description: 'In seconds.' });
}

export const Network = Type.Boolean({
  default: false,
  description: 'Lets it use the network, which usually needs approval.',
});

export const WITH_NETWORK: RiskRating = { risk: 'dangerous', reason: 'It asks for the network.' };

/** For an approver. */
export function describeConfinement({ workspace, processes }: RunFamily, write: boolean, network: boolean): string {
  if (processes.whyUnconfined !== undefined) {
    return `Sandbox: OFF (${processes.whyUnconfined}). It can do whatever the server's user can.`;
  }
  const reach = network ? "It has this machine's NETWORK, private addresses included." : 'It has no network.';
  return `Sandbox: on. It can ${write ? 'change' : 'only read'} ${workspace.isDraft ? 'the draft, and not the real workspace' : 'the workspace'}. ${reach}`;
}

export const BEYOND_EXTENSIONS = 'could read files that files.extensions leaves out';

export type Sight = Pick<RunOptions, 'seesObjects' | 'opensOuter' | 'seesCredentials'>;

function openedBy({ repositories }: Withheld, { seesObjects, opensOuter }: Sight): Withheld['repositories'] {
  return repositories.filter(({ isOuter }) => (isOuter ? opensOuter : seesObjects));
}

/** Tells an approver what a yes would show that is otherwise kept from commands. */
export function describeExposure(withheld: Withheld, sight: Sight): string[] {
  const firstOf = (all: readonly string[], separator: string): string =>
    [...all.slice(0, MAX_NAMED), ...(all.length > MAX_NAMED ? [`and ${all.length - MAX_NAMED} more`] : [])].join(
      separator,
    );
  const opened = openedBy(withheld, sight);
  const reasons = opened.map(({ why }) => why);
  const changesOuter = sight.opensOuter === 'change' && opened.some(({ isOuter }) => isOuter);
  const paths = withheld.credentials
    .filter((file) => isShown(file, sight.seesCredentials))
    .map(({ path }) => quote(path));
  return [
    ...(reasons.length > 0 ? [`It can read all that git holds, and ${firstOf(reasons, '; ')}.`] : []),
    ...(changesOuter
      ? ['It can change the repository outside the workspace, but not its hooks or configuration.']
      : []),
    ...(paths.length > 0 ? [`It can read the credentials in ${firstOf(paths, ', ')}.`] : []),
  ];
}

const MAX_NAMED = 5;

/** For a fingerprint, so that an approval goes stale if a secret that the command would see has appeared since. */
export function exposureMark(withheld: Withheld, sight: Sight): string {
  const opened = openedBy(withheld, sight);
  return [
    opened.some(({ holdsHiddenFile }) => holdsHiddenFile) ? ' objects' : '',
    withheld.credentials.some((file) => isShown(file, sight.seesCredentials)) ? ' credentials' : '',
    ...opened.filter(({ isOuter }) => isOuter).map(({ gitFolder }) => ` ${gitFolder}`),
  ].join('');
}

/** Runs a program for at most `seconds`. If it is stopped, the error has what it had printed. */
export async function runFor(
  seconds: number,
  family: RunFamily,
  argv: readonly string[],
  options: RunOptions,
  ctx: ToolContext,
): Promise<Spawned> {
  const timeUp = new AbortController();
  const timer = setTimeout(() => timeUp.abort(), seconds * 1000);
  const signal = AbortSignal.any([ctx.signal, timeUp.signal]);
  const result = await family.processes
    .run(argv, { ...options, surroundings: family.surroundings }, signal)
    .catch((error: unknown) => (signal.aborted ? undefined : Promise.reject(error)))
    .finally(() => clearTimeout(timer));
  if (result?.truncated) ctx.metadata.truncated = true;
  const excess = result?.excess;
  const wasKilled = (signal.aborted || excess !== undefined) && result?.code === 128 + constants.signals.SIGKILL;
  if (result !== undefined && !wasKilled) return result;
  const printed = result && [describeOutput(result), describeNotes(result)].filter(Boolean).join('\n');
  const stopped = ctx.signal.aborted
    ? 'It was stopped'
    : `It ${excess ?? `did not finish within its timeout of ${seconds} s, which a call can raise`}, and was stopped`;
  const partly = result !== undefined && options.write ? ', perhaps with part of its work done' : '';
  const message = `${stopped}${partly}.${printed ? ` It had printed:\n${printed}` : ''}`;
  throw new ToolError(message, excess === undefined ? { outcome: 'timeout' } : { mayHaveActed: true });
}

/** Both streams. */
export function describeOutput({ stdout, stderr }: Pick<Spawned, 'stdout' | 'stderr'>): string {
  const errors = stderr.trimEnd();
  return [stdout.trimEnd(), errors && `[stderr]\n${errors}`].filter(Boolean).join('\n');
}

export function describeNotes({ notes = [] }: Pick<Spawned, 'notes'>): string {
  return notes.map((note) => `[${note}]`).join('\n');
}

/** Names the limit that an exit code points to. */
export function describeExit(code: number, { shell, workspace }: RunFamily): string {
  const causes = {
    [128 + constants.signals.SIGXCPU]: `: it used up its ${shell.cpu_seconds} seconds of CPU time (shell.cpu_seconds)`,
    [128 + constants.signals.SIGXFSZ]:
      `: a file would have grown past ${shell.write_mb} MB (shell.write_mb)${workspace.isDraft ? ', or past the room in the draft (drafts.size_mb)' : ''}`,
  };
  return `Exit code ${code}${causes[code] ?? ''}`;
}
