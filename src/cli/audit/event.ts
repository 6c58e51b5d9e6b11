import type { AuditEvent } from '../../contract/audit.ts';
import { dim, fitted, type StyledLine, type StyledSpan, widthOf } from '../terminal/text.ts';
import { coloured, duration } from '../terminal/words.ts';

function detailOf({ event_type: type, ...event }: AuditEvent): string {
  if (type === 'request' || type === 'edited') return JSON.stringify(event.arguments);
  if (event.error !== null) return event.error;
  if (event.decision !== null) return event.decision.reason ?? `by ${event.decision.via}`;
  if (event.duration_ms !== null) return duration(event.duration_ms);
  return event.call_id === null || type === 'escalated' || type === 'reminded' ? JSON.stringify(event.metadata) : '';
}

/**
 * Formats an audit event. On a terminal it fits one row and shows the local time. In a pipe it has the full timestamp
 * and the call's id.
 */
export function eventLine(event: AuditEvent, columns: number): StyledLine {
  const { position, timestamp, event_type: type, call_id: id, tool_name: tool, actor, principal } = event;
  const isNarrow = Number.isFinite(columns);
  const isWide = isNarrow && columns >= 120;
  const cell = (text: string | null, width: number): StyledSpan[] => {
    const shown = isNarrow ? fitted(text ?? '-', width) : (text ?? '-');
    return [shown, ' '.repeat(Math.max(0, width - widthOf([shown])) + 1)];
  };
  const start = [
    dim(`${String(position).padStart(5)} ${isNarrow ? new Date(timestamp).toTimeString().slice(0, 8) : timestamp} `),
    coloured(type, `${type.padEnd(13)} `),
    ...(isNarrow ? [] : cell(id, 36)),
    ...cell(tool, isWide ? 20 : 14),
    ...cell(actor ?? principal, isWide ? 20 : 12),
  ];
  return [...start, fitted(dim(detailOf(event)), columns - widthOf(start))];
}
