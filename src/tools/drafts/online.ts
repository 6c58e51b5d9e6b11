import { digest } from '../../base/text/json.ts';
import { CallContext } from '../../calls/run/context.ts';
import type { Draft } from '../../guards/draft/draft.ts';
import type { RunContext, ToolContext } from '../../sdk/context.ts';
import { type Preview, ToolError } from '../../sdk/index.ts';
import { digestOf, pinned, planOf } from './plan.ts';
import { reviewFiles, reviewOf } from './review.ts';

// In a draft the agent changes files unasked, and so could change what a command with the network runs. So a person approves
// such a command together with the draft as it stands, and nothing else may change the draft until the command has ended.

interface Activity {
  writers: number;
  isOnline: boolean;
}

const activities = new WeakMap<Draft, Activity>();
const NOT_ALONE = 'A command gets the network only while nothing else can change the draft.';

/** Adds the draft's changes to the preview of a command with the network. It goes stale with any file there, also in /tmp. */
export async function withDraft(preview: Preview, network: boolean, ctx: ToolContext): Promise<Preview> {
  const { draft, background } = CallContext.callOf(ctx).where.home ?? {};
  if (draft === undefined || !network) return preview;
  const running = background?.running.map(({ id }) => id) ?? [];
  if (running.length > 0) throw new ToolError(`${NOT_ALONE} First call stop_process for ${running.join(', ')}.`);
  // This comes first, so that a change which the review misses makes the approval stale.
  const { stamp } = await draft.folder.measure(ctx.signal);
  const plan = await planOf(draft, {}, ctx.signal);
  if (plan.changes.length > draft.settings.files) {
    throw new ToolError(
      `A command gets the network only with a review of the draft, and that has over ${draft.settings.files} changes (drafts.files). Apply or discard some, or have git ignore what is generated.`,
    );
  }
  const changes = await pinned(draft, plan.changes, ctx.signal);
  const review = reviewOf(draft, plan, await reviewFiles(draft, changes, ctx.signal));
  const notes = [
    ...review.notes,
    "The command also sees what is never applied, and the draft's /tmp and home. Those are not shown here.",
  ];
  const fingerprint = `${digest([preview.fingerprint, changes.map(digestOf)])} ${stamp}`;
  return { ...preview, fingerprint, draft: { ...review, notes } };
}

/**
 * Runs a call that may change its draft, if it has one. `work` can extend its turn until a background command has ended.
 * `network` says that it is a command with the network.
 */
export async function changing<Value>(
  ctx: RunContext<unknown, object>,
  network: boolean,
  work: (until: (ended: Promise<void>) => void) => Promise<Value>,
): Promise<Value> {
  const draft = CallContext.callOf(ctx).where.home?.draft;
  if (draft === undefined) return work(() => {});
  const activity = activities.get(draft) ?? { writers: 0, isOnline: false };
  const approved = network ? ctx.approvedFingerprint : undefined;
  activities.set(draft, activity);
  if (activity.isOnline) throw new ToolError(`Nothing ran. ${NOT_ALONE} Wait for that command to end, or stop it.`);
  if (approved !== undefined && activity.writers > 0)
    throw new ToolError(`${NOT_ALONE} Another call was running there.`, { outcome: 'stale' });
  activity.writers++;
  activity.isOnline = approved !== undefined;
  const leave = (): void => void Object.assign(activity, { writers: activity.writers - 1, isOnline: false });
  let lasting: Promise<void> | undefined;
  try {
    if (approved !== undefined && !approved.endsWith((await draft.folder.measure(ctx.signal)).stamp))
      throw new ToolError('The draft has changed since the approver saw it.', { outcome: 'stale' });
    return await work((ended) => void (lasting = ended));
  } finally {
    if (lasting) void lasting.then(leave);
    else leave();
  }
}
