import { readFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { getDocumentProxy } from 'unpdf';
import { PACKAGE_ROOT } from '../../base/package.ts';

export type Pdf = Awaited<ReturnType<typeof getDocumentProxy>>;

// Node 20 lacks this method, with which PDF.js packs a font. Without it, every page ends at its first text.
if (!Object.hasOwn(ArrayBuffer.prototype, 'transferToFixedLength'))
  Object.defineProperty(ArrayBuffer.prototype, 'transferToFixedLength', {
    value(this: ArrayBuffer, length: number): ArrayBuffer {
      return this.slice(0, length);
    },
  });

/** Adobe's character maps. Without them, PDF.js silently drops CJK text whose font is not embedded. */
class BinaryDataFactory {
  async fetch({ kind, filename }: { kind: string; filename: string }): Promise<Uint8Array> {
    if (kind !== 'cMapUrl') throw new Error(`There is no ${kind}.`);
    return new Uint8Array(await readFile(join(PACKAGE_ROOT, 'dist/cmaps', basename(filename))));
  }
}

const LOSS =
  /getOperatorList - ignoring (?:errors|XObject)|ignoring sub-stream|Invalid stream|Error during font loading/;

/**
 * Opens a PDF for the length of some work. PDF.js skips what it cannot parse and says so only on the console, so its
 * warnings are kept from the log, and `losses` counts those that mean missing content. A worker runs one task at a time.
 */
export async function withPdf<Result>(
  bytes: Uint8Array,
  work: (pdf: Pdf, losses: () => number) => Promise<Result>,
): Promise<Result> {
  const { warn } = console;
  let losses = 0;
  let pdf: Pdf | undefined;
  console.warn = (message: unknown): void => {
    if (LOSS.test(String(message))) losses++;
  };
  try {
    // PDF.js refuses a Buffer.
    pdf = await getDocumentProxy(new Uint8Array(bytes), {
      cMapPacked: true,
      BinaryDataFactory,
      // No image is decoded, and no font is installed.
      maxImageSize: 0,
      disableFontFace: true,
      useSystemFonts: false,
      // This tells which fonts have no map to Unicode.
      fontExtraProperties: true,
    });
    return await work(pdf, () => losses);
  } finally {
    await pdf?.loadingTask.destroy();
    console.warn = warn;
  }
}
