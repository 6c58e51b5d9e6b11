import { counted } from '../../base/text/counted.ts';
import { listingOf, patchOf, reviewAsText, totalsOf } from '../../base/text/review.ts';
import type { ImplyingRating } from '../../calls/admit/hooks.ts';
import type { Invocation } from '../../calls/invocation.ts';
import { CallContext } from '../../calls/run/context.ts';
import { Overtaken } from '../../guards/draft/apply.ts';
import type { Draft } from '../../guards/draft/draft.ts';
import { isUnder } from '../../guards/draft/layers.ts';
import type { ToolContext } from '../../sdk/context.ts';
import { defineTool, type Preview, type Tool, ToolError, Type } from '../../sdk/index.ts';
import { nameOf, pathNamed, someOf } from './names.ts';
import { MOVING, pathsOf, pinned, planOf, staleError } from './plan.ts';
import { callsFor, proposalOf } from './proposal.ts';
import { omissionsOf, reviewFiles, reviewOf } from './review.ts';

const COMMON = { category: 'developer.drafts', tags: ['draft', 'diff', 'changes'] };

const Paths = (description: string): Type.TOptional<Type.TArray<Type.TString>> =>
  Type.Optional(Type.Array(Type.String({ minLength: 1 }), { minItems: 1, maxItems: 10_000, description }));

function draftOf(ctx: ToolContext): Draft {
  const draft = CallContext.callOf(ctx).where.home?.draft;
  if (draft === undefined) throw new ToolError('This caller has no draft.');
  return draft;
}

/** Deleting a file in a draft is safe, and must not become a way to read one that `read_file` would not show. */
function whyUnreadable(call: Invocation, path: string): string | undefined {
  const { where, selection, runtime, principal, sessionId, attributes } = call;
  if (!where.site.workspace.showsContentOf(path)) return 'files.extensions';
  const tool = selection.find('read_file');
  if (tool === undefined || (tool.mask && !call.tool.mask)) return 'read_file is withheld or masked';
  const read = tool.arguments.read({ path }, call.replica.limits.json_depth, true);
  const question = { tool, args: read.ok ? read.args : { path }, principal, sessionId, attributes };
  const { outcome, via, rule } = runtime.policy.decide({ ...question, risk: 'safe', riskReason: undefined });
  return via === 'rule' && outcome !== 'allow' ? `the rule "${rule}"` : undefined;
}

const draftStatus = defineTool({
  name: 'draft_status',
  description: 'List what your draft would change in the real workspace, with the diff.',
  ...COMMON,
  risk: 'safe',
  examples: [{ arguments: {} }],
  inputSchema: Type.Object({ paths: Paths('Only these files or folders.') }),
  async run(choice, ctx) {
    const draft = draftOf(ctx);
    const plan = await planOf(draft, choice, ctx.signal);
    const first = await pinned(draft, plan.changes.slice(0, draft.settings.files), ctx.signal);
    const reviewed = await reviewFiles(draft, first, ctx.signal, {
      skipsExcess: true,
      whyHidden: (path) => whyUnreadable(CallContext.callOf(ctx), path),
    });
    const [stale, more] = [pathsOf(plan.changes.filter(({ isStale }) => isStale)), plan.changes.length - first.length];
    const notes = [
      ...(stale.length > 0
        ? [
            `Stale, since someone has changed the real file too: ${someOf(stale, 50)}. Call discard_draft with those paths, and redo them.`,
          ]
        : []),
      ...(more > 0 ? [`Not listed, ${counted(more, 'more change')} (drafts.files). Name some with paths.`] : []),
      ...omissionsOf(plan),
    ];
    const files = reviewed.map(({ change, shown: { diff: _diff, digest: _digest, ...file } }) => ({
      ...file,
      stale: change.isStale,
    }));
    return { files, notes, diff: patchOf(reviewed.map(({ shown }) => shown)) };
  },
  present: ({ files, notes, diff }) =>
    [
      files.length > 0 ? `The draft changes ${totalsOf(files)}:` : 'The draft has no changes to apply.',
      ...listingOf(files),
      ...notes,
      diff,
    ]
      .join('\n')
      .trimEnd(),
});

const discardDraft = defineTool({
  name: 'discard_draft',
  description:
    'Drop changes from your draft, so that it shows the real workspace there again. With no paths it drops all that ' +
    'the draft holds, /tmp included. It stops your background commands.',
  ...COMMON,
  risk: 'safe',
  examples: [{ arguments: {} }],
  inputSchema: Type.Object({ paths: Paths('Only these files or folders.') }),
  async run({ paths }, ctx) {
    const call = CallContext.callOf(ctx);
    if (call.where.home === undefined) {
      const lost = await call.where.locate(true);
      if (lost !== undefined) throw new ToolError(lost.outcome.output.split('\n')[0] ?? '');
      if (!call.replica.places.has(call.where.place))
        throw new ToolError("The draft's replica is back, so nothing was discarded. Call again if you mean it.");
      return { discarded: null, remaining: 0, stopped_processes: 0 };
    }
    const draft = draftOf(ctx);
    const named = paths?.map((name) => pathNamed(name, draft.layers.real.root));
    if (named === undefined || named.includes('')) {
      // Whatever state the draft is in, this must work.
      const counting = await draft.differences(ctx.signal).catch(() => undefined);
      const stopped = await draft.discard(undefined);
      return {
        discarded: counting ? pathsOf(counting.changes).length : null,
        remaining: 0,
        stopped_processes: stopped,
      };
    }
    const { changes, ignored, repositories, barred } = await draft.differences(ctx.signal);
    const touched = [...[...changes, ...barred].map(({ path }) => path), ...ignored, ...repositories];
    const idle = named.find((path) => !touched.some((each) => isUnder(each, path) || isUnder(path, each)));
    if (idle !== undefined)
      throw new ToolError(
        `The draft has no change at ${nameOf(idle)}, so nothing was discarded. draft_status lists the changes.`,
      );
    const stopped = await draft.discard(named);
    const all = pathsOf(changes);
    const discarded = all.filter((path) => named.some((each) => isUnder(path, each)));
    return {
      discarded: discarded.length,
      remaining: all.length - discarded.length,
      stopped_processes: stopped,
    };
  },
  present: ({ discarded, remaining, stopped_processes: stopped }) =>
    `Discarded ${discarded === null ? 'the draft' : counted(discarded, 'change')}. The draft has ${counted(remaining, 'change')} left.` +
    (stopped > 0 ? ` That stopped ${counted(stopped, 'background command')}.` : ''),
});

const applyDraft = defineTool({
  name: 'apply_draft',
  description:
    "Ask a person to review your draft's changes, and apply them to the real workspace. Call it once, when the task is " +
    'done and tested and your scratch files are deleted. Until then nothing that you change reaches the user. Files that ' +
    'git ignores, and commits, are never applied.',
  ...COMMON,
  usualRisk: 'dangerous',
  examples: [{ arguments: { message: 'Round each total to whole cents' } }],
  inputSchema: Type.Object({
    message: Type.String({
      minLength: 1,
      maxLength: 10_000,
      description: 'What changed and why, as in a commit message.',
    }),
    paths: Paths('Only these files or folders. The rest stays in the draft.'),
    except: Paths('Files or folders to leave in the draft.'),
  }),
  async risk(choice, ctx): Promise<ImplyingRating> {
    const proposal = await proposalOf(draftOf(ctx), choice, ctx);
    const hasRules = CallContext.callOf(ctx).runtime.config.policy.rules.length > 0;
    return {
      risk: 'dangerous',
      reason: `It changes ${counted(proposal.files.length, 'file')} in the real workspace.`,
      implies: hasRules ? callsFor(proposal) : [],
    };
  },
  async preview({ message, ...choice }, ctx): Promise<Preview> {
    const { plan, files, fingerprint } = await proposalOf(draftOf(ctx), choice, ctx);
    const draft = reviewOf(draftOf(ctx), plan, files, message);
    return { text: reviewAsText(draft), kind: 'diff', fingerprint, draft };
  },
  async run(choice, ctx) {
    const { plan, changes, files, fingerprint } = await proposalOf(draftOf(ctx), choice, ctx);
    if ((ctx.approvedFingerprint ?? fingerprint) !== fingerprint) throw new ToolError(MOVING, { outcome: 'stale' });
    const ofGit = await draftOf(ctx)
      .apply(changes, plan.others.length === 0, ctx.signal)
      .catch((error: unknown) => {
        if (!(error instanceof Overtaken)) throw error;
        throw error.side === 'real' ? staleError([error.path]) : new ToolError(MOVING, { outcome: 'stale' });
      });
    const applied = files.map(({ shown: { diff: _diff, ...file } }) => file);
    return {
      applied,
      remaining: pathsOf(plan.others).map(nameOf),
      notes: [...omissionsOf(plan), ...ofGit],
    };
  },
  present: ({ applied, notes }) =>
    [`Applied to the real workspace, ${totalsOf(applied)}:`, ...listingOf(applied), ...notes].join('\n'),
});

export const DRAFT_TOOLS: Tool[] = [draftStatus, discardDraft, applyDraft];
