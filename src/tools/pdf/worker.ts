import { type Pdf, withPdf } from './library.ts';
import { type PdfLine, linesOf } from './lines.ts';
import { markdownOf } from './markdown.ts';
import { type PageContent, pageOf } from './page.ts';
import { lacksHeader, type Table } from './tables.ts';

export type PdfFormat = 'text' | 'markdown';

export interface PdfTask {
  bytes: Uint8Array;
  /** Page numbers start at 1, and the range includes both ends. */
  first: number;
  last: number;
  format: PdfFormat;
}

export interface PdfPage {
  number: number;
  text: string;
  /** The page's comments, and notes on what could not be read. */
  notes: string[];
}

export type PdfResult = { pageCount: number; pages: PdfPage[] } | { fault: 'password' | 'damaged' };

/** How many pages before the first are read, at most, to find the header of a table that runs on. */
const LOOK_BACK = 100;

async function notesOf(pdf: Pdf): Promise<string[]> {
  const info = (await pdf.getMetadata()).info as Record<string, unknown>;
  const notes = [
    info.IsXFAPresent === true &&
      (info.IsAcroFormPresent === true
        ? 'This PDF also has an XFA form, which is not read. Values that are kept only there are missing.'
        : 'This PDF is an XFA form, whose fields and values are not read. Ask the user to print it to a new PDF from Adobe Reader.'),
    info.IsCollectionPresent === true &&
      'This PDF is a portfolio, and the files in it are not read. Ask the user for them.',
  ];
  return notes.filter((note) => note !== false);
}

async function pagesOf(
  pdf: Pdf,
  first: number,
  last: number,
  losses: () => number,
): Promise<{ lines: PdfLine[]; notes: string[] }[]> {
  if (first > last) return [];
  const layers = await pdf.getOptionalContentConfig();
  async function read(number: number): Promise<PageContent> {
    const before = losses();
    const page = await pageOf(pdf, number, (layer) => Boolean(layers.isVisible(layer)));
    if (losses() > before) page.notes.push('Part of this page is damaged, so some of its text may be missing.');
    return page;
  }
  const opening = [await read(first)];
  while (opening.length < Math.min(first, LOOK_BACK) && opening[0]?.blocks.some(({ rows }) => lacksHeader(rows)))
    opening.unshift(await read(first - opening.length));
  const pages = [];
  let table: Table | undefined;
  for (let number = first + 1 - opening.length; number <= last; number++) {
    const { blocks, notes } = opening.shift() ?? (await read(number));
    const { lines, last: latest } = linesOf(blocks, table);
    table = latest;
    if (number >= first) pages.push({ lines, notes: number === first ? [...notes, ...(await notesOf(pdf))] : notes });
  }
  return pages;
}

export default async function extract({ bytes, first, last, format }: PdfTask): Promise<PdfResult> {
  try {
    return await withPdf(bytes, async (pdf, losses) => {
      const pages = await pagesOf(pdf, first, Math.min(last, pdf.numPages), losses);
      const lines = pages.map((page) => page.lines);
      const texts =
        format === 'markdown' ? markdownOf(lines) : lines.map((page) => page.map(({ text }) => text).join('\n'));
      return {
        pageCount: pdf.numPages,
        pages: pages.map(({ notes }, at) => ({ number: first + at, text: texts[at] ?? '', notes })),
      };
    });
  } catch (error) {
    return { fault: error instanceof Error && error.name === 'PasswordException' ? 'password' : 'damaged' };
  }
}
