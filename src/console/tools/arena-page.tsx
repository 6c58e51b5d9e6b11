import { type ReactNode, useEffect, useRef } from 'react';
import { type Contestant, runArena } from '../../client/arena.ts';
import { linkTo } from '../address.ts';
import { Result } from '../calls/result.tsx';
import { parseObject } from '../form/json-text.ts';
import { useSession } from '../session/session.ts';
import { Mark } from '../ui/badge.tsx';
import { Check, Field, type Filled, Form } from '../ui/fields.tsx';
import { count, duration } from '../ui/format.ts';
import { Meter } from '../ui/values.tsx';
import { Card, Page, Reveal } from '../ui/page.tsx';
import { Loaded, Problem } from '../ui/states.tsx';
import { Table } from '../ui/table.tsx';
import { Text } from '../ui/text.tsx';
import { useAction } from '../ui/use-action.ts';
import { useLoad } from '../ui/use-load.ts';
import { ToolTabs } from './catalog-page.tsx';

function Standings({ contestants }: { contestants: Contestant[] }): ReactNode {
  const slowest = Math.max(0.001, ...contestants.map((each) => each.median_ms ?? 0));
  return (
    <>
      <Table
        label="Comparison"
        rows={contestants}
        columns={{
          Tool: (each) => each.tool_name,
          Outcome: ({ call }) => (call ? <Mark word={call.status} /> : 'Refused'),
          'Median time': ({ median_ms: median }) =>
            median === null ? null : (
              <Meter look="running" fraction={median / slowest}>
                {duration(median)}
              </Meter>
            ),
          Runs: (each) => count(each.runs),
          'Not given': (each) => each.ignored.join(', ') || null,
          Note: (each) => each.note,
        }}
      />
      <div className="columns">
        {contestants.map(
          ({ tool_name: name, call }) =>
            call && (
              <Card
                key={name}
                title={<Text>{name}</Text>}
                actions={<a href={linkTo(`calls/${call.id}`)}>Open its trace</a>}
              >
                <Result call={call} />
              </Card>
            ),
        )}
      </div>
    </>
  );
}

export function ArenaPage(): ReactNode {
  const { client } = useSession();
  const load = useLoad((signal) => client.tools({ signal }), 'tools');
  const running = useRef<AbortController>(undefined);
  useEffect(() => () => running.current?.abort(), []);
  const { run, isBusy, value, problem } = useAction(async (form: Filled) => {
    if (form.all('tool').length < 2) throw new Error('Tick at least two tools to compare.');
    const given = parseObject(form.text('arguments'), 'Arguments');
    running.current = new AbortController();
    return runArena(client, form.all('tool'), given, Number(form.text('rounds')), running.current.signal);
  });
  return (
    <Page title="Arena" actions={<ToolTabs current="arena" />}>
      <p className="lead">
        Run the same arguments through several tools. Each gets those that it takes. The calls are real, and only safe
        ones are repeated.
      </p>
      <Loaded load={load}>
        {({ tools }) => (
          <Form className="card stack" onSubmit={run}>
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
      {value && (
        <Reveal>
          <Standings contestants={value} />
        </Reveal>
      )}
    </Page>
  );
}
