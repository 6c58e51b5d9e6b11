import type { Call } from '../contract/call.ts';
import type { Trace } from '../contract/stats.ts';
import { type ConnectFlags, connect } from './connect.ts';
import { field, linesOf, quoted, table } from './terminal/layout.ts';
import { Output } from './terminal/output.ts';
import { bold, dim, type StyledLine, type StyledSpan, styled } from './terminal/text.ts';
import { coloured, duration } from './terminal/words.ts';

interface Bar {
  label: string;
  started_at: string;
  duration_ms: number | null;
  /** The status whose colour it has. */
  like: string;
  glyph: string;
}

function barsOf(trace: Trace, indent = ''): Bar[] {
  const label = indent === '' ? trace.tool_name : `${trace.tool_name} (${trace.status})`;
  const inner = `${indent}  `;
  return [
    { ...trace, label: indent + label, like: trace.status, glyph: '█' },
    ...trace.phases.map((phase) => ({
      ...phase,
      label: inner + phase.name,
      ...(phase.name === 'running' ? { like: 'succeeded', glyph: '━' } : { like: phase.name, glyph: '┄' }),
    })),
    ...trace.steps.map((step) => ({
      ...step,
      label: `${inner}  · ${step.name}${step.failed ? ' (failed)' : ''}`,
      like: step.failed ? 'failed' : '',
      glyph: '─',
    })),
    ...trace.children.flatMap((child) => barsOf(child, inner)),
  ];
}

function waterfall(trace: Trace, columns: number): StyledLine[] {
  const [bars, origin, now] = [barsOf(trace), Date.parse(trace.started_at), Date.now()];
  const startOf = (bar: Bar): number => Math.max(0, Date.parse(bar.started_at) - origin);
  const endOf = (bar: Bar): number => (bar.duration_ms === null ? now - origin : startOf(bar) + bar.duration_ms);
  const whole = bars.reduce((latest, bar) => Math.max(latest, endOf(bar)), 1);
  const width = Math.max(10, Math.min(60, Math.floor(columns * 0.45)));
  const draw = (bar: Bar): StyledSpan => {
    const from = Math.min(width - 1, Math.floor((startOf(bar) / whole) * width));
    const length = Math.max(1, Math.round((endOf(bar) / whole) * width) - from);
    return coloured(bar.like, ' '.repeat(from) + bar.glyph.repeat(length));
  };
  const axis = `0${duration(whole).padStart(width - 1)}`;
  return table(
    [{ title: 'SPAN', least: 12 }, { title: 'TOOK', isNumber: true }, { title: axis }],
    bars.map((bar) => [bar.label, bar.duration_ms === null ? 'open' : duration(bar.duration_ms), draw(bar)]),
    columns,
  );
}

function summary(call: Call, columns: number): StyledLine[] {
  const code = call.error_code === null ? '' : ` (${call.error_code})`;
  return [
    [styled('cyan', '● '), bold(call.tool_name), '  ', coloured(call.status, call.status + code)],
    ...field('Asked by', [call.principal, dim(` at ${call.created_at}`)], columns),
    ...(call.risk === null ? [] : field('Risk', [coloured(call.risk)], columns)),
    ...(call.session_id === null ? [] : field('Session', [call.session_id], columns)),
    ...(call.parent_id === null ? [] : field('Step of', [call.parent_id], columns)),
    ...field('Arguments', [JSON.stringify(call.arguments)], columns),
    [dim('  Output')],
    ...quoted(linesOf(call.output), columns),
  ];
}

export async function showTrace(id: string, flags: ConnectFlags): Promise<void> {
  const [out, { client }] = [new Output(flags), await connect(flags, 'admin')];
  const trace = await client.trace(id);
  if (out.isJson) return out.json(trace);
  out.print([...summary(await client.getCall(id), out.columns), [], ...waterfall(trace, out.columns)]);
}
