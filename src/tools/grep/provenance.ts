import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { getBOMEncoding, TextDecoder } from '@exodus/bytes/encoding.js';
import { withFile } from '../../guards/workspace/anchor.ts';
import type { WorkspaceGuard } from '../../guards/workspace/guard.ts';
import { lineage, settledBefore, statOf } from '../../guards/workspace/paths.ts';
import { ToolError } from '../../sdk/index.ts';
import { GAP } from './excerpt.ts';
import type { FileMatches } from './matches.ts';

/**
 * A command could turn a folder or a file into a link, and back, while ripgrep passes. That changes the folder above it,
 * so a file whose folders have all stood still was read where it seems to be.
 */
export function calmSince(root: string, moment: number): (file: string) => boolean {
  const known = new Map<string, boolean>();
  const isCalm = (folder: string): boolean => {
    const stats = known.has(folder) ? undefined : statOf(join(root, folder));
    if (stats !== undefined) known.set(folder, stats.isDirectory() && settledBefore(stats, moment));
    return known.get(folder) === true;
  };
  return (file) => isCalm('.') && lineage(dirname(file)).every(isCalm);
}

/** Reads the file through the guard, to see that it has every line that ripgrep printed for it. */
export async function holdsThese(
  workspace: WorkspaceGuard,
  { file, lines }: FileMatches,
  encoding: string | undefined,
  signal: AbortSignal,
): Promise<boolean> {
  // Only the ASCII is compared, since what stands for a bad byte or a NUL differs.
  const ascii = (text: string): string => text.replace(/[^ -~]+/g, '');
  const expected = lines.flatMap(({ text, isCut }) => (isCut ? text.split(GAP) : text)).map(ascii);
  const overlap = expected.reduce((most, { length }) => Math.max(most, length), 1);
  try {
    return await withFile(await workspace.resolve(file, 'read'), async (handle) => {
      let [seen, next] = ['', 0];
      let decoder: InstanceType<typeof TextDecoder> | undefined;
      for await (const chunk of handle.createReadStream({ autoClose: false, signal })) {
        decoder ??= new TextDecoder(getBOMEncoding(chunk) ?? encoding);
        seen = seen.slice(-overlap) + ascii(decoder.decode(chunk, { stream: true }));
        while (next < expected.length && seen.includes(expected[next] ?? '')) next++;
        if (next === expected.length) return true;
      }
      return false;
    });
  } catch (error) {
    if (error instanceof ToolError) return false;
    throw error;
  }
}

/** Long enough for a file system's clock to move on. */
const SETTLE_MS = 25;

/** A binary file has no lines to check, so one in a folder that has just changed is searched once more. */
export async function matchedInPlace(
  root: string,
  files: readonly string[],
  isCalm: (file: string) => boolean,
  search: (files: string[]) => Promise<Set<string>>,
): Promise<string[]> {
  const unsure = files.filter((file) => !isCalm(file));
  if (unsure.length === 0) return [...files];
  await sleep(SETTLE_MS);
  const isCalmNow = calmSince(root, Date.now());
  const isPlain = (file: string): boolean => statOf(join(root, file))?.isFile() === true;
  return [...files.filter(isCalm), ...[...(await search(unsure.filter(isPlain)))].filter(isCalmNow)];
}
