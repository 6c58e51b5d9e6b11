import { useMemo } from 'react';
import type { Approval } from '../../../contract/approval.ts';
import type { JsonObject } from '../../../contract/fields.ts';
import { argumentsWithout, isInside } from '../../../contract/review.ts';
import { keep, readKept, useKept } from '../../data/kept.ts';

export const NO_PATHS: ReadonlySet<string> = new Set();

export interface LeftOut {
  /** The paths that this person has unticked in a request. */
  of: (id: string) => ReadonlySet<string>;
  /** Leaving out a folder leaves out what is in it, so its files are unticked with it, and ticking one puts it back. */
  toggle: (approval: Approval, path: string) => void;
}

const KEPT = 'left out';
type ByRequest = Record<string, string[]>;

function toggle({ id, preview }: Approval, path: string): void {
  const all = (preview?.draft?.files ?? []).map((file) => file.path);
  const family = [path, ...all.filter((each) => isInside(each, path))];
  const last = readKept<ByRequest>(KEPT);
  const paths = new Set(last?.[id]);
  if (paths.has(path))
    for (const each of [...family, ...all.filter((other) => isInside(path, other))]) paths.delete(each);
  else for (const each of family) paths.add(each);
  keep(KEPT, { ...last, [id]: [...paths] });
}

/** The choice lasts while another request or page is open, and holds when several are decided together. */
export function useLeftOut(): LeftOut {
  const [byRequest] = useKept<ByRequest>(KEPT);
  return useMemo(() => {
    const sets = new Map(Object.entries(byRequest ?? {}).map(([id, paths]) => [id, new Set(paths)]));
    return { of: (id) => sets.get(id) ?? NO_PATHS, toggle };
  }, [byRequest]);
}

/** The unticked paths that the request still has. Someone else's edit may have taken some out already. */
export function pathsLeftOut({ preview }: Approval, unticked: ReadonlySet<string>): string[] {
  return (preview?.draft?.files ?? []).map(({ path }) => path).filter((path) => unticked.has(path));
}

/** The arguments that leave the unticked files out, or undefined if there are none. */
export function editFor(approval: Approval, unticked: ReadonlySet<string>): JsonObject | undefined {
  const paths = pathsLeftOut(approval, unticked);
  return paths.length > 0 ? argumentsWithout(approval, paths) : undefined;
}
