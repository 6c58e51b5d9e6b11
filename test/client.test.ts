import { beforeAll, expect, test } from 'vitest';
import { createClient, RequestError } from '../src/client/index.ts';
import { KEYS } from './support/api.ts';
import { startServer, type TestServer } from './support/server.ts';
import { gatedTool, tool } from './support/tools.ts';

const slow = gatedTool('slow');
let server: TestServer;
beforeAll(async () => {
  const whoAsks = tool('who', { run: (_args, { sessionId, attributes }) => ({ sessionId, attributes }) });
  server = await startServer({ tools: [slow.definition, whoAsks, tool('asks', { risk: 'caution' })] });
});

const as = (key: string, rest = {}) => createClient({ url: `${server.url}/`, key, ...rest });

/** Delivers the first request, and loses its answer once `moment` has come. */
function losingFirstAnswer(moment?: Promise<unknown>) {
  const sent = [];
  async function send(address, init) {
    const answer = fetch(address, init);
    if (sent.push(init.method) > 1) return answer;
    await (moment ?? answer);
    throw new TypeError('fetch failed');
  }
  return { sent, fetch: send };
}

test('a call whose answer is lost while it runs is sent again, runs once, and is waited for', async () => {
  const link = losingFirstAnswer(slow.started);
  const outcome = as(KEYS.bot, { fetch: link.fetch }).execute({ name: 'slow' });
  await expect.poll(() => link.sent.slice(0, 3)).toEqual(['POST', 'POST', 'GET']);
  slow.open();
  expect([(await outcome).output, slow.runs.length]).toEqual(['through', 1]);
});

test('a vote whose answer is lost is not sent again, and a refusal has its code and the call', async () => {
  const [{ id }, link] = [await as(KEYS.bot).execute({ name: 'asks' }), losingFirstAnswer()];
  expect((await as(KEYS.lead).approvals({ limit: 5 })).approvals).toMatchObject([{ id }]);
  await expect(as(KEYS.lead, { fetch: link.fetch }).approve(id)).rejects.toThrow('fetch failed');
  const refusal = await as(KEYS.lead)
    .deny(id)
    .catch((error) => error);
  expect([link.sent, refusal instanceof RequestError]).toEqual([['POST'], true]);
  expect(refusal).toMatchObject({ code: 'already_decided', status: 409, extensions: { call: { id } } });
});

test('a turn waits for its approval, and a signal ends a wait but not its call', async () => {
  const agent = as(KEYS.bot);
  const { id, calls } = await agent.turn(
    { role: 'assistant', tool_calls: [{ id: 'c', function: { name: 'asks', arguments: '{}' } }] },
    { wait: 0.01 },
  );
  await expect(agent.getTurn(id, { wait: Infinity, signal: AbortSignal.timeout(20) })).rejects.toThrow(/abort/i);
  const waiting = agent.getTurn(id, { wait: Infinity });
  await as(KEYS.lead).approve(calls[0].id);
  expect((await waiting).messages).toEqual([{ role: 'tool', tool_call_id: 'c', content: 'done' }]);
});

test('sessions and attributes arrive whole in any script, and an id cannot become another path', async () => {
  const agent = createClient({ url: server.url, key: async () => KEYS.bot });
  const framing = { sessionId: '会話-1', attributes: { name: 'Zoë 😀' } };
  expect((await agent.execute({ name: 'who' }, framing)).data).toEqual(framing);
  for (const id of ['../tools', '', '.', '..'])
    await expect(agent.getCall(id)).rejects.toMatchObject({ code: 'not_found' });
  expect((await agent.schemas('anthropic', { tools: ['who', 'asks'] })).tools.map(({ name }) => name)).toEqual([
    'asks',
    'who',
  ]);
  expect((await agent.cancel((await agent.execute({ name: 'asks' })).id)).status).toBe('cancelled');
});

test('a server that is shutting down is asked again, as often as it may be', async () => {
  const leaving = await startServer();
  await leaving.app.pipeline.close(0);
  let requests = 0;
  const counting = (address, init) => ++requests && fetch(address, init);
  const client = createClient({ url: leaving.url, key: KEYS.bot, retries: 1, fetch: counting });
  await expect(client.execute({ name: 'calculate' })).rejects.toMatchObject({ code: 'shutting_down' });
  expect(requests).toBe(2);
});
