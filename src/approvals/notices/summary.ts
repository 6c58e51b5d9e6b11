import { reviewAsText } from '../../base/text/review.ts';
import type { Approval } from '../../contract/approval.ts';
import { counts, describeRequirement } from '../../policy/tally.ts';
import { visible } from '../../contract/visible.ts';

/** SQL for the events that open a revision, and for all that change how an approval stands. */
export const ASKED = `event_type IN ('held', 'edited')`;
export const CHANGED = `(event_type IN ('held', 'expired', 'cancelled') OR (event_type IN ('approval', 'denial') AND actor IS NOT NULL)
  OR CASE WHEN event_type = 'edited' THEN metadata->>'voted' = 'false' END)`;

/** On one line, so that what an agent wrote cannot pass for another of the server's. */
const line = (text: string): string => visible(text).replaceAll('\n', '<U+000A>');

export function titleOf({ principal, tool_name }: Approval): string {
  return `${line(principal)} asks to run ${tool_name}`;
}

/** A mailbox, a channel or a webhook is told what a call says only if an approver in its groups may decide that call. */
export function mayRead(groups: readonly string[], { requirements }: Approval): boolean {
  return requirements.some((each) => counts({ groups }, each));
}

function needsOf({ status, requirements, expires_at }: Approval): string[] {
  const needs = requirements.map((each) => `${describeRequirement(each)}, ${each.missing} to go`);
  return status === 'pending' ? [`Needs: ${needs.join('; ')}`, `Expires: ${expires_at}`] : [];
}

/** How a held call stands. It leaves out the reasons, which can quote the arguments. */
export function outlineOf(approval: Approval): string {
  return [`Risk: ${approval.risk}`, ...needsOf(approval), `Call: ${approval.id}`].join('\n');
}

/** Where to read what a notice has no room for. */
export function pathToWhole({ id, preview }: Approval): string {
  return `/approvals/${id}${preview?.truncated ? '/preview' : ''}`;
}

/** What the server itself says about a held call. */
export function factsOf(approval: Approval): string {
  const { risk, reason, revision, session_id, attributes, votes } = approval;
  return [
    `Risk: ${risk}`,
    `Why: ${line(reason)}`,
    ...needsOf(approval),
    revision > 1 && `Edited: this is revision ${revision}, and earlier votes do not count`,
    session_id !== null && `Session: ${line(session_id)}`,
    Object.keys(attributes).length > 0 && `Attributes: ${line(JSON.stringify(attributes))}`,
    ...votes
      .filter((vote) => vote.revision === revision)
      .map(
        (vote) =>
          `${vote.decision === 'approve' ? 'Approved' : 'Denied'} by ${line(vote.principal)}${vote.reason ? `: ${line(vote.reason)}` : ''}`,
      ),
    `Call: ${approval.id}`,
  ]
    .filter(Boolean)
    .join('\n');
}

/** What the agent chose. */
export function detailsOf({ arguments: args, preview }: Approval): { heading: string; text: string }[] {
  return [
    ...(preview?.text ? [{ heading: 'Preview', text: preview.text }] : []),
    // The text of an apply is its review already, while that of a command is only the command.
    ...(preview?.draft && preview.draft.message === undefined
      ? [{ heading: 'Draft', text: reviewAsText(preview.draft) }]
      : []),
    { heading: 'Arguments', text: visible(JSON.stringify(args, null, 2)) },
  ];
}
