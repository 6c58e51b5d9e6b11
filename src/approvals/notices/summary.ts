import { reviewAsText } from '../../base/text/review.ts';
import type { Approval } from '../../contract/approval.ts';
import type { AuditEvent } from '../../contract/audit.ts';
import { editsInWords } from '../../contract/review.ts';
import { counts, fromWhom, OWNER, ownerInWords } from '../../contract/voters.ts';
import { listOf } from '../../base/values.ts';
import { describeRequirement } from '../../policy/tally.ts';
import { visible } from '../../contract/visible.ts';

/** SQL for the events that ask someone new to decide, and for those and all others that people hear of. */
export const ASKED = `event_type IN ('held', 'edited', 'escalated')`;
export const CHANGED = `(event_type IN ('held', 'escalated', 'reminded', 'expired', 'cancelled') OR (event_type IN ('approval', 'denial') AND actor IS NOT NULL)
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

/** Whether a rule names the caller's owner, who may then read the request. */
export function needsOwner({ owner, requirements }: Approval): boolean {
  return owner !== null && requirements.some(({ approvers }) => approvers.includes(OWNER));
}

export const consolePage = (publicUrl: string, path: string): string => `${publicUrl}/console/#/${path}`;

/** The request's page in the console. It decides nothing, so a mail scanner may follow it. */
export const linkTo = (publicUrl: string, { id }: Pick<Approval, 'id'>): string =>
  consolePage(publicUrl, `inbox/${id}`);

/**
 * The groups that an event calls on, with `@owner`. An escalation calls on those that it adds, and any other on those whose
 * approval is still missing. `isForAll` says that it also calls on those who are in no particular group.
 */
export function calledOn(
  { event_type: type, metadata }: AuditEvent,
  approval: Approval,
): { groups: string[]; isForAll: boolean } {
  if (type === 'escalated') return { groups: listOf(metadata.told).map(String), isForAll: false };
  const open = approval.requirements.filter(({ missing }) => missing > 0);
  // One that takes any approver cannot be widened, but those that it was escalated to have been told of it.
  const told = open.flatMap(({ escalate = [] }) =>
    escalate.filter((step) => step.after_seconds <= approval.escalated_seconds),
  );
  return {
    groups: [...open, ...told].flatMap(({ approvers }) => approvers),
    isForAll: open.some(({ approvers }) => approvers.length === 0),
  };
}

/** What an escalation or a reminder says, beyond the request itself. */
export function newsOf(event: AuditEvent, approval: Approval): { heading: string; text: string } | undefined {
  if (event.event_type === 'reminded')
    return { heading: 'Reminder', text: `This request is still waiting, and expires at ${approval.expires_at}.` };
  if (event.event_type !== 'escalated') return undefined;
  const whom = fromWhom({ approvers: calledOn(event, approval).groups });
  return {
    heading: 'Escalated',
    text: `Nobody has decided this request, so it now asks for a decision${line(whom)} too.`,
  };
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
  const owner = ownerInWords(approval);
  return [
    `Risk: ${risk}`,
    `Why: ${line(reason)}`,
    owner !== null && `Acts for: ${line(owner)}`,
    ...needsOf(approval),
    revision > 1 && `Edited: this is revision ${revision}, and earlier votes do not count`,
    ...editsInWords(approval)
      .slice(-3)
      .map((words) => `Change: ${line(words)}`),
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
