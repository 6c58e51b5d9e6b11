import type { ReactNode } from 'react';
import type { Replay } from '../../contract/policy.ts';
import { serverNow } from '../data/clock.ts';
import { useAction } from '../data/use-action.ts';
import { useSession } from '../session/session.ts';
import { Mark } from '../ui/badge.tsx';
import { Field, type Filled, Form } from '../ui/fields.tsx';
import { count, plural } from '../ui/format.ts';
import { CallerLink, CallLink } from '../ui/links.tsx';
import { Card, Part, Reveal } from '../ui/page.tsx';
import { Notice, Outdated, Problem } from '../ui/states.tsx';
import { Table } from '../ui/table.tsx';
import { Time } from '../ui/text.tsx';

const EXAMPLE = 'preset: balanced\nrules:\n  - { name: no-shell, tools: [execute_shell], decision: deny }';

function Changes({ replay: { checked, changed, changes, calls } }: { replay: Replay }): ReactNode {
  return (
    <>
      <Notice tone={changed > 0 ? 'info' : 'good'} icon={changed > 0 ? 'info' : 'check'}>
        {count(changed)} of {plural(checked, 'call')} would be decided differently.
      </Notice>
      {changed > 0 && (
        <>
          <Table
            label="Changes"
            rows={changes}
            columns={{
              Tool: (change) => change.tool_name,
              Was: (change) => <Mark word={change.from} />,
              'Would be': ({ from, to }) => (from === to ? 'Ask, for other approvals' : <Mark word={to} />),
              Rule: (change) => change.rule,
              Calls: (change) => count(change.count),
            }}
          />
          <Part title={calls.length < changed ? `The first ${count(calls.length)} of them` : 'The calls'}>
            <Table
              label="Calls that would change"
              rows={calls}
              columns={{
                Tool: (call) => <CallLink id={call.id}>{call.tool_name}</CallLink>,
                Caller: (call) => <CallerLink name={call.principal} />,
                Change: ({ from, to }) => `${from} to ${to}`,
                Why: (call) => call.reason,
                Asked: (call) => <Time at={call.created_at} />,
              }}
            />
          </Part>
        </>
      )}
    </>
  );
}

export function ReplayCard(): ReactNode {
  const { client } = useSession();
  const { run, isBusy, value, problem, outdate, isOutdated } = useAction(
    async (form: Filled) =>
      // Untrimmed, since a pasted section may be indented as a whole.
      client.replay({
        text: form.all('draft').join(''),
        since: new Date(serverNow() - 86_400_000 * Number(form.text('days'))).toISOString(),
      }),
    'replay',
  );
  return (
    <Card title="Replay a draft">
      <Form className="stack" keptAs="replay" onInput={outdate} onSubmit={run}>
        <Field
          label="Draft policy"
          hint="The policy section or a whole configuration, which the server reads as it reads its file. It changes nothing."
        >
          <textarea
            name="draft"
            className="mono"
            rows={6}
            required
            placeholder={EXAMPLE}
            spellCheck={false}
            autoCapitalize="off"
          />
        </Field>
        <div className="filters">
          <Field label="Days of calls">
            <input name="days" type="number" min={1} max={3650} defaultValue={7} required />
          </Field>
          <div className="row">
            <button disabled={isBusy}>{isBusy ? 'Replaying…' : 'Replay'}</button>
          </div>
        </div>
      </Form>
      <Problem text={problem} />
      {value && isOutdated && <Outdated />}
      <Reveal of={value}>{value && <Changes replay={value} />}</Reveal>
    </Card>
  );
}
