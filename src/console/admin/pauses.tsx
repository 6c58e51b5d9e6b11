import { type ReactNode, useState } from 'react';
import type { Pause, PauseRequest } from '../../contract/access.ts';
import { codeOf } from '../../contract/errors.ts';
import { usePulse } from '../data/pulse.ts';
import { useList } from '../data/use-list.ts';
import { useSession } from '../session/session.ts';
import { Ask } from '../ui/dialog.tsx';
import { Check, Field, Form, forgetForm, VERBATIM } from '../ui/fields.tsx';
import { Filters } from '../ui/filters.tsx';
import { NONE_ENDED, Records, SHOW, useIsActive } from '../ui/records.tsx';
import { Empty } from '../ui/states.tsx';
import { Text, Time } from '../ui/text.tsx';
import { afterLifting, scopeOf } from './pause-scope.ts';

interface DialogProps {
  asked: PauseRequest;
  onPaused?: () => void;
  onClose: () => void;
}

export function PauseDialog({ asked, onPaused, onClose }: DialogProps): ReactNode {
  const { client } = useSession();
  const [isUnknown, setUnknown] = useState(false);
  async function pause(isMeant: boolean): Promise<void> {
    try {
      await client.pause({ ...asked, allow_unknown: isMeant });
      onPaused?.();
    } catch (error) {
      if (!(error instanceof Error) || codeOf(error) !== 'unknown_principal') throw error;
      setUnknown(true);
      // The rest of the message is for those who use the API.
      throw new Error(error.message.replace(/ To pause that name .*/, ''), { cause: error });
    }
  }
  return (
    <Ask
      title="Pause calls?"
      verb="Pause"
      isDestructive
      onClose={onClose}
      onConfirm={(form) => pause(form.has('meant'))}
    >
      <p>
        <Text>{`This stops ${scopeOf(asked)}, until an admin lifts it.`}</Text>
      </p>
      {isUnknown && <Check name="meant" label="Nobody has this name yet. Pause it all the same." />}
    </Ask>
  );
}

export function Pauses(): ReactNode {
  const [{ client }, active, { data: inForce = [] }] = [useSession(), useIsActive(), usePulse()];
  const [asked, setAsked] = useState<PauseRequest>();
  const [made, setMade] = useState(0);
  const list = useList(['pauses', active], {
    load: (after: string | undefined, signal) => client.pauses({ active, after, signal }),
    itemsOf: ({ pauses }) => pauses,
  });
  function clearForm(): void {
    forgetForm('pause');
    setMade(made + 1);
  }
  return (
    <>
      <p className="lead">A pause refuses new calls, and makes approved ones wait until it is lifted.</p>
      <Form
        key={made}
        className="card filters"
        keptAs="pause"
        onSubmit={(form) =>
          setAsked({
            tool_name: form.text('tool') || null,
            principal: form.text('principal') || null,
            reason: form.text('reason') || null,
          })
        }
      >
        <Field label="Tool">
          <input name="tool" placeholder="Every tool" {...VERBATIM} />
        </Field>
        <Field label="Caller">
          <input name="principal" placeholder="Every caller" {...VERBATIM} />
        </Field>
        <Field label="Reason">
          <input name="reason" maxLength={4000} />
        </Field>
        <div className="row">
          <button className="primary">Pause</button>
        </div>
      </Form>
      <Filters of={[SHOW]} />
      <Records<unknown, Pause>
        label="Pauses"
        list={list}
        columns={{
          Tool: (pause) => pause.tool_name ?? 'Every tool',
          Caller: (pause) => pause.principal ?? 'Every caller',
          Reason: (pause) => pause.reason,
          By: (pause) => pause.created_by,
          Since: (pause) => <Time at={pause.created_at} />,
          ...(!active && { Lifted: (pause) => pause.revoked_at && <Time at={pause.revoked_at} /> }),
        }}
        empty={
          active ? (
            <Empty icon="play" title="Nothing is paused">
              If an agent or a tool misbehaves, pause it here.
            </Empty>
          ) : (
            NONE_ENDED
          )
        }
        verb="Lift"
        warningOf={(pause) =>
          afterLifting(
            pause,
            inForce.filter(({ id }) => id !== pause.id),
          )
        }
        end={active ? (id) => client.liftPause(id) : undefined}
      />
      {asked && <PauseDialog asked={asked} onPaused={clearForm} onClose={() => setAsked(undefined)} />}
    </>
  );
}
