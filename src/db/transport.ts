import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, isIP, type Socket } from 'node:net';
import { type ConnectionOptions, checkServerIdentity, connect as connectTls } from 'node:tls';
import { messageOf } from '../contract/errors.ts';
import { type Server, type Target, UrlError } from './url.ts';

/** PostgreSQL's SSLRequest message. The server answers it with the one byte `S` or `N`. */
const ASK_FOR_TLS = Buffer.from('0000000804d2162f', 'hex');
const KEEPALIVE_MS = 10_000;

export type Encryption = 'never' | 'if offered' | 'always';

/** The server was reached, and TLS with it failed. */
export class TlsError extends Error {}

/** Opens a socket to a server, and agrees on TLS. The server starts no session until it is sent more. */
export async function openSocket(
  server: Server,
  tls: Target['tls'],
  encryption: Encryption,
  signal: AbortSignal,
): Promise<Socket> {
  const { address, port } = server;
  const options = encryption === 'never' ? undefined : tlsOptions(server, tls);
  let socket = address.startsWith('/') ? connect(`${address}/.s.PGSQL.${port}`) : connect(port, address);
  try {
    // `once` and then pg hear errors. One that came in between would end the process.
    await once(socket.on('error', ignore), 'connect', { signal });
    socket.setNoDelay().setKeepAlive(true, KEEPALIVE_MS);
    if (options === undefined) return socket;
    if (!tls.isDirect && !(await offersTls(socket, signal))) {
      if (encryption === 'if offered') return socket;
      throw new TlsError('the server does not offer TLS');
    }
    socket = connectTls({ ...options, socket }).on('error', ignore);
    await once(socket, 'secureConnect', { signal }).catch((error: unknown) => {
      throw new TlsError(messageOf(error), { cause: error });
    });
    return socket;
  } catch (error) {
    socket.destroy();
    signal.throwIfAborted();
    throw error;
  }
}

function ignore(): void {}

async function offersTls(socket: Socket, signal: AbortSignal): Promise<boolean> {
  socket.write(ASK_FOR_TLS);
  await once(socket, 'readable', { signal });
  // All that has come is read, so that nothing sent in the clear can pass for a part of the encrypted stream.
  const answer: unknown = socket.read();
  if (answer === null) throw new Error('the server closed the connection');
  const text = Buffer.isBuffer(answer) ? answer.toString('latin1') : '';
  if (text !== 'S' && text !== 'N') throw new Error('the server did not answer as PostgreSQL does');
  return text === 'S';
}

/** The files are read for each connection, so a renewed certificate needs no restart. */
function tlsOptions({ host }: Server, tls: Target['tls']): ConnectionOptions {
  return {
    ...(tls.sendsName && isIP(host) === 0 && { servername: host }),
    ALPNProtocols: ['postgresql'],
    rejectUnauthorized: tls.root !== undefined,
    checkServerIdentity: (_, certificate) =>
      tls.mode === 'verify-full' ? checkServerIdentity(host, certificate) : undefined,
    ca: tls.root === 'system' ? undefined : read('sslrootcert', tls.root),
    crl: read('sslcrl', tls.crl),
    cert: read('sslcert', tls.cert),
    key: read('sslkey', tls.key),
    passphrase: tls.passphrase,
  };
}

function read(parameter: string, path: string | undefined): Buffer | undefined {
  try {
    return path === undefined ? undefined : readFileSync(path);
  } catch (error) {
    throw new UrlError(`its ${parameter} cannot be read (${messageOf(error)})`);
  }
}
