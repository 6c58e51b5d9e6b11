import type { Approval } from '../../contract/approval.ts';
import { isOpen } from '../../contract/call.ts';
import type { Requirement } from '../../contract/policy.ts';
import { hasRole, type Identity } from '../../contract/principal.ts';
import { barTo, fromWhom, takesAnyOne } from '../../contract/voters.ts';
import { LOOKS, type Tone } from '../ui/badge.tsx';
import { capital, plural } from '../ui/format.ts';
import type { IconName } from '../ui/icon.tsx';
import { gistOf } from '../ui/values.tsx';
import { pathsLeftOut } from './review/use-left-out.ts';

export type Choice = 'approve' | 'deny';

/** Why this person may not do each thing. One that is absent is allowed. */
export interface Bars {
  approve?: string;
  deny?: string;
  edit?: string;
  remember?: string;
}

export const isPending = (approval: Approval): boolean => approval.status === 'pending';

/** Nothing more can happen to it. An admin may yet resolve a call whose outcome is unknown. */
export const isSettled = ({ call_status: status }: Approval): boolean => !isOpen(status) && status !== 'unknown';

/** It rises with each change to a request or its call. */
export function progressOf(approval: Approval): number {
  const { votes, revision, escalated_seconds: escalated, call_status: status } = approval;
  // A workflow goes back and forth between running and pending.
  const stage = isPending(approval) ? 0 : status === 'queued' ? 1 : isOpen(status) ? 2 : status === 'unknown' ? 3 : 4;
  return votes.length + revision + escalated + stage;
}

/** A preview of one short line that names an argument says it best. Any other starts alike for all calls of its tool. */
export function gistOfRequest({ arguments: given, preview }: Approval, most?: number): string {
  const [text, values] = [preview?.text ?? '', Object.values(given)];
  const isNamed = (value: unknown): boolean =>
    (typeof value === 'string' || typeof value === 'number') && text.includes(String(value));
  const isTelling = values.length === 0 || (/^.{1,60}$/.test(text) && values.some(isNamed));
  return gistOf(given, preview?.draft?.message ?? (isTelling ? preview?.text : undefined), most);
}

/** `write_file from bot (notes.txt)` */
export function nameOf(approval: Approval): string {
  const gist = gistOfRequest(approval, 60).replace(/\s+/g, ' ').trim();
  return `${approval.tool_name} from ${approval.principal}${gist && ` (${gist})`}`;
}

export const presentVotes = ({ votes, revision }: Approval): Approval['votes'] =>
  votes.filter((vote) => vote.revision === revision);

export const needOf = (requirement: Requirement): string =>
  `${plural(requirement.quorum, 'approval')}${fromWhom(requirement)}`;

/** `Approved by finance-lead and you` */
export function endingOf(approval: Approval, me: Identity): string {
  const decision = { approved: 'approve', denied: 'deny', pending: '', expired: '', cancelled: '' }[approval.status];
  const names = presentVotes(approval)
    .filter((vote) => vote.decision === decision)
    .map(({ principal }) => (principal === me.name ? 'you' : principal));
  return `${capital(approval.status)}${names.length > 0 ? ` by ${names.join(' and ')}` : ''}`;
}

/** How a request stands, in a few words and a colour. */
export interface Fate {
  tone: Tone;
  icon: IconName;
  text: string;
}

function runOf({ call_status: status, error_code: code, paused }: Approval): string {
  if (paused) return 'It is paused, and has not run.';
  if (code === 'stale_approval') return 'It went stale, and did not run.';
  return {
    pending: 'One of its steps is waiting for approval.',
    queued: 'It has not started yet.',
    running: 'It is running.',
    succeeded: 'It succeeded.',
    failed: 'It failed.',
    denied: 'It was then refused.',
    expired: 'It expired.',
    cancelled: 'It was cancelled.',
    unknown: 'Its outcome is unknown.',
  }[status];
}

/** An approval is only as good as what came of it, so anything but success is said first. */
export function fateOf(approval: Approval, me: Identity): Fate {
  const { status, call_status: callStatus, requirements, paused } = approval;
  const [tone, icon] = paused && status === 'approved' ? (['warn', 'pause'] as const) : LOOKS[callStatus];
  if (status === 'approved') {
    const parts = [`${endingOf(approval, me)}.`, runOf(approval)];
    return { tone, icon, text: (tone === 'good' || tone === 'info' ? parts : parts.toReversed()).join(' ') };
  }
  if (status !== 'pending') return { tone, icon, text: `${endingOf(approval, me)}.` };
  if (!presentVotes(approval).some(({ principal }) => principal === me.name))
    return {
      tone,
      icon,
      text: approval.revision > 1 ? 'Edited, and not yet approved: read its new preview.' : 'It is waiting.',
    };
  const missing = requirements
    .filter((each) => each.missing > 0)
    .map((each) => `${each.missing} more${fromWhom(each)}`);
  return { tone, icon, text: `Approved by you, but it needs ${missing.join(', and ')}.` };
}

function whyNotRemembered(approval: Approval): string | undefined {
  if (approval.preview?.draft) return 'A request that shows a draft cannot be remembered.';
  return takesAnyOne(approval.requirements)
    ? undefined
    : 'A call that needs a quorum, a group or an owner cannot be remembered.';
}

/**
 * The server has the last word. This only lets the page explain beforehand what it would refuse. `unticked` has the files of
 * a draft that this person is leaving out.
 */
export function barsOf(approval: Approval, me: Identity, unticked?: ReadonlySet<string>): Bars {
  const all = (why: string): Bars => ({ approve: why, deny: why, edit: why, remember: why });
  const { owner, requirements } = approval;
  if (!isPending(approval)) return all(fateOf(approval, me).text);
  const bar = barTo(me, approval);
  if (bar === 'role') return all('You can read this request. Deciding it takes the approver role.');
  if (bar === 'self' && owner === me.name) return all('This is your own agent’s call. Sign in to decide it.');
  if (bar === 'self') return all('You made this call, so someone else must decide it.');
  if (bar === 'group') {
    const why = `It needs ${requirements.map(needOf).join(', and ')}. You are in no such group`;
    return hasRole(me, 'admin') ? { ...all(`${why}, but an admin may deny it.`), deny: undefined } : all(`${why}.`);
  }
  const remember = whyNotRemembered(approval);
  const leftOut = unticked ? pathsLeftOut(approval, unticked).length : 0;
  if (leftOut > 0 && leftOut === approval.preview?.draft?.files.length)
    return { remember, approve: 'Every file is left out. To apply nothing, deny the request.' };
  // Leaving files out is an edit, which someone who has already approved may still make.
  const hasVoted = leftOut === 0 && presentVotes(approval).some((vote) => vote.principal === me.name);
  return { remember, approve: hasVoted ? 'You have approved it. It is waiting for someone else.' : undefined };
}
