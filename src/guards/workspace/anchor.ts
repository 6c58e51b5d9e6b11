import { closeSync, constants, existsSync, fstatSync, openSync, readFileSync, readlinkSync, type Stats } from 'node:fs';
import { type FileHandle, lstat, mkdir, open, readlink } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { codeOf } from '../../contract/errors.ts';
import { quote } from '../../base/text/cut.ts';
import type { WorkspacePath } from '../../sdk/context.ts';
import { ToolError } from '../../sdk/tool-error.ts';
import { explainFileError, notRegular } from './errors.ts';
import { asOpened } from './view.ts';

const DESCRIPTORS = '/proc/self/fd';
const CAN_ANCHOR = process.platform === 'linux' && existsSync(DESCRIPTORS);
/** Opens a folder only to name it, which takes no right to read it. Node does not export the flag. */
const O_PATH = 0o10000000;

/**
 * Runs `work` with a path to a place that the guard has resolved. A running command could swap one of its folders for a
 * link after that check. On Linux the path goes through the open parent folder, so a swap cannot redirect it.
 */
export async function atPlace<Result>(
  place: WorkspacePath,
  work: (path: string) => Promise<Result>,
  { makeParents = false } = {},
): Promise<Result> {
  try {
    if (CAN_ANCHOR) return await throughParent(place.absolute, place, makeParents, work);
    if (makeParents) await mkdir(dirname(place.absolute), { recursive: true });
    return await work(place.absolute);
  } catch (error) {
    throw explainFileError(error, place.relative);
  }
}

async function throughParent<Result>(
  absolute: string,
  place: WorkspacePath,
  makeParents: boolean,
  work: (path: string) => Promise<Result>,
): Promise<Result> {
  const folder = dirname(absolute);
  const openFolder = (): Promise<FileHandle> => open(folder, O_PATH | constants.O_DIRECTORY);
  const parent = await openFolder().catch(async (error: unknown) => {
    if (!makeParents || codeOf(error) !== 'ENOENT') throw error;
    await throughParent(folder, place, true, (path) => mkdir(path).catch(unless('EEXIST')));
    return openFolder();
  });
  try {
    const anchor = `${DESCRIPTORS}/${parent.fd}`;
    if ((await readlink(anchor)) === asOpened(folder)) return await work(`${anchor}/${basename(absolute)}`);
    throw new ToolError(`A folder of ${quote(place.relative)} was moved or replaced during the call. Try again.`);
  } finally {
    await parent.close();
  }
}

/** For `catch`: turns the errors with these codes into undefined. */
export function unless(...codes: string[]): (error: unknown) => undefined {
  return (error) => {
    if (codes.includes(codeOf(error) ?? '')) return undefined;
    throw error;
  };
}

/** Opens a regular file, never a link, a pipe or a device. `path` comes from `atPlace`. */
export async function openRegular(path: string, place: WorkspacePath, flags: number): Promise<FileHandle> {
  // Looked at first, because merely opening a device or a pipe can have effects.
  const entry = await lstat(path).catch(unless('ENOENT'));
  if (entry !== undefined && !entry.isFile()) throw notRegular(place.relative, entry.isDirectory());
  const file = await open(path, flags | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  if ((await file.stat()).isFile()) return file;
  await file.close();
  throw notRegular(place.relative, false);
}

/** Runs `work` on a regular file that is open for reading. */
export function withFile<Result>(place: WorkspacePath, work: (file: FileHandle) => Promise<Result>): Promise<Result> {
  return atPlace(place, async (path) => {
    const file = await openRegular(path, place, constants.O_RDONLY);
    return work(file).finally(() => file.close());
  });
}

/** Runs `work` with a path to a folder, under which its entries can be named as safely as `atPlace` names one. */
export function inFolder<Result>(folder: WorkspacePath, work: (path: string) => Promise<Result>): Promise<Result> {
  return atPlace({ ...folder, absolute: join(folder.absolute, '_') }, (path) => work(dirname(path)));
}

/** The entry at a place, not a link's target. Undefined if there is none. */
export function entryAt(place: WorkspacePath): Promise<Stats | undefined> {
  return orMissing(atPlace(place, (path) => lstat(path)));
}

export function orMissing<Result>(work: Promise<Result>): Promise<Result | undefined> {
  return work.catch((error: unknown) => {
    if (error instanceof ToolError && codeOf(error.cause) === 'ENOENT') return undefined;
    throw error;
  });
}

/** A descriptor for what is at exactly this path, or undefined if a link leads there. With no flags it only names it. */
export function openExactly(path: Buffer, flags: number = O_PATH): number | undefined {
  const descriptor = openSync(path, flags | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  const isThere =
    !CAN_ANCHOR || readlinkSync(`${DESCRIPTORS}/${descriptor}`, 'latin1') === asOpened(path.toString('latin1'));
  if (isThere && !fstatSync(descriptor).isSymbolicLink()) return descriptor;
  closeSync(descriptor);
  return undefined;
}

/** The entry at exactly this path. Undefined if there is none, or a link leads there. */
export function statExactly(path: Buffer): Stats | undefined {
  let descriptor: number | undefined;
  try {
    descriptor = openExactly(path);
    return descriptor === undefined ? undefined : fstatSync(descriptor);
  } catch {
    return undefined;
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

/** A small regular file that a search has listed, or undefined if that is not what is there now. */
export function readExactly(path: string, maxBytes: number): Buffer | undefined {
  let descriptor: number | undefined;
  try {
    descriptor = openExactly(Buffer.from(path), constants.O_RDONLY);
    if (descriptor === undefined) return undefined;
    const stats = fstatSync(descriptor);
    return stats.isFile() && stats.size <= maxBytes ? readFileSync(descriptor) : undefined;
  } catch {
    return undefined;
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}
