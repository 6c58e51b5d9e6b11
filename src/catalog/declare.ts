import { refuseToStart } from '../contract/errors.ts';
import { child } from '../base/values.ts';
import type { DeclarationChecker } from '../sdk/declaration.ts';
import { type CatalogTool, functionEntry, type Outline, workflowEntry } from './entry.ts';

/** Something that claims to be a tool, and where it came from, for messages. */
export interface Declaration {
  origin: string;
  tool: unknown;
  workflow?: Outline;
  /** For a tool that the server has made, and knows to leave the workspace alone: whether it uses this replica's disk. */
  usesDisk?: boolean;
}

/** Throws unless every one is well formed. A tool that declares `paths` runs where the workspace is. */
export function declareTools(declarations: readonly Declaration[], check: DeclarationChecker): CatalogTool[] {
  const faults: string[] = [];
  const tools = declarations.flatMap(({ origin, tool: candidate, workflow, usesDisk }) => {
    function refuse(own: readonly string[]): [] {
      const name = child(candidate, 'name');
      const where = typeof name === 'string' ? `${origin}, tool "${name}"` : origin;
      faults.push(...own.map((fault) => `${where}: ${fault}`));
      return [];
    }
    if (workflow) {
      const checked = check.withoutRun(candidate);
      return checked.ok ? workflowEntry(checked.tool, checked.inputSchema, origin, workflow) : refuse(checked.faults);
    }
    const checked = check(candidate);
    if (!checked.ok) return refuse(checked.faults);
    const reach = checked.tool.paths ? 'files' : usesDisk === undefined ? 'context' : usesDisk ? 'disk' : undefined;
    return functionEntry(checked.tool, checked.inputSchema, origin, { reach });
  });
  if (faults.length > 0) throw refuseToStart('These tools are not well formed', faults);
  return tools;
}
