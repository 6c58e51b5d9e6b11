import { getEventListeners } from 'node:events';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Shares } from '../../src/base/timing/shares.ts';

const settled = () => new Promise(setImmediate);

/** Work that holds its place until the test ends it. */
function sharing(places: number) {
  const shares = new Shares(places);
  const running: { principal: string; end: () => void }[] = [];
  function ask(principal: string, signal = new AbortController().signal) {
    return shares.use(principal, signal, () => new Promise<void>((end) => running.push({ principal, end })));
  }
  return {
    running,
    ask,
    holders: () => running.map(({ principal }) => principal).join(''),
    askAll: (principals: string) => (principals.split('').forEach((principal) => void ask(principal)), settled()),
    end: (at: number) => (running.splice(at, 1)[0].end(), settled()),
  };
}

test('newcomers start at once, however much two others have asked for', async () => {
  const { askAll, holders, end } = sharing(8);
  await askAll('a'.repeat(200));
  expect(holders()).toBe('aaaaaa');
  await askAll('b'.repeat(200));
  expect(holders()).toBe('aaaaaab');
  for (let turn = 0; turn < 20; turn++) await end(0);
  await askAll('cd');
  expect(holders().split('').sort().join('')).toBe('aaabbbcd');
});

test('a single place goes round the principals in turn', async () => {
  const { askAll, holders, end } = sharing(1);
  await askAll('aaaabbcc');
  let order = '';
  for (; holders() !== ''; await end(0)) order += holders();
  expect(order).toBe('aabcabca');
});

test('work that is cancelled while it waits never starts, and work that fails frees its place', async () => {
  const [shares, stop, kept] = [new Shares(1), new AbortController(), new AbortController().signal];
  const started: string[] = [];
  const first = shares.use('a', kept, () => settled().then(() => Promise.reject(new Error('broken'))));
  const second = shares.use('a', stop.signal, async () => started.push('second'));
  const third = shares.use('a', kept, async () => started.push('third'));
  stop.abort(new Error('cancelled'));
  await expect(second).rejects.toThrow('cancelled');
  await expect(first).rejects.toThrow('broken');
  await third;
  await expect(shares.use('a', stop.signal, async () => started.push('late'))).rejects.toThrow('cancelled');
  expect([started, getEventListeners(kept, 'abort')]).toEqual([['third'], []]);
});

test('in any order of arrivals, endings and cancellations, the limit holds and all work ends', async () => {
  const step = fc.tuple(fc.constantFrom('a', 'a', 'b', 'c', 'd', 'end', 'cancel'), fc.nat());
  await fc.assert(
    fc.asyncProperty(fc.integer({ min: 1, max: 8 }), fc.array(step, { size: 'medium' }), async (places, steps) => {
      const { ask, running, end } = sharing(places);
      const stops: AbortController[] = [];
      let open = 0;
      for (const [what, which] of steps) {
        if (what === 'cancel') stops[which % stops.length]?.abort();
        else if (what !== 'end') {
          stops.push(new AbortController());
          open++;
          void Promise.allSettled([ask(what, stops.at(-1).signal)]).then(() => open--);
        } else if (running.length > 0) await end(which % running.length);
        await settled();
        expect(running.length).toBeLessThanOrEqual(places);
      }
      while (running.length > 0) await end(0);
      expect(open).toBe(0);
    }),
    { numRuns: 50 },
  );
});
