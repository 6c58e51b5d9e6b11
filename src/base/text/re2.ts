import type { RE2JS } from 're2js';
import { requireLibrary } from '../package.ts';

/** For an expression that meets an agent's text, since it takes linear time. The engine is large, so it loads on first use. */
export function compileRe2(source: string): RE2JS {
  const engine: typeof import('re2js') = requireLibrary('re2js');
  return engine.RE2JS.compile(source);
}
