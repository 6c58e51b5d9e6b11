import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { challengeOf } from '../access/sign-in/halves.ts';
import { within } from '../base/timing/within.ts';
import { createClient } from '../client/client.ts';
import { transportOf } from '../client/transport.ts';
import type { SignInOffer } from '../contract/access.ts';
import { messageOf } from '../contract/errors.ts';
import { explainSignInFault, SIGN_IN_PREFIX } from '../contract/sign-in.ts';
import { child } from '../base/values.ts';
import { type ConnectFlags, connect } from './connect.ts';
import { CommandError } from './exit.ts';
import { forgetSignIn, savedSignIn, saveSignIn } from './saved-sign-ins.ts';
import { Output } from './terminal/output.ts';

export interface LoginFlags extends ConnectFlags {
  browser: boolean;
  listen?: number;
}

const WAIT_SECONDS = 600;
const OPENERS: Record<string, string[]> = { darwin: ['open'], win32: ['rundll32', 'url.dll,FileProtocolHandler'] };

/** Listens on loopback for the browser, which brings the server's half of the secret, or a fault. */
async function listenFor(
  challenge: string,
  port = 0,
): Promise<{ port: number; answer: Promise<URLSearchParams | undefined> }> {
  const server = createServer();
  const arrived = new Promise<URLSearchParams>((resolve) => {
    server.on('request', (request, response) => {
      const query = new URLSearchParams(request.url?.split('?')[1]);
      if (query.get('challenge') !== challenge) return void response.writeHead(404).end();
      const fault = query.get('fault');
      response.writeHead(200, { 'content-type': 'text/plain; charset=utf-8', 'x-content-type-options': 'nosniff' });
      response.end(fault === null ? 'You are signed in. Go back to your terminal.' : explainSignInFault(fault), () =>
        resolve(query),
      );
    });
  });
  await once(server.listen(port, '127.0.0.1'), 'listening').catch((error: unknown) => {
    throw new CommandError(
      'usage',
      `Cannot listen for the browser: ${messageOf(error)}. Choose another port with --listen.`,
    );
  });
  const answer = within(WAIT_SECONDS, arrived).finally(() => server.close().closeAllConnections());
  return { port: Number(child(server.address(), 'port')), answer };
}

/** The address has been printed too, so it does not matter if this fails. */
function openBrowser(address: string): void {
  const [program = 'xdg-open', ...first] = OPENERS[process.platform] ?? [];
  spawn(program, [...first, address], { stdio: 'ignore', detached: true })
    .on('error', () => {})
    .unref();
}

function endOnServer(url: string, secret: string): Promise<unknown> {
  return transportOf({ url, key: secret, retries: 1 }).send({ method: 'POST', path: '/auth/sign-out' });
}

export async function login(flags: LoginFlags): Promise<void> {
  const [out, { url }] = [new Output(flags), await connect(flags, 'admin', '')];
  const offer = await transportOf({ url, retries: 1 }).send<SignInOffer>({ method: 'GET', path: '/auth' });
  // The address is given to another program, which would also open a file or run a handler.
  if (!offer.console || !/^https?:\/\/[!-~]+$/.test(offer.console))
    throw new CommandError('server', `Nobody can sign in at ${url}, because its auth.oidc is not set. Use a key.`);
  const half = randomBytes(32).toString('base64url');
  const challenge = challengeOf(half);
  const { port, answer } = await listenFor(challenge, flags.listen);
  const address = `${offer.console}#terminal=${port}.${challenge}`;
  // Never wrapped, so that it can be copied.
  process.stderr.write(`To sign in, open this address in a browser on this computer:\n${address}\n`);
  if (flags.browser) openBrowser(address);

  const query = await answer;
  const code = query?.get('code');
  if (!code)
    throw new CommandError(
      'failed',
      query ? explainSignInFault(query.get('fault') ?? '') : 'Nobody signed in within ten minutes.',
    );
  const [secret, earlier] = [SIGN_IN_PREFIX + half + code, savedSignIn(url)];
  const me = await createClient({ url, key: secret }).me();
  saveSignIn(url, secret);
  if (earlier !== undefined) await endOnServer(url, earlier).catch(() => {});
  out.show(me, () => [[`Signed in to ${url} as ${me.name} (${[...me.roles, ...me.groups].join(', ')}).`]]);
  if (flags.server && !out.isJson) out.tell([`Commands use this sign-in when --server or TOOLBOOTH_URL is ${url}.`]);
}

export async function logout(flags: ConnectFlags): Promise<void> {
  const { url } = await connect(flags, 'admin', '');
  const secret = savedSignIn(url);
  // It is forgotten only once the server has ended it, or says that it takes no sign-ins. Until then, this can be tried again.
  if (secret !== undefined)
    await endOnServer(url, secret).catch((error: unknown) =>
      child(error, 'status') === 404 ? undefined : Promise.reject(error),
    );
  forgetSignIn(url);
  new Output(flags).show({ ended: secret !== undefined }, () => [
    [secret ? `Signed out of ${url}.` : `You were not signed in to ${url}.`],
  ]);
}
