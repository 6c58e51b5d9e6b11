import type { ReactNode } from 'react';
import { parseObject } from '../form/json-text.ts';
import { useSession } from '../session/session.ts';
import { PolicyVerdict } from '../tools/verdict.tsx';
import { Field, type Filled, Form } from '../ui/fields.tsx';
import { Card } from '../ui/page.tsx';
import { Problem } from '../ui/states.tsx';
import { useAction } from '../ui/use-action.ts';
import { ReplayCard } from './replay.tsx';

function CheckCard(): ReactNode {
  const { client } = useSession();
  const { run, isBusy, value, problem } = useAction(async (form: Filled) =>
    client.check({
      name: form.text('tool'),
      arguments: parseObject(form.text('arguments'), 'Arguments'),
      attributes: parseObject(form.text('attributes'), 'Attributes'),
    }),
  );
  return (
    <Card title="Check a call">
      <Form className="stack" onSubmit={run}>
        <p className="muted">What the present policy would do if your key made this call. Nothing runs.</p>
        <Field label="Tool">
          <input name="tool" required autoCapitalize="off" />
        </Field>
        <div className="columns">
          <Field label="Arguments as JSON">
            <textarea name="arguments" className="mono" rows={2} placeholder="{}" spellCheck={false} />
          </Field>
          <Field label="Attributes as JSON">
            <textarea name="attributes" className="mono" rows={2} placeholder="{}" spellCheck={false} />
          </Field>
        </div>
        <div className="row">
          <button disabled={isBusy}>Check</button>
        </div>
      </Form>
      <Problem text={problem} />
      {value && <PolicyVerdict check={value} />}
    </Card>
  );
}

export function Policy(): ReactNode {
  return (
    <>
      <CheckCard />
      <ReplayCard />
    </>
  );
}
