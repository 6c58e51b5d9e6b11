import type { Envelope } from '../../contract/call.ts';
import { linesOf, quoted } from '../terminal/layout.ts';
import { dim, fitted, type StyledLine } from '../terminal/text.ts';
import { coloured, duration } from '../terminal/words.ts';

export function statusLine({ status, done, success, tool_name: tool, ...call }: Envelope): StyledLine {
  const code = call.error_code === null ? '' : ` (${call.error_code})`;
  const time = call.execution_time_ms === null ? '' : ` in ${duration(call.execution_time_ms)}`;
  return [coloured(status, `${success ? '✓' : done ? '✗' : '…'} ${status}`), code, dim(time), '  ', fitted(tool, 64)];
}

export function outcomeLines(call: Envelope, columns: number): StyledLine[] {
  return [statusLine(call), ...(call.done ? quoted(linesOf(call.output), columns) : [])];
}

/** The start of the output, for where it is not the point. It says how much is left out. */
export function briefOutcome(call: Envelope, columns: number, most = 6): StyledLine[] {
  const lines = outcomeLines(call, columns);
  if (lines.length <= most + 2 || !Number.isFinite(columns)) return lines;
  const left = lines.length - most - 1;
  return [...lines.slice(0, most + 1), [dim(`  ${left} more lines: toolbooth trace ${call.id}`)]];
}
