import { expect, test } from 'vitest';
import { placeCommittedEvents } from '../../src/audit/placing.ts';
import { startServer } from '../support/server.ts';

test('placing covers what was committed before it, and ends though more keeps arriving', async () => {
  const { app, db } = await startServer();
  await app.sealer.stop();
  async function commit(actor: string, times: number) {
    for (let at = 0; at < times; at++)
      await db.query(`INSERT INTO audit_events (event_type, actor) VALUES ('signed_in', $1)`, [actor]);
  }
  await commit('before', 250);
  let statements = 0;
  const busy = {
    async query(text: string, values: unknown[]) {
      expect(++statements).toBeLessThan(5);
      const rows = await db.query(text, values);
      await commit('meanwhile', 100);
      return rows;
    },
  };
  await placeCommittedEvents(busy);
  expect(await db.query(`SELECT FROM audit_between(0, 10000) WHERE actor = 'before'`)).toHaveLength(250);
});
