import type { Catalog } from '../../catalog/catalog.ts';
import type { CatalogTool } from '../../catalog/entry.ts';
import { type Child, follow, GROUP_ARGUMENTS } from '../../catalog/hierarchy.ts';
import type { Selection } from '../../catalog/selection.ts';
import { isJsonObject } from '../../contract/fields.ts';
import { MASK } from '../../contract/masks.ts';
import { formatFault } from '../../schema/faults.ts';
import { mapValues } from '../../base/values.ts';
import { type Ending, failure, success } from '../ending.ts';
import type { Runtime } from '../replica.ts';
import type { LimitSettings } from '../../contract/settings.ts';
import type { Submission } from '../submission.ts';

/** The real tool behind a call to a group, or else that call's whole answer. */
export type Routed = { tool: CatalogTool; arguments: unknown } | { ending: Ending; shown: unknown };

/** A listing tells no more than `GET /tools` does, so it is recorded and asks no policy. */
export function routeThroughGroup(
  { catalog, scrubber }: Pick<Runtime, 'catalog' | 'scrubber'>,
  limits: LimitSettings,
  selection: Selection,
  submission: Submission,
): Routed {
  const { name, arguments: given } = submission;
  const answer = (ending: Ending, path?: string): Routed => ({
    ending,
    shown: catalog.hasSecrets ? { command_path: path, arguments: ending.code === null ? undefined : MASK } : given,
  });
  const read = GROUP_ARGUMENTS.normalise(given, { maxDepth: limits.json_depth + 1, keepsLongNumbers: true });
  if (!read.ok) {
    const faults = scrubber.text(read.faults.map((fault) => `- ${formatFault(fault, () => false)}`).join('\n'));
    return answer(
      failure('invalid_arguments', `${name} takes a JSON object with command_path and arguments:\n${faults}`),
    );
  }
  const { command_path: stated, arguments: inner = {} } = read.value;
  const path = scrubber.text(typeof stated === 'string' ? stated : '');
  const reached = follow(selection, name, path);
  if ('tool' in reached) return { tool: reached.tool, arguments: inner };
  if ('fault' in reached) return answer(failure('unknown_tool', reached.fault), path);
  const listing = listingOf(reached.children);
  if (JSON.stringify(inner) !== '{}')
    return answer(
      failure('invalid_arguments', `This command_path is a group, which takes no arguments. It holds:\n${listing}`),
      path,
    );
  const ending = success(listing);
  ending.outcome.data = { command_path: path, children: reached.children };
  return answer(ending, path);
}

/** Arguments that reached no tool could be meant for one with secrets. Their names still say what was asked. */
export function unclaimedArguments({ hasSecrets }: Catalog, given: unknown): unknown {
  if (!hasSecrets) return given;
  return isJsonObject(given) ? mapValues(given, () => MASK) : MASK;
}

function listingOf(children: readonly Child[]): string {
  return children
    .map(({ command_path: path, type, description }) => `${path}${type === 'group' ? ' (group)' : ''}: ${description}`)
    .join('\n');
}
