import { expect, test } from 'vitest';
import { Backlog } from '../../src/calls/backlog.ts';

test('results past the bound are not copied until earlier ones are stored, and hear of an outage meanwhile', async () => {
  const backlog = new Backlog(10);
  const [made, told] = [[], []];
  const shares = [0, 1, 2, 3].map((at) => backlog.share(() => told.push(at)));
  const adding = shares.map((share, at) =>
    share.add(
      () => made.push(at),
      () => 6,
    ),
  );
  await adding[1];
  expect(made).toEqual([0, 1]);
  backlog.databaseIsAway();
  expect(told).toEqual([2, 3]);
  shares[0].release();
  await adding[2];
  expect(made).toEqual([0, 1, 2]);
  shares[1].release();
  await adding[3];
  expect(made).toEqual([0, 1, 2, 3]);
});
