import { standardKeys } from '../access/key-files.ts';
import { type Client, createClient } from '../client/client.ts';
import type { Flags } from '../config/overrides.ts';
import type { Config } from '../config/schema.ts';
import { RequestError } from '../contract/errors.ts';
import { SIGN_IN_PREFIX } from '../contract/sign-in.ts';
import { CommandError } from './exit.ts';
import { findAnnounced, findLocal, neighbours } from './local.ts';
import { savedSignIn } from './saved-sign-ins.ts';
import type { JsonFlag } from './terminal/output.ts';

export interface ConnectFlags extends Flags, JsonFlag {
  server?: string | undefined;
  key?: string | undefined;
}

/** Which of the local keys to use. A call is made as an agent, so that the admin may then decide it. */
export type Side = 'agent' | 'admin';

export interface ServerConnection {
  url: string;
  client: Client;
  /** This client is for long-running commands, which should outlast a restart of the server. */
  patient: Client;
}

/** A second or so, and about five minutes. */
const [FEW_RETRIES, MANY_RETRIES] = [2, 50];

const NEEDS_KEY =
  'needs a key for this. Give --key, or set TOOLBOOTH_KEY. To decide or manage with company sign-in, run "toolbooth login".\n' +
  'A server that you name with --server or TOOLBOOTH_URL is never sent the keys that are saved on this machine.';

export class NoServer extends CommandError {
  readonly config: Config;

  constructor(config: Config) {
    const lines = [
      `No server is running with the data directory ${config.data_dir}.`,
      'Start one in another terminal with "toolbooth serve", or name one with --server URL and --key KEY.',
      ...neighbours(config).map(
        ({ url, workspace }) =>
          `The one at ${url} works in ${workspace}. To use it, go there or set TOOLBOOTH_WORKSPACE.`,
      ),
    ];
    super('server', lines.join('\n'));
    this.config = config;
  }
}

/** `given` replaces the key of the flags and the environment. If it is empty, none is stated. */
export async function connect(
  flags: ConnectFlags,
  side: Side,
  given = flags.key || process.env.TOOLBOOTH_KEY,
): Promise<ServerConnection> {
  const server = flags.server || process.env.TOOLBOOTH_URL;
  const stated = given?.trim();
  if (stated && !/^[!-~]+$/.test(stated))
    throw new CommandError('usage', 'A key is made of visible ASCII characters. Check --key and TOOLBOOTH_KEY.');
  if (server) {
    const url = addressOf(server, '--server');
    return open(url, stated || signInFor(url, side));
  }

  const config = (await import('./settings.ts')).configToFind(flags);
  const { url } = (await findLocal(config, Boolean(stated))) ?? {};
  if (url === undefined) throw new NoServer(config);
  const isOurs = (): boolean => findAnnounced(config)?.url === url;
  if (stated || !isOurs()) return open(url, stated);

  const keys = standardKeys(process.env, config.data_dir);
  const keyOf = (role: Side): string | undefined => keys.find((each) => each.role === role)?.key;
  const key =
    signInFor(url, side) ??
    keyOf(side) ??
    (side === 'agent' && (await isInLocalMode(url)) ? undefined : keyOf('admin'));
  // Asked before each request, because anyone may take the port once that server has stopped.
  return open(url, key, (...request) =>
    isOurs() ? fetch(...request) : Promise.reject(new TypeError('the server has stopped')),
  );
}

/** A sign-in can decide requests, so it never makes an agent's calls. */
const signInFor = (url: string, side: Side): string | undefined => (side === 'admin' ? savedSignIn(url) : undefined);

export function addressOf(text: string, flag: string): string {
  if (URL.canParse(text) && /^https?:\/\/[^/@]+(?:\/|$)/i.test(text)) return text.replace(/\/+$/, '');
  throw new CommandError('usage', `${flag} must start with http:// or https://, and hold no password.`);
}

function open(url: string, key: string | undefined, send: typeof fetch = fetch): ServerConnection {
  const checked: typeof fetch = async (...request) => {
    const response = await send(...request);
    // The server's own words speak of headers, and a person here has flags.
    if (response.status === 401 && !key) throw new RequestError('unauthorized', `${url} ${NEEDS_KEY}`);
    if (response.status === 401 && key?.startsWith(SIGN_IN_PREFIX))
      throw new RequestError(
        'unauthorized',
        `Your sign-in at ${url} no longer works. Run "toolbooth login", or "toolbooth logout" to forget it.`,
      );
    if (!response.headers.get('content-type')?.startsWith('text/html')) return response;
    throw new CommandError('server', `${url} gave a web page with status ${response.status}. Is Toolbooth there?`);
  };
  const client = (retries: number): Client => createClient({ url, key, retries, fetch: checked });
  return { url, client: client(FEW_RETRIES), patient: client(MANY_RETRIES) };
}

async function isInLocalMode(url: string): Promise<boolean> {
  try {
    await open(url, undefined).client.me();
    return true;
  } catch (error) {
    if (error instanceof RequestError && error.status === 401) return false;
    throw error;
  }
}
