import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '../../client/client.ts';
import type { Approval } from '../../contract/approval.ts';
import type { Envelope } from '../../contract/call.ts';
import { RequestError } from '../../contract/errors.ts';
import { hasRole, type Identity } from '../../contract/principal.ts';
import { counts } from '../../policy/tally.ts';
import type { Keyboard } from '../terminal/keyboard.ts';
import type { Output } from '../terminal/output.ts';
import { bold, dim, fitted, styled } from '../terminal/text.ts';
import { coloured } from '../terminal/words.ts';
import { cardOf, fateOf } from './card.ts';

export const POLL_MS = 500;

export interface Desk {
  client: Client;
  me: Identity;
  keyboard: Keyboard;
  out: Output;
}

/** The call after this person's vote, or what happened in its place. */
export type PromptOutcome = Envelope | 'passed' | 'quit';

function whyBarred(me: Identity, { principal, votes, revision, requirements }: Approval): string | undefined {
  if (!hasRole(me, 'approver')) return `"${me.name}" is not an approver.`;
  if (principal === me.name && !me.allow_self) return `"${me.name}" made this call, so someone else must decide it.`;
  if (votes.some((vote) => vote.principal === me.name && vote.revision === revision)) return 'It has your vote.';
  const mayVote = hasRole(me) || requirements.some((each) => counts(me, each));
  return mayVote ? undefined : `"${me.name}" is in none of the groups that it needs.`;
}

/** Shows a request and takes a vote on that very revision. It gives up as soon as someone else has decided. */
export async function ask(desk: Desk, approval: Approval): Promise<PromptOutcome> {
  const { client, me, out } = desk;
  out.print([[], ...cardOf(approval, out.columns)]);
  const barred = whyBarred(me, approval);
  if (barred !== undefined) {
    out.print([[dim(barred)]]);
    return 'passed';
  }
  const stop = new AbortController();
  const overtaking = untilOvertaken(client, approval, stop.signal).finally(() => stop.abort());
  try {
    const answer = await vote(desk, approval, stop.signal);
    if (answer !== undefined) return answer;
  } catch (error) {
    if (!(error instanceof RequestError) || ![403, 409, 422].includes(error.status)) throw error;
    if (error.code !== 'already_decided' && error.code !== 'revision_conflict') {
      out.print([[styled('red', 'Refused: '), error.message]]);
      return 'passed';
    }
  } finally {
    stop.abort();
  }
  const now = (await overtaking) ?? (await client.getApproval(approval.id));
  out.print([[styled('yellow', `${fateOf(now)} before you answered.`)]]);
  return 'passed';
}

/** Returns undefined if `signal` aborts before the person has answered. */
async function vote(
  { client, me, keyboard }: Desk,
  approval: Approval,
  signal: AbortSignal,
): Promise<PromptOutcome | undefined> {
  const { id, revision, risk } = approval;
  // An admin is in no group, but may deny.
  const mayApprove = approval.requirements.some((each) => counts(me, each));
  // It names the tool again, since a long preview may have pushed the heading off the screen.
  const subject = [
    bold(mayApprove ? 'Approve ' : 'Your vote can only deny '),
    fitted(bold(approval.tool_name), 24),
    ' (',
    coloured(risk),
    ')',
  ];
  const keys = `${mayApprove ? '? [y]es' : ':'} [n]o [r]eason [s]kip [q]uit`;
  const key = await keyboard.choose([...subject, keys], mayApprove ? 'ynrsq' : 'nrsq', signal);
  if (key === undefined) return undefined;
  if (key === 'y') return client.approve(id, { revision, wait: 0 });
  if (key === 'n') return client.deny(id, { revision });
  if (key !== 'r') return key === 'q' ? 'quit' : 'passed';
  const reason = await keyboard.line([bold('Deny, because: ')], signal);
  if (signal.aborted) return undefined;
  return reason === undefined ? 'passed' : client.deny(id, { revision, reason: reason.trim() || null });
}

async function untilOvertaken(
  client: Client,
  { id, revision }: Approval,
  signal: AbortSignal,
): Promise<Approval | undefined> {
  while (!signal.aborted) {
    // A failure here can wait: the vote itself will meet it, and report it.
    const now = await sleep(POLL_MS, undefined, { signal })
      .then(() => client.getApproval(id, { signal }))
      .catch(() => undefined);
    if (now !== undefined && (now.status !== 'pending' || now.revision !== revision)) return now;
  }
  return undefined;
}
