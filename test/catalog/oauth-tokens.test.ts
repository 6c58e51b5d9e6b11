import { afterEach, expect, test, vi } from 'vitest';
import { freePort } from '../../bench/support/port.ts';
import { Tokens } from '../../src/catalog/sources/upstream/oauth.ts';
import { CLIENT, tokenEndpoint } from '../support/oauth.ts';
import { service } from '../support/services.ts';
import { signal } from '../support/tools.ts';

afterEach(() => void vi.useRealTimers());
const tokensAt = (url: string) => new Tokens({ token_url: url, ...CLIENT, scopes: [] });
const failure = (cause: string) => ({ name: 'ToolError', outcome: 'failed', message: expect.stringContaining(cause) });

test('callers at the same time share one request, which names the scopes', async () => {
  const { oauth, issued, requests } = await tokenEndpoint();
  const tokens = new Tokens({ ...oauth, scopes: ['orders:read', 'refunds'] });
  const headers = await Promise.all([tokens.header(), tokens.header(), tokens.header()]);
  expect(new Set(headers)).toEqual(new Set([`Bearer ${issued[0]}`]));
  expect(requests.map(({ raw }) => raw)).toEqual(['grant_type=client_credentials&scope=orders%3Aread+refunds']);
});

test.for([
  [3600, 3540],
  ['3600', 3540],
  [20, 10],
] as const)('a token that lasts %j seconds is replaced after %i', async ([life, kept]) => {
  vi.useFakeTimers({ toFake: ['Date'] });
  const { oauth, issued } = await tokenEndpoint({ expires_in: life });
  const [tokens, start] = [new Tokens(oauth), Date.now()];
  const first = await tokens.header();
  vi.setSystemTime(start + kept * 1000 - 1);
  expect(await tokens.header()).toBe(first);
  vi.setSystemTime(start + kept * 1000);
  expect(await tokens.header()).toBe(`Bearer ${issued[1]}`);
});

test('a token with no stated life is kept until it is refused, and a late refusal spares its successor', async () => {
  const { oauth, issued } = await tokenEndpoint({});
  const tokens = new Tokens(oauth);
  const first = await tokens.header();
  expect(await tokens.header()).toBe(first);
  tokens.refused(first);
  await tokens.header();
  tokens.refused(first);
  expect([await tokens.header(), issued.length]).toEqual([`Bearer ${issued[1]}`, 2]);
});

test("the endpoint's error is told, without the secret that it repeats", async () => {
  const { oauth } = await tokenEndpoint();
  await expect(new Tokens({ ...oauth, scopes: ['admin'] }).header()).rejects.toMatchObject(
    failure('answered 400: invalid_scope: admin is not granted\nNothing ran.'),
  );
  await expect(new Tokens({ ...oauth, client_secret: 'Zq81-not-the-secret-77x' }).header()).rejects.toMatchObject(
    failure('answered 401: invalid_client: [redacted] is not the secret, in Basic [redacted]\n'),
  );
});

test('a failure is not remembered', async () => {
  const { oauth, state, issued } = await tokenEndpoint();
  const tokens = new Tokens(oauth);
  state.isDown = true;
  await expect(tokens.header()).rejects.toMatchObject(failure('answered 503'));
  state.isDown = false;
  expect(await tokens.header()).toBe(`Bearer ${issued[0]}`);
});

test.for([
  ['a page', '<html>Sign in</html>', 'not JSON with a usable access_token'],
  ['a token with a line break', { access_token: 'a\r\nb' }, 'not JSON with a usable access_token'],
  ['another type of token', { access_token: 'abc', token_type: 'DPoP' }, 'only Bearer is supported'],
  ['an error with status 200', { error: 'invalid_client' }, 'answered 200: invalid_client'],
  ['a flood', 'x'.repeat(300_000), 'more than 262144 bytes'],
] as const)('%s is refused', async ([, body, cause]) => {
  const { url } = await service(() => ({ body }));
  await expect(tokensAt(url).header()).rejects.toMatchObject(failure(cause));
});

test('a redirect is not followed, and an endpoint that is not there is said not to be', async () => {
  const elsewhere = await tokenEndpoint();
  const { url } = await service(() => ({ status: 307, headers: { location: elsewhere.oauth.token_url } }));
  await expect(tokensAt(url).header()).rejects.toMatchObject(failure('a redirect (307)'));
  expect(elsewhere.requests).toEqual([]);
  await expect(tokensAt(`http://127.0.0.1:${await freePort()}`).header()).rejects.toMatchObject(
    failure('ECONNREFUSED'),
  );
});

test('a caller that gives up does not end the request for the others', async () => {
  const answer = signal();
  const { url, requests } = await service(() => answer.fired.then(() => ({ body: { access_token: 'Jx82kQ0pLm' } })));
  const [tokens, impatient] = [tokensAt(url), new AbortController()];
  const [first, second] = [tokens.header(impatient.signal), tokens.header()];
  impatient.abort();
  await expect(first).rejects.toMatchObject(failure('Nothing ran.'));
  answer.fire();
  expect([await second, requests.length]).toEqual(['Bearer Jx82kQ0pLm', 1]);
});
