import { type KeyboardEvent, type ReactNode, useEffect, useMemo, useRef } from 'react';
import type { Approval } from '../../contract/approval.ts';
import { useKept } from '../data/kept.ts';
import { ArgumentsEditor } from '../form/arguments-editor.tsx';
import { argumentsOf, type Entry, entryOf } from '../form/entries.ts';
import { slotOf } from '../form/slots.ts';
import { useSession } from '../session/session.ts';
import { useTool } from '../tools/use-tool.ts';
import { Ask } from '../ui/dialog.tsx';
import { Amounts, Field, VERBATIM } from '../ui/fields.tsx';
import { Loading, Notice } from '../ui/states.tsx';
import { Text } from '../ui/text.tsx';
import { endingOf, isPending } from './standing.ts';
import type { CastVote } from './use-vote.ts';

/**
 * `seen` is the request as it was when the dialog opened. The dialog stays open whatever happens to it, or the rest of
 * what is being typed would be taken for shortcuts.
 */
interface Props {
  seen: Approval;
  now: Approval;
  vote: CastVote;
  onClose: () => void;
}

function Overtaken({ seen, now }: Pick<Props, 'seen' | 'now'>): ReactNode {
  const { me } = useSession();
  const isOwnDoing = now.votes.length > seen.votes.length && now.votes.at(-1)?.principal === me.name;
  if (isOwnDoing || (isPending(now) && now.revision === seen.revision)) return null;
  return (
    <Notice tone="warn" icon="warning">
      <Text>
        {isPending(now) ? 'The request has been edited since you opened this.' : `${endingOf(now, me)} meanwhile.`}
      </Text>
    </Notice>
  );
}

export function DenyDialog({ seen, now, vote, onClose }: Props): ReactNode {
  return (
    <Ask
      title={<Text>{`Deny ${seen.tool_name}`}</Text>}
      verb="Deny"
      keptAs={`deny ${seen.id}`}
      isDestructive
      onClose={onClose}
      onConfirm={(form) => vote(seen, 'deny', { reason: form.text('reason') || null })}
    >
      <Overtaken seen={seen} now={now} />
      <Field label="Reason" hint="Optional. The agent reads it, so say what it should do instead.">
        <input name="reason" maxLength={4000} autoComplete="off" />
      </Field>
    </Ask>
  );
}

/** An edit that has been begun. `of` says which arguments it started from. */
interface Begun {
  of: string;
  entry: Entry;
}

/** Enter ends a field for many people, and here it would run a call that is half edited. */
function keepOnEnter(event: KeyboardEvent): void {
  if (event.key === 'Enter' && event.target instanceof Element && event.target.matches('input, select'))
    event.preventDefault();
}

export function EditDialog({ seen, now, vote, onClose }: Props): ReactNode {
  // The tool may be gone, or this person's key may lack it. The fields then follow from the values.
  const { data: tool, isFetched } = useTool(seen.tool_name, false);
  const slot = useMemo(() => slotOf(tool?.form_schema ?? { type: 'object' }, tool?.form_schema ?? {}), [tool]);
  const [begun, setBegun] = useKept<Begun>(`edit ${seen.id}`);
  // Files that are left out change `except`, and an older edit would bring them back.
  const of = JSON.stringify([seen.revision, seen.arguments.except]);
  const given = useMemo(() => entryOf(seen.arguments, slot), [seen, slot]);
  const entry = begun?.of === of && begun.entry.kind !== 'unset' ? begun.entry : given;
  const fields = useRef<HTMLDivElement>(null);
  useEffect(() => {
    fields.current?.querySelector<HTMLElement>('.field > :is(input, textarea, select)')?.focus();
  }, [isFetched]);

  async function confirm(): Promise<void> {
    await vote(seen, 'approve', { arguments: argumentsOf(entry) });
    setBegun(undefined);
  }
  return (
    <Ask
      title={<Text>{`Edit ${seen.tool_name}`}</Text>}
      verb="Approve with changes"
      isLoading={!isFetched}
      onClose={onClose}
      onConfirm={confirm}
    >
      {(problem) => (
        <>
          <Overtaken seen={seen} now={now} />
          <p className="muted">
            Policy decides the new arguments afresh. Earlier votes lapse, and this is yours, so the call may run at
            once.
          </p>
          {begun && begun.of !== of && (
            <Notice
              tone="warn"
              icon="warning"
              action={
                <button type="button" onClick={() => setBegun({ ...begun, of })}>
                  Bring it back
                </button>
              }
            >
              You had begun an edit, but the request has changed since. Bringing yours back undoes that change.
            </Notice>
          )}
          <div ref={fields} className="stack arguments" onKeyDown={keepOnEnter}>
            {isFetched ? (
              <ArgumentsEditor
                entry={entry}
                slot={slot}
                before={seen.arguments}
                problem={problem}
                onChange={(next) => setBegun({ of, entry: next })}
              />
            ) : (
              <Loading />
            )}
          </div>
          {begun?.of === of && (
            <button type="button" className="link" onClick={() => setBegun(undefined)}>
              Undo my changes
            </button>
          )}
        </>
      )}
    </Ask>
  );
}

const PERIODS = { '15 minutes': 900, '1 hour': 3600, '8 hours': 28_800, '1 day': 86_400, '7 days': 604_800 };

export function RememberDialog({ seen, now, vote, onClose }: Props): ReactNode {
  const session = seen.session_id === null ? 'that have no session' : `in the session ${seen.session_id}`;
  return (
    <Ask
      title="Approve and remember"
      verb="Approve and remember"
      keptAs={`remember ${seen.id}`}
      onClose={onClose}
      onConfirm={(form) =>
        vote(seen, 'approve', {
          remember: {
            scope: form.text('scope') === 'tool' ? 'tool' : 'arguments',
            expires_seconds: Number(form.text('seconds')),
            when: form.text('when') || undefined,
          },
        })
      }
    >
      <Overtaken seen={seen} now={now} />
      <p className="muted">
        <Text>{`Later calls by ${seen.principal} to ${seen.tool_name} ${session}`}</Text> will run without asking, if
        they are rated {seen.risk} or less and have the arguments that this covers.
      </p>
      <Field label="Covers">
        <select name="scope">
          <option value="arguments">Only these arguments</option>
          <option value="tool">Any arguments</option>
        </select>
      </Field>
      <Field label="Lasts">
        <select name="seconds" defaultValue={3600}>
          <Amounts of={PERIODS} />
        </select>
      </Field>
      <Field label="Condition" hint="Optional, in CEL: args.amount < 100">
        <input name="when" className="mono" {...VERBATIM} />
      </Field>
    </Ask>
  );
}
