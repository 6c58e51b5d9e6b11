import { defineMetaTool, type MetaTool } from '../../catalog/entry.ts';
import { READ_TOOL, WAIT_TOOL } from '../../catalog/catalog.ts';
import type { LimitSettings } from '../../contract/settings.ts';
import { head, quote } from '../../base/text/cut.ts';
import { ToolError, Type } from '../../sdk/index.ts';

/** Of `output`, for the line that says how to go on. */
const NOTE_ROOM = 250;
/** How much is shown on each side of a match, and the most matches in one answer. */
const [CONTEXT, MAX_MATCHES] = [200, 50];
const MAX_GAPS = 20;

interface Part {
  text: string;
  total_characters: number;
  /** Null if there is no more. */
  next_offset: number | null;
  /** For a search: the marks where the result had been cut before it was kept, so that it could not look there. */
  gaps?: string[];
}

export function readResult(limits: LimitSettings): MetaTool {
  const room = limits.output_characters - NOTE_ROOM;
  return defineMetaTool({
    name: READ_TOOL,
    category: 'toolbooth',
    description: 'Read on in an earlier result that was truncated, or search all of it. Nothing runs again.',
    risk: 'safe',
    inputSchema: Type.Object({
      id: Type.String({ maxLength: 100, description: 'The id that the truncated result gave.' }),
      offset: Type.Integer({ minimum: 0, default: 0, description: 'The character to start at, from 0.' }),
      length: Type.Optional(Type.Integer({ minimum: 2, description: 'The most characters to read.' })),
      search: Type.Optional(
        Type.String({
          minLength: 1,
          maxLength: 1000,
          description: 'Plain text, in any letter case. Gives each place from offset on that has it.',
        }),
      ),
    }),
    examples: [
      { arguments: { id: '019b5a3c-7d10-7000-8000-3f2a9c4e1b77', offset: 0, length: 20_000 } },
      { arguments: { id: '019b5a3c-7d10-7000-8000-3f2a9c4e1b77', search: 'FAIL' } },
    ],
    async run({ id, offset, length = room, search }, _ctx, own): Promise<Part> {
      const whole = await own.outputOf(id.trim());
      if (whole === undefined)
        throw new ToolError('This conversation has no call with this id. Give it exactly as you got it.');
      if (whole === null) throw new ToolError(`This call has no result yet. ${WAIT_TOOL} waits for it.`);
      if (offset > whole.length) throw new ToolError(`The result has only ${whole.length} characters.`);
      const [from, most] = [boundary(whole, offset), Math.min(length, room)];
      if (search === undefined) return { ...pageOf(whole, from, most), total_characters: whole.length };
      const gaps = gapsIn(whole, room / 2);
      return { ...matchesIn(whole, from, search, most - gaps.join('\n').length), total_characters: whole.length, gaps };
    },
    present({ text, total_characters: total, next_offset: next, gaps = [] }, { id, offset, search }): string {
      const again = `call ${READ_TOOL} with {"id": "${id.trim()}", "offset": ${next}}`;
      if (search === undefined)
        return `${text}\n[${next === null ? `This is the end, at ${total} characters` : `${total - next} characters follow. To read on, ${again}`}.]`;
      const subject = gaps.length > 0 ? 'what was kept of the result' : 'the result';
      return [
        text || `${quote(search)} is not in ${subject}${offset > 0 ? ` from offset ${offset} on` : ''}.`,
        next !== null && `[There are more matches. For those, ${again} and the same search.]`,
        gaps.length > 0 && `[The search does not cover these parts:]\n${gaps.join('\n')}`,
      ]
        .filter(Boolean)
        .join('\n');
    },
  });
}

/** The place itself, or the start of the character that it falls inside. */
function boundary(text: string, at: number): number {
  return head(text, Math.max(0, at)).length;
}

/** The first marks that a tool, a step of a workflow or a limit left in the text. Each says how to get what it stands for. */
function gapsIn(whole: string, room: number): string[] {
  const gaps: string[] = [];
  let left = room;
  for (const [mark] of whole.matchAll(/^\[Truncated[:.][^\n]{1,300}\]$/gm)) {
    left -= mark.length + 1;
    if (left < 0 || gaps.push(mark) === MAX_GAPS) break;
  }
  return gaps;
}

type Found = Pick<Part, 'text' | 'next_offset'>;

function pageOf(whole: string, from: number, most: number): Found {
  const to = boundary(whole, from + most);
  return { text: whole.slice(from, to), next_offset: to < whole.length ? to : null };
}

/** Each match in its own line, or in as much of a long line as lies near it. */
function matchesIn(whole: string, from: number, search: string, most: number): Found {
  const pattern = new RegExp(search.replace(/[$()*+./?[\\\]^{|}]/g, '\\$&').replace(/\r?\n/g, '\\r?\\n'), 'giu');
  const shown: string[] = [];
  let left = most;
  pattern.lastIndex = from;
  for (let match = pattern.exec(whole); match !== null; match = pattern.exec(whole)) {
    const [at, end] = [match.index, pattern.lastIndex];
    const before = whole.slice(boundary(whole, at - CONTEXT), at).replace(/^.*\n/s, '');
    const [after = ''] = whole.slice(end, boundary(whole, end + CONTEXT)).split(/\r?\n/, 1);
    const entry = `[offset ${at - before.length}] ${before}${match[0]}${after}`;
    if (shown.length === MAX_MATCHES || (shown.length > 0 && entry.length > left))
      return { text: shown.join('\n'), next_offset: at };
    shown.push(entry);
    left -= entry.length + 1;
    // A match that lies wholly in what was just shown needs no entry of its own.
    pattern.lastIndex = Math.max(end, boundary(whole, end + after.length - match[0].length + 1));
  }
  return { text: shown.join('\n'), next_offset: null };
}
