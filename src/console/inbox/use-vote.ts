import { useQueryClient } from '@tanstack/react-query';
import { RequestError } from '../../client/index.ts';
import type { Approval, Ballot } from '../../contract/approval.ts';
import { keep, readKept, useKept } from '../data/kept.ts';
import { useSession } from '../session/session.ts';
import { explain, isUnanswered } from '../ui/format.ts';
import { type Choice, endingOf, isPending, nameOf } from './standing.ts';
import { takeIn } from './use-queue.ts';

/** It throws unless the vote counted. `seen` is the request as it was on the screen. */
export type CastVote = (seen: Approval, choice: Choice, ballot?: Omit<Ballot, 'revision'>) => Promise<void>;

interface Failure {
  id: string;
  text: string;
}

const FAILURES = 'failed votes';

const dismiss = (id: string): void =>
  keep(
    FAILURES,
    readKept<Failure[]>(FAILURES)?.filter((each) => each.id !== id),
  );

/** The person may have moved on by the time that an approval fails, so the failure is shown on every page, by name. */
export function reportFailure(seen: Approval, error: unknown): void {
  dismiss(seen.id);
  const text = `Approving ${nameOf(seen)} failed. ${explain(error)}`;
  keep(FAILURES, [...(readKept<Failure[]>(FAILURES) ?? []), { id: seen.id, text }]);
}

export function useFailedVotes(): { failures: Failure[]; dismiss: (id: string) => void } {
  return { failures: useKept<Failure[]>(FAILURES)[0] ?? [], dismiss };
}

export function useVote(): CastVote {
  const [{ client, me }, cache] = [useSession(), useQueryClient()];

  async function reread(id: string): Promise<Approval | undefined> {
    // The next poll brings it anyway, and a vote that counted must not look as if it had failed.
    const approval = await client.getApproval(id, { signal: AbortSignal.timeout(5000) }).catch(() => undefined);
    if (approval) takeIn(cache, approval);
    return approval;
  }

  /** Whether an earlier try of this vote counted, and only its answer was lost. */
  function hasCounted(seen: Approval, now: Approval, choice: Choice, isEdit: boolean): boolean {
    if (isEdit) return now.edits.some(({ revision, editor }) => revision === seen.revision + 1 && editor === me.name);
    const isIt = (vote: Approval['votes'][number]): boolean =>
      vote.principal === me.name && vote.decision === choice && vote.revision === seen.revision;
    return now.votes.some(isIt);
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
      if (!(now && isRepeat && hasCounted(seen, now, choice, ballot?.arguments !== undefined))) {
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
