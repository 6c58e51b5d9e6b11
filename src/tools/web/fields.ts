import type { LimitSettings } from '../../contract/settings.ts';
import { Type } from '../../sdk/index.ts';

/** The deepest JSON that is parsed from an answer. */
export const MAX_JSON_DEPTH = 500;

export const Url = Type.String({ minLength: 1, description: 'An http or https URL.' });

/** The longest that one of these tools may take. A call's own `timeout` ends it sooner. */
export function longestOf(limits: LimitSettings): number {
  return Math.min(limits.max_tool_seconds, 600);
}

export function timeoutOf(limits: LimitSettings): Type.TNumber {
  const maximum = longestOf(limits);
  return Type.Number({ exclusiveMinimum: 0, maximum, default: Math.min(30, maximum), description: 'In seconds.' });
}
