import { Link } from '@tanstack/react-router';
import type { ReactNode } from 'react';
import type { Pause } from '../../contract/access.ts';
import { hasRole } from '../../contract/principal.ts';
import { scopeOf } from '../admin/pause-scope.ts';
import { usePulse } from '../data/pulse.ts';
import { useAftermath } from '../inbox/aftermath.tsx';
import { useSession } from '../session/session.ts';
import { capital, explain, moment, plural } from '../ui/format.ts';
import { Notice, Problem } from '../ui/states.tsx';
import { Text } from '../ui/text.tsx';

const inWords = (pause: Pause): string =>
  `${capital(scopeOf(pause))} are paused by ${pause.created_by}${pause.reason ? `: ${pause.reason}` : '.'}`;

function Paused({ pauses }: { pauses: readonly Pause[] }): ReactNode {
  const isAdmin = hasRole(useSession().me, 'admin');
  // The widest comes first, since the others may be folded away.
  const limits = ({ tool_name: tool, principal }: Pause): number => Number(tool !== null) + Number(principal !== null);
  const [first, ...others] = pauses.toSorted((a, b) => limits(a) - limits(b));
  if (first === undefined) return null;
  const more = others.length > 0 && (
    <details>
      <summary>{plural(others.length, 'more pause')}</summary>
      {others.map((pause) => (
        <p key={pause.id}>
          <Text>{inWords(pause)}</Text>
        </p>
      ))}
    </details>
  );
  return (
    <Notice
      tone="warn"
      icon="pause"
      action={
        <>
          {isAdmin && <Link to="/admin/pauses">Manage</Link>}
          {more}
        </>
      }
    >
      <Text>{inWords(first)}</Text>
    </Notice>
  );
}

/** What a person must know on whichever page they are. */
export function Banners({ problem }: { problem: string | undefined }): ReactNode {
  const { data: pauses = [], error, dataUpdatedAt } = usePulse();
  const failures = useAftermath();
  if (!problem && !error && failures.length + pauses.length === 0) return null;
  return (
    <section className="banners" aria-label="Notices" tabIndex={0}>
      <Problem text={problem} />
      {error && (
        <Notice tone="bad" icon="warning">
          <Text>{`Not live. ${explain(error, false)}`}</Text>
          {dataUpdatedAt > 0 && ` What you see is from ${moment(dataUpdatedAt)} or earlier.`}
        </Notice>
      )}
      {failures}
      <Paused pauses={pauses} />
    </section>
  );
}
