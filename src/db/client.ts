import type { Socket } from 'node:net';
import { TLSSocket } from 'node:tls';
import pg from 'pg';
import { codeOf, messageOf } from '../contract/errors.ts';
import { unlessAborted, withTimeout } from '../base/timing/within.ts';
import { type Encryption, openSocket, TlsError } from './transport.ts';
import { readUrl, type Server, type Target, UrlError } from './url.ts';

export interface Connecting extends Pick<pg.ClientConfig, 'types' | 'pipeline'> {
  /** The `application_name`, unless the URL has one. */
  name: string;
  /** How long each host has to answer, unless the URL has `connect_timeout`. */
  seconds: number;
  /** Gives up on connecting, and is the only limit on signing in. It has no effect on a client that has connected. */
  signal: AbortSignal;
}

/** What each `sslmode` tries, in order. */
const ATTEMPTS: Record<string, Encryption[]> = {
  disable: ['never'],
  allow: ['never', 'always'],
  prefer: ['if offered', 'never'],
};
const STANDING = `SELECT pg_catalog.pg_is_in_recovery() AS standby, pg_catalog.current_setting('transaction_read_only') = 'on' AS "read-only"`;

/**
 * Connects as `psql` would with this URL and this environment. A lost connection fails the client's queries, and never
 * ends the process. `adviceFor` says what to do about an error from here.
 */
export async function connectPostgres(url: string | Target, connecting: Connecting): Promise<pg.Client> {
  const target = typeof url === 'string' ? readUrl(url) : url;
  const errors: unknown[] = [];
  for (const session of target.session === 'prefer-standby' ? ['standby', 'any'] : [target.session]) {
    for (const server of target.servers) {
      try {
        return await requireKind(await connectTo(server, target, connecting), session, connecting.signal);
      } catch (error) {
        connecting.signal.throwIfAborted();
        errors.push(error);
      }
    }
  }
  throw errors.length === 1 ? errors[0] : new AggregateError(errors);
}

async function connectTo(server: Server, target: Target, connecting: Connecting): Promise<pg.Client> {
  const { tls, connectSeconds = connecting.seconds } = target;
  const errors: unknown[] = [];
  const attempts: Encryption[] = server.address.startsWith('/') ? ['never'] : (ATTEMPTS[tls.mode] ?? ['always']);
  for (const encryption of attempts) {
    let socket: Socket | undefined;
    try {
      socket = await withTimeout(connectSeconds, connecting.signal, (signal) =>
        openSocket(server, tls, encryption, signal),
      );
      return await unlessAborted(signIn(socket, server, target, connecting), connecting.signal);
    } catch (error) {
      socket?.destroy();
      errors.push(error);
      // pg_hba.conf may admit only the other kind of connection. A server that offered no TLS has only one kind.
      const mayDiffer = codeOf(error) === '28000' && (encryption === 'never' || socket instanceof TLSSocket);
      if (!mayDiffer && !(error instanceof TlsError)) break;
    }
  }
  throw errors.length === 1 ? errors[0] : new AggregateError(errors);
}

async function signIn(
  socket: Socket,
  { host, port }: Server,
  target: Target,
  connecting: Connecting,
): Promise<pg.Client> {
  const { user, password, database, options, channelBinding } = target;
  if (socket.destroyed) throw new Error('the server closed the connection');
  const client = new pg.Client({
    host,
    port,
    user,
    password,
    database,
    application_name: target.applicationName ?? connecting.name,
    types: connecting.types,
    pipeline: connecting.pipeline,
    enableChannelBinding: channelBinding !== 'disable' && socket instanceof TLSSocket,
    // pg is handed a socket that is open already, and encrypted if it is going to be.
    stream: () => Object.assign(socket, { connect: () => socket }),
    ssl: false,
    sslnegotiation: 'postgres',
  });
  // This is set afterwards, or pg would take PGOPTIONS in place of options that the caller has removed.
  Object.assign(Reflect.get(client, 'connectionParameters'), { options });
  client.on('error', () => {});
  if (channelBinding === 'require') requireBinding(client, socket);
  const connected = client.connect();
  client.connection.emit('connect');
  await connected;
  return client;
}

/** pg binds the channel if it can, and goes on without if it cannot. These listeners come first, so no password is sent. */
function requireBinding({ connection }: pg.Client, socket: Socket): void {
  let isBound = false;
  const refuse = (): void => {
    connection.emit(
      'error',
      new Error('the server did not use channel binding, which channel_binding=require asks for'),
    );
    socket.destroy();
  };
  connection
    .on('authenticationCleartextPassword', refuse)
    .on('authenticationMD5Password', refuse)
    .on('authenticationSASL', ({ mechanisms }: { mechanisms: string[] }) => {
      if (!(socket instanceof TLSSocket && mechanisms.includes('SCRAM-SHA-256-PLUS'))) refuse();
    })
    .on('authenticationSASLFinal', () => (isBound = true))
    .once('readyForQuery', () => isBound || refuse());
}

/** For `target_session_attrs`. */
async function requireKind(client: pg.Client, kind: string, signal: AbortSignal): Promise<pg.Client> {
  if (kind === 'any') return client;
  try {
    const [found] = (await unlessAborted(client.query<Record<string, boolean>>(STANDING), signal)).rows;
    const kinds: Record<string, unknown> = { ...found, primary: !found?.standby, 'read-write': !found?.['read-only'] };
    if (kinds[kind]) return client;
    throw new Error(`${client.host}:${client.port} is not ${kind}, which target_session_attrs asks for`);
  } catch (error) {
    client.connection.stream.destroy();
    throw error;
  }
}

const ADVICE: [RegExp, string][] = [
  [/does not offer TLS/, 'Turn TLS on at the server, or use sslmode=prefer.'],
  [/ALTNAME_INVALID/, "Connect by a name that is in the server's certificate, or use sslmode=verify-ca."],
  [
    /CERT_HAS_EXPIRED|CERT_NOT_YET_VALID|CERT_REVOKED/,
    "Renew the server's certificate, and check this machine's clock.",
  ],
  [
    /SELF_SIGNED|UNABLE_TO_(?:VERIFY|GET_ISSUER)|CERT_SIGNATURE/,
    "Set sslrootcert in the URL to the file of the server's certificate authority, which its host provides.",
  ],
  [/client certificate|certificate required/, 'Set sslcert and sslkey in the URL.'],
  [/channel binding/, 'Use TLS and a SCRAM password, or remove channel_binding from the URL.'],
  [/28P01|SASL|password authentication/, 'Check the user and the password in the URL.'],
  [
    /pg_hba\.conf/,
    "Admit this machine and user in the server's pg_hba.conf or its host's access list, and check sslmode.",
  ],
  [/28000/, 'Check the user in the URL.'],
  [/3D000|no such database/, 'Create that database, or correct its name in the URL.'],
  [/42501/, 'Grant this user what it lacks.'],
  [/53300|max_client_conn/, 'The server has no connection to spare. Close some, or raise its limit.'],
  [/unsupported startup parameter/, 'The pooler refuses `options`. Set those on the role, with ALTER ROLE … SET.'],
  [/ENOTFOUND|EAI_AGAIN/, 'Check the name of the host in the URL.'],
  [/TLS/, "Check sslmode and the other TLS parameters of the URL against the server's settings."],
];

/** A sentence that says what to do about an error from `connectPostgres`. */
export function adviceFor(error: unknown): string {
  if (error instanceof UrlError) return 'Correct the URL.';
  const said = cluesIn(error);
  const advice = ADVICE.find(([pattern]) => pattern.test(said))?.[1];
  return advice ?? 'Check the host and the port in the URL, and that the server is up and can be reached from here.';
}

function cluesIn(error: unknown): string {
  if (error instanceof AggregateError) return error.errors.map(cluesIn).join(' ');
  return error instanceof Error ? `${codeOf(error)} ${messageOf(error)} ${cluesIn(error.cause)}` : '';
}
