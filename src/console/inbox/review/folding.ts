import type { FileChange } from '../../../contract/preview.ts';

/** The most that starts open, for one file and for a whole review. */
const FILE = { lines: 1000, characters: 50_000 };
const REVIEW = { lines: 4000, characters: 200_000 };

/** Says for each file whether its diff starts folded, which keeps the page quick however large the draft is. */
export function foldsOf(files: readonly FileChange[]): boolean[] {
  const left = { ...REVIEW };
  return files.map(({ diff }) => {
    if (!diff) return false;
    if (diff.length > Math.min(FILE.characters, left.characters)) return true;
    const lines = diff.split('\n').length;
    if (lines > Math.min(FILE.lines, left.lines)) return true;
    left.lines -= lines;
    left.characters -= diff.length;
    return false;
  });
}
