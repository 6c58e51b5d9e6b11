import { randomUUID } from 'node:crypto';
import { epoch } from '../../db/page.ts';

/**
 * Makes UUIDv7s that sort in the order they were made, with a counter after the millisecond. The random bits come from
 * Node's pool, which is several times cheaper than asking the system for each id.
 */
export function callIds(): () => string {
  let [millisecond, counter] = [0, 0];
  let prefix = '';
  return () => {
    const now = Date.now();
    if (now > millisecond || ++counter > 0xfff) {
      [millisecond, counter] = [Math.max(now, millisecond + 1), 0];
      const time = millisecond.toString(16).padStart(12, '0');
      prefix = `${time.slice(0, 8)}-${time.slice(8)}-`;
    }
    return prefix + (0x7000 + counter).toString(16) + randomUUID().slice(18);
  };
}

/** An id starts with a replica's time, and this allows for that being wrong. */
const CLOCK_ERROR_MS = 3_600_000;

function firstIdAt(milliseconds: number): string {
  return Math.max(0, Math.round(milliseconds)).toString(16).padStart(12, '0').padEnd(32, '0');
}

/** An id below that of any call made since this time. */
export function idBefore(since: string | undefined): string {
  return firstIdAt(1000 * (epoch(since) || 0) - CLOCK_ERROR_MS);
}

/** An id above that of any call made before this time. */
export function idAfter(until: string): string {
  return firstIdAt(1000 * (epoch(until) || 0) + CLOCK_ERROR_MS);
}
