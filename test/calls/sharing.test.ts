import { expect, test } from 'vitest';
import { Backlog } from '../../src/calls/backlog.ts';
import { Slots } from '../../src/calls/slots.ts';

test('large results past the bound wait until earlier ones are stored, and hear of an outage meanwhile', async () => {
  const backlog = new Backlog(1_000_000);
  const [passed, told] = [[], []];
  const sizes = [600_000, 600_000, 600_000, 600_000, 10];
  const shares = sizes.map((_, at) => backlog.share(() => told.push(at)));
  const adding = shares.map((share, at) =>
    share
      .add(
        () => at,
        () => sizes[at],
      )
      .then((made) => passed.push(made)),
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
