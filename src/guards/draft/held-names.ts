import { readlinkSync } from 'node:fs';
import { type RawPath, toRaw } from '../process/scan.ts';
import { type Group, pidsIn, read } from '../process/usage.ts';
import { lineage, statOf } from '../workspace/paths.ts';
import { childrenIfAny, isMerged, type Layer, type Layers } from './layers.ts';

/**
 * The overlay cannot forget a name that a process is using. This finds one that the group uses and that has been replaced in
 * the real workspace, so that the draft still shows the old file or folder there.
 */
export function outdatedNameIn(group: Group, layers: Layers): RawPath | undefined {
  const { real, upper, view } = layers;
  const top = `${toRaw(real.root)}/`;
  const held = namesUsedBy(group).flatMap((path) => (path.startsWith(top) ? lineage(path.slice(top.length)) : []));
  const differs = (path: RawPath): boolean => identityOf(view, path) !== identityOf(real, path);
  const isOutdated = (path: RawPath): boolean => {
    const own = upper.entry(path);
    if (own === undefined) return view.entry(path) !== undefined && differs(path);
    if (own.type !== 'folder' || real.entry(path)?.type !== 'folder' || !isMerged(layers, path)) return false;
    // The draft has a folder of its own here, so only what shows through it can tell.
    const witness = childrenIfAny(real, path).find((inner) => !upper.entry(inner));
    return witness !== undefined && !/(?:^|\/)\.git$/.test(witness) && differs(witness);
  };
  // The user's own git replaces its files all the time, and those are never applied.
  return [...new Set(held)].filter((path) => !/(?:^|\/)\.git\//.test(path)).find(isOutdated);
}

/** The overlay may give an entry another device and number than its own. */
function identityOf(layer: Layer, path: RawPath): string | undefined {
  const stats = statOf(layer.locate(path));
  return (
    stats && [stats.birthtimeMs, stats.nlink === 0, ...(stats.isDirectory() ? [] : [stats.size, stats.mtimeMs])].join()
  );
}

/** Working directories, open and mapped files, and the mount points of the sandbox's covers. */
function namesUsedBy({ members }: Group): RawPath[] {
  const links = members.flatMap((member) => [
    `${member}/cwd`,
    ...pidsIn(`${member}/fd`).map((each) => `${member}/fd/${each}`),
  ]);
  const mapped = members.flatMap((member) => read(`${member}/maps`).match(/(?<= )\/.*/g) ?? []);
  const mounts = read(`${members[0]}/mountinfo`)
    .split('\n')
    .map((line) => line.split(' ')[4] ?? '')
    .map((path) =>
      path.replace(/\\(\d{3})/g, (_escape, code: string) => String.fromCharCode(Number.parseInt(code, 8))),
    );
  return [...new Set([...links.flatMap(targetOf), ...mapped, ...mounts])];
}

function targetOf(link: string): RawPath[] {
  try {
    return [readlinkSync(link, 'latin1')];
  } catch {
    return [];
  }
}
