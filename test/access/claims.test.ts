import { exportJWK, generateKeyPair, SignJWT } from 'jose';
import { expect, test } from 'vitest';
import { valuesOf } from '../../src/access/claims.ts';
import { client } from '../support/api.ts';
import { startServer } from '../support/server.ts';
import { service } from '../support/services.ts';

const ELSEWHERE = { _claim_sources: { src1: { endpoint: 'https://directory.example.com/users/1/groups' } } };

test('a token whose groups were left out for their size cannot pass a rule that denies a group', async () => {
  const { publicKey, privateKey } = await generateKeyPair('ES256');
  const keys = [await exportJWK(publicKey)];
  const { url: jwks } = await service(() => ({ body: { keys } }));
  const server = await startServer({
    config: {
      auth: { jwt: { jwks, issuer: 'https://id.example.com', audience: 'toolbooth' } },
      policy: { rules: [{ name: 'outsiders', when: '"contractors" in principal.groups', decision: 'deny' }] },
    },
  });
  const callWith = async (claims: object) => {
    const usual = { iss: 'https://id.example.com', aud: 'toolbooth', sub: 'user-1', roles: ['agent'] };
    const token = new SignJWT({ ...usual, ...claims }).setProtectedHeader({ alg: 'ES256' }).setExpirationTime('1h');
    const call = { name: 'calculate', arguments: { expression: '1' } };
    return client(server.url, await token.sign(privateKey)).post('/execute', call);
  };
  expect((await callWith({})).body.success).toBe(true);
  expect((await callWith({ groups: ['contractors'] })).body.error_code).toBe('policy_denied');
  for (const claims of [{ _claim_names: { groups: 'src1' }, ...ELSEWHERE }, { hasgroups: true }]) {
    const { status, body } = await callWith(claims);
    expect([status, body.detail]).toEqual([401, expect.stringContaining('"groups" claim was left out')]);
  }
});

test.for([
  ['roles', { _claim_names: { roles: 'src1' }, _claim_sources: { src1: { JWT: 'a.b.c' } } }],
  ['groups', { groups: ['some'], _claim_names: { groups: 'src1' }, ...ELSEWHERE }],
  ['realm.groups', { _claim_names: { realm: 'src1' }, ...ELSEWHERE }],
  ['https://example.com/groups', { _claim_names: { 'https://example.com/groups': 'src1' }, ...ELSEWHERE }],
  ['roles', { hasgroups: 'true' }],
] as const)('the claim %s is not taken as whole in %j', ([name, payload]) => {
  expect(() => valuesOf(payload, name, true)).toThrow(`"${name}" claim was left out`);
});

test.for([7, true, { staff: {} }, [7], ['staff', { name: 'contractors' }], '["a","b"]', 'a,b'].map((each) => [each]))(
  'the groups %j are not read as none, or as one',
  ([groups]) => {
    expect(() => valuesOf({ groups }, 'groups', true)).toThrow('array of strings');
  },
);

test('a dotted name that meets something other than an object is refused', () => {
  expect(() => valuesOf({ realm: '{"groups":["a"]}' }, 'realm.groups', true)).toThrow('array of strings');
});

test.for([
  ['groups', {}, []],
  ['groups', { groups: null }, []],
  ['groups', { groups: 'Domain Users' }, ['Domain Users']],
  ['groups', { groups: 'CN=Staff,DC=example' }, ['CN=Staff,DC=example']],
  ['groups', { groups: ['a'], _claim_names: { address: 'src1' }, hasgroups: false }, ['a']],
  ['teams', { teams: ['a'], hasgroups: true }, ['a']],
  ['realm.groups', { realm: {} }, []],
  ['scope', { scope: 'read  write' }, ['read', 'write']],
] as const)('the claim %s of %j is read', ([name, payload, values]) => {
  expect(valuesOf(payload, name, true)).toEqual(values);
});
