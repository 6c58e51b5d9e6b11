import type { ToolContext } from '../../sdk/context.ts';
import { defineTool, type Tool, ToolError, Type } from '../../sdk/index.ts';
import type { ToolParts } from '../parts.ts';
import { readSource, riskOfSource, type MediaFile, sourceField } from '../media/source.ts';
import { type PageRange, parsePdf, pdfLimit, textOfPages } from './read.ts';
import type { PdfFormat } from './worker.ts';

/** This much of `output` is reserved for the note that follows the pages. */
const NOTE_ROOM = 200;
const PAGE_MARK = /\n\n(?:\[|<!-- )Page (\d+) of \d/g;

interface Read {
  text: string;
  page_count: number;
  pages_processed: number;
  source: string;
}

export function pdfTools(parts: ToolParts): Tool[] {
  const { files, limits, network, workspace } = parts;
  const common = { category: 'media', usualRisk: 'safe', target: workspace.root, tags: ['pdf', 'document'] } as const;

  /** `origin` is what the tool calls the first page. */
  async function read(
    path: string,
    range: PageRange,
    format: PdfFormat,
    origin: number,
    ctx: ToolContext,
  ): Promise<Read> {
    const load = (): Promise<MediaFile> => readSource(parts, path, pdfLimit(files), ctx);
    const pdf = await parsePdf(parts, load, range, format, ctx.signal, ctx.principal.name);
    if (pdf.nextPage) Object.assign(ctx.metadata, { truncated: true, next_page: pdf.nextPage - 1 + origin });
    const text = textOfPages(pdf, format);
    return { text, page_count: pdf.pageCount, pages_processed: pdf.pages.length, source: pdf.name };
  }

  /** The whole pages that fit in `output`, and how to read on from them. A first page that is too long is cut later, as any result is. */
  function show(text: string, origin: number, { metadata }: ToolContext): string {
    const readOn = (page: number): string => `[Truncated. For later pages, call again with start_page ${page}.]`;
    const room = limits.output_characters - NOTE_ROOM;
    if (text.length <= room)
      return typeof metadata.next_page === 'number' ? `${text}\n${readOn(metadata.next_page)}` : text;
    metadata.truncated = true;
    const marks = [...text.matchAll(PAGE_MARK)];
    const mark = marks.findLast(({ index }) => index <= room) ?? marks[0];
    const next = mark ? Number(mark[1]) - 1 + origin : metadata.next_page;
    const pages = text.slice(0, mark?.index);
    return typeof next === 'number' ? `${pages}\n\n${readOn(next)}` : pages;
  }

  return [
    defineTool({
      name: 'read_pdf',
      ...common,
      description: `Get the text of a PDF, ${files.pdf_pages} pages a call at most. Pages count from 1. It cannot read scans.`,
      inputSchema: Type.Object({
        path: sourceField({ aliases: ['file_path'] }),
        start_page: Type.Optional(Type.Integer({ minimum: 1, description: 'The first page, from 1.' })),
        end_page: Type.Optional(Type.Integer({ minimum: 1, description: 'The last page, inclusive.' })),
      }),
      examples: [{ description: 'The first two pages', arguments: { path: 'report.pdf', start_page: 1, end_page: 2 } }],
      risk: ({ path }) => riskOfSource(network, path),
      run: ({ path, start_page: first, end_page: last }, ctx) => read(path, { first, last }, 'text', 1, ctx),
      present: ({ text }, _args, ctx) => show(text, 1, ctx),
    }),
    defineTool({
      name: 'pdf_to_markdown',
      ...common,
      description:
        `Convert a PDF to Markdown with headings and whole paragraphs, ${files.pdf_pages} pages a call at most. ` +
        'start_page counts from 0, and end_page is left out. It cannot read scans.',
      inputSchema: Type.Object({
        path: sourceField({ aliases: ['file_path'] }),
        start_page: Type.Integer({ minimum: 0, default: 0, description: 'The first page, from 0.' }),
        end_page: Type.Optional(Type.Integer({ minimum: 1, description: 'The page to stop before, from 0.' })),
      }),
      examples: [{ description: 'The first two pages', arguments: { path: 'report.pdf', start_page: 0, end_page: 2 } }],
      risk: ({ path }) => riskOfSource(network, path),
      async run({ path, start_page: start, end_page: last }, ctx) {
        if (last === start) throw new ToolError(`end_page is exclusive. For that one page, set it to ${start + 1}.`);
        const { text: markdown, ...rest } = await read(path, { first: start + 1, last }, 'markdown', 0, ctx);
        return { markdown, ...rest };
      },
      present: ({ markdown }, _args, ctx) => show(markdown, 0, ctx),
    }),
  ];
}
