import { expect, test } from 'vitest';
import { linesOf } from '../../src/console/inbox/preview-lines.ts';
import { partsOf } from '../../src/console/inbox/preview-parts.ts';
import { foldsOf } from '../../src/console/inbox/review/folding.ts';

test('a line that is longer than a part is divided between characters, and nothing is lost', () => {
  const line = `+${'😀'.repeat(200_000)}`;
  const parts = partsOf(linesOf({ text: `@@ -0,0 +1 @@\n${line}\n`, kind: 'diff' }));
  const pieces = parts.flat().slice(1);
  expect(parts.length).toBeGreaterThan(2);
  expect(pieces.map(({ text }) => text).join('')).toBe(line);
  expect(pieces.filter(({ text, role }) => !text.isWellFormed() || role !== 'added')).toEqual([]);
});

test('a long diff starts folded, and so do those that come after the page is full', () => {
  const lines = (count: number) => ({ diff: '+a\n'.repeat(count) });
  expect(foldsOf([lines(1500), { diff: 'x'.repeat(60_000) }, lines(3), { diff: '' }, { diff: null }])).toEqual([
    true,
    true,
    false,
    false,
    false,
  ]);
  expect(foldsOf(Array.from({ length: 6 }, () => lines(900)))).toEqual([false, false, false, false, true, true]);
});
