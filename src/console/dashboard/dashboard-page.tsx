import { useParams } from '@tanstack/react-router';
import type { ReactNode } from 'react';
import type { Stats } from '../../contract/stats.ts';
import { useLive } from '../data/cache.ts';
import { serverNow } from '../data/clock.ts';
import { useInbox } from '../inbox/use-queue.ts';
import { useSession } from '../session/session.ts';
import { count, duration, percent, plural, ZONE } from '../ui/format.ts';
import { Card, Page, Tabs } from '../ui/page.tsx';
import { Empty, Loaded } from '../ui/states.tsx';
import { Time } from '../ui/text.tsx';
import { BarChart, type Series } from './bar-chart.tsx';
import { type ChartStep, DAY, PERIODS, startsOf, stepsOf } from './periods.ts';
import { ToolFigures } from './tool-figures.tsx';

const POLL_MS = 10_000;

const OUTCOMES: readonly Series[] = [
  { title: 'Succeeded', look: 'succeeded', of: ['succeeded'] },
  { title: 'Denied', look: 'denied', of: ['denied'] },
  { title: 'Failed or unknown', look: 'failed', of: ['failed', 'unknown'] },
  { title: 'Expired or cancelled', look: 'whole', of: ['expired', 'cancelled'] },
  { title: 'Open', look: 'pending', of: ['pending', 'queued', 'running'] },
].map(({ of, ...series }) => ({
  ...series,
  amountIn: ({ statuses }) => of.reduce((sum, status) => sum + (statuses[status] ?? 0), 0),
}));

const DECISIONS: readonly Series[] = [{ title: 'Mean', look: 'running', amountIn: (step) => step.decision_ms ?? 0 }];

function Figures({ stats, steps }: { stats: Stats; steps: readonly ChartStep[] }): ReactNode {
  const { data: inbox } = useInbox();
  const { latency_ms: latency, decision_ms: decision } = stats;
  const tiles = [
    ['Calls', count(stats.calls), inbox && `${count(inbox.pending)} waiting for approval now`],
    ['Success', percent(stats.success_rate), 'Denials do not count'],
    ['Median run time', duration(latency.p50), `p95 ${duration(latency.p95)}`],
    ['Median decision', duration(decision.p50), plural(stats.decisions, 'decision')],
  ];
  return (
    <>
      <dl className="tiles">
        {tiles.map(([title, figure, note]) => (
          <div key={title} className="card">
            <dt>{title}</dt>
            <dd className="figure">{figure}</dd>
            <dd className="muted">{note}</dd>
          </div>
        ))}
      </dl>
      <div className="columns">
        <Card title="Calls by outcome">
          <ul className="legend">
            {OUTCOMES.map(({ title, look, amountIn }) => (
              <li key={title}>
                <svg aria-hidden="true">
                  <rect className={`fill-${look}`} width="100%" height="100%" rx="2" />
                </svg>
                {title} <b>{count(steps.reduce((sum, step) => sum + amountIn(step), 0))}</b>
              </li>
            ))}
          </ul>
          <BarChart label="Calls by outcome" steps={steps} series={OUTCOMES} format={count} />
        </Card>
        <Card title="Time to decision">
          {stats.decisions === 0 ? (
            <p className="muted">Nobody approved or denied a call in this period.</p>
          ) : (
            <>
              <p className="legend">The mean wait for the last vote, by when the call was made.</p>
              <BarChart
                label="Time to decision"
                steps={steps}
                series={DECISIONS}
                format={duration}
                units={[1, 1000, 60_000, 3_600_000, 86_400_000]}
              />
            </>
          )}
        </Card>
      </div>
      {stats.tools.length > 0 && <ToolFigures tools={stats.tools} since={stats.since} />}
    </>
  );
}

export function DashboardPage(): ReactNode {
  const { client } = useSession();
  const { period: named } = useParams({ strict: false });
  const period = PERIODS.find(({ name }) => name === named) ?? DAY;
  const query = useLive(
    ['stats', period.name],
    async (signal) => {
      const starts = startsOf(period, serverNow());
      const stats = await client.stats({
        since: new Date(starts[0] ?? 0).toISOString(),
        hourly: period.unit !== 'minute',
        signal,
      });
      return { stats, steps: stepsOf(period, starts, stats.series) };
    },
    POLL_MS,
  );
  const tabs = Object.fromEntries(PERIODS.map((each) => [`/dashboard/${each.name}`, each.title]));
  return (
    <Page title="Dashboard" actions={<Tabs label="Period" tabs={tabs} current={`/dashboard/${period.name}`} />}>
      <Loaded query={query}>
        {({ stats, steps }) => (
          <>
            <p className="muted">
              Calls made since <Time at={stats.since} />. Times and days are in {ZONE}.
            </p>
            {stats.calls > 0 ? (
              <Figures stats={stats} steps={steps} />
            ) : (
              <Empty icon="chart" title="No calls in this period">
                Choose a longer one, or connect an agent.
              </Empty>
            )}
          </>
        )}
      </Loaded>
    </Page>
  );
}
