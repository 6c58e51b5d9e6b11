// Reads a URL as libpq does. pg's own reader differs on TLS, on `+` and `#`, on several hosts and on the environment.
import { existsSync } from 'node:fs';
import { homedir, userInfo } from 'node:os';
import { join } from 'node:path';

/** Each parameter that a URL may have, with the variable that stands in for it, if there is one. */
const VARIABLES = {
  host: 'PGHOST',
  hostaddr: 'PGHOSTADDR',
  port: 'PGPORT',
  dbname: 'PGDATABASE',
  user: 'PGUSER',
  password: 'PGPASSWORD',
  options: 'PGOPTIONS',
  application_name: 'PGAPPNAME',
  connect_timeout: 'PGCONNECT_TIMEOUT',
  target_session_attrs: 'PGTARGETSESSIONATTRS',
  channel_binding: 'PGCHANNELBINDING',
  gssencmode: 'PGGSSENCMODE',
  sslmode: 'PGSSLMODE',
  sslnegotiation: 'PGSSLNEGOTIATION',
  sslrootcert: 'PGSSLROOTCERT',
  sslcert: 'PGSSLCERT',
  sslkey: 'PGSSLKEY',
  sslcrl: 'PGSSLCRL',
  sslsni: 'PGSSLSNI',
  sslpassword: undefined,
};
type Parameter = keyof typeof VARIABLES;

/** These only tune what Toolbooth sets for itself, or ask pg for the reading that this file gives anyway. */
const IGNORED =
  /^(?:keepalives(?:_idle|_interval|_count)?|tcp_user_timeout|client_encoding|fallback_application_name|sslcompression|uselibpqcompat)$/;
const SSL_MODES = ['disable', 'allow', 'prefer', 'require', 'verify-ca', 'verify-full'] as const;
const SESSIONS = ['any', 'read-write', 'read-only', 'primary', 'standby', 'prefer-standby'] as const;
const SHAPE = /^postgres(?:ql)?:\/\/(?:([^:/?]*)(?::([^/@]*(?:@[^/?@]*)*))?@)?([^/?]*)(?:\/([^?]*))?(?:\?(.*))?$/s;

export interface Server {
  /** A name, an address, or the folder of a Unix socket. A certificate is checked against it. */
  host: string;
  /** Where to connect, which `hostaddr` can set apart from `host`. */
  address: string;
  port: number;
}

export interface Target {
  /** To be tried in order. */
  servers: Server[];
  database: string;
  user: string;
  password: string | undefined;
  options: string | undefined;
  applicationName: string | undefined;
  connectSeconds: number | undefined;
  session: (typeof SESSIONS)[number];
  channelBinding: 'disable' | 'prefer' | 'require';
  tls: {
    mode: (typeof SSL_MODES)[number];
    isDirect: boolean;
    sendsName: boolean;
    /** A file, or `system`. The server's certificate is verified exactly when there is one. */
    root: string | undefined;
    cert: string | undefined;
    key: string | undefined;
    crl: string | undefined;
    passphrase: string | undefined;
  };
}

/** A URL that cannot be used. Its message says what to change, and never holds a password. */
export class UrlError extends Error {}

export function readUrl(url: string, env: NodeJS.ProcessEnv = process.env): Target {
  const given = parametersOf(url);
  const read = (name: Parameter): string | undefined => given.get(name) || env[VARIABLES[name] ?? ''] || undefined;
  function choose<Choice extends string>(name: Parameter, choices: readonly Choice[], usual: Choice): Choice {
    const choice = choices.find((each) => each === (read(name) ?? usual));
    if (choice === undefined) throw new UrlError(`${name} must be one of: ${choices.join(', ')}`);
    return choice;
  }
  function file(name: Parameter, usual: string): string | undefined {
    const path = join(env.HOME ?? homedir(), '.postgresql', usual);
    return read(name) ?? (existsSync(path) ? path : undefined);
  }

  choose('gssencmode', ['disable', 'prefer'], 'prefer');
  const root = file('sslrootcert', 'root.crt');
  const mode = choose('sslmode', SSL_MODES, root === 'system' ? 'verify-full' : 'prefer');
  // Anyone can get a certificate from a public authority, so that proves nothing unless its name is checked too.
  if (root === 'system' && mode !== 'verify-full') throw new UrlError('sslrootcert=system needs sslmode=verify-full');
  if (mode === 'verify-ca' && root === undefined)
    throw new UrlError("sslmode=verify-ca needs sslrootcert, the file of the server's certificate authority");
  const isDirect = choose('sslnegotiation', ['postgres', 'direct'], 'postgres') === 'direct';
  if (isDirect && !/^(?:require|verify)/.test(mode))
    throw new UrlError('sslnegotiation=direct needs sslmode=require, verify-ca or verify-full');
  const connectSeconds = Number(read('connect_timeout') ?? 0);
  if (!Number.isInteger(connectSeconds)) throw new UrlError('connect_timeout must be a whole number of seconds');
  const user = read('user') ?? env.USER ?? userInfo().username;
  return {
    servers: serversOf(read('host'), read('hostaddr'), read('port')),
    database: read('dbname') ?? user,
    user,
    password: read('password'),
    options: read('options'),
    applicationName: read('application_name'),
    connectSeconds: connectSeconds > 0 ? connectSeconds : undefined,
    session: choose('target_session_attrs', SESSIONS, 'any'),
    channelBinding: choose('channel_binding', ['disable', 'prefer', 'require'], 'prefer'),
    tls: {
      mode,
      isDirect,
      sendsName: read('sslsni') !== '0',
      root: root ?? (mode === 'verify-full' ? 'system' : undefined),
      cert: file('sslcert', 'postgresql.crt'),
      key: file('sslkey', 'postgresql.key'),
      crl: file('sslcrl', 'root.crl'),
      passphrase: read('sslpassword'),
    },
  };
}

/** For people. It holds no password. */
export function describeTarget({ servers, database }: Target): string {
  return `PostgreSQL at ${servers.map(({ host, port }) => `${host}:${port}`).join()}/${database}`;
}

function parametersOf(url: string): Map<string, string> {
  const parts = SHAPE.exec(url);
  if (parts === null) throw new UrlError('it must look like postgres://USER:PASSWORD@HOST:5432/DATABASE');
  const [, user = '', password = '', places = '', dbname = '', query = ''] = parts;
  // A slash in a password ends the host early, and the rest of the password would be shown as the database's name.
  if (!places.includes('@') && !user && dbname.includes('@'))
    throw new UrlError('percent-encode its password and its database, with %2F for "/" and %40 for "@"');
  const servers = places.split(',').map((place) => /^(?:\[(.*)\]|([^:]*))(?::(.*))?$/s.exec(place) ?? []);
  const host = servers.map(([, bracketed, plain]) => bracketed ?? plain).join();
  const port = servers.map(([, , , each]) => each).join();
  const given = new Map(
    Object.entries({ user, password, host, port, dbname }).map(([name, value]) => [name, decode(value)]),
  );
  for (const pair of query.split('&').filter(Boolean)) {
    const [, name = '', encoded = ''] = /^(\w+)=(.*)$/s.exec(pair) ?? [];
    if (name === '') throw new UrlError('each parameter must be NAME=VALUE. Percent-encode any "&" in a value');
    if (name === 'ssl' && encoded === 'true') given.set('sslmode', 'require');
    else if (Object.hasOwn(VARIABLES, name)) given.set(name, decode(encoded));
    // If this were passed over, a misspelt `sslmode` would quietly turn verification off.
    else if (!IGNORED.test(name))
      throw new UrlError(`remove its parameter "${name}", which is not one of: ${Object.keys(VARIABLES).join(', ')}`);
  }
  return given;
}

function decode(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    throw new UrlError('it has a stray "%". Percent-encode its password, with %25 for "%"');
  }
}

function serversOf(hostList = '', addressList = '', portList = ''): Server[] {
  const [hosts, addresses, ports] = [hostList.split(','), addressList.split(','), portList.split(',')];
  const length = Math.max(hosts.length, addresses.length);
  if (ports.length > 1 && ports.length !== length) throw new UrlError('give one port, or one for each host');
  return Array.from({ length }, (_, at) => {
    const digits = ports[ports.length > 1 ? at : 0] || '5432';
    const port = Number(digits);
    if (!/^\d+$/.test(digits) || port < 1 || port > 65_535)
      throw new UrlError('its port must be a number from 1 to 65535');
    const host = hosts[at] || addresses[at] || localHost(port);
    return { host, address: addresses[at] || host, port };
  });
}

/** Where Debian's and other builds of PostgreSQL keep their socket. */
function localHost(port: number): string {
  return ['/var/run/postgresql', '/tmp'].find((folder) => existsSync(`${folder}/.s.PGSQL.${port}`)) ?? 'localhost';
}
