import type { Pause } from '../contract/access.ts';
import { personName, type Principal } from '../contract/principal.ts';
import { type Queryable, theRow } from '../db/database.ts';
import { compileSelectors, type Selectable } from '../sdk/selector.ts';
import { type Kind, type RecordRow, recording, showRecord } from './records.ts';

type Scope = Pick<Pause, 'tool_name' | 'principal' | 'reason'>;
type Stoppable = Pick<Principal, 'name' | 'owner'>;
export type PauseRow = RecordRow & Scope;

export const PAUSES: Kind<PauseRow, Pause> = {
  noun: 'pause',
  table: 'pauses',
  active: 'revoked_at IS NULL',
  revoked: 'pause_lifted',
  subject: 'tool_name, principal, NULL',
  show: (row) => ({ ...showRecord(row), tool_name: row.tool_name, principal: row.principal, reason: row.reason }),
};

export async function createPause(
  db: Queryable,
  id: string,
  { tool_name, principal, reason }: Scope,
  actor: string,
): Promise<Pause> {
  const rows = await db.query<PauseRow>(
    recording(PAUSES, 'INSERT INTO pauses (created_by, id, tool_name, principal, reason) VALUES ($2, $4, $5, $6, $7)'),
    ['pause_created', actor, JSON.stringify({ pause_id: id, reason }), id, tool_name, principal, reason],
  );
  return PAUSES.show(theRow(rows));
}

/** The pause of a person also stops the agents that act for them. */
export type FindPause = (principal: Stoppable, tool: Selectable) => PauseRow | undefined;

/** The ids of the pauses that stop any of these principals from calling any of these tools. */
export type PausesOn = (principals: readonly Stoppable[], tools: readonly Selectable[]) => string[];

export function indexPauses(rows: readonly PauseRow[]): { findPause: FindPause; pausesOn: PausesOn } {
  const pauses = rows.map((row) => {
    const person = personName(row.principal ?? '');
    const stops = ({ name, owner }: Stoppable): boolean => (row.principal ?? name) === name || person === owner;
    return { row, stops, covers: compileSelectors([row.tool_name ?? '*']) };
  });
  return {
    findPause: (principal, tool) => pauses.find(({ stops, covers }) => stops(principal) && covers(tool))?.row,
    pausesOn: (principals, tools) =>
      pauses.filter(({ stops, covers }) => principals.some(stops) && tools.some(covers)).map(({ row }) => row.id),
  };
}
