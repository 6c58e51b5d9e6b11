import type { Stats } from '../../contract/stats.ts';
import { midnight } from '../ui/format.ts';

export interface Period {
  name: string;
  title: string;
  unit: 'minute' | 'hour' | 'day';
  /** How many, with the one that is under way. */
  steps: number;
}

export const DAY: Period = { name: 'day', title: '24 hours', unit: 'hour', steps: 24 };
export const PERIODS: readonly Period[] = [
  { name: 'hour', title: '1 hour', unit: 'minute', steps: 60 },
  DAY,
  { name: 'week', title: '7 days', unit: 'day', steps: 7 },
  { name: 'month', title: '30 days', unit: 'day', steps: 30 },
];

const MS = { minute: 60_000, hour: 3_600_000 };

/**
 * When each step of the period starts. A day is the reader's own, and is added up from the server's hours. In a zone that is
 * half an hour off those, it starts at the first whole one.
 */
export function startsOf({ unit, steps }: Period, now: number): number[] {
  return Array.from({ length: steps }, (_, at) => {
    const back = at + 1 - steps;
    return unit === 'day'
      ? Math.ceil(Number(midnight(now, back)) / MS.hour) * MS.hour
      : (Math.floor(now / MS[unit]) + back) * MS[unit];
  });
}

export type ChartStep = Stats['series'][number] & { title: string };

/** Every step of the period, also those that had no calls. */
export function stepsOf({ unit }: Period, starts: readonly number[], series: Stats['series']): ChartStep[] {
  const day = { month: 'short', day: 'numeric' } as const;
  const time = { hour: '2-digit', minute: '2-digit', hourCycle: 'h23' } as const;
  const format = new Intl.DateTimeFormat(undefined, { minute: time, hour: { ...day, ...time }, day }[unit]);
  return starts.map((start, n) => {
    const own = series.filter(({ at }) => Date.parse(at) >= start && Date.parse(at) < (starts[n + 1] ?? Infinity));
    const statuses: Record<string, number> = {};
    for (const [status, calls] of own.flatMap((each) => Object.entries(each.statuses)))
      statuses[status] = (statuses[status] ?? 0) + calls;
    const decisions = own.reduce((sum, each) => sum + each.decisions, 0);
    const waited = own.reduce((sum, each) => sum + each.decisions * (each.decision_ms ?? 0), 0);
    const at = new Date(start).toISOString();
    return {
      at,
      title: format.format(start),
      statuses,
      decisions,
      decision_ms: decisions > 0 ? waited / decisions : null,
    };
  });
}
