import { closeSync, constants, mkdirSync, openSync } from 'node:fs';
import { copyFile, type FileHandle, open, readdir, rm } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { messageOf, StartupError } from '../contract/errors.ts';

export interface FileSink {
  path: string;
  max_bytes: number;
  keep?: number | undefined;
}

/** Both exist from the start, so that the sandbox can cover them. */
export function pathsOfFileSink(path: string): [file: string, full: string] {
  return [path, `${path}.old`];
}

export function prepareFileSink(path: string): void {
  try {
    mkdirSync(pathsOfFileSink(path)[1], { recursive: true, mode: 0o700 });
    closeSync(openSync(path, 'a', 0o600));
  } catch (error) {
    throw new StartupError(`Cannot write the audit sink ${path}: ${messageOf(error)}.`);
  }
}

/** The lines are on disk when this settles. `position` is that of the first. */
export async function appendLines(sink: FileSink, lines: string, position: number): Promise<void> {
  const file = await open(sink.path, 'a+', 0o600);
  try {
    const { size } = await file.stat();
    const isFull = size > 0 && size + Buffer.byteLength(lines) > sink.max_bytes;
    if (isFull) await rotate(sink, file, position);
    // A crash can leave half a line, which must not spoil the next.
    const isTorn = !isFull && size > 0 && (await file.read(Buffer.alloc(1), 0, 1, size - 1)).buffer[0] !== 10;
    await file.writeFile(isTorn ? `\n${lines}` : lines);
    await file.datasync();
  } finally {
    await file.close();
  }
}

/** By copying, since a file that took the name of a renamed one would be open to commands that are already running. */
async function rotate({ path, keep }: FileSink, file: FileHandle, position: number): Promise<void> {
  const [, folder] = pathsOfFileSink(path);
  const copy = join(folder, `before-${String(position).padStart(15, '0')}-${Date.now()}-${basename(path)}`);
  await copyFile(path, copy, constants.COPYFILE_FICLONE);
  const written = await open(copy, 'r+');
  await written.sync().finally(() => written.close());
  await file.truncate(0);
  const names = (await readdir(folder)).filter((name) => name.startsWith('before-')).sort();
  for (const name of keep === undefined ? [] : names.slice(0, -keep)) await rm(join(folder, name));
}
