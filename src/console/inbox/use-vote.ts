import { useQueryClient } from '@tanstack/react-query';
import { RequestError } from '../../client/index.ts';
import type { Approval, Ballot } from '../../contract/approval.ts';
import { keep, readKept } from '../data/kept.ts';
import { useSession } from '../session/session.ts';
import { isUnanswered } from '../ui/format.ts';
import { dismiss } from './aftermath.tsx';
import { type Choice, endingOf, isPending } from './standing.ts';
import { takeIn } from './use-queue.ts';

/** It throws unless the vote counted. `seen` is the request as it was on the screen. */
export type CastVote = (seen: Approval, choice: Choice, ballot?: Omit<Ballot, 'revision'>) => Promise<void>;

export function useVote(): CastVote {
  const [{ client, me }, cache] = [useSession(), useQueryClient()];

  async function reread(id: string): Promise<Approval | undefined> {
    // The next poll brings it anyway, and a vote that counted must not look as if it had failed.
    const approval = await client.getApproval(id, { signal: AbortSignal.timeout(5000) }).catch(() => undefined);
    if (approval) takeIn(cache, approval);
    return approval;
  }

  /** Whether this person has voted so since they saw it. An edit that changes nothing is recorded as a plain vote. */
  function hasCounted(seen: Approval, now: Approval, choice: Choice): boolean {
    const isIt = ({ principal, decision }: Approval['votes'][number]): boolean =>
      principal === me.name && decision === choice;
    const hasEdited = now.edits.some(({ revision, editor }) => revision === seen.revision + 1 && editor === me.name);
    return (choice === 'approve' && hasEdited) || now.votes.slice(seen.votes.length).some(isIt);
  }

  return async (seen, choice, ballot) => {
    const { id, revision } = seen;
    const doubt = `doubt ${id}`;
    try {
      await client[choice](id, { ...ballot, revision });
      await reread(id);
    } catch (error) {
      const isConflict = error instanceof RequestError && error.status === 409;
      // Only the very same ballot stands for one whose answer was lost.
      const cast = JSON.stringify([choice, revision, ballot]);
      if (isUnanswered(error)) keep(doubt, { isSecret: true, text: cast });
      const now = isConflict || isUnanswered(error) ? await reread(id) : undefined;
      const isRepeat = readKept<{ text?: string }>(doubt)?.text === cast;
      const isCounted = now !== undefined && hasCounted(seen, now, choice);
      if (!(isCounted && isRepeat)) {
        if (isCounted) throw new Error('Your earlier vote had counted, so this one changed nothing.', { cause: error });
        if (now && !isPending(now))
          throw new Error(`${endingOf(now, me)} before your vote came, so it did not count.`, { cause: error });
        if (now && now.revision !== revision)
          throw new Error('It was edited before your vote came, so that did not count. Read it again.', {
            cause: error,
          });
        throw error;
      }
    }
    keep(doubt, undefined);
    dismiss(id);
  };
}
