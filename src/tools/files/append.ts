import { constants } from 'node:fs';
import { atPlace, openRegular, orMissing, withFile } from '../../guards/workspace/anchor.ts';
import { quote } from '../../base/text/cut.ts';
import type { WorkspacePath } from '../../sdk/context.ts';
import { ToolError } from '../../sdk/index.ts';
import { hardLinkNotes } from './changes.ts';
import { decode, encode, isWide, MARK, nameOfForm } from './encoding.ts';
import { endFinder, nameOfEnds, withEnd } from './line-ends.ts';
import { bytesOfNew } from './overwrite.ts';
import { parseText, requireKnownEncoding } from './text-file.ts';
import { CHUNK_BYTES, chunkAt, requireText, sampleOf } from './text-stream.ts';

export interface Addition {
  bytes: Buffer;
  isNewFile: boolean;
  notes: string[];
}

/** The content in the file's own encoding, with the line end of its last line. It reads only the file's two ends. */
export async function planAppend(place: WorkspacePath, content: string, label: string | undefined): Promise<Addition> {
  const { relative: path } = place;
  const old = await orMissing(
    withFile(place, async (file) => {
      const { size } = await file.stat();
      return { size, start: await sampleOf(file), end: await chunkAt(file, Math.max(0, size - CHUNK_BYTES)) };
    }),
  );
  const links = await hardLinkNotes(place, 'append');
  if (!old?.size) return { bytes: bytesOfNew(content, label), isNewFile: old === undefined, notes: links };
  await requireText(old.start, path, label);
  const start = parseText(old.start, label);
  if (isWide(start.encoding) && old.size % 2 === 1) {
    throw new ToolError(`${quote(path)} ends in half of a UTF-16 character, which would garble what follows it.`);
  }
  const tail = decode(old.end, start.encoding);
  // A mark belongs only at the start of a file.
  const given = start.hasMark && content.startsWith(MARK) ? content.slice(1) : content;
  requireKnownEncoding(start, label, given, path);
  const sample = /[\r\n]/.test(tail) ? tail : start.text;
  const end = endFinder(sample)(sample.length);
  const text = withEnd(given, end);
  const form = nameOfForm(start);
  const notes = [
    form !== 'UTF-8' && `The addition is in the file's encoding (${form}).`,
    text !== given && `The addition has the file's ${nameOfEnds([end])} line ends.`,
    /[^\r\n\ufeff]$/.test(tail) &&
      /^[^\r\n]/.test(text) &&
      'The file has no newline at its end, so the addition continues its last line.',
  ];
  return {
    bytes: encode(text, start.encoding),
    isNewFile: false,
    notes: [...notes.filter((note) => note !== false), ...links],
  };
}

export function appendTo(place: WorkspacePath, bytes: Buffer): Promise<void> {
  const append = async (path: string): Promise<void> => {
    const file = await openRegular(path, place, constants.O_WRONLY | constants.O_APPEND | constants.O_CREAT);
    try {
      const { size } = await file.stat();
      await file.writeFile(bytes).catch(async (error: unknown) => {
        // A full disk must not leave half of it behind.
        await file.truncate(size);
        throw error;
      });
      await file.sync();
    } finally {
      await file.close();
    }
  };
  return atPlace(place, append, { makeParents: true });
}
