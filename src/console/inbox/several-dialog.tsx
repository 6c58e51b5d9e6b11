import { type ReactNode, useEffect, useRef, useState } from 'react';
import { RequestError } from '../../client/index.ts';
import type { Approval } from '../../contract/approval.ts';
import type { Identity } from '../../contract/principal.ts';
import { isCut, otherArguments } from '../../contract/review.ts';
import { useKept } from '../data/kept.ts';
import { useAction } from '../data/use-action.ts';
import { useSession } from '../session/session.ts';
import { Dialog } from '../ui/dialog.tsx';
import { Field } from '../ui/fields.tsx';
import { count, explain, isUnanswered, plural } from '../ui/format.ts';
import { Notice, Problem } from '../ui/states.tsx';
import { Text } from '../ui/text.tsx';
import { Values } from '../ui/values.tsx';
import { Edits } from './edits.tsx';
import { Proposal } from './proposal.tsx';
import { Badges } from './request-body.tsx';
import { foldsOf } from './review/folding.ts';
import { editFor, type LeftOut } from './review/use-left-out.ts';
import { type Bars, barsOf, type Choice, fateOf, nameOf } from './standing.ts';
import { untick } from './use-selection.ts';
import type { CastVote } from './use-vote.ts';

interface Props {
  /** The requests as they were when the dialog opened. */
  seen: readonly Approval[];
  /** Gives one as it is now. */
  find: (id: string) => Approval | undefined;
  leftOut: LeftOut;
  vote: CastVote;
  onClose: () => void;
}

/** `why` is absent if the vote counted. */
interface Outcome {
  why?: string;
}

function isShownInFull(approval: Approval): boolean {
  return !isCut(approval) && !foldsOf(approval.preview?.draft?.files ?? []).includes(true);
}

/** A request that this dialog does not show in full can be denied here, but not approved. */
function barsHere(approval: Approval, me: Identity, leftOut: LeftOut): Bars {
  const bars = barsOf(approval, me, leftOut.of(approval.id));
  if (bars.approve !== undefined || isShownInFull(approval)) return bars;
  return { ...bars, approve: 'It is too long to show in full here. Open it by itself to approve it.' };
}

function Item({ approval, leftOut, isBusy }: { approval: Approval; leftOut: LeftOut; isBusy: boolean }): ReactNode {
  const bar = barsHere(approval, useSession().me, leftOut).approve;
  return (
    <>
      <Badges approval={approval} />
      <p className="why">
        <b>Why it was held</b> <Text>{approval.reason}</Text>
      </p>
      {bar && (
        <Notice tone="info" icon="info">
          <Text>{bar}</Text>
        </Notice>
      )}
      <Edits approval={approval} />
      {approval.preview ? (
        <>
          {/* Once the votes are on their way, unticking a file could no longer leave it out. */}
          <fieldset className="stack" disabled={isBusy}>
            <Proposal approval={approval} leftOut={leftOut} />
          </fieldset>
          <details>
            <summary>Arguments</summary>
            <Values of={otherArguments(approval)} />
          </details>
        </>
      ) : (
        <Values of={approval.arguments} />
      )}
    </>
  );
}

/** What came of one vote. If it counted, this follows the call to its end. */
function Report({ outcome: { why }, now }: { outcome: Outcome; now: Approval | undefined }): ReactNode {
  const { me } = useSession();
  const fate = why === undefined && now ? fateOf(now, me) : undefined;
  const { tone, icon, text } = fate ?? {
    tone: why ? 'warn' : 'info',
    icon: why ? 'warning' : 'info',
    text: why ?? 'Your vote counted.',
  };
  return (
    <Notice tone={tone} icon={icon}>
      <Text>{text}</Text>
    </Notice>
  );
}

/** A row can be ticked without being opened, so this shows each request in full, and approves only once all have passed by. */
export function SeveralDialog({ seen, find, leftOut, vote, onClose }: Props): ReactNode {
  const { me } = useSession();
  const [reason = '', setReason] = useKept<string>('reason for several');
  const [outcomes, setOutcomes] = useState<ReadonlyMap<string, Outcome>>(new Map());
  const [isRead, setRead] = useState(false);
  const end = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const observer = new IntersectionObserver(
      (entries) => entries.some((each) => each.isIntersecting) && setRead(true),
    );
    if (end.current) observer.observe(end.current);
    return () => observer.disconnect();
  }, []);

  const left = seen.filter(({ id }) => !outcomes.has(id));
  const { run, isBusy, problem } = useAction(async (choice: Choice) => {
    let isAllCounted = true;
    for (const approval of left) {
      const bar = barsHere(approval, me, leftOut)[choice];
      const edit = choice === 'approve' ? editFor(approval, leftOut.of(approval.id)) : undefined;
      const outcome: Outcome = bar
        ? { why: `Skipped. ${bar}` }
        : await vote(approval, choice, { reason: reason.trim() || null, arguments: edit }).then(
            () => ({}),
            (error: unknown) => {
              // The rest would fare no better. They stay as they are, for another try.
              if (isUnanswered(error) || (error instanceof RequestError && error.status >= 429)) throw error;
              return { why: explain(error) };
            },
          );
      isAllCounted &&= outcome.why === undefined;
      if (outcome.why === undefined || !bar) untick(approval.id);
      setOutcomes((last) => new Map(last).set(approval.id, outcome));
    }
    if (isAllCounted) setReason(undefined);
  });
  const open = (choice: Choice): number =>
    left.filter((each) => barsHere(each, me, leftOut)[choice] === undefined).length;
  const counted = [...outcomes.values()].filter(({ why }) => why === undefined).length;
  const votes = plural(seen.length, 'vote');
  // While votes are on their way, "1 of 3 votes counted" would read as if the other two had failed.
  const title = isBusy
    ? `Sending ${votes}, ${count(left.length)} to go`
    : outcomes.size > 0
      ? `${count(counted)} of ${votes} counted`
      : `Decide ${plural(seen.length, 'request')}`;

  return (
    <Dialog title={title} isBusy={isBusy} onClose={onClose}>
      <div className="body several" tabIndex={0}>
        <ul className="stack" aria-label="Ticked requests">
          {seen.map((approval) => {
            const outcome = outcomes.get(approval.id);
            return (
              <li key={approval.id} className="stack">
                <h3>
                  <Text>{nameOf(approval)}</Text>
                </h3>
                {outcome ? (
                  <Report outcome={outcome} now={find(approval.id)} />
                ) : (
                  <Item approval={approval} leftOut={leftOut} isBusy={isBusy} />
                )}
              </li>
            );
          })}
        </ul>
        <div ref={end} className="end-mark" />
      </div>
      <footer>
        {left.length === 0 ? (
          <button onClick={onClose} autoFocus>
            Close
          </button>
        ) : (
          <>
            <Problem
              text={problem && `${problem} ${count(left.length)} of them ${left.length === 1 ? 'is' : 'are'} left.`}
            />
            <Field
              label="Reason"
              hint={
                isRead
                  ? 'Optional. It goes with each vote.'
                  : 'Optional. To approve, first scroll to the end of the requests.'
              }
            >
              <input
                maxLength={4000}
                autoComplete="off"
                value={reason}
                onChange={({ target }) => setReason(target.value)}
              />
            </Field>
            <button onClick={onClose} disabled={isBusy}>
              Cancel
            </button>
            <button disabled={isBusy || open('deny') === 0} onClick={() => run('deny')}>
              Deny {count(open('deny'))}
            </button>
            <button
              className="primary"
              disabled={isBusy || !isRead || open('approve') === 0}
              onClick={() => run('approve')}
            >
              Approve {count(open('approve'))}
            </button>
          </>
        )}
      </footer>
    </Dialog>
  );
}
