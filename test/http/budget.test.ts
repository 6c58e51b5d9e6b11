import { setMaxListeners } from 'node:events';
import { expect, test } from 'vitest';
import { MemoryBudget, type Claim, weigh } from '../../src/http/budget.ts';

const MIB = 1024 * 1024;
const stays = () => new AbortController().signal;
const claimOf = (holder: string | undefined): Claim => ({ holder, bytes: 0 });

/** Takes claims of one size until there is no room for another. */
function fill(budget: MemoryBudget, holder: string | undefined, bytes: number, isOwed = false) {
  const claims: Claim[] = [];
  for (let claim = claimOf(holder); budget.take(claim, bytes, isOwed); claim = claimOf(holder)) claims.push(claim);
  return claims;
}

test('each principal gets half of what the others leave, and a stranger a quarter of that', () => {
  const budget = new MemoryBudget(256 * MIB);
  expect(['a', 'b', 'c', 'd', 'e', 'f'].map((name) => fill(budget, name, 8 * MIB).length)).toEqual([16, 8, 4, 2, 1, 0]);
  expect(budget.take(claimOf('f'), 4096)).toBe(true);
  expect(fill(new MemoryBudget(256 * MIB), undefined, 8 * MIB)).toHaveLength(4);
});

test("a principal's uploads leave room for its answers, those for its small calls, and all of them for others", () => {
  const budget = new MemoryBudget(256 * MIB);
  const counts = [
    fill(budget, 'a', 8 * MIB),
    fill(budget, 'a', MIB),
    fill(budget, 'a', 8 * MIB, true),
    fill(budget, 'a', 4096),
  ];
  expect(counts.map(({ length }) => length > 0)).toEqual([true, true, true, true]);
  expect(counts.flat().reduce((sum, { bytes }) => sum + bytes, 0)).toBeLessThanOrEqual(0.8 * 256 * MIB);
  expect(budget.take(claimOf('b'), 16 * MIB)).toBe(true);
});

test('something larger than the budget gets in alone, and does not shut the others out', () => {
  const budget = new MemoryBudget(256 * MIB);
  expect(fill(budget, 'a', 300 * MIB)).toHaveLength(1);
  expect(budget.take(claimOf('b'), 8 * MIB)).toBe(true);
});

test('room goes to those who wait in order, but not to one that has gone, and a full line refuses at once', async () => {
  const budget = new MemoryBudget(64 * MIB);
  const [first] = fill(budget, 'a', 8 * MIB);
  const leaving = new AbortController();
  setMaxListeners(0, leaving.signal);
  const claims = Array.from({ length: 256 }, () => claimOf('a'));
  const waits = claims.map((claim, at) => budget.takeOrRefuse(claim, 8 * MIB, at === 1 ? stays : () => leaving.signal));
  await expect(budget.takeOrRefuse(claimOf('a'), 8 * MIB, stays)).rejects.toMatchObject({ code: 'overloaded' });
  leaving.abort();
  budget.set(first, 0);
  const admitted = (await Promise.allSettled(waits)).flatMap(({ status }, at) => (status === 'fulfilled' ? at : []));
  expect(admitted).toEqual([1]);
  expect(claims.map(({ bytes }) => bytes).filter(Boolean)).toEqual([8 * MIB]);
});

test('JSON is weighed by what it takes when parsed', () => {
  expect(weigh({ text: 'x'.repeat(MIB) }) / MIB).toBeCloseTo(1);
  const empties = Array.from({ length: 1000 }, () => ({}));
  expect(weigh(empties)).toBeGreaterThan(20 * JSON.stringify(empties).length);
});
