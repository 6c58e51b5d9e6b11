import type { ReactNode } from 'react';
import type { Trace } from '../../contract/stats.ts';
import { useNow } from '../data/clock.ts';
import { Mark } from '../ui/badge.tsx';
import { duration } from '../ui/format.ts';
import { CallLink } from '../ui/links.tsx';
import { Text } from '../ui/text.tsx';

interface Span {
  title: ReactNode;
  depth: number;
  look: string;
  started_at: string;
  duration_ms: number | null;
}

const PHASES: Readonly<Record<string, string>> = {
  pending: 'Waiting for approval',
  queued: 'Queued',
  running: 'Running',
  unknown: 'Outcome unknown',
};

function spansOf(trace: Trace, depth: number): Span[] {
  const name = <Text>{trace.tool_name}</Text>;
  const title = (
    <>
      {depth === 0 ? <b>{name}</b> : <CallLink id={trace.id}>{name}</CallLink>} <Mark word={trace.status} />
    </>
  );
  const phases = trace.phases.map((phase) => ({ ...phase, title: PHASES[phase.name] ?? phase.name, look: phase.name }));
  const steps = trace.steps.map((step) => ({
    ...step,
    look: step.failed ? 'failed' : 'running',
    title: (
      <>
        <Text>{step.name}</Text> {step.failed && <Mark word="failed" />}
        {step.detail != null && (
          <small>
            <Text>{JSON.stringify(step.detail)}</Text>
          </small>
        )}
      </>
    ),
  }));
  return [
    { ...trace, title, depth, look: 'whole' },
    ...[...phases, ...steps].map((span) => ({ ...span, depth: depth + 1 })),
    ...trace.children.flatMap((child) => spansOf(child, depth + 1)),
  ];
}

export function Waterfall({ trace }: { trace: Trace }): ReactNode {
  const [origin, now] = [Date.parse(trace.started_at), useNow()];
  const spans = spansOf(trace, 0).map((span) => {
    const start = Math.max(0, Date.parse(span.started_at) - origin);
    return { ...span, start, length: span.duration_ms ?? Math.max(0, now - origin - start) };
  });
  const total = spans.reduce((most, { start, length }) => Math.max(most, start + length), 1);
  return (
    <ol className="waterfall" aria-label="Trace">
      {spans.map(({ title, depth, look, start, length, duration_ms: ended }, at) => (
        <li key={at}>
          <span data-depth={Math.min(depth, 4)}>{title}</span>
          <svg role="img" aria-label={`Starts after ${duration(start)}`}>
            <rect
              className={`fill-${look}`}
              x={`${Math.min(99.4, (100 * start) / total)}%`}
              width={`${Math.max(0.6, (100 * length) / total)}%`}
              height="100%"
              rx="2"
            />
          </svg>
          <small>{ended === null ? `${duration(length)} so far` : duration(length)}</small>
        </li>
      ))}
    </ol>
  );
}
