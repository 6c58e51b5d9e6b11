import { rename } from 'node:fs/promises';
import type { ImplyingRating } from '../../calls/admit/hooks.ts';
import { CallContext } from '../../calls/run/context.ts';
import type { ImpliedCall } from '../../policy/question.ts';
import { atPlace, entryAt, unless } from '../../guards/workspace/anchor.ts';
import { requireNoLookAlike, requireNoTwin } from '../../guards/workspace/look-alikes.ts';
import { folded } from '../../guards/workspace/paths.ts';
import { counted } from '../../base/text/counted.ts';
import { quote } from '../../base/text/cut.ts';
import type { ToolContext, WorkspacePath } from '../../sdk/context.ts';
import type { RiskRating } from '../../sdk/define-tool.ts';
import { defineTool, type Preview, type Tool, ToolError, Type } from '../../sdk/index.ts';
import { shownPath } from './diff.ts';
import { type FileFamily, inFamily, riskOfChanging } from './family.ts';
import { requireUnchanged } from './snapshot.ts';
import { type Ends, endsOf, type TransferPlan, planTransfer, strayLinkNotes } from './transfer-plan.ts';
import { describeTree, fingerprintOf, treeAt } from './tree.ts';
import { copyTree, removeTree } from './tree-changes.ts';

const PATHS = {
  source: Type.String({ minLength: 1, description: "From the workspace's root." }),
  destination: Type.String({
    minLength: 1,
    description: 'The new path. A file may also be given a folder to go into. Missing folders are made.',
  }),
};

interface Request {
  source: string;
  destination: string;
  recursive?: boolean;
}

interface Transferred {
  source: string;
  destination: string;
  success: true;
  notes?: string[];
}

async function notesOn(ends: Ends, plan: TransferPlan): Promise<string[]> {
  const linked = plan.replaced.filter(({ stats }) => stats.isFile() && stats.nlink > 1).length;
  const note = `This overwrites ${counted(linked, 'hard link')}, whose other names keep the old content.`;
  return [...(await strayLinkNotes(ends, plan)), ...(linked > 0 ? [note] : [])];
}

/** All of a move or a copy but for its name, its schema and the change itself. */
function transfer(
  family: FileFamily,
  verb: Ends['verb'],
  change: (ends: Ends, plan: TransferPlan, signal: AbortSignal) => Promise<void>,
): Pick<Tool<Request, Transferred>, 'risk' | 'preview' | 'run' | 'present'> {
  async function locate({ source, destination, recursive }: Request): Promise<Ends> {
    const ends = await endsOf(family, verb, source, destination);
    if (recursive !== false || !(await entryAt(ends.from))?.isDirectory()) return ends;
    throw new ToolError(`${quote(source)} is a folder. To copy it, set recursive to true.`);
  }
  async function locateByRealNames(request: Request): Promise<Ends> {
    const ends = await locate(request);
    await requireNoLookAlike(family.workspace, request.source);
    // A move may give an entry a look-alike of its own name, since the old name goes.
    await requireNoTwin(family.workspace, request.destination, verb === 'move' ? ends.from : undefined);
    return ends;
  }
  const fingerprint = async (
    { to }: Ends,
    { placements, replaced }: TransferPlan,
    signal: AbortSignal,
  ): Promise<string> =>
    `${await fingerprintOf(placements, signal)} ${await fingerprintOf(replaced, signal)} ${to.relative}`;

  return {
    async risk(request, ctx): Promise<RiskRating> {
      const { from, to } = await locate(request);
      if (family.workspace.isDraft) return ratingInDraft(family, from, ctx);
      if (await entryAt(to)) return { risk: 'dangerous', reason: `${to.relative} already exists.` };
      return verb === 'move' ? riskOfChanging(family, from, to) : riskOfChanging(family, to);
    },
    async preview(request, { signal }): Promise<Preview> {
      const ends = await locateByRealNames(request);
      const plan = await planTransfer(family, ends, signal);
      const lines = [
        ...(await notesOn(ends, plan)),
        `${verb === 'move' ? 'Move' : 'Copy'} to ${shownPath(ends.to.relative)}:`,
        describeTree(plan.placements),
        ...(plan.replaced.length > 0 ? ['This overwrites:', describeTree(plan.replaced)] : []),
      ];
      return {
        text: lines.join('\n'),
        fingerprint: await fingerprint(ends, plan, signal),
        replaces: plan.replaced.length > 0,
      };
    },
    async run(request, { signal, approvedFingerprint }): Promise<Transferred> {
      const ends = await locateByRealNames(request);
      const notes = await family.locks.hold([ends.from.absolute, ends.to.absolute], async () => {
        const plan = await planTransfer(family, ends, signal);
        await requireUnchanged(approvedFingerprint, () => fingerprint(ends, plan, signal));
        const foreseen = await notesOn(ends, plan);
        await change(ends, plan, signal);
        return foreseen;
      });
      return {
        source: ends.from.relative,
        destination: ends.to.relative,
        success: true,
        ...(notes.length > 0 && { notes }),
      };
    },
    present: ({ source, destination, notes = [] }) =>
      [`${verb === 'move' ? 'Moved' : 'Copied'} ${source} to ${destination}.`, ...notes].join(' '),
  };
}

/** Nobody is asked in a draft, so a new name must not get a file past a rule that keeps it from `read_file`. */
async function ratingInDraft(family: FileFamily, from: WorkspacePath, ctx: ToolContext): Promise<ImplyingRating> {
  const hasRules = CallContext.callOf(ctx).runtime.config.policy.rules.length > 0;
  const tree = hasRules && (await entryAt(from)) ? await treeAt(family, from, 'read', ctx.signal) : [];
  const implies = tree
    .filter(({ stats }) => stats.isFile())
    .map(
      ({ place: { relative: path } }): ImpliedCall => ({
        tool: 'read_file',
        subject: `giving ${quote(path)} a new name`,
        risk: 'safe',
        spellings: [{ path }],
      }),
    );
  return { risk: 'safe', reason: 'It stays in the draft.', implies };
}

export function movePath(family: FileFamily): Tool {
  return defineTool({
    name: 'move_path',
    description: 'Move or rename a file or a folder in the workspace. A file that is in the way is replaced.',
    ...inFamily(family),
    tags: ['file', 'write', 'rename'],
    examples: [{ arguments: { source: 'README.md', destination: 'docs/index.md' } }],
    inputSchema: Type.Object(PATHS),
    ...transfer(family, 'move', async ({ from, to }, { placements, replaced }, signal) => {
      // Renaming a file onto another name for it does nothing, and would leave both names.
      const [moved, old] = [placements[0]?.stats, replaced[0]?.stats];
      const isSameFile = old !== undefined && old.nlink > 1 && old.ino === moved?.ino && old.dev === moved.dev;
      if (isSameFile && folded(from.absolute) !== folded(to.absolute)) return removeTree(placements, signal);
      const renamed = await atPlace(from, (old) =>
        atPlace(to, (path) => rename(old, path).then(() => true, unless('EXDEV')), { makeParents: true }),
      );
      if (renamed) return;
      // The two ends are on different mounts.
      await copyTree(placements, signal);
      await removeTree(placements, signal);
    }),
  });
}

export function copyPath(family: FileFamily): Tool {
  return defineTool({
    name: 'copy_path',
    description:
      'Copy a file or a folder in the workspace. A folder that is copied onto another is merged into it, and ' +
      'files that are in the way are replaced.',
    ...inFamily(family),
    tags: ['file', 'write', 'copy'],
    examples: [{ arguments: { source: 'src', destination: 'backup/src' } }],
    inputSchema: Type.Object({
      ...PATHS,
      recursive: Type.Boolean({ default: true, description: 'Needed for a folder.' }),
    }),
    ...transfer(family, 'copy', (_ends, { placements }, signal) => copyTree(placements, signal)),
  });
}
