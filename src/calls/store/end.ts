import { revokingGrants } from '../../access/grants.ts';
import { insertEvents } from '../../audit/events.ts';
import { batchOf, type Columns } from '../../db/columns.ts';
import type { Queryable } from '../../db/database.ts';
import type { StoredEnding } from '../ending.ts';
import { CALL_COLUMNS, type CallRow } from './row.ts';

export const ENDING_COLUMNS: Columns<{ ending: StoredEnding }> = {
  end_status: ['text', ({ ending }) => ending.status],
  end_code: ['text', ({ ending }) => ending.code],
  end_outcome: ['text', ({ ending }) => ending.outcome],
  end_event: ['text', ({ ending }) => ending.event],
  end_actor: ['text', ({ ending }) => ending.actor],
  end_decision: ['text', ({ ending }) => ending.decision],
  end_result: ['text', ({ ending }) => ending.result],
  end_error: ['text', ({ ending }) => ending.error],
  end_ms: ['float8', ({ ending }) => ending.durationMs],
  end_metadata: ['text', ({ ending }) => ending.metadata],
};

/**
 * For a statement that erases a call's secrets, which the fingerprint of its preview may be made of. It edits the text, since
 * PostgreSQL's JSON functions refuse a NUL. A quotation mark inside a string is escaped, so only the member itself can match.
 */
export const ERASE_FINGERPRINT = `hold = CASE WHEN exact_arguments IS NULL THEN hold
  ELSE regexp_replace(hold::text, '"preview_fingerprint":"[^"]*"', '"preview_fingerprint":null')::json END`;

/** Further steps for an ending that shows the call's approval to have been void, so that nothing is remembered of it. */
export const VOID_GRANT = `, ${revokingGrants(`call_id IN (SELECT id FROM ended)`, 'void')}`;

const WHILE_OPEN = ['lease_expires_at', 'exact_arguments', 'pending_digest', 'orphaned_at', 'flow', 'look_at'];

/**
 * The two steps of a WITH that end the calls which `guard` picks and record that. `from` is a batch named `given` with
 * the ending's columns. The first step is named `ended`. It also empties the columns in `clears`.
 */
export function endingSteps(from: string, guard: string, returning: string, clears: readonly string[] = []): string {
  return `
    ended AS (
      UPDATE calls SET
        status = end_status, error_code = end_code, outcome = end_outcome::json, finished_at = now(),
        duration_ms = end_ms, size = size + octet_length(end_outcome),
        approval_status = CASE WHEN approval_status = 'pending' THEN end_status ELSE approval_status END,
        token = CASE WHEN end_status = 'unknown' THEN token END, ${ERASE_FINGERPRINT},
        ${[...WHILE_OPEN, ...clears].map((column) => `${column} = NULL`).join(', ')}
      FROM ${from} WHERE ${guard}
      RETURNING ${returning}, end_event, end_actor, end_decision, end_result, end_error, end_ms, end_metadata
    ), recorded AS (${insertEvents('ended', {
      event_type: 'end_event',
      actor: 'end_actor',
      decision: 'end_decision::json',
      result: 'end_result::json',
      error: 'end_error',
      duration_ms: 'end_ms',
      metadata: 'end_metadata::json',
    })})`;
}

interface Extras {
  parameters?: readonly unknown[];
  furtherSteps?: string;
  clears?: readonly string[];
}

/** Ends one call if it is in the state that `guard` names. `$1` is its id, and `parameters` follow. */
export async function endCall(
  db: Queryable,
  id: string,
  ending: StoredEnding,
  guard: string,
  { parameters = [], furtherSteps = '', clears }: Extras = {},
): Promise<CallRow | undefined> {
  const given = batchOf('given', ENDING_COLUMNS, parameters.length + 2);
  const rows = await db.query<CallRow>(
    `WITH ${endingSteps(given.from, `id = $1 AND ${guard}`, CALL_COLUMNS, clears)} ${furtherSteps}
     SELECT ${CALL_COLUMNS} FROM ended`,
    [id, ...parameters, ...given.parameters([{ ending }])],
  );
  return rows[0];
}

const SWEEP = 500;

/** Ends every call that is `due`, but for rows that another statement holds. Says whether there were any. */
export async function endDueCalls(db: Queryable, due: string, ending: StoredEnding): Promise<boolean> {
  const given = batchOf('given', ENDING_COLUMNS);
  const guard = `id = ANY (ARRAY (SELECT id FROM calls WHERE ${due} LIMIT ${SWEEP} FOR UPDATE SKIP LOCKED))`;
  const sql = `WITH ${endingSteps(given.from, guard, 'id, tool_name, principal, session_id')} SELECT id FROM ended`;
  for (let total = 0; ; total += SWEEP) {
    const ended = await db.query(sql, given.parameters([{ ending }]));
    if (ended.length < SWEEP) return total + ended.length > 0;
  }
}
