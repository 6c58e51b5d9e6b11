import { expect, test } from 'vitest';
import { CALLS_OF_A_LANE, LANES_AT_ONCE, readQueue } from '../../src/calls/store/parked.ts';
import { readSubmission } from '../../src/calls/submission.ts';
import { startServer } from '../support/server.ts';
import { tool } from '../support/tools.ts';

test('the queue is read a bounded part at a time, and a paused crowd in it holds up no other call', async () => {
  const ran: number[] = [];
  const run = ({ n }) => ran.push(n);
  const inputSchema = { type: 'object', properties: { n: { type: 'integer' } } };
  const tools = ['crowded', 'other'].map((name) => tool(name, { risk: 'dangerous', inputSchema, run }));
  // With so long a poll, only the claimer's own wake-ups can take it past the first part.
  const { app, db, root } = await startServer({ tools, config: { calls: { poll_seconds: 60 } } });
  const { keyring } = app.replica.runtimes.current;
  async function queue(principal: string, name: string, n: number) {
    const submission = readSubmission({ name, arguments: { n } }, {}, app.replica.limits);
    const { id } = await app.pipeline.execute(keyring.vouchedFor({ name: principal }), submission);
    return { id, approve: () => app.decisions.approve(keyring.vouchedFor('lead'), id, {}) };
  }
  const [deep, wide] = [3 * CALLS_OF_A_LANE, LANES_AT_ONCE + 20];
  const held = await Promise.all(
    Array.from({ length: deep + wide }, (_, n) => queue(n < deep ? 'a' : `b${n}`, 'crowded', n)),
  );
  const { body: pause } = await root.post('/pauses', { tool_name: 'crowded' });
  await Promise.all(held.map(({ approve }) => approve()));
  expect((await readQueue(db, '')).flat()).toHaveLength(CALLS_OF_A_LANE + LANES_AT_ONCE - 1);

  const other = await queue('z', 'other', -1);
  await other.approve();
  await expect.poll(() => ran).toEqual([-1]);
  await root.delete(`/pauses/${pause.id}`);
  await expect.poll(() => ran.length, { timeout: 50_000 }).toBe(deep + wide + 1);
  expect(new Set(ran).size).toBe(ran.length);
});
