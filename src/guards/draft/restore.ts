import { chmodSync, constants, copyFileSync, mkdirSync, symlinkSync } from 'node:fs';
import { quote } from '../../base/text/cut.ts';
import { ToolError } from '../../sdk/tool-error.ts';
import type { RawPath } from '../process/scan.ts';
import { lineage } from '../workspace/paths.ts';
import { type Entry, isMerged, type Layer, type Layers, parentOf, removeAll, textOf, withRightTo } from './layers.ts';

/**
 * Makes the draft show the real workspace at one path again. Nothing may be running in it, and the overlay must forget its
 * names afterwards.
 */
export async function restore(layers: Layers, path: RawPath): Promise<void> {
  const { real, upper, view } = layers;
  const above = lineage(path).slice(0, -1);
  const blocker = above.find((step) => /^(?:file|link|special)$/.test(upper.entry(step)?.type ?? ''));
  if (blocker !== undefined)
    throw new ToolError(`The draft has replaced the folder ${quote(textOf(blocker))}. Discard that instead.`);
  const isReal = above.every((step) => real.entry(step)?.type === 'folder');
  const entry = isReal ? real.entry(path) : undefined;
  const showsThrough = above.every((step) => !upper.entry(step) || isMerged(layers, step));
  // If the draft has removed a folder above it, and still hides the rest of that, it gets a copy.
  const needsCopy = entry !== undefined && !showsThrough;
  for (const step of needsCopy ? above : []) {
    if (view.entry(step)) continue;
    await withRightTo(view, parentOf(step), async () => mkdirSync(view.locate(step), 0o700));
    chmodSync(view.locate(step), real.entry(step)?.mode ?? 0o700);
  }
  await withRightTo(upper, parentOf(path), async () => {
    await removeAll(upper.locate(path));
    if (needsCopy) copy(real, upper, path, entry);
  });
}

function copy(from: Layer, to: Layer, path: RawPath, entry: Entry | undefined): void {
  if (entry?.type === 'link') symlinkSync(from.target(path), to.locate(path));
  if (entry?.type === 'file') copyFileSync(from.locate(path), to.locate(path), constants.COPYFILE_FICLONE);
  if (entry?.type !== 'folder') return;
  mkdirSync(to.locate(path), 0o700);
  for (const inner of from.children(path)) copy(from, to, inner, from.entry(inner));
  chmodSync(to.locate(path), entry.mode);
}
