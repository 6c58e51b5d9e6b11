import { randomUUID } from 'node:crypto';
import { expect, test } from 'vitest';
import { DatabaseUnavailable } from '../../src/db/database.ts';
import { GroupCommit } from '../../src/db/group-commit.ts';
import { storeEnding, success } from '../../src/calls/ending.ts';
import { startAndFinishCalls } from '../../src/calls/store/create.ts';
import { readSubmission } from '../../src/calls/submission.ts';
import { startServer } from '../support/server.ts';
import { needsPostgres } from '../support/storage.ts';

function recording(refuse: (items: number[]) => Error | false = () => false) {
  const batches: number[][] = [];
  const commits = new GroupCommit(async (items: number[]) => {
    batches.push(items);
    const error = refuse(items);
    if (error) throw error;
    return items.map((item) => -item);
  });
  const writeAll = (items: number[], size = 1) => Promise.allSettled(items.map((item) => commits.write(item, size)));
  return { batches, writeAll };
}

test('a row that is refused fails alone', async () => {
  const { writeAll } = recording((items) => items.includes(3) && new Error('refused'));
  expect((await writeAll([1, 2, 3, 4, 5])).map((result) => result.value)).toEqual([-1, -2, undefined, -4, -5]);
});

test('a batch that met an outage is not sent again, since it may have committed', async () => {
  const { batches, writeAll } = recording(() => new DatabaseUnavailable(undefined, true));
  expect((await writeAll([1, 2])).map(({ status }) => status)).toEqual(['rejected', 'rejected']);
  expect(batches).toEqual([[1, 2]]);
});

test('batches are capped in size, and an item above the cap goes alone', async () => {
  const { batches, writeAll } = recording();
  await writeAll([1, 2, 3], 2 * 1024 * 1024);
  await writeAll([4, 5], 9 * 1024 * 1024);
  expect(batches).toEqual([[1, 2], [3], [4], [5]]);
});

test('requests that write twice settle into three groups, and each is answered only after its second write', async () => {
  const batches: string[][] = [];
  const isSecond = (item: string) => item.startsWith('second');
  const commits = new GroupCommit(async (items: string[]) => (batches.push(items), items), isSecond);
  async function client(n: number) {
    // One client is out of step with the crowd.
    if (n === 0) await commits.write('second alone', 1);
    for (let round = 0; round < 20; round++)
      for (const item of [`first ${n} ${round}`, `second ${n} ${round}`])
        expect([await commits.write(item, 1), batches.some((batch) => batch.includes(item))]).toEqual([item, true]);
  }
  await Promise.all(Array.from({ length: 90 }, (_, n) => client(n)));

  const sizes = batches.map((batch) => [batch.filter((item) => !isSecond(item)).length, batch.filter(isSecond).length]);
  for (const size of sizes.slice(10, 40).flat()) expect(Math.abs(size - 30)).toBeLessThanOrEqual(1);
  expect(new Set(batches.flat()).size).toBe(batches.flat().length);
});

test('a hundred calls that arrive together share two commits', async () => {
  const { app, db } = await startServer();
  const caller = app.replica.runtimes.current.keyring.vouchedFor('bot');
  const submission = readSubmission({ name: 'calculate', arguments: { expression: '1' } }, {}, app.replica.limits);
  await Promise.all(Array.from({ length: 100 }, () => app.pipeline.execute(caller, submission)));
  const written = await db.query(
    'SELECT count(*) AS events, count(DISTINCT xmin::text) AS commits FROM audit_events WHERE call_id IS NOT NULL',
  );
  expect(written).toEqual([{ events: 400, commits: 2 }]);
});

const token = randomUUID();
const common = { tool_name: 'a', principal: 'bot', attributes: '{}', arguments: '{}', request_metadata: '{}' };
const start = (key: string, charges?: object[]) => ({
  call: { ...common, id: randomUUID(), idempotency_key: key, token, lease_seconds: 60, decision: '{}' },
  charges,
});
const finish = ({ call }) => ({ ...storeEnding(success('Done.'), undefined), id: call.id, token });
const WAITING = `SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid'`;

test("a batch that waits for another replica's finish holds no finish of its own, so the two cannot deadlock", async (context) => {
  needsPostgres(context);
  const { db } = await startServer();
  const [theirs, ours] = [start('theirs'), start('ours')];
  await startAndFinishCalls(db, [theirs, ours]);

  const { batch } = await db.transaction(async (other) => {
    await startAndFinishCalls(other, [finish(theirs)]);
    const batch = startAndFinishCalls(db.batches, [finish(ours), start('theirs')]);
    await expect.poll(() => db.query(WAITING)).toHaveLength(1);
    await other.query('SELECT FROM calls WHERE id = $1 FOR UPDATE NOWAIT', [ours.call.id]);
    return { batch };
  });
  expect(await batch).toEqual([expect.any(Date), undefined]);
});

test("a batch that waits for a call holds no budget's account, which that call's ending may need", async (context) => {
  needsPostgres(context);
  const { db } = await startServer();
  const charges = [{ budget: { id: 'budget day', max: '9', per_seconds: 600 }, per: 'c', cost: '1' }];
  const first = start('first', charges);
  await startAndFinishCalls(db, [first]);

  const { batch } = await db.transaction(async (other) => {
    await other.query('SELECT FROM calls WHERE id = $1 FOR UPDATE', [first.call.id]);
    const batch = startAndFinishCalls(db.batches, [start('second', charges), finish(first)]);
    await expect.poll(() => db.query(WAITING)).toHaveLength(1);
    expect(await other.query('SELECT FROM budget_accounts FOR UPDATE NOWAIT')).toHaveLength(1);
    return { batch };
  });
  expect(await batch).toEqual([expect.any(Date), expect.any(Date)]);
});
