import type { ReactNode } from 'react';
import { useAction } from '../data/use-action.ts';
import { parseObject } from '../form/json-text.ts';
import { useSession } from '../session/session.ts';
import { PolicyVerdict } from '../tools/verdict.tsx';
import { Field, type Filled, Form, VERBATIM } from '../ui/fields.tsx';
import { Card } from '../ui/page.tsx';
import { Outdated, Problem } from '../ui/states.tsx';
import { ReplayCard } from './replay.tsx';

function CheckCard(): ReactNode {
  const { client } = useSession();
  const { run, isBusy, value, problem, outdate, isOutdated } = useAction(
    async (form: Filled) =>
      client.check(
        {
          name: form.text('tool'),
          arguments: parseObject(form.text('arguments'), 'Arguments'),
          attributes: parseObject(form.text('attributes'), 'Attributes'),
          session_id: form.text('session') || undefined,
        },
        { as: form.text('caller') || undefined },
      ),
    'policy check',
  );
  return (
    <Card title="Check a call">
      <Form className="stack" keptAs="policy check" onInput={outdate} onSubmit={run}>
        <p className="muted">What the present policy would do with this call. Nothing runs.</p>
        <div className="filters">
          <Field label="Tool">
            <input name="tool" required {...VERBATIM} />
          </Field>
          <Field label="Caller">
            <input name="caller" placeholder="You" {...VERBATIM} />
          </Field>
          <Field label="Session">
            <input name="session" placeholder="None" {...VERBATIM} />
          </Field>
        </div>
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
      {value && isOutdated && <Outdated />}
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
