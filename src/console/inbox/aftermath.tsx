import { useQuery } from '@tanstack/react-query';
import { Link } from '@tanstack/react-router';
import { type ReactNode, useEffect } from 'react';
import { type Approval, MAX_IDS } from '../../contract/approval.ts';
import type { Identity } from '../../contract/principal.ts';
import { keep, readKept, useKept } from '../data/kept.ts';
import { useSession } from '../session/session.ts';
import { explain, isUnanswered } from '../ui/format.ts';
import { Notice } from '../ui/states.tsx';
import { Text } from '../ui/text.tsx';
import { endingOf, fateOf, isPending, isSettled, nameOf, presentVotes } from './standing.ts';
import { POLL_MS, reread } from './use-queue.ts';

// A person has often moved on by the time that their approval, or its call, fails. So that is shown on every page, by name.

interface Watched {
  id: string;
  name: string;
  /** Absent if the vote counted. */
  failure?: string;
  /** The vote got no answer, so it may have counted after all. */
  isInDoubt?: boolean;
}

const WATCHED = 'watched votes';

const without = (id: string): Watched[] => readKept<Watched[]>(WATCHED)?.filter((each) => each.id !== id) ?? [];
const watch = (one: Watched): void => keep(WATCHED, [...without(one.id), one].slice(-MAX_IDS));

export const dismiss = (id: string): void => keep(WATCHED, without(id));
export const follow = (seen: Approval): void => watch({ id: seen.id, name: nameOf(seen) });
export const reportFailure = (seen: Approval, error: unknown): void =>
  watch({ id: seen.id, name: nameOf(seen), failure: explain(error), isInDoubt: isUnanswered(error) });

const hasApproved = (now: Approval, me: Identity): boolean =>
  presentVotes(now).some(({ principal, decision }) => principal === me.name && decision === 'approve');

/** Undefined while there is nothing to say. */
function newsOf({ name, failure, isInDoubt }: Watched, now: Approval | undefined, me: Identity): string | undefined {
  const isCleared = isInDoubt && now !== undefined && hasApproved(now, me);
  if (failure !== undefined && !isCleared)
    return `Approving ${name} failed. ${isInDoubt && now && !isPending(now) ? `${endingOf(now, me)} since then.` : failure}`;
  const isOver = now?.status === 'approved' && (isSettled(now) || now.call_status === 'unknown');
  return isOver && now.call_status !== 'succeeded' ? `${name}: ${fateOf(now, me).text}` : undefined;
}

/** A notice for each of this person's approvals that has gone wrong. */
export function useAftermath(): ReactNode[] {
  const [{ client, me }, [watched = []]] = [useSession(), useKept<Watched[]>(WATCHED)];
  const ids = watched.map(({ id }) => id);
  const { data: known = [] } = useQuery({
    queryKey: ['watched', ids],
    queryFn: () => reread(client, ids),
    enabled: ids.length > 0,
    placeholderData: (last) => last,
    refetchInterval: ({ state }) => (state.data?.every(isSettled) ? false : POLL_MS),
  });
  const all = watched.map((each) => {
    const now = known.find(({ id }) => id === each.id);
    const text = newsOf(each, now, me);
    // One that waits for other people's votes is theirs to follow.
    const isPast = now !== undefined && (isSettled(now) || (isPending(now) && hasApproved(now, me)));
    return { id: each.id, text, isDone: text === undefined && isPast };
  });
  useEffect(() => {
    for (const { id, isDone } of all) if (isDone) dismiss(id);
  });
  return all.flatMap(({ id, text }) =>
    text === undefined ? (
      []
    ) : (
      <Notice
        key={id}
        tone="bad"
        icon="warning"
        action={
          <>
            <Link to="/inbox/{-$id}" params={{ id }}>
              Open it
            </Link>
            <button onClick={() => dismiss(id)}>Dismiss</button>
          </>
        }
      >
        <Text>{text}</Text>
      </Notice>
    ),
  );
}
