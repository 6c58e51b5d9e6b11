import type { PauseRow } from '../access/pauses.ts';
import type { Envelope } from '../contract/call.ts';
import type { Replica } from './replica.ts';
import type { CallRow } from './store/row.ts';

type Pausing = Pick<Replica, 'runtimes' | 'access'>;
type Waiting = Pick<CallRow, 'tool_name'> & Partial<Pick<CallRow, 'principal' | 'tally'>>;

/** The pause that covers a stored call, if any. */
export function pauseOver(
  { runtimes, access }: Pausing,
  { tool_name, principal, tally }: Waiting,
): PauseRow | undefined {
  const { catalog, keyring } = runtimes.current;
  const tool = catalog.all.find(tool_name);
  if (tool === undefined || principal === undefined || !access.hasPauses) return undefined;
  return access.findPause({ name: principal, owner: tally?.owner ?? keyring.byName(principal)?.principal.owner }, tool);
}

/** A call that a pause keeps waiting is not "about to run", and its agent is told so. */
export function toldOfPause<Shown extends Envelope>(
  replica: Pausing,
  row: Waiting & Pick<CallRow, 'is_workflow'>,
  shown: Shown,
): Shown {
  const isHeldBack = shown.status === 'queued' || (shown.status === 'running' && row.is_workflow);
  const pause = isHeldBack ? pauseOver(replica, row) : undefined;
  if (pause === undefined) return shown;
  const state = row.is_workflow ? 'It makes no new step' : 'It has not run, and waits';
  const output =
    `An administrator has paused this call${pause.reason ? `: ${pause.reason}` : '.'}\n${state} until the pause is lifted. ` +
    `Do not repeat it. Its outcome will be under the call id ${shown.id}.`;
  return { ...shown, output, error: output, metadata: { ...shown.metadata, paused: true } };
}
