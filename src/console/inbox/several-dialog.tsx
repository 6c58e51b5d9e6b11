import { type ReactNode, useState } from 'react';
import type { Approval } from '../../contract/approval.ts';
import type { Identity } from '../../contract/principal.ts';
import { isCut, otherArguments } from '../../contract/review.ts';
import { useSession } from '../session/session.ts';
import { Dialog } from '../ui/dialog.tsx';
import { explain, plural } from '../ui/format.ts';
import { Field, type Filled, Form } from '../ui/fields.tsx';
import { Notice } from '../ui/states.tsx';
import { Text } from '../ui/text.tsx';
import { useAction } from '../ui/use-action.ts';
import { Values } from '../ui/values.tsx';
import { Proposal } from './proposal.tsx';
import { Badges } from './request-body.tsx';
import { foldsOf } from './review/folding.ts';
import { editFor, type LeftOut } from './review/use-left-out.ts';
import { type Bars, barsOf, type Choice } from './standing.ts';
import type { CastVote } from './use-vote.ts';

interface Props {
  /** The requests as they were when the dialog opened. */
  seen: readonly Approval[];
  leftOut: LeftOut;
  vote: CastVote;
  onClose: (hasVoted: boolean) => void;
}

interface Outcome {
  isCounted: boolean;
  text: string;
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

interface ItemProps {
  approval: Approval;
  leftOut: LeftOut;
  isBusy: boolean | undefined;
  outcome: Outcome | undefined;
}

function Item({ approval, leftOut, isBusy, outcome }: ItemProps): ReactNode {
  const bar = barsHere(approval, useSession().me, leftOut).approve;
  return (
    <li className="stack">
      <h3>
        <Text>{approval.tool_name}</Text> <span className="muted">from</span> <Text>{approval.principal}</Text>
      </h3>
      {outcome ? (
        <Notice tone={outcome.isCounted ? 'good' : 'warn'} icon={outcome.isCounted ? 'check' : 'warning'}>
          <Text>{outcome.text}</Text>
        </Notice>
      ) : (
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
      )}
    </li>
  );
}

/** A row can be ticked without being opened, so this shows each request in full, above the buttons. */
export function SeveralDialog({ seen, leftOut, vote, onClose }: Props): ReactNode {
  const { me } = useSession();
  const [outcomes, setOutcomes] = useState<Outcome[]>([]);
  const { run, isBusy } = useAction(async (form: Filled) => {
    const choice = form.text('choice') === 'approve' ? 'approve' : 'deny';
    for (const approval of seen) {
      const bar = barsHere(approval, me, leftOut)[choice];
      const edit = choice === 'approve' ? editFor(approval, leftOut.of(approval.id)) : undefined;
      const outcome = bar
        ? { isCounted: false, text: `Skipped. ${bar}` }
        : await vote(approval, choice, { reason: form.text('reason') || null, arguments: edit }).then(
            (text) => ({ isCounted: true, text }),
            (error: unknown) => ({ isCounted: false, text: explain(error) }),
          );
      setOutcomes((last) => [...last, outcome]);
    }
  });
  const open = (choice: Choice): number =>
    seen.filter((each) => barsHere(each, me, leftOut)[choice] === undefined).length;
  const isDone = outcomes.length === seen.length;
  const counted = outcomes.filter(({ isCounted }) => isCounted).length;
  const close = (): void => onClose(outcomes.length > 0);

  return (
    <Dialog
      title={
        isDone ? `${counted} of ${plural(seen.length, 'vote')} counted` : `Decide ${plural(seen.length, 'request')}`
      }
      isBusy={isBusy}
      onClose={close}
    >
      <div className="body stack several" tabIndex={0}>
        <ul className="stack">
          {seen.map((approval, at) => (
            <Item key={approval.id} approval={approval} leftOut={leftOut} isBusy={isBusy} outcome={outcomes[at]} />
          ))}
        </ul>
        {isDone ? (
          <button onClick={close} autoFocus>
            Close
          </button>
        ) : (
          <Form className="stack" onSubmit={run}>
            <Field label="Reason" hint="Optional. It goes with each vote.">
              <textarea name="reason" rows={1} maxLength={4000} />
            </Field>
            <div className="row end">
              <button type="button" onClick={close} disabled={isBusy}>
                Cancel
              </button>
              <button name="choice" value="deny" disabled={isBusy || open('deny') === 0}>
                Deny {open('deny')}
              </button>
              <button name="choice" value="approve" className="primary" disabled={isBusy || open('approve') === 0}>
                Approve {open('approve')}
              </button>
            </div>
          </Form>
        )}
      </div>
    </Dialog>
  );
}
