/** Lengths are in points, and heights grow upwards. */
export interface Box {
  left: number;
  right: number;
  bottom: number;
  top: number;
}

/** Text on one baseline. It is measured along its own direction, so a turned page is like any other. */
export interface Placed {
  text: string;
  left: number;
  right: number;
  baseline: number;
  size: number;
  isMonospace: boolean;
}

type Extent = Pick<Box, 'left' | 'right'>;
export type Matrix = readonly [number, number, number, number, number, number];

export const widthOf = ({ left, right }: Extent): number => right - left;
export const middleOf = ({ left, right }: Extent): number => (left + right) / 2;
/** The width that two things share. It is negative when there is a gap between them. */
export const overlapOf = (one: Extent, other: Extent): number =>
  Math.min(one.right, other.right) - Math.max(one.left, other.left);
export const byLeft = (one: Extent, other: Extent): number => one.left - other.left;
export const isNear = (one: number, other: number, tolerance = 1): boolean => Math.abs(one - other) <= tolerance;

export const least = <Value>(values: readonly Value[], measure: (value: Value) => number): number =>
  values.reduce((found, value) => Math.min(found, measure(value)), Number.POSITIVE_INFINITY);
export const most = <Value>(values: readonly Value[], measure: (value: Value) => number): number =>
  values.reduce((found, value) => Math.max(found, measure(value)), Number.NEGATIVE_INFINITY);
export const extentOf = (all: readonly Extent[]): Extent => ({
  left: least(all, ({ left }) => left),
  right: most(all, ({ right }) => right),
});
/** The fraction of the values that pass a test, which is 0 if there are none. */
export const shareOf = <Value>(values: readonly Value[], test: (value: Value) => boolean): number =>
  values.filter(test).length / (values.length || 1);

/** The value with the most weight, or the first of them. */
export function commonest(weighted: Iterable<readonly [value: number, weight: number]>): number | undefined {
  const totals = new Map<number, number>();
  for (const [value, weight] of weighted) totals.set(value, (totals.get(value) ?? 0) + weight);
  return [...totals].sort(([, one], [, other]) => other - one)[0]?.[0];
}

/** Cuts a list wherever `isBreak` holds for two neighbours. */
export function runsOf<Value>(values: readonly Value[], isBreak: (before: Value, next: Value) => boolean): Value[][] {
  const runs: Value[][] = [];
  let before: Value | undefined;
  for (const value of values) {
    if (before === undefined || isBreak(before, value)) runs.push([value]);
    else runs.at(-1)?.push(value);
    before = value;
  }
  return runs;
}

export function groupsOf<Key, Value>(values: readonly Value[], keyOf: (value: Value) => Key): Map<Key, Value[]> {
  const groups = new Map<Key, Value[]>();
  for (const value of values) {
    const key = keyOf(value);
    if (!groups.get(key)?.push(value)) groups.set(key, [value]);
  }
  return groups;
}

/** The matrix that applies `inner` and then `outer`. */
export function multiply([a, b, c, d, e, f]: Matrix, inner: ArrayLike<number>): Matrix {
  const { 0: g = 1, 1: h = 0, 2: i = 0, 3: j = 1, 4: k = 0, 5: l = 0 } = inner;
  return [a * g + c * h, b * g + d * h, a * i + c * j, b * i + d * j, a * k + c * l + e, b * k + d * l + f];
}

export function boxOf([left = 0, bottom = 0, right = 0, top = 0]: Iterable<number>): Box {
  return { left, right, bottom, top };
}

/** The upright box around a box that a matrix has moved. */
export function moved({ left, right, bottom, top }: Box, [a, b, c, d, e, f]: Matrix): Box {
  return {
    left: e + Math.min(a * left, a * right) + Math.min(c * bottom, c * top),
    right: e + Math.max(a * left, a * right) + Math.max(c * bottom, c * top),
    bottom: f + Math.min(b * left, b * right) + Math.min(d * bottom, d * top),
    top: f + Math.max(b * left, b * right) + Math.max(d * bottom, d * top),
  };
}

/** The matrix that makes text upright, if it runs at this angle in degrees. */
export function turning(angle: number): Matrix {
  const [cos, sin] = [Math.cos((angle * Math.PI) / 180), Math.sin((angle * Math.PI) / 180)];
  return [cos, -sin, sin, cos, 0, 0];
}

export const intersection = (one: Box, other: Box): Box => ({
  left: Math.max(one.left, other.left),
  right: Math.min(one.right, other.right),
  bottom: Math.max(one.bottom, other.bottom),
  top: Math.min(one.top, other.top),
});
export const areaOf = (box: Box): number => Math.max(0, widthOf(box)) * Math.max(0, box.top - box.bottom);
export const holds = ({ left, right, bottom, top }: Box, x: number, y: number): boolean =>
  x >= left && x <= right && y >= bottom && y <= top;
