import { expect, test } from 'vitest';
import { Backlog } from '../../src/calls/run/backlog.ts';
import { isSmall } from '../../src/calls/run/result.ts';
import { Slots } from '../../src/calls/slots.ts';

test('large results past the bound wait until earlier ones are stored, and hear of an outage meanwhile', async () => {
  const backlog = new Backlog(1_000_000);
  const [passed, told] = [[], []];
  const sizes = [600_000, 600_000, 600_000, 600_000, 10];
  const shares = sizes.map((_, at) => backlog.share(() => told.push(at)));
  const adding = shares.map(async (share, at) =>
    passed.push(
      await share.add(
        () => at,
        () => sizes[at],
        () => sizes[at] < 100,
      ),
    ),
  );
  await adding[4];
  expect(passed).toEqual([0, 1, 4]);
  backlog.databaseIsAway();
  expect(told).toEqual([2, 3]);
  shares[0].release();
  await adding[2];
  expect(passed).toEqual([0, 1, 4, 2]);
  shares[1].release();
  await adding[3];
  expect(passed).toEqual([0, 1, 4, 2, 3]);
});

test('a result is told to be large from its start alone', () => {
  let read = 0;
  const row = { toJSON: () => `${read++}`.padEnd(1000) };
  expect(isSmall({ rows: Array.from({ length: 8000 }, () => row) })).toBe(false);
  expect(read).toBeLessThan(100);
  const long = 'x'.repeat(100_000);
  const large = [long, { [long]: 1 }, new Map([['a', long]]), new Set([long]), Buffer.from(long)];
  expect(large.map(isSmall)).toEqual(large.map(() => false));
  const cycle = [];
  cycle.push(cycle);
  const small = [undefined, 1n, { text: 'x'.repeat(60_000) }, cycle];
  expect(small.map(isSmall)).toEqual(small.map(() => true));
});

test('two principals that flood the server leave slots for the others', () => {
  const slots = new Slots({ concurrency: 16, queue_size: 0 });
  const taken = (principal) => Array.from({ length: 16 }, () => slots.takeIfFree(principal)).filter(Boolean).length;
  expect(['first', 'second', 'third', 'fourth', 'fifth'].map(taken)).toEqual([12, 2, 1, 1, 0]);
});

test('a slot that comes free lets in every waiting call that then fits', async () => {
  const slots = new Slots({ concurrency: 8, queue_size: 8, queue_bytes: 1, queue_seconds: 60 });
  const held = 'x x x x x z p'.split(' ').map((principal) => slots.takeIfFree(principal));
  const waiting = ['x', 'p'].map((principal) => slots.take(principal, () => 0));
  held.at(-1)();
  expect(slots.load).toEqual({ running: 8, waiting: 0 });
  await Promise.all(waiting);
});
