import { type ReactNode, useState } from 'react';
import type { Approval } from '../../contract/approval.ts';
import { useSession } from '../session/session.ts';
import { Dialog } from '../ui/dialog.tsx';
import { explain, plural } from '../ui/format.ts';
import { Field, type Filled, Form } from '../ui/fields.tsx';
import { Notice } from '../ui/states.tsx';
import { Text } from '../ui/text.tsx';
import { useAction } from '../ui/use-action.ts';
import { Values } from '../ui/values.tsx';
import { Preview } from './preview.tsx';
import { Badges } from './request-body.tsx';
import { barsOf, type Choice } from './standing.ts';
import type { CastVote } from './use-vote.ts';

interface Props {
  /** The requests as they were when the dialog opened. */
  seen: readonly Approval[];
  vote: CastVote;
  onClose: (hasVoted: boolean) => void;
}

interface Outcome {
  isCounted: boolean;
  text: string;
}

function Item({ approval, outcome }: { approval: Approval; outcome: Outcome | undefined }): ReactNode {
  const bar = barsOf(approval, useSession().me).approve;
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
              <Preview preview={approval.preview} />
              <details>
                <summary>Arguments</summary>
                <Values of={approval.arguments} />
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
export function SeveralDialog({ seen, vote, onClose }: Props): ReactNode {
  const { me } = useSession();
  const [outcomes, setOutcomes] = useState<Outcome[]>([]);
  const { run, isBusy } = useAction(async (form: Filled) => {
    const choice = form.text('choice') === 'approve' ? 'approve' : 'deny';
    for (const approval of seen) {
      const bar = barsOf(approval, me)[choice];
      const outcome = bar
        ? { isCounted: false, text: `Skipped. ${bar}` }
        : await vote(approval, choice, { reason: form.text('reason') || null }).then(
            (text) => ({ isCounted: true, text }),
            (error: unknown) => ({ isCounted: false, text: explain(error) }),
          );
      setOutcomes((last) => [...last, outcome]);
    }
  });
  const open = (choice: Choice): number => seen.filter((each) => barsOf(each, me)[choice] === undefined).length;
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
            <Item key={approval.id} approval={approval} outcome={outcomes[at]} />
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
