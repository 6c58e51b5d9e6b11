import type { JsonObject } from '../../contract/fields.ts';
import { counted } from '../../base/text/counted.ts';

export interface QueryResult {
  success: true;
  columns: string[];
  rows: JsonObject[];
  row_count: number;
  rows_affected?: number | null;
}

/** Notes come first, since a long output loses its end. Rows are arrays, so that more of them fit. */
export function presentResult(result: QueryResult, maxRows: number, isCut: boolean): string {
  const { columns, rows, row_count: count, rows_affected: affected } = result;
  const lines: string[] = [];
  if (affected !== undefined)
    lines.push(affected === null ? 'Committed.' : `Committed: ${counted(affected, 'row')} affected.`);
  if (isCut) {
    const [why, advice] =
      count === maxRows
        ? [`there are more than max_rows (${maxRows})`, 'Narrow the query, or page with ORDER BY and OFFSET.']
        : [
            `row ${count + 1} is too large to fit (limits.data_bytes)`,
            'Select fewer columns, or substr() of long ones.',
          ];
    lines.push(`[Truncated: ${why}. ${affected === undefined ? advice : 'The statement still ran in full.'}]`);
  }
  if (columns.length > 0 || affected === undefined)
    lines.push(`${counted(count, 'row')} of ${JSON.stringify(columns)}`);
  return [...lines, ...rows.map((row) => JSON.stringify(columns.map((name) => row[name])))].join('\n');
}
