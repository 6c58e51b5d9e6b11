import { refuseToStart } from '../contract/errors.ts';
import { child } from '../base/values.ts';
import type { DeclarationChecker } from '../sdk/declaration.ts';
import { type CatalogTool, functionEntry, type Outline, workflowEntry } from './entry.ts';

/** Something that claims to be a tool, and where it came from, for messages. */
export interface Declaration {
  origin: string;
  tool: unknown;
  workflow?: Outline;
  /** It uses this replica's disk, though it declares no `paths`. */
  usesDisk?: boolean;
}

/** Throws unless every one is well formed. A tool that declares `paths` runs where the workspace is. */
export function declareTools(
  declarations: readonly Declaration[],
  check: DeclarationChecker,
  workspacePlace: string,
): CatalogTool[] {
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
    const place = usesDisk || checked.tool.paths ? workspacePlace : undefined;
    return functionEntry(checked.tool, checked.inputSchema, origin, place);
  });
  if (faults.length > 0) throw refuseToStart('These tools are not well formed', faults);
  return tools;
}
