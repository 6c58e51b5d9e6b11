import type { ReactNode } from 'react';
import type { Grant } from '../../contract/access.ts';
import { useNow } from '../data/clock.ts';
import { useList } from '../data/use-list.ts';
import { useSession } from '../session/session.ts';
import { Mark } from '../ui/badge.tsx';
import { Filters } from '../ui/filters.tsx';
import { timeLeft } from '../ui/format.ts';
import { attributeLinks, CallerLink, CallLink, sessionLink } from '../ui/links.tsx';
import { NONE_ENDED, Records, SHOW, useIsActive } from '../ui/records.tsx';
import { Empty } from '../ui/states.tsx';
import { Time } from '../ui/text.tsx';
import { pairsOf } from '../ui/values.tsx';

function coverOf({ scope, when, arguments: given }: Grant): string {
  const which =
    scope === 'tool'
      ? 'Any arguments'
      : given
        ? `Only ${pairsOf(given, 60) || 'no arguments'}`
        : 'Only the arguments of its call';
  return when ? `${which}, if ${when}` : which;
}

export function Grants(): ReactNode {
  const [{ client }, active, now] = [useSession(), useIsActive(), useNow()];
  const list = useList(['grants', active], {
    load: (after: string | undefined, signal) => client.grants({ active, after, signal }),
    itemsOf: ({ grants }) => grants,
  });
  return (
    <>
      <p className="lead">Remembered approvals. A call that one covers runs without asking.</p>
      <Filters of={[SHOW]} />
      <Records
        label="Grants"
        list={list}
        columns={{
          Tool: (grant) => <CallLink id={grant.call_id}>{grant.tool_name}</CallLink>,
          Caller: (grant) => <CallerLink name={grant.principal} />,
          Conversation: (grant) =>
            (sessionLink(grant) || attributeLinks(grant)) && (
              <>
                {sessionLink(grant)} {attributeLinks(grant)}
              </>
            ),
          Covers: coverOf,
          'Up to': (grant) => <Mark word={grant.risk} />,
          By: (grant) => grant.created_by,
          [active ? 'Expiry' : 'Ended']: (grant: Grant) =>
            active ? timeLeft(grant.expires_at, now) : <Time at={grant.revoked_at ?? grant.expires_at} />,
        }}
        empty={
          active ? (
            <Empty icon="check" title="No grants in force">
              Choose Remember on a request in the inbox to make one.
            </Empty>
          ) : (
            NONE_ENDED
          )
        }
        verb="Revoke"
        warningOf={(grant) =>
          `Calls by ${grant.principal} to ${grant.tool_name} will no longer run under this grant. It covers: ${coverOf(grant)}.`
        }
        end={active ? (id) => client.revokeGrant(id) : undefined}
      />
    </>
  );
}
