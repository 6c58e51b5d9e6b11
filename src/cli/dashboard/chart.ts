import type { Stats } from '../../contract/stats.ts';
import { dim, type StyledLine, styled } from '../terminal/text.ts';
import { duration, figure, roughly } from '../terminal/words.ts';

/**
 * The bands are listed from the bottom of a bar up. Their glyphs differ, so that the chart is readable without colour.
 */
const BANDS = [
  { name: 'succeeded', glyph: '█', style: 'green', statuses: ['succeeded'] },
  { name: 'failed', glyph: '▓', style: 'red', statuses: ['failed', 'unknown'] },
  { name: 'denied', glyph: '▒', style: 'magenta', statuses: ['denied', 'expired', 'cancelled'] },
  { name: 'open', glyph: '░', style: 'yellow', statuses: ['pending', 'queued', 'running'] },
] as const;

const sum = (counts: readonly number[]): number => counts.reduce((all, count) => all + count, 0);

/** A band with any calls gets a cell, at the cost of the tallest, so that a few failures still show. */
function stackOf(counts: readonly number[], peak: number, height: number): (typeof BANDS)[number][] {
  const cells = counts.map((count) => (count === 0 ? 0 : Math.max(1, Math.round((count / peak) * height))));
  while (sum(cells) > height) cells[cells.indexOf(Math.max(...cells))] = Math.max(...cells) - 1;
  return BANDS.flatMap((band, at) => Array.from({ length: cells[at] ?? 0 }, () => band));
}

/** Calls over time, as bars stacked by outcome. */
export function chartOf(
  { since, step_seconds: step, series }: Stats,
  now: number,
  columns: number,
  height: number,
): StyledLine[] {
  const [start, room] = [Date.parse(since), Math.max(10, columns - 10)];
  const steps = Math.max(1, Math.ceil((now - start) / 1000 / step));
  const stepsInBar = Math.ceil(steps / room);
  const count = Math.ceil(steps / stepsInBar);
  const barMs = stepsInBar * step * 1000;
  const thickness = Math.min(6, Math.floor(room / count));
  const byBar = Array.from({ length: count }, (_, bar) =>
    series.filter(({ at }) => Math.min(count - 1, Math.floor((Date.parse(at) - start) / barMs)) === bar),
  );
  const bars = byBar.map((points) =>
    BANDS.map((band) => sum(points.flatMap(({ statuses }) => band.statuses.map((status) => statuses[status] ?? 0)))),
  );
  const peak = Math.max(1, ...bars.map(sum));
  const stacks = bars.map((counts) => stackOf(counts, peak, height));
  const [top, width] = [figure(peak), count * thickness];
  const margin = ' '.repeat(top.length);
  const rows = Array.from({ length: height }, (_, row) => [
    dim(row === 0 ? `${top} ┤` : `${margin} │`),
    ...stacks.map((stack) => {
      const band = stack[height - 1 - row];
      return styled(band?.style, (band?.glyph ?? ' ').repeat(thickness));
    }),
  ]);
  const ago = `${roughly(now - start)} ago `;
  return [
    [
      dim(`Calls per ${duration(barMs)}`),
      ...BANDS.flatMap(({ name, glyph, style }) => ['   ', styled(style, glyph), dim(` ${name}`)]),
    ],
    ...rows,
    [dim(`${margin} └${'─'.repeat(width)}`)],
    [dim(`${margin}  ${ago}${'now'.padStart(width - ago.length)}`)],
  ];
}
