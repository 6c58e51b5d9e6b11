import type { ReactNode } from 'react';
import { isJsonObject, type JsonObject } from '../../contract/fields.ts';
import type { Replay } from '../../contract/policy.ts';
import { linkTo } from '../address.ts';
import { useSession } from '../session/session.ts';
import { Mark } from '../ui/badge.tsx';
import { Field, type Filled, Form } from '../ui/fields.tsx';
import { ago, count, plural } from '../ui/format.ts';
import { Card, Part, Reveal } from '../ui/page.tsx';
import { Notice, Problem } from '../ui/states.tsx';
import { Table } from '../ui/table.tsx';
import { Text, Time } from '../ui/text.tsx';
import { useAction } from '../ui/use-action.ts';

const EXAMPLE = 'preset: balanced\nrules:\n  - { name: no-shell, tools: [execute_shell], decision: deny }';

/** The `policy` section, alone or in a whole configuration file. JSON is YAML too. */
async function draftOf(text: string): Promise<JsonObject> {
  const { parse } = await import('yaml');
  const draft: unknown = parse(text);
  if (!isJsonObject(draft)) throw new Error('Write the draft as a mapping, such as "preset: paranoid".');
  return isJsonObject(draft.policy) ? draft.policy : draft;
}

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
                Tool: (call) => (
                  <a href={linkTo(`calls/${call.id}`)}>
                    <Text>{call.tool_name}</Text>
                  </a>
                ),
                Caller: (call) => call.principal,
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
  const { run, isBusy, value, problem } = useAction(async (form: Filled) =>
    // Untrimmed, since a pasted section may be indented as a whole.
    client.replay({
      policy: await draftOf(form.all('draft').join('')),
      since: ago(86_400 * Number(form.text('days'))),
    }),
  );
  return (
    <Card title="Replay a draft">
      <Form className="stack" onSubmit={run}>
        <Field
          label="Draft policy"
          hint="YAML or JSON. It stands in for the whole policy section, and changes nothing."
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
      {value && (
        <Reveal>
          <Changes replay={value} />
        </Reveal>
      )}
    </Card>
  );
}
