import { type ReactNode, useState } from 'react';
import type { Envelope } from '../../contract/call.ts';
import type { ToolDetail } from '../../contract/catalog.ts';
import { hasRole } from '../../contract/principal.ts';
import { linkTo } from '../address.ts';
import { Result } from '../calls/result.tsx';
import { ArgumentsEditor, argumentsOf, type Draft } from '../form/arguments-editor.tsx';
import { entriesOf } from '../form/entries.ts';
import { useSession } from '../session/session.ts';
import { Mark } from '../ui/badge.tsx';
import { Form } from '../ui/fields.tsx';
import { duration } from '../ui/format.ts';
import { Icon } from '../ui/icon.tsx';
import { Card, Page, Reveal } from '../ui/page.tsx';
import { Loaded, Notice, Problem } from '../ui/states.tsx';
import { Text } from '../ui/text.tsx';
import { useAction } from '../ui/use-action.ts';
import { useLoad } from '../ui/use-load.ts';
import { Facts, Values } from '../ui/values.tsx';
import { PolicyVerdict } from './verdict.tsx';

const POLL_MS = 1000;

function Run({ first }: { first: Envelope }): ReactNode {
  const { client, me } = useSession();
  const { value: call = first, problem } = useLoad(
    async (signal) => (first.done ? first : client.getCall(first.id, { wait: 0, signal })),
    first.id,
    POLL_MS,
    ({ done }) => done,
  );
  return (
    <>
      <Problem text={problem} />
      <Facts
        of={{
          Status: <Mark word={call.status} />,
          'Ran for': call.execution_time_ms !== null && duration(call.execution_time_ms),
          Call: <a href={linkTo(`calls/${call.id}`)}>Open its trace</a>,
        }}
      />
      {call.status === 'pending' && (
        <Notice tone="info" icon="clock">
          It is waiting in the inbox.{!me.allow_self && ' You made it, so someone else must decide it.'} The result will
          appear here.
        </Notice>
      )}
      {call.done && <Result call={call} />}
    </>
  );
}

function Trial({ tool }: { tool: ToolDetail }): ReactNode {
  const { client, me } = useSession();
  const [draft, setDraft] = useState<Draft>(() => entriesOf({}, tool));
  const mayRun = hasRole(me, 'agent');
  const { run, isBusy, value, problem } = useAction(async (isReal: boolean) => {
    const call = { name: tool.name, arguments: argumentsOf(draft) };
    return isReal ? <Run first={await client.execute(call)} /> : <PolicyVerdict check={await client.check(call)} />;
  });
  return (
    <div className="columns">
      <Card
        title="Arguments"
        actions={tool.examples.map((example, at) => (
          <button key={at} onClick={() => setDraft(entriesOf(example.arguments, tool))}>
            <Text>{example.description ?? `Example ${at + 1}`}</Text>
          </button>
        ))}
      >
        <Form className="stack" onSubmit={(form) => run(form.has('run'))}>
          <ArgumentsEditor draft={draft} onChange={setDraft} tool={tool} />
          <div className="row">
            {mayRun && (
              <button name="run" className="primary" disabled={isBusy}>
                <Icon name="play" /> Run
              </button>
            )}
            <button disabled={isBusy}>Check policy</button>
          </div>
        </Form>
      </Card>
      <Card title="Result">
        {(value ?? problem) !== undefined ? (
          <Reveal>
            <Problem text={problem} />
            {value}
          </Reveal>
        ) : (
          <p className="muted">
            {isBusy
              ? 'Working…'
              : `${mayRun ? 'Run makes a real call under your key.' : 'Running a tool takes the agent role.'} Check policy only says what would happen.`}
          </p>
        )}
      </Card>
    </div>
  );
}

export function ToolPage({ name }: { name: string }): ReactNode {
  const { client } = useSession();
  const load = useLoad((signal) => client.getTool(name, { signal }), name);
  return (
    <Page title={<Text>{name}</Text>} actions={<a href={linkTo('tools')}>All tools</a>}>
      <Loaded load={load}>
        {(tool) => (
          <>
            <p className="lead">
              <Text>{tool.description}</Text>
            </p>
            <Facts
              of={{ 'Usual risk': <Mark word={tool.risk} />, Category: tool.category, Tags: tool.tags.join(', ') }}
            />
            <Trial tool={tool} />
            <details>
              <summary>JSON Schema</summary>
              <Values of={JSON.stringify(tool.json_schema, null, 2)} />
            </details>
          </>
        )}
      </Loaded>
    </Page>
  );
}
