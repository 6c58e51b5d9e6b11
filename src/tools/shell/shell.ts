import { dirname, relative } from 'node:path';
import { LRUCache } from 'lru-cache';
import { isRiskier } from '../../contract/risk.ts';
import type { Withheld } from '../../guards/process/guard.ts';
import { isWithin } from '../../guards/workspace/paths.ts';
import { quote } from '../../base/text/cut.ts';
import type { RiskRating } from '../../sdk/define-tool.ts';
import { defineTool, type Preview, type Tool, ToolError, Type } from '../../sdk/index.ts';
import { shownPath } from '../files/diff.ts';
import { describeConcern, type Located, rate, type CommandRating } from './rating.ts';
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

/** Signs that git was asked about the rest of the work tree, or would have changed it. */
const [LOOKS_OUT, STOPPED_OUTSIDE] = [
  /\.\.\/|\s\.\.(?:[\s;]|$)|:\/(?!\/)|:\(top|--\w*stat\b|--follow|\s-[SG]/,
  /would be overwritten|not uptodate|Permission denied|Read-only file system/,
];
const ONLY_A_FOLDER =
  '[The workspace is one folder of this repository. The content of files outside it is withheld, so git cannot ' +
  'search it or count its lines, and does not show their unstaged changes. Only the user can run a checkout, merge ' +
  'or reset that would change them.]';

function usesGit(findings: readonly Located[]): boolean {
  return findings.some(({ trait }) => trait === 'reads-git' || trait === 'changes-git');
}

/** The rating decides only whether to ask. What a command was not given here is kept from it by its mounts. */
function sightOf(
  findings: readonly Located[],
  { write, network, opensGit, isApproved }: Record<'write' | 'network' | 'opensGit' | 'isApproved', boolean>,
): Sight {
  const changesGit = findings.some(({ trait }) => trait === 'changes-git');
  return {
    seesObjects: opensGit || (write && isApproved),
    opensOuter: opensGit ? (changesGit ? 'change' : 'read') : undefined,
    seesCredentials: network ? 'all' : changesGit && (isApproved || opensGit) ? 'git' : undefined,
  };
}

export function executeShell(family: RunFamily): Tool {
  const { workspace, processes, shell, files } = family;
  const lists = compileLists(shell);
  const [bash, isSandboxed] = [processes.find('bash'), processes.whyUnconfined === undefined];
  const always = { isSandboxed, whyNoReading: files.extensions && BEYOND_EXTENSIONS };
  /** The calls whose rating says that they see all that git holds. A secret that appears later stays out of the others. */
  const ratedForGit = new LRUCache<string, true>({ max: 10_000 });

  async function findingsOf(command: string): Promise<Located[]> {
    if (command.includes('\0') || Buffer.byteLength(command) > MAX_COMMAND_BYTES) {
      throw new ToolError(
        `A command cannot hold NUL or more than ${MAX_COMMAND_BYTES} bytes. Put long text in a file first.`,
      );
    }
    return (await import('./classify.ts')).classify(command, lists);
  }

  async function rateIn(cwd: string | undefined, findings: Located[], withheld: Withheld): Promise<CommandRating> {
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
      'Run a bash command in the workspace. Each call is a fresh shell with no input, and its processes and its ' +
      '/tmp end with it. Commands that only read, such as ls, cat, grep and git status, usually need no approval.',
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
    }),
    async risk({ command, timeout, cwd, network }, ctx): Promise<RiskRating> {
      const findings = await findingsOf(command);
      const withheld = usesGit(findings) ? await processes.withheld(ctx.signal) : NOTHING_WITHHELD;
      const { risk, concerns, opensGit } = await rateIn(cwd, findings, withheld);
      if (opensGit) ratedForGit.set(ctx.callId, true);
      else ratedForGit.delete(ctx.callId);
      if (network && isRiskier('dangerous', risk)) return WITH_NETWORK;
      if (risk === 'safe' && timeout > shell.safe_seconds) {
        return { risk: 'caution', reason: `Its timeout is over ${shell.safe_seconds} seconds (shell.safe_seconds).` };
      }
      return { risk, reason: concerns[0] && describeConcern(concerns[0]) };
    },
    async preview({ command, cwd, network }, ctx): Promise<Preview> {
      const folder = relative(workspace.root, await processes.folder(cwd)) || '.';
      const [findings, withheld] = [await findingsOf(command), await processes.withheld(ctx.signal)];
      const { concerns, write, opensGit } = await rateIn(cwd, findings, withheld);
      const sight = sightOf(findings, { write, network, opensGit, isApproved: true });
      const reasons = [...new Set(concerns.map((concern) => `${concern.risk}: ${describeConcern(concern)}`))];
      if (reasons.length > MAX_CONCERNS)
        reasons.splice(MAX_CONCERNS, reasons.length, `and ${reasons.length - MAX_CONCERNS} more, none worse`);
      // The command goes last, so that nothing in it can pass for one of the server's own lines.
      const lines = [
        describeConfinement(family, write, network),
        ...describeExposure(withheld, sight),
        ...reasons,
        `In ${folder === '.' ? 'the workspace' : shownPath(folder)}, run:`,
        command,
      ];
      const risky = [...new Set(concerns.filter(({ risk }) => risk === concerns[0]?.risk).map(({ part }) => part))];
      return {
        text: lines.join('\n'),
        fingerprint: `${write}${exposureMark(withheld, sight)} ${folder}`,
        kind: 'shell',
        risky,
        sandboxed: isSandboxed,
      };
    },
    async run({ command, timeout, cwd, network }, ctx) {
      const findings = await findingsOf(command);
      const { write } = rate(findings, always);
      const [isApproved, opensGit] = [ctx.approvedFingerprint !== undefined, ratedForGit.delete(ctx.callId)];
      const sight = sightOf(findings, { write, network, opensGit, isApproved });
      const options = { cwd, network, write, isApproved, mayUseGit: usesGit(findings), ...sight };
      // With `--norc`, because bash reads ~/.bashrc if it takes its caller for a remote shell.
      const argv = [bash ?? 'bash', '--norc', '-c', '--', command];
      const { stdout, stderr, code, notes } = await runFor(timeout, family, argv, options, ctx);
      return { success: code === 0, stdout, stderr, return_code: code, ...(notes && { notes }) };
    },
    present(data, { command }): string {
      const meetsEdge = /\bgit\b/.test(command) && (LOOKS_OUT.test(command) || STOPPED_OUTSIDE.test(data.stderr));
      const scope = processes.isFolderOfCheckout && meetsEdge && ONLY_A_FOLDER;
      const status = data.success ? '' : `[${describeExit(data.return_code, family)}]`;
      return (
        [
          describeOutput(data),
          status,
          describeNotes(data),
          isSandboxed && HINTS.find(([sign]) => sign.test(data.stderr))?.[1],
          scope,
        ]
          .filter(Boolean)
          .join('\n') || '[It succeeded, and printed nothing.]'
      );
    },
  });
}
