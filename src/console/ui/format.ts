import { messageOf, NoAnswerError } from '../../contract/errors.ts';

export const count = (value: number): string => value.toLocaleString('en-US');

export const plural = (value: number, noun: string): string => `${count(value)} ${noun}${value === 1 ? '' : 's'}`;

export const capital = (word: string): string => word.charAt(0).toUpperCase() + word.slice(1);

const UNITS = [
  ['d', 86_400_000],
  ['h', 3_600_000],
  ['min', 60_000],
  ['s', 1000],
] as const;

/** A sum with all its decimals. */
export const amount = (value: number): string => value.toLocaleString('en-US', { maximumFractionDigits: 20 });

/** `24 hours`, `7 days` or `90 seconds`: a length of time in the largest unit that states it exactly, and more than once. */
export function span(seconds: number): string {
  const units = Object.entries({ day: 86_400, hour: 3600, minute: 60 });
  const [unit, size] = units.find(([, each]) => seconds > each && seconds % each === 0) ?? ['second', 1];
  return plural(seconds / size, unit);
}

export function duration(milliseconds: number | null): string {
  if (milliseconds === null) return '–';
  const [unit, size] = UNITS.find(([, each]) => milliseconds >= each) ?? ['ms', 1];
  const value = milliseconds / size;
  return `${value < 10 ? Number(value.toPrecision(2)) : Math.round(value)} ${unit}`;
}

/** The time is rounded down, so that it never shows more than is left. */
export function timeLeft(until: string, now: number): string {
  const left = Date.parse(until) - now;
  const [unit, size] = UNITS.find(([, each]) => left >= 2 * each) ?? ['s', 1000];
  return left <= 0 ? 'Expiring' : `${Math.floor(left / size)} ${unit} left`;
}

/** The rate is rounded down, so that one failure in thousands does not read as 100%. */
export const percent = (rate: number | null): string =>
  rate === null ? '–' : `${Math.floor(rate * 1000 + 1e-9) / 10}%`;

const MOMENT = new Intl.DateTimeFormat(undefined, {
  month: 'short',
  day: 'numeric',
  hour: '2-digit',
  minute: '2-digit',
  second: '2-digit',
  hourCycle: 'h23',
});

export const moment = (at: string | number): string => MOMENT.format(new Date(at));

/** With its year, for a time that may be far off. */
export const day = (at: string): string => new Date(at).toLocaleDateString(undefined, { dateStyle: 'medium' });

/** `America/Los_Angeles` */
export const ZONE: string = MOMENT.resolvedOptions().timeZone.replaceAll('_', ' ');

/** The start of the reader's day, so many days from the one that `at` is in. */
export function midnight(at: number, days = 0): Date {
  const date = new Date(at);
  return new Date(date.getFullYear(), date.getMonth(), date.getDate() + days);
}

export function bytes(size: number): string {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(1, size)) / 10));
  return `${Number((size / 1024 ** power).toPrecision(power > 0 ? 3 : 4))} ${['B', 'KiB', 'MiB', 'GiB'][power]}`;
}

export const isUnanswered = (error: unknown): boolean =>
  error instanceof NoAnswerError || (error instanceof DOMException && error.name === 'TimeoutError');

export function explain(error: unknown, hasAdvice = true): string {
  if (!isUnanswered(error)) return messageOf(error);
  return `The server did not answer.${hasAdvice ? ' Check that it is running and that you are online, then try again.' : ''}`;
}
