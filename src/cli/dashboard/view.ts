import type { Inbox } from '../../contract/approval.ts';
import type { Stats } from '../../contract/stats.ts';
import { table } from '../terminal/layout.ts';
import { bold, dim, type StyledLine, type StyledSpan, styled, widthOf } from '../terminal/text.ts';
import { counted, duration, figure, roughly } from '../terminal/words.ts';
import { chartOf } from './chart.ts';

export interface Snapshot {
  stats: Stats;
  inbox: Inbox;
  /** The length of the period, in seconds. */
  period: number;
  at: number;
}

const HEAD = [
  { title: 'TOOL', least: 12 },
  ...['CALLS', 'DENIED', 'P50', 'P95', 'SUCCESS'].map((title) => ({ title, isNumber: true })),
  { title: '' },
];

/** Rounded down, so that one failure in a thousand is not 100%. */
const percent = (rate: number | null): string => (rate === null ? '-' : `${Math.floor(rate * 100 + 1e-9)}%`);

function meter(rate: number | null): StyledSpan {
  if (rate === null) return '';
  return styled(
    rate >= 0.95 ? 'green' : rate >= 0.8 ? 'yellow' : 'red',
    '━'.repeat(Math.round(rate * 10)).padEnd(10, '·'),
  );
}

function headline({ stats, inbox }: Snapshot): StyledLine[] {
  const tiles: [string, StyledSpan][] = [
    ['Calls', bold(figure(stats.calls))],
    ['Success', bold(percent(stats.success_rate))],
    ['Latency p95', bold(duration(stats.latency_ms.p95))],
    ['To decide', bold(duration(stats.decision_ms.p50))],
    ['Waiting', styled(inbox.pending > 0 ? 'yellow' : 'bold', figure(inbox.pending))],
    ['Unknown', styled(inbox.unknown > 0 ? 'red' : 'bold', figure(inbox.unknown))],
  ];
  const cell = (span: StyledSpan, at: number): StyledLine =>
    at === tiles.length - 1 ? [span] : [span, ' '.repeat(Math.max(1, 13 - widthOf([span])))];
  return [tiles.flatMap(([name], at) => cell(dim(name), at)), tiles.flatMap(([, value], at) => cell(value, at))];
}

export function viewOf(snapshot: Snapshot, url: string, columns: number, height: number): StyledLine[] {
  const { stats, period, at } = snapshot;
  const top = [
    [bold('Toolbooth'), dim(`  ${url}  the last ${roughly(period * 1000)}`)],
    [],
    ...headline(snapshot),
    ...stats.sinks
      .filter((sink) => sink.last_error !== null)
      .map(({ name, lag, last_error: error }) => [
        styled('red', `${name} is ${counted(lag, 'event')} behind: ${error}`),
      ]),
    [],
  ];
  if (stats.calls === 0)
    return [...top, ['No calls in this time. Try: toolbooth run calculate --expression "2 + 2"'], []];
  const above = [...top, ...chartOf(stats, at, Math.min(columns, 130), height < 30 ? 5 : 8), []];
  const room = Math.max(1, height - above.length - 2);
  const rows = stats.tools
    .slice(0, room)
    .map((tool) => [
      tool.tool_name,
      figure(tool.calls),
      figure(tool.statuses.denied ?? 0),
      duration(tool.latency_ms.p50),
      duration(tool.latency_ms.p95),
      percent(tool.success_rate),
      meter(tool.success_rate),
    ]);
  const more = stats.tools.length - rows.length;
  return [...above, ...table(HEAD, rows, columns), more > 0 ? [dim(`and ${counted(more, 'more tool')}`)] : []];
}
