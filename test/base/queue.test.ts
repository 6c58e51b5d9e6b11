import { expect, test } from 'vitest';
import { Queues } from '../../src/base/timing/queue.ts';

const settled = () => new Promise(setImmediate);

test('work waits for the earlier work of its key alone, also when that fails', async () => {
  const queues = new Queues<string>();
  const running = new Map<string, { resolve: (value: string) => void; reject: (error: Error) => void }>();
  const add = (key: string, name: string) =>
    queues.add(key, () => new Promise<string>((resolve, reject) => running.set(name, { resolve, reject })));

  const [first, second] = [add('a', 'first'), add('a', 'second'), add('b', 'other')];
  await settled();
  expect([...running.keys()]).toEqual(['first', 'other']);

  running.get('first')?.reject(new Error('it failed'));
  await expect(first).rejects.toThrow('it failed');
  await settled();
  // The first has ended, and must not have taken the key's place in line with it.
  void add('a', 'third');
  await settled();
  expect([...running.keys()]).toEqual(['first', 'other', 'second']);

  let isIdle = false;
  const idle = queues.idle().then(() => (isIdle = true));
  running.get('second')?.resolve('done');
  running.get('other')?.resolve('');
  expect(await second).toBe('done');
  await settled();
  expect(isIdle).toBe(false);
  running.get('third')?.resolve('');
  await idle;
});
