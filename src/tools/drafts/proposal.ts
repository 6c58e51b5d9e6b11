import { digest } from '../../base/text/json.ts';
import type { ImplyingRating } from '../../calls/admit/hooks.ts';
import type { Invocation } from '../../calls/invocation.ts';
import { CallContext } from '../../calls/run/context.ts';
import type { PlannedChange } from '../../guards/draft/apply.ts';
import type { Change } from '../../guards/draft/changes.ts';
import type { Draft } from '../../guards/draft/draft.ts';
import { textOf } from '../../guards/draft/layers.ts';
import type { ToolContext } from '../../sdk/context.ts';
import { ToolError } from '../../sdk/index.ts';
import type { Reviewed } from './moves.ts';
import { nameOf } from './names.ts';
import { type Choice, digestOf, pathsOf, pinned, type Plan, planOf, staleError } from './plan.ts';
import { omissionsOf, reviewFiles } from './review.ts';

/** What one `apply_draft` call would do. */
interface Proposal {
  plan: Plan;
  changes: PlannedChange[];
  files: Reviewed[];
  fingerprint: string;
}

/** A call reads the draft once. So what policy judges, what the approver sees and what is applied are the same. */
const proposals = new WeakMap<Invocation, Promise<Proposal>>();

export function proposalOf(draft: Draft, choice: Choice, ctx: ToolContext): Promise<Proposal> {
  async function propose(): Promise<Proposal> {
    const plan = await planOf(draft, choice, ctx.signal);
    const stale = plan.changes.filter(({ isStale }) => isStale);
    if (stale.length > 0) throw staleError(pathsOf(stale));
    if (plan.changes.length === 0) throw new ToolError(['There is nothing to apply.', ...omissionsOf(plan)].join(' '));
    if (plan.changes.length > draft.settings.files) {
      throw new ToolError(
        `That is ${plan.changes.length} changes, and one call takes ${draft.settings.files} (drafts.files). Apply them in parts with paths, or have git ignore what is generated.`,
      );
    }
    const changes = await pinned(draft, plan.changes, ctx.signal);
    return {
      plan,
      changes,
      files: await reviewFiles(draft, changes, ctx.signal),
      fingerprint: digest(changes.map(digestOf)),
    };
  }
  const call = CallContext.callOf(ctx);
  const proposal = proposals.get(call) ?? propose();
  proposals.set(call, proposal);
  return proposal;
}

/** The calls that would have made these changes with no draft. The rules for those bind the apply too. */
export function callsFor({ changes, files }: Proposal): ImplyingRating['implies'] {
  const texts = new Map(files.map(({ change, texts: both }) => [change, both]));
  return changes.flatMap((change): ImplyingRating['implies'] => {
    const { before, after } = change;
    const [path, { before: old, after: content } = {}] = [textOf(change.path), texts.get(change)];
    const spelt = (entry: Change['after']): string[] => (entry?.type === 'folder' ? [path, `${path}/`] : [path]);
    const isRemoved = before && before.type !== after?.type;
    const calls: [tool: string, args: object, applies: unknown][] = [
      ['delete_path', { recursive: before?.type === 'folder' }, isRemoved],
      ['create_directory', {}, after?.type === 'folder'],
      // A condition on a text that is absent fails, and so holds for a rule that denies or asks.
      ['write_file', { ...(content !== undefined && { content }), append: false }, after && after.type !== 'folder'],
      [
        'edit_file',
        old === undefined || content === undefined ? {} : { edits: [{ old_text: old, new_text: content }] },
        before?.type === 'file' && after?.type === 'file',
      ],
    ];
    return calls
      .filter(([, , applies]) => applies)
      .map(([tool, args]) => ({
        tool,
        subject: `the change to ${nameOf(change.path)}`,
        risk: tool === 'delete_path' ? 'dangerous' : 'caution',
        spellings: spelt(tool === 'delete_path' ? before : after).map((each) => ({ ...args, path: each })),
      }));
  });
}
