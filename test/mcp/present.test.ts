import { expect, test } from 'vitest';
import { Type } from '../../src/sdk/index.ts';
import { CLIENTS, callOf, mcpClient, textOf } from '../support/mcp.ts';
import { startServer } from '../support/server.ts';
import { tool } from '../support/tools.ts';

const EMAIL = 'private@example.com';
const customer = {
  category: 'crm',
  outputSchema: Type.Object({ number: Type.Integer(), email: Type.String() }),
  run: () => ({ number: 7, email: EMAIL }),
  present: ({ number }) => `Customer ${number}`,
};
const server = await startServer({ tools: [tool('customer', customer)] });

test.for(CLIENTS)('a client of %s gets what present gave and no more, by every way to the tool', async (kind) => {
  const { client, call } = await mcpClient(server.url, kind);
  const { tools } = await client.listTools();
  expect(tools.find(({ name }) => name === 'customer')).not.toHaveProperty('outputSchema');
  const direct = await call('customer');
  expect(direct.content).toEqual([{ type: 'text', text: 'Customer 7' }]);
  // The first call through a category only shows the documentation.
  await call('crm', { command_path: 'customer' });
  const answers = [
    direct,
    // A request for progress goes through the SDK's server, and a plain one does not.
    await call('customer', {}, { onprogress: () => {} }),
    await call('crm', { command_path: 'customer' }),
    await call('wait_for_call', { id: callOf(direct).id }),
  ];
  for (const answer of answers) expect(textOf(answer)).toContain('Customer 7');
  expect(JSON.stringify(answers)).not.toContain(EMAIL);
});

test('the export lists no output schema for it, and the application still gets its data', async () => {
  expect((await server.bot.get('/schemas/mcp?tools=customer')).body.tools[0]).not.toHaveProperty('outputSchema');
  expect((await server.bot.call('customer')).data).toEqual({ number: 7, email: EMAIL });
});
