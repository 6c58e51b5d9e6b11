import { revokingGrants } from '../../access/grants.ts';
import { batchOf } from '../../db/columns.ts';
import type { Queryable } from '../../db/database.ts';
import type { StoredEnding } from '../ending.ts';
import { ENDING_COLUMNS, endingSteps } from './end.ts';

export interface Finish {
  id: string;
  token: string;
  ending: StoredEnding;
}

const batch = batchOf<Finish>('given', {
  call_id: ['uuid', (finish) => finish.id],
  call_token: ['uuid', (finish) => finish.token],
  ...ENDING_COLUMNS,
});

// Only a running or an unknown call has a token. Saying it this way also keeps the planner on the primary key: the
// index of unsettled calls looks small, and is full of dead entries.
const GUARD = `id = call_id AND token = call_token AND (status = 'running' OR end_status IN ('succeeded', 'failed'))`;
const ENDED = endingSteps(batch.from, GUARD, 'id, tool_name, principal, session_id, error_code');
const FINISH = `WITH ${ENDED} SELECT json_agg(id) AS ids FROM ended`;
// A tool can find its approval stale too. That is rare, so only a batch with such an ending pays for it.
const FINISH_SOME_STALE = `
  WITH ${ENDED}, ${revokingGrants(`call_id IN (SELECT id FROM ended WHERE error_code = 'stale_approval')`, 'void')}
  SELECT json_agg(id) AS ids FROM ended`;

/** running → any ending, and unknown → succeeded or failed, for the holder of the token. Says which took effect. */
export async function finishCallsIfHeld(db: Queryable, finishes: Finish[]): Promise<boolean[]> {
  const sql = finishes.some(({ ending }) => ending.code === 'stale_approval') ? FINISH_SOME_STALE : FINISH;
  const [row] = await db.query<{ ids: string[] | null }>(sql, batch.parameters(finishes));
  const finished = new Set(row?.ids);
  return finishes.map((finish) => finished.has(finish.id));
}
