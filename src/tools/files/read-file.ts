import type { FileHandle } from 'node:fs/promises';
import { CallContext } from '../../calls/run/context.ts';
import { withFile } from '../../guards/workspace/anchor.ts';
import { quote } from '../../base/text/cut.ts';
import { defineTool, type Tool, ToolError, Type } from '../../sdk/index.ts';
import { isPdf, readPdfPages, textOfPages } from '../pdf/read.ts';
import { BAD, Encoding } from './encoding.ts';
import { type FileFamily, FilePath, inFamily } from './family.ts';
import { type TextStream, textOf } from './text-stream.ts';
import { budgetOf, linesIn, numberLines, safeCut, takeWindow } from './window.ts';

const MAX_NAMED_LINES = 5;

export function readFile(family: FileFamily): Tool {
  const { files, limits, workspace } = family;
  const budget = budgetOf(limits);
  const widest = Math.min(budget - 60, files.read_characters);
  return defineTool({
    name: 'read_file',
    description:
      `Read a text file or a PDF in the workspace, with numbered lines. It gives ${files.lines} lines at most unless ` +
      'you set limit. Use offset to read on. The numbers are not part of the file.',
    ...inFamily(family),
    risk: 'safe',
    tags: ['file', 'read'],
    examples: [{ description: 'The first lines', arguments: { path: 'README.md', limit: 20 } }],
    inputSchema: Type.Object({
      path: FilePath,
      encoding: Type.Optional(Encoding),
      offset: Type.Optional(Type.Integer({ minimum: 1, description: 'The first line to read, from 1.' })),
      limit: Type.Optional(Type.Integer({ minimum: 1, description: 'How many lines to read.' })),
      column: Type.Optional(
        Type.Integer({
          minimum: 1,
          description: 'For a long line: read only the line at offset, from this character.',
        }),
      ),
      start_page: Type.Optional(Type.Integer({ minimum: 1, description: 'For a PDF: the first page, from 1.' })),
      end_page: Type.Optional(Type.Integer({ minimum: 1, description: 'For a PDF: the last page, inclusive.' })),
    }),
    async run(
      { path, encoding, offset = 1, limit = files.lines, column, start_page: first, end_page: last },
      ctx,
    ): Promise<string> {
      const place = await workspace.find(path, 'read');
      workspace.requireContentShown(place);
      async function piecesOf(file: FileHandle): Promise<TextStream> {
        if (await isPdf(file, path)) {
          const pdf = await readPdfPages(family, file, path, { first, last }, ctx.signal, ctx.principal.name);
          Object.assign(
            ctx.metadata,
            { page_count: pdf.pageCount },
            pdf.nextPage && { truncated: true, next_page: pdf.nextPage },
          );
          return { pieces: [textOfPages(pdf)], separator: '\n' };
        }
        if ((first ?? last) === undefined) return textOf(file, place.relative, encoding);
        throw new ToolError(`${quote(path)} is not a PDF, so it has no pages. Use offset and limit.`);
      }
      const extent =
        column === undefined
          ? { offset, limit, column: 1, maxCharacters: files.read_characters }
          : { offset, limit: 1, column, maxCharacters: widest };
      const scrubber = CallContext.callOf(ctx).scrubber;
      const [stream, window] = await withFile(place, async (file) => {
        const opened = await piecesOf(file);
        return [opened, await takeWindow(opened, extent, scrubber, ctx.signal)] as const;
      });
      const { text } = window;
      if (text === '' && offset > window.lastLine && offset > 1) {
        throw new ToolError(`${quote(path)} ends at line ${window.lastLine}, so offset ${offset} is past its end.`);
      }
      if (text === '' && extent.column > 1)
        throw new ToolError(`Line ${offset} of ${quote(path)} ends before column ${column}.`);
      Object.assign(
        ctx.metadata,
        window.nextLine !== undefined && { truncated: true, next_offset: window.nextLine },
        extent.column > 1 && { truncated: true, column: window.column },
        window.nextColumn !== undefined && { truncated: true, line_cut: true, next_column: window.nextColumn },
        stream.separator === '\r' && { line_ends: 'cr' },
        stream.invalidIn !== undefined && text.includes(BAD) && { invalid_in: stream.invalidIn },
      );
      return text;
    },
    present(text, { offset = 1, column }, ctx): string {
      if (text === '') return '[The file is empty.]';
      const { metadata } = ctx;
      const scrubber = CallContext.callOf(ctx).scrubber;
      const lines = linesIn(text, metadata.line_ends === 'cr' ? '\r' : '\n');
      const width = column === undefined ? Math.min(files.line_characters, widest) : Number.POSITIVE_INFINITY;
      const shown = numberLines(
        lines,
        offset,
        budget,
        (line) => safeCut(line, width, scrubber),
        metadata.line_cut === true,
      );
      if (shown.count < lines.length || shown.cuts.length > 0) metadata.truncated = true;
      const next = shown.count < lines.length ? offset + shown.count : metadata.next_offset;
      const [cut = { line: offset, column: metadata.next_column }, another] = shown.cuts;
      const linesWith = (character: string): string =>
        named(lines.slice(0, shown.count).flatMap((line, at) => (line.includes(character) ? offset + at : [])));
      const [bad, nul] = [linesWith(BAD), linesWith('\0')];
      const notes = [
        typeof metadata.invalid_in === 'string' &&
          bad !== '' &&
          `[Bytes that are not valid ${metadata.invalid_in} are shown as ${BAD}, in ${bad}. If the file has another ` +
            'encoding, call again with it, such as "windows-1252" or "shift_jis". An edit keeps these bytes.]',
        nul !== '' && `[There are NUL bytes, which are not text, in ${nul}. An edit keeps them.]`,
        typeof metadata.column === 'number' && `[This is line ${offset} from column ${metadata.column}.]`,
        typeof cut.column === 'number' &&
          `[To read the rest of line ${cut.line}, call again with offset ${cut.line} and column ${cut.column}.` +
            `${another ? ' Do likewise for the other lines that are cut.' : ''}]`,
        typeof next === 'number' &&
          (column === undefined || metadata.line_cut !== true) &&
          `[Truncated. To read on, call again with offset ${next}.]`,
        typeof metadata.next_page === 'number' &&
          `[Truncated. For later pages, call again with start_page ${metadata.next_page}.]`,
      ];
      return [shown.text, ...notes.filter(Boolean)].join('\n');
    },
  });
}

/** `line 3`, `lines 3, 8` or `lines 1, 2, 3, 4, 5 and 20 more`. Empty for none. */
function named(lines: readonly number[]): string {
  if (lines.length === 0) return '';
  const more = lines.length > MAX_NAMED_LINES ? ` and ${lines.length - MAX_NAMED_LINES} more` : '';
  return `${lines.length === 1 ? 'line' : 'lines'} ${lines.slice(0, MAX_NAMED_LINES).join(', ')}${more}`;
}
