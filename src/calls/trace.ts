import type { Caller } from '../access/caller.ts';
import type { Trace } from '../contract/stats.ts';
import { maySee } from './store/sight.ts';
import type { CallRow } from './store/row.ts';
import type { Replica } from './replica.ts';

/** The phase that each of these events opens. Any other of the events below closes one. */
const OPENS: Record<string, string> = { held: 'pending', approval: 'queued', execution: 'running', unknown: 'unknown' };

const TURNING_POINTS = `
  SELECT event_type, timestamp FROM audit_events
  WHERE call_id = $1 AND event_type NOT IN ('request', 'edited', 'escalated', 'reminded', 'decision_refused', 'grant_created')
    AND (event_type <> 'approval' OR metadata->>'final' = 'true')
  ORDER BY id`;

/** Of a workflow's steps, it has those that the reader may see. */
export async function traceOf(
  replica: Pick<Replica, 'db' | 'reads' | 'runtimes'>,
  reader: Caller,
  row: CallRow,
): Promise<Trace> {
  const { db, reads, runtimes } = replica;
  const events = await db.query<{ event_type: string; timestamp: Date }>(TURNING_POINTS, [row.id]);
  const span = (start: Date, end: Date | null | undefined): Pick<Trace, 'started_at' | 'duration_ms'> => ({
    started_at: start.toISOString(),
    duration_ms: end ? end.getTime() - start.getTime() : null,
  });
  const children: Trace[] = [];
  for (const { id } of await db.query<{ id: string }>('SELECT id FROM calls WHERE parent_id = $1 ORDER BY id', [
    row.id,
  ])) {
    // One at a time, since each may hold a large result.
    const child = await reads.byId(id);
    if (child && (await maySee(db, runtimes.current.catalog, reader, child)))
      children.push(await traceOf(replica, reader, child));
  }
  return {
    id: row.id,
    tool_name: row.tool_name,
    status: row.status,
    ...span(row.created_at, row.finished_at),
    phases: events.flatMap(({ event_type: type, timestamp }, at) =>
      OPENS[type] ? { name: OPENS[type], ...span(timestamp, events[at + 1]?.timestamp) } : [],
    ),
    steps: row.outcome?.steps ?? [],
    children,
  };
}
