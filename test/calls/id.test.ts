import { validate, version } from 'uuid';
import { expect, onTestFinished, test, vi } from 'vitest';
import { callIds } from '../../src/calls/store/id.ts';

test('ids are UUIDv7s in order, through a full millisecond and a clock that goes back', () => {
  const now = vi.spyOn(Date, 'now').mockReturnValue(0x019b00000000);
  onTestFinished(() => now.mockRestore());
  const next = callIds();
  const ids = Array.from({ length: 5000 }, next);
  now.mockReturnValue(0x019a00000000);
  ids.push(next());
  expect(ids[0]).toMatch(/^019b0000-0000-7/);
  expect(ids.every((id) => validate(id) && version(id) === 7)).toBe(true);
  expect(ids).toEqual([...new Set(ids)].sort());
});
