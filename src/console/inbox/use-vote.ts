import { RequestError } from '../../client/index.ts';
import type { Approval, Ballot } from '../../contract/approval.ts';
import { useSession } from '../session/session.ts';
import { type Choice, endingOf, isPending } from './standing.ts';

/** Gives what the vote did, in a few words. `seen` is the request as it was on the screen. */
export type CastVote = (seen: Approval, choice: Choice, ballot?: Omit<Ballot, 'revision'>) => Promise<string>;

export function useVote(update: (approval: Approval) => void): CastVote {
  const { client, me } = useSession();

  async function reread(id: string): Promise<Approval | undefined> {
    // The next poll brings it anyway, and a vote that counted must not look as if it had failed.
    const approval = await client.getApproval(id).catch(() => undefined);
    if (approval) update(approval);
    return approval;
  }

  return async ({ id, revision }, choice, ballot) => {
    try {
      const { status, metadata } = await client[choice](id, { ...ballot, revision });
      await reread(id);
      if (metadata.needs_review) return 'Edited, and not yet approved: read its new preview';
      return choice === 'deny' ? 'Denied' : status === 'pending' ? 'Approved, but it needs more votes' : 'Approved';
    } catch (error) {
      const now = error instanceof RequestError && error.status === 409 ? await reread(id) : undefined;
      if (now && !isPending(now))
        throw new Error(`${endingOf(now, me)} before your vote came, so it did not count.`, { cause: error });
      if (now && now.revision !== revision)
        throw new Error('It was edited before your vote came, so that did not count. Read it again.', { cause: error });
      throw error;
    }
  };
}
