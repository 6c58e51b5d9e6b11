import { type ReactNode, useState } from 'react';
import type { Approval } from '../../contract/approval.ts';
import { ArgumentsEditor, argumentsOf, type Draft } from '../form/arguments-editor.tsx';
import { entriesOf } from '../form/entries.ts';
import { Ask } from '../ui/dialog.tsx';
import { Field } from '../ui/fields.tsx';
import { Text } from '../ui/text.tsx';
import type { CastVote } from './use-vote.ts';

/**
 * `seen` is the request as it was when the dialog opened. The dialog stays open whatever happens to it, or the rest of
 * what is being typed would be taken for shortcuts.
 */
interface Props {
  seen: Approval;
  vote: CastVote;
  onClose: () => void;
}

export function DenyDialog({ seen, vote, onClose }: Props): ReactNode {
  return (
    <Ask
      title={<Text>{`Deny ${seen.tool_name}`}</Text>}
      verb="Deny"
      isDestructive
      onClose={onClose}
      onConfirm={(form) => vote(seen, 'deny', { reason: form.text('reason') || null })}
    >
      <Field label="Reason" hint="Optional. The agent reads it, so say what it should do instead.">
        <input name="reason" maxLength={4000} autoComplete="off" />
      </Field>
    </Ask>
  );
}

export function EditDialog({ seen, vote, onClose }: Props): ReactNode {
  const [draft, setDraft] = useState<Draft>(() => entriesOf(seen.arguments));
  return (
    <Ask
      title={<Text>{`Edit ${seen.tool_name}`}</Text>}
      verb="Approve with changes"
      onClose={onClose}
      onConfirm={() => vote(seen, 'approve', { arguments: argumentsOf(draft) })}
    >
      <p className="muted">
        Policy decides the new arguments afresh. Earlier votes lapse, and this is yours, so the call may run at once. A
        secret left as [redacted] keeps its value.
      </p>
      <ArgumentsEditor draft={draft} onChange={setDraft} />
    </Ask>
  );
}

const PERIODS = { '15 minutes': 900, '1 hour': 3600, '8 hours': 28_800, '1 day': 86_400, '7 days': 604_800 };

export function RememberDialog({ seen, vote, onClose }: Props): ReactNode {
  const session = seen.session_id === null ? 'that have no session' : `in the session ${seen.session_id}`;
  return (
    <Ask
      title="Approve and remember"
      verb="Approve and remember"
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
      <p className="muted">
        <Text>{`Later calls by ${seen.principal} to ${seen.tool_name} ${session}`}</Text> will run without asking, if
        they are rated {seen.risk} or less.
      </p>
      <Field label="Covers">
        <select name="scope">
          <option value="arguments">Only these arguments</option>
          <option value="tool">Any arguments</option>
        </select>
      </Field>
      <Field label="Lasts">
        <select name="seconds" defaultValue={3600}>
          {Object.entries(PERIODS).map(([title, seconds]) => (
            <option key={title} value={seconds}>
              {title}
            </option>
          ))}
        </select>
      </Field>
      <Field label="Condition" hint="Optional, in CEL: args.amount < 100">
        <input name="when" className="mono" autoComplete="off" autoCapitalize="off" spellCheck={false} />
      </Field>
    </Ask>
  );
}
