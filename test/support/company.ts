import { generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import { createServer, request as forward, type RequestListener } from 'node:http';
import { text } from 'node:stream/consumers';
import Provider from 'oidc-provider';
import { overlay } from '../../src/config/overlay.ts';
import { client, clients } from './api.ts';
import { later } from './cleanup.ts';
import { startDesk } from './desk.ts';
import { postgresUrl } from './storage.ts';

export const OIDC_CLIENT = { client_id: 'toolbooth', client_secret: 'secret-of-the-client-Zq81' };

const signingKey = generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({ format: 'jwk' });

async function listening(listener: RequestListener) {
  const server = createServer(listener);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  later(() => server.close().closeAllConnections());
  return server.address().port;
}

/** One address in front of several replicas, which get its requests in turn. `served` has which one got each path. */
async function balancer() {
  const [targets, served, answered] = [[], [], []];
  const port = await listening((incoming, response) => {
    const { url: path, method, headers } = incoming;
    // Each step of a sign-in goes to another replica than the step before, whatever else the page asks for meanwhile.
    const isStep = (each: string) => each.startsWith('/auth/');
    const target = served.filter((each) => isStep(each.path) === isStep(path)).length % targets.length;
    served.push({ path, target });
    const outgoing = forward(targets[target] + path, { method, headers }, (answer) => {
      answered.push({ path, status: answer.statusCode, hasCookie: headers.cookie !== undefined });
      answer.pipe(response.writeHead(answer.statusCode, answer.headers));
    });
    incoming.pipe(outgoing.on('error', () => response.destroy()));
    response.on('close', () => outgoing.destroy());
  });
  return { url: `http://127.0.0.1:${port}`, targets, served, answered };
}

/**
 * A real OpenID Connect provider, on another site than the server. Its login page takes any name in `accounts`. It takes each
 * refresh token once, registers MCP clients, and gives them JWTs for the resource that they name.
 */
export async function identityProvider(appUrl: string, { refreshes = true } = {}) {
  const accounts: Record<string, object> = {
    'dev-1': { roles: ['agent'], groups: ['developers'], email: 'dev-1@example.com', email_verified: true },
    'dev-2': { roles: ['agent'], groups: ['developers'] },
    manager: { roles: ['agent', 'approver', 'auditor'], groups: ['finance'] },
    chief: { roles: ['admin'], groups: [] },
    visitor: { roles: ['guest'], groups: [] },
  };
  /** `answers` replaces what it says at a path, with the status, headers and body that another provider would send. */
  const state = { isDown: false, refreshed: 0, answers: {} };
  const port = await listening((request, response) => {
    const other = state.answers[request.url];
    if (state.isDown) response.writeHead(503).end('Down for maintenance');
    else if (other) response.writeHead(other.status, other.headers).end(other.body);
    else if (request.url.startsWith('/interaction/'))
      interact(request, response).catch((error) => response.writeHead(500).end(String(error)));
    else void answer(request, response);
  });
  const issuer = `http://localhost:${port}`;
  const lifetimes = ['AccessToken', 'IdToken', 'RefreshToken', 'Interaction', 'Session', 'Grant'].map((name) => [
    name,
    3600,
  ]);
  const provider = new Provider(issuer, {
    clients: [
      {
        ...OIDC_CLIENT,
        redirect_uris: [`${appUrl}/auth/callback`],
        grant_types: ['authorization_code', 'refresh_token'],
      },
    ],
    jwks: { keys: [signingKey] },
    cookies: { keys: ['key-of-the-cookies'] },
    ttl: Object.fromEntries(lifetimes),
    claims: { profile: ['roles', 'groups'], email: ['email', 'email_verified'] },
    scopes: ['openid', 'offline_access', 'tools'],
    pkce: { required: () => true },
    issueRefreshToken: () => refreshes,
    rotateRefreshToken: true,
    findAccount: (_ctx, sub) => accounts[sub] && { accountId: sub, claims: () => ({ sub, ...accounts[sub] }) },
    extraTokenClaims: (_ctx, token) => accounts[token.accountId],
    features: {
      devInteractions: { enabled: false },
      registration: { enabled: true },
      resourceIndicators: {
        getResourceServerInfo: (_ctx, audience) => ({ scope: 'tools', audience, accessTokenFormat: 'jwt' }),
      },
    },
  });
  const answer = provider.callback();
  provider.on('grant.success', (ctx) => ctx.oidc.params.grant_type === 'refresh_token' && state.refreshed++);

  async function interact(request, response) {
    const { params, prompt, session } = await provider.interactionDetails(request, response);
    if (request.method === 'GET' && prompt.name === 'login') {
      const page =
        '<title>Company</title><form method="post"><label>Account <input name="account"></label><button>Log in</button></form>';
      return response.writeHead(200, { 'content-type': 'text/html' }).end(page);
    }
    const accountId = new URLSearchParams(await text(request)).get('account') ?? session.accountId;
    if (!accounts[accountId]) return provider.interactionFinished(request, response, { error: 'access_denied' });
    const grant = new provider.Grant({ accountId, clientId: params.client_id });
    grant.addOIDCScope(params.scope);
    if (params.resource) grant.addResourceScope(params.resource, params.scope);
    return provider.interactionFinished(request, response, {
      login: { accountId },
      consent: { grantId: await grant.save() },
    });
  }
  return { issuer, accounts, state };
}

/** Goes through the provider's login page with no browser, and gives the address that it sends the person back to. */
export async function logIn(start: string, account: string) {
  const jar = new Map<string, string>();
  for (let [address, body] = [start, undefined]; ; ) {
    const cookie = [...jar.values()].join('; ');
    const response = await fetch(address, {
      method: body ? 'POST' : 'GET',
      body,
      headers: { cookie },
      redirect: 'manual',
    });
    const page = await response.text();
    if (response.status >= 400) throw new Error(`The provider answered ${response.status}: ${page}`);
    for (const line of response.headers.getSetCookie()) jar.set(line.split('=')[0], line.split(';')[0]);
    body = response.status === 200 ? new URLSearchParams({ account }) : undefined;
    address = new URL(response.headers.get('location') ?? address, address).href;
    if (new URL(address).origin !== new URL(start).origin) return address;
  }
}

const cookiesOf = (response: Response) => response.headers.getSetCookie().map((line) => line.split(';')[0]);

/** The refund desk with company sign-in and tokens, on two replicas where the database allows that. */
export async function startCompany({ config = {}, refreshes = true, replicas = postgresUrl ? 2 : 1, tools = [] } = {}) {
  const front = await balancer();
  const provider = await identityProvider(front.url, { refreshes });
  const { issuer } = provider;
  const auth = {
    oidc: { issuer, ...OIDC_CLIENT },
    jwt: { issuer, jwks: `${issuer}/jwks`, audience: 'toolbooth', scopes: ['tools'] },
  };
  const settings = overlay({ server: { public_url: front.url }, auth }, config);
  const desks = [await startDesk({ config: settings, tools })];
  while (desks.length < replicas) desks.push(await startDesk({ config: settings, tools, site: desks[0].site }));
  front.targets.push(...desks.map(({ url }) => url));

  /** The first half of a sign-in: the callback's address, and the cookie of the attempt. */
  async function attempt(account: string, body = {}) {
    const headers = { origin: front.url, 'content-type': 'application/json' };
    const started = await fetch(`${front.url}/auth/sign-in`, { method: 'POST', headers, body: JSON.stringify(body) });
    return { cookie: cookiesOf(started)[0], callback: await logIn((await started.json()).url, account) };
  }
  async function comeBack({ callback, cookie }: { callback: string; cookie: string }) {
    const response = await fetch(callback, { headers: { cookie }, redirect: 'manual' });
    const secret = cookiesOf(response)
      .find((each) => each.startsWith('toolbooth_sign_in='))
      ?.split('=')[1];
    return { location: response.headers.get('location'), secret };
  }
  /** A client that acts as this person. */
  async function signIn(account: string) {
    const { secret, location } = await comeBack(await attempt(account));
    if (!secret) throw new Error(`The sign-in led to ${location}`);
    return { ...client(front.url, secret), secret };
  }
  const [first] = desks;
  const eventsOf = async (type: string) => (await first.auditor.get(`/audit?event_type=${type}`)).body.events;
  /** As if the provider had last been asked about everyone this long ago. */
  const age = (seconds: number) =>
    first.db.query(
      `UPDATE sign_ins SET checked_at = now() - $1::float8 * interval '1 second', next_try_at = now() - interval '1 second'`,
      [seconds],
    );
  /** Every replica takes in what has changed, as it would within a second. */
  const settle = () => Promise.all(desks.map(({ app }) => app.replica.access.refresh()));
  const runs = () => desks.flatMap((desk) => desk.runs);
  return {
    ...clients(front.url),
    ...provider,
    front,
    desks,
    db: first.db,
    attempt,
    comeBack,
    signIn,
    eventsOf,
    age,
    settle,
    runs,
  };
}

export const OWNER_RULE = { name: 'mine', tools: ['refund'], decision: 'ask', approvers: ['@owner'] };
