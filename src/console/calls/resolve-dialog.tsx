import type { ReactNode } from 'react';
import type { Call } from '../../contract/call.ts';
import { useSession } from '../session/session.ts';
import { Ask } from '../ui/dialog.tsx';
import { Field, Options } from '../ui/fields.tsx';
import { Text, Time } from '../ui/text.tsx';

interface Props {
  call: Call;
  onClose: () => void;
}

export function ResolveDialog({ call, onClose }: Props): ReactNode {
  const { client } = useSession();
  return (
    <Ask
      title={<Text>{`Resolve ${call.tool_name}`}</Text>}
      verb="Resolve"
      keptAs={`resolve ${call.id}`}
      onClose={onClose}
      onConfirm={async (form) => {
        const status = form.text('status') === 'succeeded' ? 'succeeded' : 'failed';
        if (form.text('reason') === '') throw new Error('Say how you know. The audit log keeps it.');
        await client.resolve(call.id, { status, reason: form.text('reason') });
      }}
    >
      <p className="muted">
        This records the outcome of the call that <Text>{call.principal}</Text> made on <Time at={call.created_at} />.
        It runs nothing, and cannot be undone.
      </p>
      <Field label="Outcome">
        <select name="status" required>
          <Options none="Choose one" of={['succeeded', 'failed']} />
        </select>
      </Field>
      <Field label="How you know">
        <input name="reason" required maxLength={4000} autoComplete="off" />
      </Field>
    </Ask>
  );
}
