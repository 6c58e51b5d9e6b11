import { once } from 'node:events';
import { createServer, get } from 'node:http';
import { expect, test } from 'vitest';
import { portOf } from '../../bench/support/port.ts';
import { untilGone } from '../../src/http/envelope.ts';
import { later } from '../support/cleanup.ts';

test('work for a client is aborted whether it left before that work began or after', async () => {
  const server = createServer().listen(0, '127.0.0.1');
  later(() => server.close());
  await once(server, 'listening');
  const request = get(`http://127.0.0.1:${portOf(server)}`).on('error', () => {});
  const [, raw] = await once(server, 'request');
  const early = untilGone({ raw });
  expect(early.aborted).toBe(false);
  request.destroy();
  await once(raw, 'close');
  expect([early.aborted, untilGone({ raw }).aborted]).toEqual([true, true]);
});
