import { refuseToStart } from '../contract/errors.ts';
import { child } from '../base/values.ts';
import type { Declared } from '../sdk/declaration.ts';
import { type CatalogTool, catalogTool, type Outline } from './entry.ts';

/** Something that claims to be a tool, and where it came from, for messages. */
export interface Declaration {
  origin: string;
  tool: unknown;
  workflow?: Outline;
}

/** Refuses to start unless every one is well formed. */
export function declareTools(
  declarations: readonly Declaration[],
  check: (candidate: unknown) => Declared,
): CatalogTool[] {
  const faults: string[] = [];
  const tools = declarations.flatMap(({ origin, tool: candidate, workflow }) => {
    const checked = check(candidate);
    if (checked.ok) return Object.assign(catalogTool(checked.tool, checked.inputSchema, origin), { workflow });
    const name = child(candidate, 'name');
    const where = typeof name === 'string' ? `${origin}, tool "${name}"` : origin;
    faults.push(...checked.faults.map((fault) => `${where}: ${fault}`));
    return [];
  });
  if (faults.length > 0) throw refuseToStart('These tools are not well formed', faults);
  return tools;
}
