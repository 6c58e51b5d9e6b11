import type { FileHandle } from 'node:fs/promises';
import { withFile } from '../../guards/workspace/anchor.ts';
import { quote } from '../../text/cut.ts';
import { defineTool, type Tool, ToolError, Type } from '../../tool/index.ts';
import { isPdf, readPdfPages, textOfPages } from '../pdf/read.ts';
import { Encoding } from './encoding.ts';
import { type FileFamily, FilePath, inFamily } from './family.ts';
import { textOf } from './text-stream.ts';
import { numberLines, takeLines } from './window.ts';

/** Of `output`, for the notes that follow the lines. */
const NOTE_ROOM = 300;

export function readFile(family: FileFamily): Tool {
  const { files, limits, workspace } = family;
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
      start_page: Type.Optional(Type.Integer({ minimum: 1, description: 'For a PDF: the first page, from 1.' })),
      end_page: Type.Optional(Type.Integer({ minimum: 1, description: 'For a PDF: the last page, inclusive.' })),
    }),
    async run(
      { path, encoding, offset = 1, limit = files.lines, start_page: first, end_page: last },
      ctx,
    ): Promise<string> {
      const place = await workspace.resolve(path, 'read');
      workspace.requireContentShown(place);
      async function piecesOf(file: FileHandle): Promise<AsyncIterable<string> | string[]> {
        if (await isPdf(file, path)) {
          const pdf = await readPdfPages(family, file, path, { first, last }, ctx.signal, ctx.principal.name);
          Object.assign(
            ctx.metadata,
            { page_count: pdf.pageCount },
            pdf.nextPage && { truncated: true, next_page: pdf.nextPage },
          );
          return [textOfPages(pdf)];
        }
        if ((first ?? last) === undefined) return textOf(file, place.relative, encoding);
        throw new ToolError(`${quote(path)} is not a PDF, so it has no pages. Use offset and limit.`);
      }
      const span = { offset, limit, maxCharacters: files.read_characters };
      const window = await withFile(place, async (file) => takeLines(await piecesOf(file), span, ctx.signal));
      if (window.text === '' && offset > 1) {
        throw new ToolError(`${quote(path)} ends at line ${window.linesBefore}, so offset ${offset} is past its end.`);
      }
      if (window.nextLine !== undefined) Object.assign(ctx.metadata, { truncated: true, next_offset: window.nextLine });
      if (window.cutShort) ctx.metadata.line_cut = true;
      return window.text;
    },
    present(text, { offset = 1 }, { metadata }): string {
      if (text === '') return '[The file is empty.]';
      const shown = numberLines(text, offset, files.line_characters, limits.output_characters - NOTE_ROOM);
      if (shown.nextLine !== undefined || shown.cutLines > 0) metadata.truncated = true;
      const next = shown.nextLine ?? metadata.next_offset;
      const notes = [
        metadata.line_cut === true &&
          `[Only the first ${files.read_characters} characters of this line were read. A command such as cut reads the rest.]`,
        typeof next === 'number' && `[Truncated. To read on, call again with offset ${next}.]`,
        typeof metadata.next_page === 'number' &&
          `[Truncated. For later pages, call again with start_page ${metadata.next_page}.]`,
      ];
      return [shown.text, ...notes.filter(Boolean)].join('\n');
    },
  });
}
