import { exportJWK, generateKeyPair, SignJWT, UnsecuredJWT } from 'jose';
import { expect, test } from 'vitest';
import { client, keySettings } from '../support/api.ts';
import { deskKeys, startDesk, vote } from '../support/desk.ts';
import { startServer } from '../support/server.ts';
import { service } from '../support/services.ts';
import { needsPostgres } from '../support/storage.ts';

test('a created key has its own rights, is shown once, and takes its held calls with it when revoked', async () => {
  const desk = await startDesk({ config: { calls: { orphan_seconds: 0.2 } } });
  const { status, body: made } = await desk.root.post('/keys', {
    name: 'intern',
    preset: 'paranoid',
    tools: ['calculate'],
  });
  const intern = client(desk.url, made.key);
  expect([status, made.roles, (await intern.get('/tools')).body.count]).toEqual([201, ['agent'], 3]);
  const held = await intern.call('calculate', { expression: '1' });
  const { key, ...listed } = made;
  await expect.poll(async () => (await desk.root.get('/keys')).body.keys[0].last_used_at).not.toBeNull();
  expect((await desk.root.get('/keys')).body).toEqual({
    keys: [{ ...listed, last_used_at: expect.any(String) }],
    configured: deskKeys.map(({ name }) => expect.objectContaining({ name })),
    next: null,
  });

  const revoked = (await desk.root.delete(`/keys/${made.id}`)).body;
  expect([(await intern.get('/tools')).status, (await desk.root.delete(`/keys/${made.id}`)).body]).toEqual([
    401,
    revoked,
  ]);
  expect((await desk.root.get('/keys?active=false')).body.keys).toEqual([revoked]);
  expect(await desk.root.outcome(held.id)).toMatchObject({ error_code: 'policy_denied' });
  const { events } = (await desk.auditor.get('/audit?actor=root')).body;
  expect(events).toMatchObject([{ event_type: 'key_created', principal: 'intern' }, { event_type: 'key_revoked' }]);
  expect(JSON.stringify([events, await desk.db.query('SELECT * FROM keys')])).not.toContain(key);

  const refusals = [
    desk.lead.post('/keys', { name: 'x' }),
    desk.root.post('/keys', { name: 'anonymous' }),
    desk.root.post('/keys', { name: 'x', tools: ['!refnud'] }),
    desk.root.delete('/keys/7'),
  ];
  expect((await Promise.all(refusals)).map((answer) => answer.status)).toEqual([403, 422, 422, 404]);
});

test('local mode ends for good once an agent key has been created', async () => {
  const config = { auth: { keys: keySettings.filter(({ name }) => name === 'root') } };
  const server = await startServer({ config });
  expect((await server.nobody.get('/tools')).status).toBe(200);
  await server.root.delete(`/keys/${(await server.root.post('/keys', { name: 'first-agent' })).body.id}`);
  await server.stop();
  expect((await (await startServer({ config, site: server.site })).nobody.get('/tools')).status).toBe(401);
});

test('a key works on another replica at once, and a replica with an old snapshot reads again before it lets a call in', async (context) => {
  needsPostgres(context);
  const one = await startDesk();
  const other = await startDesk({ site: one.site });
  const { access } = other.app.replica;
  // As if its polls and hints were all lost.
  await access.stop();
  const made = (await one.root.post('/keys', { name: 'brief' })).body;
  const brief = client(other.url, made.key);
  expect((await brief.get('/tools')).status).toBe(200);
  await one.root.delete(`/keys/${made.id}`);
  await expect.poll(() => access.isStale).toBe(true);
  expect((await brief.get('/tools')).status).toBe(401);
  await one.root.post('/pauses', {});
  await expect.poll(() => access.isStale).toBe(true);
  expect((await other.refund(1)).error_code).toBe('paused');
});

async function identityProvider(settings = {}) {
  const { publicKey, privateKey } = await generateKeyPair('ES256');
  const state = { isUp: true };
  const keys = [{ ...(await exportJWK(publicKey)), kid: 'one' }];
  const { url } = await service(() => (state.isUp ? { body: { keys } } : { status: 502 }));
  const desk = await startDesk({
    config: {
      auth: {
        keys: deskKeys,
        jwt: { jwks: url, issuer: 'https://id.example.com', audience: 'toolbooth', ...settings },
      },
    },
  });
  const usual = {
    iss: 'https://id.example.com',
    aud: 'toolbooth',
    sub: 'user-1',
    exp: Date.now() / 1000 + 600,
    roles: ['agent'],
  };
  const as = async (claims = {}, key = privateKey, alg = 'ES256') =>
    client(desk.url, await new SignJWT({ ...usual, ...claims }).setProtectedHeader({ alg, kid: 'one' }).sign(key));
  return { desk, as, usual, state };
}

test("a token's claims give its name, roles and groups", async () => {
  const { desk, as } = await identityProvider({
    name_claim: 'email',
    roles_claim: 'realm.roles',
    groups_claim: 'https://example.com/groups',
    roles: { agent: ['bots'], approver: ['staff'] },
  });
  const agent = await as({ email: 'agent@example.com', realm: { roles: ['bots', 'admin'] } });
  const { id } = await agent.call('refund', { order: 'a', amount: 1000 });
  expect((await agent.get('/keys')).status).toBe(403);
  await vote(
    await as({ email: 'staff@example.com', realm: { roles: ['staff'] }, 'https://example.com/groups': ['finance'] }),
    id,
  );
  await desk.first.approve(id);
  expect(await agent.outcome(id)).toMatchObject({ success: true, principal: 'agent@example.com' });
});

test('a token that is forged, stale, foreign or nameless is refused, and an outage of its keys is a 503', async () => {
  const { desk, as, usual, state } = await identityProvider();
  state.isUp = false;
  expect((await (await as()).get('/tools')).body.code).toBe('identity_unavailable');
  state.isUp = true;
  const bad = [
    await as({}, (await generateKeyPair('ES256')).privateKey),
    await as({}, Buffer.alloc(32), 'HS256'),
    client(desk.url, new UnsecuredJWT(usual).encode()),
    client(desk.url, 'a.b.c'),
    ...(await Promise.all(
      [
        { exp: 1 },
        { exp: undefined },
        { aud: 'other' },
        { iss: 'other' },
        { sub: undefined },
        { sub: 'anonymous' },
        { sub: 'a\0' },
      ].map((claims) => as(claims)),
    )),
  ];
  for (const [at, each] of bad.entries()) expect((await each.get('/tools')).status, `token ${at}`).toBe(401);
  expect([(await (await as({ roles: [] })).get('/tools')).status, (await (await as()).get('/tools')).status]).toEqual([
    403, 200,
  ]);
});

test('a selector that could backtrack is refused for a key and for a pause', async () => {
  const { root } = await startServer();
  const [costly, plain] = ['(?|?)+x', '{calculate,read_*}'];
  const answers = [
    await root.post('/keys', { name: 'intern', tools: [plain, costly] }),
    await root.post('/pauses', { tool_name: costly }),
    await root.post('/keys', { name: 'intern', tools: [plain] }),
  ];
  expect(answers.map(({ status }) => status)).toEqual([422, 422, 201]);
  expect(answers[0].body.detail).toContain('tools[1]: a selector may have only');
});
