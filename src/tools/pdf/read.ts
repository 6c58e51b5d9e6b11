import type { FileHandle } from 'node:fs/promises';
import type { FileSettings } from '../../guards/workspace/settings.ts';
import { quote } from '../../base/text/cut.ts';
import { ToolError } from '../../sdk/index.ts';
import type { WorkerPool } from '../../base/workers.ts';
import { readWhole, type SizeLimit, type MediaFile } from '../media/source.ts';
import type extract from './worker.ts';
import type { PdfFormat, PdfPage } from './worker.ts';

export interface PdfPages {
  /** The name of its source. */
  name: string;
  pageCount: number;
  pages: PdfPage[];
  /** The first page that was asked for, and that `files.pdf_pages` left out. */
  nextPage: number | undefined;
}

const FAULTS = {
  password: 'needs a password, so it cannot be read. Ask the user for a copy without one.',
  damaged: 'is not a PDF that can be read. It may be damaged or incomplete.',
};

/**
 * Recognises a PDF by its first bytes. PDF readers accept some junk before the header, which is allowed here only if
 * the file is named as a PDF.
 */
export async function isPdf(file: FileHandle, path: string): Promise<boolean> {
  const { buffer } = await file.read(Buffer.alloc(1024), 0, 1024, 0);
  const at = buffer.indexOf('%PDF-');
  return at === 0 || (at > 0 && /\.pdf$/i.test(path));
}

interface PdfReadParts {
  workers: WorkerPool;
  files: FileSettings;
}

/** Page numbers start at 1, and the range includes both ends. */
export interface PageRange {
  first: number | undefined;
  last: number | undefined;
}

export function pdfLimit(files: FileSettings): SizeLimit {
  return { bytes: files.pdf_bytes, setting: 'files.pdf_bytes' };
}

/** `load` is called only when the PDF's turn is near, since each can take `files.pdf_bytes` of memory. */
export async function parsePdf(
  { workers, files }: PdfReadParts,
  load: () => Promise<MediaFile>,
  { first = 1, last: asked = Number.POSITIVE_INFINITY }: PageRange,
  format: PdfFormat,
  signal: AbortSignal,
  principal: string,
): Promise<PdfPages> {
  if (asked < first) throw new ToolError('end_page is before start_page, so there is no page to read.');
  const last = Math.min(asked, first + files.pdf_pages - 1);
  const { name, result } = await workers.largeInputs.use(principal, signal, async () => {
    const source = await load();
    const task = { bytes: source.bytes, first, last, format };
    return {
      name: source.name,
      result: await workers.run<typeof extract>('tools/pdf/worker.js', task, signal, principal),
    };
  });
  if ('fault' in result) throw new ToolError(`${quote(name)} ${FAULTS[result.fault]}`);
  const { pageCount, pages } = result;
  if (first > pageCount) throw new ToolError(`${quote(name)} has ${pageCount} pages, so start_page is past its end.`);
  return { name, pageCount, pages, nextPage: last < Math.min(asked, pageCount) ? last + 1 : undefined };
}

export async function readPdfPages(
  reader: PdfReadParts,
  file: FileHandle,
  name: string,
  range: PageRange,
  signal: AbortSignal,
  principal: string,
): Promise<PdfPages> {
  const load = async (): Promise<MediaFile> => ({ name, bytes: await readWhole(file, name, pdfLimit(reader.files)) });
  return parsePdf(reader, load, range, 'text', signal, principal);
}

export function textOfPages({ pages, pageCount }: PdfPages, format: PdfFormat = 'text'): string {
  const parts = pages.map(({ number, text, notes }) => {
    const page = `Page ${number} of ${pageCount}`;
    const start =
      text === ''
        ? [`[${page} has no text. It may be a scan.]`]
        : [format === 'text' ? `[${page}]` : `<!-- ${page} -->`, text];
    return [...start, ...notes.map((note) => `[${note}]`)].join(format === 'text' ? '\n' : '\n\n');
  });
  return `${parts.join('\n\n')}\n`;
}
