// A shop's back office, with Toolbooth inside it: node server.mjs
import { appendFile } from 'node:fs/promises';
import Fastify from 'fastify';
import { createToolbooth, RequestError } from 'toolbooth';
import { creditLimits, issueCredit } from './credit.mjs';

const USERS = new Map([
  ['trainee', { preset: 'balanced' }],
  ['clerk', { preset: 'trusting' }],
  ['manager', { roles: ['approver'] }],
]);
const balances = new Map();

const booth = await createToolbooth({
  config: { database: 'memory', tools: [issueCredit.name] },
  tools: [issueCredit],
  dependencies: { balances },
  authenticate: (request) => request.user,
  approvalProviders: [creditLimits],
  auditSinks: [
    {
      name: 'journal',
      write: (events) => appendFile('journal.jsonl', events.map((event) => `${JSON.stringify(event)}\n`).join('')),
    },
  ],
});

const server = Fastify();
server.decorateRequest('user', null);
// This believes a header, so that it is easy to try. Your own login goes in its place.
server.addHook('onRequest', async (request, reply) => {
  const name = request.headers['x-user'];
  if (!USERS.has(name)) return reply.code(401).send({ error: 'Say who you are in X-User.' });
  request.user = { name, ...USERS.get(name) };
});
server.setErrorHandler((error, _request, reply) =>
  error instanceof RequestError ? reply.code(error.status).send({ error: error.message }) : reply.send(error),
);

// With a model, this would give its reply to `booth.turn`, under the same principal.
server.post('/credits', ({ body, user }) =>
  booth.execute({ name: issueCredit.name, arguments: body }, { principal: user, wait: 2 }),
);
server.get('/balances', async () => Object.fromEntries(balances));
await server.register(booth.plugin, { prefix: '/booth' });

for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => server.close().then(() => booth.close()));
console.log(`The shop is listening on ${await server.listen({ port: Number(process.env.PORT ?? 8082) })}`);
