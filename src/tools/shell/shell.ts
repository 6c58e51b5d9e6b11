import { dirname, relative } from 'node:path';
import { LRUCache } from 'lru-cache';
import { isRiskier } from '../../contract/risk.ts';
import { CallContext } from '../../calls/run/context.ts';
import type { Withheld } from '../../guards/process/covers.ts';
import { isWithin } from '../../guards/workspace/paths.ts';
import { outOfView } from '../../guards/workspace/view.ts';
import { quote } from '../../base/text/cut.ts';
import type { Spawned } from '../../sdk/context.ts';
import type { RiskRating } from '../../sdk/define-tool.ts';
import { defineTool, type Preview, type Tool, ToolError, Type } from '../../sdk/index.ts';
import { changing, withDraft } from '../drafts/online.ts';
import { shownPath } from '../files/diff.ts';
import { describeConcern, type Located, rate, type CommandRating } from './rating.ts';
import { hintsFor } from './hints.ts';
import { compileLists } from './lists.ts';
import {
  BEYOND_EXTENSIONS,
  describeConfinement,
  describeExit,
  describeExposure,
  describeNotes,
  describeOutput,
  exposureMark,
  inRunFamily,
  Network,
  type RunFamily,
  runFor,
  type Sight,
  Timeout,
  WITH_NETWORK,
} from './running.ts';

/** Linux takes no longer argument. */
const MAX_COMMAND_BYTES = 131_071;
const MAX_CONCERNS = 50;
const NOTHING_WITHHELD: Withheld = { repositories: [], credentials: [] };

type Finished = Pick<Spawned, 'stdout' | 'stderr' | 'notes'> & { success: boolean; return_code: number };
type Started = { success: true; process_id: string };

function usesGit(findings: readonly Located[]): boolean {
  return findings.some(({ trait }) => trait === 'reads-git' || trait === 'changes-git');
}

/** The rating decides only whether to ask. What a command was not given here is kept from it by its mounts. */
function sightOf(
  findings: readonly Located[],
  {
    write,
    network,
    opensGit,
    isApproved,
    isDraft,
  }: Record<'write' | 'network' | 'opensGit' | 'isApproved' | 'isDraft', boolean>,
): Sight & { changesGit?: boolean } {
  const changesGit = findings.some(({ trait }) => trait === 'changes-git');
  if (isDraft) return { changesGit, seesCredentials: network ? 'all' : undefined };
  return {
    seesObjects: opensGit || (write && isApproved),
    opensOuter: opensGit ? (changesGit ? 'change' : 'read') : undefined,
    seesCredentials: network ? 'all' : changesGit && (isApproved || opensGit) ? 'git' : undefined,
  };
}

export function executeShell(family: RunFamily): Tool {
  const { workspace, processes, shell, files } = family;
  const [lists, { isDraft }] = [compileLists(shell), workspace];
  const [bash, isSandboxed] = [processes.find('bash'), processes.whyUnconfined === undefined];
  const always = { isSandboxed, root: outOfView(workspace.root), whyNoReading: files.extensions && BEYOND_EXTENSIONS };
  /** The calls whose rating says that they see all that git holds. A secret that appears later stays out of the others. */
  const ratedForGit = new LRUCache<string, true>({ maxSize: 10_000, sizeCalculation: () => 1 });

  async function findingsOf(command: string): Promise<Located[]> {
    if (command.includes('\0') || Buffer.byteLength(command) > MAX_COMMAND_BYTES) {
      throw new ToolError(
        `A command cannot hold NUL or more than ${MAX_COMMAND_BYTES} bytes. Put long text in a file first.`,
      );
    }
    return (await import('./classify.ts')).classify(command, lists);
  }

  async function rateIn(cwd: string | undefined, findings: Located[], withheld: Withheld): Promise<CommandRating> {
    if (isDraft) {
      // Nothing that it does reaches the real workspace, so only what the operator has forbidden still counts.
      const counts = ({ risk, trait }: Located): boolean => risk === 'blocked' || trait === 'maybe-blocked';
      return { ...rate(files.extensions ? findings : findings.filter(counts), always), write: true };
    }
    const { repositories, credentials } = withheld;
    // git cannot add to the masked copy of a reflog, so it could not move that branch.
    const reflog = credentials.find(({ part }) => part === 'log')?.path;
    const blank = repositories.filter(({ view }) => view === undefined);
    const folder = blank.length > 0 ? await processes.folder(cwd) : '';
    // Only a repository that the command starts in, or just above, is worth a person's time.
    const isNear = (gitFolder: string): boolean =>
      isWithin(folder, gitFolder.replace(/\/\.git(?:\/.*)?$/, '')) || dirname(dirname(gitFolder)) === folder;
    return rate(findings, {
      ...always,
      whyNoGitReading: blank.find(({ gitFolder, isOuter }) => isOuter || isNear(gitFolder))?.why,
      whyNoGitChanges: repositories[0]?.why ?? (reflog && `${quote(reflog)} holds a credential`),
    });
  }

  return defineTool({
    name: 'execute_shell',
    aliases: ['bash_execute'],
    description:
      'Run a bash command in the workspace. Each call is a fresh shell with no input, and its processes end with it, as ' +
      'does its /tmp outside a draft. Commands that only read, such as ls, cat, grep and git status, usually need no approval.',
    ...inRunFamily(family),
    available: bash !== undefined || 'bash is not installed on the server',
    tags: ['shell', 'bash', 'command'],
    examples: [{ arguments: { command: 'wc -l src/*.py' } }],
    inputSchema: Type.Object({
      command: Type.String({ minLength: 1 }),
      timeout: Timeout(Math.min(60, shell.safe_seconds), family),
      cwd: Type.Optional(
        Type.String({
          minLength: 1,
          description: "A folder, from the workspace's root.",
          aliases: ['working_directory'],
        }),
      ),
      network: Network,
      background: Type.Optional(
        Type.Boolean({
          description:
            'Keeps it running, with no timeout, and gives a process_id for read_process and stop_process. Your later commands can reach its ports on localhost.',
        }),
      ),
    }),
    async risk({ command, timeout, cwd, network, background }, ctx): Promise<RiskRating> {
      const findings = await findingsOf(command);
      const withheld = usesGit(findings) && !isDraft ? await processes.withheld(ctx.signal) : NOTHING_WITHHELD;
      const { risk, concerns, opensGit } = await rateIn(cwd, findings, withheld);
      if (opensGit) ratedForGit.set(ctx.callId, true);
      else ratedForGit.delete(ctx.callId);
      if (network && isRiskier('dangerous', risk)) return WITH_NETWORK;
      if (risk === 'safe' && isDraft) return { risk };
      if (risk === 'safe' && background) return { risk: 'caution', reason: 'It goes on running in the background.' };
      if (risk === 'safe' && timeout > shell.safe_seconds) {
        return { risk: 'caution', reason: `Its timeout is over ${shell.safe_seconds} seconds (shell.safe_seconds).` };
      }
      return { risk, reason: concerns[0] && describeConcern(concerns[0]) };
    },
    async preview({ command, cwd, network, background }, ctx): Promise<Preview> {
      const folder = relative(always.root, await processes.folder(cwd, family.surroundings)) || '.';
      const [findings, withheld] = [await findingsOf(command), await processes.withheld(ctx.signal)];
      const { concerns, write, opensGit } = await rateIn(cwd, findings, withheld);
      const sight = sightOf(findings, { write, network, opensGit, isApproved: true, isDraft });
      const reasons = [...new Set(concerns.map((concern) => `${concern.risk}: ${describeConcern(concern)}`))];
      if (reasons.length > MAX_CONCERNS)
        reasons.splice(MAX_CONCERNS, reasons.length, `and ${reasons.length - MAX_CONCERNS} more, none worse`);
      // The command goes last, so that nothing in it can pass for one of the server's own lines.
      const lines = [
        describeConfinement(family, write, network),
        ...(background ? [`It goes on running in the background, for up to ${shell.background_seconds} seconds.`] : []),
        ...describeExposure(withheld, sight),
        ...reasons,
        `In ${folder === '.' ? 'the workspace' : shownPath(folder)}, run:`,
        command,
      ];
      const risky = [...new Set(concerns.filter(({ risk }) => risk === concerns[0]?.risk).map(({ part }) => part))];
      const preview: Preview = {
        text: lines.join('\n'),
        fingerprint: `${write}${exposureMark(withheld, sight)} ${folder}`,
        kind: 'shell',
        risky,
        sandboxed: isSandboxed,
      };
      return withDraft(preview, network, ctx);
    },
    async run({ command, timeout, cwd, network, background }, ctx): Promise<Finished | Started> {
      const findings = await findingsOf(command);
      const write = isDraft || rate(findings, always).write;
      const [isApproved, opensGit] = [ctx.approvedFingerprint !== undefined, ratedForGit.delete(ctx.callId)];
      const sight = sightOf(findings, { write, network, opensGit, isApproved, isDraft });
      const mayHideFailure = isDraft && (await import('./exit-code.ts')).mayHideFailure(command);
      const forReview = { label: command, mayHideFailure };
      const options = { cwd, network, write, isApproved, mayUseGit: usesGit(findings), ...forReview, ...sight };
      // With `--norc`, because bash reads ~/.bashrc if it takes its caller for a remote shell.
      const argv = [bash ?? 'bash', '--norc', '-c', '--', command];
      if (background) {
        const { home } = CallContext.callOf(ctx).where;
        if (home === undefined)
          throw new ToolError('Nothing ran: the session has just moved to another replica. Try again.');
        const started = await changing(ctx, network, async (until) => {
          const running = await home.background.start(argv, { ...options, surroundings: family.surroundings });
          until(running.ended);
          return running;
        });
        // Nobody would learn its id.
        if (ctx.signal.aborted) await started.stop().then(() => ctx.signal.throwIfAborted());
        return { success: true, process_id: started.id };
      }
      const { stdout, stderr, code, notes } = await changing(ctx, network, () =>
        runFor(timeout, family, argv, options, ctx),
      );
      return { success: code === 0, stdout, stderr, return_code: code, ...(notes && { notes }) };
    },
    present(data, { command }): string {
      if ('process_id' in data)
        return `It is running in the background as ${data.process_id}. read_process gives its output, and stop_process ends it.`;
      const status = data.success ? '' : `[${describeExit(data.return_code, family)}]`;
      const parts = [describeOutput(data), status, describeNotes(data), ...hintsFor(family, command, data.stderr)];
      return parts.filter(Boolean).join('\n') || '[It succeeded, and printed nothing.]';
    },
  });
}
