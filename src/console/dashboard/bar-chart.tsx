import type { ReactNode } from 'react';
import { Table } from '../ui/table.tsx';
import type { ChartStep } from './periods.ts';

export interface Series {
  title: string;
  look: string;
  amountIn: (step: ChartStep) => number;
}

interface Props {
  label: string;
  steps: readonly ChartStep[];
  series: readonly Series[];
  format: (value: number) => string;
  /** The units are in ascending order. The axis ends at a round multiple of the largest unit that fits. */
  units?: readonly number[];
}

const [TOP, HEIGHT] = [10, 160];

/** Returns the top of the axis: a round number whose half, the middle tick, is also round. */
function ceilingOf(most: number, units: readonly number[]): number {
  const unit = units.findLast((each) => each <= most) ?? 1;
  const power = 10 ** Math.floor(Math.log10(Math.max(1, most / unit)));
  return unit * power * ([2, 4, 6, 8].find((times) => times * power * unit >= most) ?? 10);
}

/** Widths are percentages, so the chart fits any screen and its text keeps its size. */
export function BarChart({ label, steps, series, format, units = [1] }: Props): ReactNode {
  const sumOf = (step: ChartStep, upTo = series.length): number =>
    series.slice(0, upTo).reduce((sum, { amountIn }) => sum + amountIn(step), 0);
  const ceiling = ceilingOf(Math.max(...steps.map((step) => sumOf(step))), units);
  const y = (value: number): number => TOP + HEIGHT * (1 - value / ceiling);
  const ticks = [0, ceiling / 2, ceiling];
  const width = 100 / steps.length;
  const told = (step: ChartStep): string =>
    [step.title, ...series.map(({ title, amountIn }) => `${title}: ${format(amountIn(step))}`)].join('\n');
  return (
    <>
      <div className="chart">
        <svg aria-hidden="true">
          {ticks.map((tick) => (
            <text key={tick} x="85%" y={y(tick) + 4} textAnchor="end">
              {tick === 0 ? 0 : format(tick)}
            </text>
          ))}
        </svg>
        <svg role="img" aria-label={`${label}. The same figures are in the table that follows.`}>
          {ticks.map((tick) => (
            <line key={tick} x2="100%" y1={y(tick)} y2={y(tick)} />
          ))}
          {steps.map((step, at) => (
            <g key={step.at}>
              <title>{told(step)}</title>
              {series.map(
                ({ title, look, amountIn }, layer) =>
                  amountIn(step) > 0 && (
                    <rect
                      key={title}
                      className={`fill-${look}`}
                      x={`${(at + 0.15) * width}%`}
                      width={`${0.7 * width}%`}
                      y={y(sumOf(step, layer + 1))}
                      height={Math.max(1, (HEIGHT * amountIn(step)) / ceiling - 1)}
                    />
                  ),
              )}
            </g>
          ))}
          {(['start', 'middle', 'end'] as const).map((anchor, at) => (
            <text key={anchor} className={anchor} x={`${50 * at}%`} y={TOP + HEIGHT + 20} textAnchor={anchor}>
              {steps[Math.round(((steps.length - 1) * at) / 2)]?.title}
            </text>
          ))}
        </svg>
      </div>
      <details>
        <summary>Show as a table</summary>
        <Table
          label={label}
          rows={steps.filter((step) => sumOf(step) > 0)}
          columns={{
            From: (step) => step.title,
            ...Object.fromEntries(
              series.map(({ title, amountIn }) => [title, (step: ChartStep) => format(amountIn(step))]),
            ),
          }}
        />
      </details>
    </>
  );
}
