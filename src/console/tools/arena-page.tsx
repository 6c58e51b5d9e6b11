import type { ReactNode } from 'react';
import { type Contestant, runArena } from '../../client/arena.ts';
import type { Envelope } from '../../contract/call.ts';
import { Result } from '../calls/result.tsx';
import { attemptsOf } from '../data/attempts.ts';
import { useAction } from '../data/use-action.ts';
import { parseObject } from '../form/json-text.ts';
import { useSession } from '../session/session.ts';
import { CallMark } from '../ui/badge.tsx';
import { Check, Field, type Filled, Form } from '../ui/fields.tsx';
import { count, duration } from '../ui/format.ts';
import { CallLink } from '../ui/links.tsx';
import { Card, Page, Reveal } from '../ui/page.tsx';
import { Loaded, Problem } from '../ui/states.tsx';
import { Table } from '../ui/table.tsx';
import { Text } from '../ui/text.tsx';
import { Meter } from '../ui/values.tsx';
import { ToolTabs } from './catalog-page.tsx';
import { useCall } from './use-call.ts';
import { useCatalog } from './use-tool.ts';

// A contestant may have been held, so each part of its standing follows its call.

const Outcome = ({ first }: { first: Envelope }): ReactNode => <CallMark call={useCall(first)} />;

function Median({ first, median, slowest }: { first: Envelope; median: number | null; slowest: number }): ReactNode {
  const { execution_time_ms: last } = useCall(first);
  const time = median ?? last;
  return time === null ? (
    '–'
  ) : (
    <Meter look="running" fraction={Math.min(1, time / slowest)}>
      {duration(time)}
    </Meter>
  );
}

const LiveResult = ({ first }: { first: Envelope }): ReactNode => <Result call={useCall(first)} />;

function Standings({ contestants }: { contestants: Contestant[] }): ReactNode {
  const slowest = Math.max(0.001, ...contestants.map((each) => each.median_ms ?? 0));
  return (
    <>
      <Table
        label="Comparison"
        rows={contestants}
        columns={{
          Tool: (each) => each.tool_name,
          Outcome: ({ call }) => (call ? <Outcome first={call} /> : 'Refused'),
          'Median time': ({ call, median_ms: median }) =>
            call && <Median first={call} median={median} slowest={slowest} />,
          Runs: (each) => count(each.runs),
          'Not given': (each) => each.ignored.join(', ') || null,
          Note: (each) => each.note,
        }}
      />
      <div className="columns">
        {contestants.map(
          ({ tool_name: name, call }) =>
            call && (
              <Card key={name} title={<Text>{name}</Text>} actions={<CallLink id={call.id}>Open its trace</CallLink>}>
                <LiveResult first={call} />
              </Card>
            ),
        )}
      </div>
    </>
  );
}

export function ArenaPage(): ReactNode {
  const { client } = useSession();
  const attempts = attemptsOf('arena');
  const { run, isBusy, value, problem } = useAction(async (form: Filled) => {
    if (form.all('tool').length < 2) throw new Error('Tick at least two tools to compare.');
    const given = parseObject(form.text('arguments'), 'Arguments');
    return attempts.once((attempt) =>
      runArena(client, form.all('tool'), given, Number(form.text('rounds')), { attempt }),
    );
  }, 'arena');
  return (
    <Page title="Arena" actions={<ToolTabs current="/arena" />}>
      <p className="lead">
        Run the same arguments through several tools. Each gets those that it takes. The calls are real, and only safe
        ones are repeated.
      </p>
      <Loaded query={useCatalog()}>
        {({ tools }) => (
          <Form className="card stack" keptAs="arena" onInput={attempts.onEdit} onSubmit={run}>
            <fieldset className="choices">
              <legend>Tools</legend>
              {tools.map(({ name }) => (
                <Check key={name} name="tool" value={name} label={<Text>{name}</Text>} />
              ))}
            </fieldset>
            <Field label="Arguments as JSON">
              <textarea
                name="arguments"
                className="mono"
                rows={2}
                placeholder='{"path": "README.md"}'
                spellCheck={false}
              />
            </Field>
            <div className="filters">
              <Field label="Rounds">
                <input name="rounds" type="number" min={1} max={100} defaultValue={5} required />
              </Field>
              <div className="row">
                <button className="primary" disabled={isBusy}>
                  {isBusy ? 'Running…' : 'Compare'}
                </button>
              </div>
            </div>
          </Form>
        )}
      </Loaded>
      <Problem text={problem} />
      <Reveal of={value}>{value && <Standings contestants={value} />}</Reveal>
    </Page>
  );
}
