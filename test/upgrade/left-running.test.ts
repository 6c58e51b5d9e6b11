import { expect, test } from 'vitest';
import { startServer } from '../support/server.ts';
import { tool } from '../support/tools.ts';

// The columns that each write of 0.1.0 sets, with values that its own schema takes.
const NEW_CALL = (columns: string, values: string) => `
  INSERT INTO calls (id, tool_name, principal, attributes, risk, arguments, size, ${columns})
  VALUES (gen_random_uuid(), 'pay', 'bot', '{}', 'safe', '{}', 4, ${values})`;

const WRITES: Record<string, [sql: string, refusal: RegExp]> = {
  'start a call': [
    NEW_CALL('status, token, lease_expires_at', `'running', gen_random_uuid(), now() + interval '30 seconds'`),
    /is_workflow/,
  ],
  'refuse a call': [
    NEW_CALL('status, error_code, outcome, finished_at', `'denied', 'policy_denied', '{}', now()`),
    /is_workflow/,
  ],
  'hold a call': [
    NEW_CALL('status, approval_status, revision, tally, votes_cast', `'pending', 'pending', 1, '{}', 0`),
    /"revision".* does not exist/,
  ],
  vote: [`UPDATE calls SET tally = '{}', votes_cast = votes_cast + 1, status = 'queued'`, /does not exist/],
  'claim a call': [
    `UPDATE calls SET status = 'running', token = gen_random_uuid(), lease_expires_at = now(), exact_arguments = NULL`,
    /"exact_arguments".* does not exist/,
  ],
  'end a call': [
    `UPDATE calls SET status = 'cancelled', finished_at = now(), pending_digest = NULL, flow = NULL`,
    /"flow".* does not exist/,
  ],
  'place events': [
    'INSERT INTO audit_positions (position, event_id) VALUES (1, 1)',
    /"audit_positions" does not exist/,
  ],
  "take a sink's cursor": ['UPDATE audit_cursors SET token = gen_random_uuid()', /"token".* does not exist/],
};

test('a replica of 0.1.0 that is left running can change no call, and a held one is still there to run', async () => {
  const { db, bot, lead } = await startServer({ tools: [tool('pay', { risk: 'dangerous', run: () => 'paid' })] });
  const { id } = await bot.call('pay', {});

  for (const [what, [sql, refusal]] of Object.entries(WRITES))
    await expect(db.query(sql), what).rejects.toThrow(refusal);

  expect(await db.query('SELECT id, status FROM calls')).toEqual([{ id, status: 'pending' }]);
  expect(await lead.approve(id)).toMatchObject({ status: 'succeeded', data: 'paid' });
});
