import { stringify } from 'csv-stringify/sync';
import { AuditEventSchema, type EventFilter } from '../contract/audit.ts';
import type { Queryable } from '../db/database.ts';
import { EVENT_LINE, FORMAT } from './proof/format.ts';
import { newestSeal, readCut, SEAL_COLUMNS, type SealRow, sealOf } from './seals.ts';
import { eventsIn, isSelective, type LogSpan, spanOf } from './search.ts';

/** Each batch is one query, so a slow reader holds one batch and no connection. */
const BATCH = 1000;

export interface Line {
  position: number;
  line: string;
}

export function linesIn(db: Queryable, filter: EventFilter, span: LogSpan, batch = BATCH): AsyncGenerator<Line[]> {
  return eventsIn<Line>(db, filter, span, `position, ${EVENT_LINE} AS line`, batch);
}

/** Batches of JSONL lines. With no filter but times and `after`, they are whole seals, which can be verified, unless `exact` is set. */
export async function* exportLines(db: Queryable, filter: EventFilter & { exact?: boolean }): AsyncGenerator<string[]> {
  const span = await spanOf(db, filter);
  if (filter.exact || isSelective(filter)) {
    yield [JSON.stringify({ export: { format: FORMAT, sealed: false } })];
    for await (const lines of linesIn(db, filter, span)) yield lines.map(({ line }) => line);
    return;
  }
  const cut = await readCut(db);
  // All of it is read with no trust in `audit_head`, which nothing signs.
  const isWhole = (filter.after ?? filter.since ?? filter.until) === undefined;
  const sealed = (await newestSeal(db))?.last ?? 0;
  const { after, last } = isWhole
    ? { after: cut?.last ?? 0, last: sealed }
    : { after: span.after, last: Math.min(span.last, sealed) };
  const header = { export: { format: FORMAT, sealed: true, last: after < last ? last : 0 } };
  yield [header, ...(cut && after === cut.last ? [{ cut }] : [])].map((record) => JSON.stringify(record));
  yield* readingAhead(sealedLines(db, { after, last }));
}

async function* sealedLines(db: Queryable, span: LogSpan): AsyncGenerator<string[]> {
  for (let { after } = span; after < span.last; ) {
    const seals = await db.query<SealRow & { digests: Uint8Array }>(
      `SELECT ${SEAL_COLUMNS}, digests FROM audit_seals
       WHERE last > $1 AND last < (SELECT min(last) + ${BATCH} FROM audit_seals WHERE last > $1) AND first <= $2 ORDER BY last`,
      [after, span.last],
    );
    after = seals.at(-1)?.last ?? span.last;
    const sealLine = (seal: (typeof seals)[number]): string =>
      JSON.stringify({ seal: { ...sealOf(seal), digests: Buffer.from(seal.digests).toString('base64') } });
    const first = seals[0]?.first;
    if (first === undefined) return;
    // Each event follows the first seal that reaches it. A forged seal may claim any range, which is not walked.
    let [at, reached] = [0, -Infinity];
    const covered = { after: first - 1, last: Math.min(after, first + 4 * BATCH) };
    for await (const events of linesIn(db, {}, covered)) {
      const lines: string[] = [];
      for (const { position, line } of events) {
        for (let seal = seals[at]; seal !== undefined && position > reached; seal = seals[++at]) {
          lines.push(sealLine(seal));
          reached = seal.last;
        }
        lines.push(line);
      }
      yield lines;
    }
    if (at < seals.length) yield seals.slice(at).map(sealLine);
  }
}

/** Has the database build one batch while the one before it is sent or checked. */
async function* readingAhead<Batch>(batches: AsyncGenerator<Batch>): AsyncGenerator<Batch> {
  for (let next = batches.next(); ; ) {
    const { done, value } = await next;
    if (done) return;
    next = batches.next();
    next.catch(() => {});
    yield value;
  }
}

const FIELDS = Object.keys(AuditEventSchema.properties);
const CELLS: Record<string, string> = {
  id: 'id',
  position: 'position',
  timestamp: `to_char(timestamp AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"') AS timestamp`,
};

/** A spreadsheet would run a cell that starts so, and some trim it first. */
const FORMULA = /^(?:[\t\r]|\s*[-+=@\uff0b\uff0d\uff1d\uff20])/;

export async function* exportCsv(db: Queryable, filter: EventFilter): AsyncGenerator<string> {
  const columns = FIELDS.map((field) => CELLS[field] ?? `${field}::text`).join(', ');
  // Quoted, so that a spreadsheet which splits on semicolons cannot start a cell in the middle of one.
  const options = { record_delimiter: 'windows', quoted_string: true } as const;
  const inert = (cell: unknown): unknown => (typeof cell === 'string' && FORMULA.test(cell) ? `'${cell}` : cell);
  yield `${FIELDS.join()}\r\n`;
  for await (const rows of eventsIn<Record<string, unknown>>(db, filter, await spanOf(db, filter), columns, BATCH)) {
    yield stringify(
      rows.map((row) => FIELDS.map((field) => inert(row[field]))),
      options,
    );
  }
}
