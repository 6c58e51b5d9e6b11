import { Link, useParams } from '@tanstack/react-router';
import { type ReactNode, useMemo } from 'react';
import type { Envelope } from '../../contract/call.ts';
import type { ToolDetail } from '../../contract/catalog.ts';
import { hasRole } from '../../contract/principal.ts';
import type { Search } from '../address.ts';
import { Result } from '../calls/result.tsx';
import { attemptsOf } from '../data/attempts.ts';
import { useKept } from '../data/kept.ts';
import { useAction } from '../data/use-action.ts';
import { ArgumentsEditor } from '../form/arguments-editor.tsx';
import { argumentsOf, type Entry, entryOf, firstBlank } from '../form/entries.ts';
import { slotOf } from '../form/slots.ts';
import { useSession } from '../session/session.ts';
import { CallMark, Mark } from '../ui/badge.tsx';
import { Form } from '../ui/fields.tsx';
import { duration, isUnanswered } from '../ui/format.ts';
import { Icon } from '../ui/icon.tsx';
import { CallLink } from '../ui/links.tsx';
import { Card, Page, Reveal } from '../ui/page.tsx';
import { Loaded, Notice, Outdated, Problem } from '../ui/states.tsx';
import { Text } from '../ui/text.tsx';
import { Facts, Values } from '../ui/values.tsx';
import { useCall } from './use-call.ts';
import { useTool } from './use-tool.ts';
import { PolicyVerdict } from './verdict.tsx';

function Run({ first }: { first: Envelope }): ReactNode {
  const [{ me }, call] = [useSession(), useCall(first)];
  return (
    <>
      <Facts
        of={{
          Status: <CallMark call={call} />,
          'Ran for': call.execution_time_ms !== null && duration(call.execution_time_ms),
          Call: <CallLink id={call.id}>Open its trace</CallLink>,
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
  const { name, form_schema: schema } = tool;
  const slot = useMemo(() => slotOf(schema, schema), [schema]);
  const [typed, setTyped] = useKept<Entry>(`arguments of ${name}`);
  const entry = typed && typed.kind !== 'unset' ? typed : firstBlank(slot);
  const [mayRun, attempts] = [hasRole(me, 'agent'), attemptsOf(`run ${name}`)];
  const { run, isBusy, value, error, problem, outdate, isOutdated } = useAction(async (isReal: boolean) => {
    const call = { name, arguments: argumentsOf(entry) };
    return isReal ? attempts.once((idempotencyKey) => client.execute(call, { idempotencyKey })) : client.check(call);
  }, `try ${name}`);
  const refusal =
    value?.error_code === 'invalid_arguments' ? ('reason' in value ? value.reason : value.output) : undefined;

  function change(next: Entry | undefined): void {
    attempts.onEdit();
    outdate();
    setTyped(next);
  }
  return (
    <div className="columns top">
      <Card
        title="Arguments"
        actions={
          <>
            {tool.examples.map((example, at) => (
              <button key={at} onClick={() => change(entryOf(example.arguments, slot))}>
                <Text>{example.description ?? `Example ${at + 1}`}</Text>
              </button>
            ))}
            {typed && (
              <button className="quiet" onClick={() => change(undefined)}>
                Clear
              </button>
            )}
          </>
        }
      >
        <Form
          className="stack"
          onSubmit={(form) => run(form.has('run'))}
          onKeyDown={(event) =>
            event.repeat &&
            event.key === 'Enter' &&
            !(event.target instanceof HTMLTextAreaElement) &&
            event.preventDefault()
          }
        >
          <ArgumentsEditor entry={entry} slot={slot} problem={problem ?? refusal} onChange={change} />
          <div className="row">
            {mayRun && (
              <button name="run" className="primary" aria-disabled={isBusy}>
                <Icon name="play" /> Run
              </button>
            )}
            <button aria-disabled={isBusy}>Check policy</button>
          </div>
        </Form>
      </Card>
      <Card title="Result">
        <Reveal of={value ?? error}>
          <Problem
            text={
              isUnanswered(error) && mayRun
                ? `${problem} If it was Run that you pressed, pressing it again cannot run the call twice.`
                : problem
            }
          />
          {value && isOutdated && <Outdated />}
          {value && ('decision' in value ? <PolicyVerdict check={value} /> : <Run first={value} />)}
        </Reveal>
        {(value ?? error) === undefined && (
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

export function ToolPage(): ReactNode {
  const name: string = useParams({ strict: false }).name;
  const [last] = useKept<{ search: Search }>('last /tools');
  return (
    <Page
      title={<Text>{name}</Text>}
      actions={
        <Link to="/tools" search={last?.search ?? {}} activeOptions={{ exact: true }}>
          All tools
        </Link>
      }
    >
      <Loaded query={useTool(name)}>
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
