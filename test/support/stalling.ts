import { once } from 'node:events';
import { connect } from 'node:net';
import { later } from './cleanup.ts';

interface Options {
  key?: string;
  headers?: string[];
  /** Sent whole, with its length. */
  json?: unknown;
}

/** A client on a bare socket, which sends what it is told to, and reads only the start of its answer until asked for the rest. */
export function rawRequest(url: string, line: string, { key, headers = [], json }: Options = {}) {
  const socket = connect(Number(new URL(url).port), '127.0.0.1').on('error', () => {});
  later(() => socket.destroy());
  const body = json === undefined ? '' : JSON.stringify(json);
  const head = [
    `${line} HTTP/1.1`,
    'Host: localhost',
    'Content-Type: application/json',
    ...(key ? [`Authorization: Bearer ${key}`] : []),
    ...(body ? [`Content-Length: ${body.length}`] : []),
    ...headers,
  ];
  socket.write(`${head.join('\r\n')}\r\n\r\n${body}`);
  const closed = new Promise((resolve) => socket.once('close', resolve));
  const client = {
    socket,
    /** Undefined until the answer has begun. */
    status: undefined as number | undefined,
    begun: once(socket, 'readable').then(
      () => (client.status = Number(String(socket.read(12)).slice(9))),
      () => undefined,
    ),
    /** Reads on until the connection closes, and gives all but the first 12 bytes. */
    async rest() {
      await client.begun;
      const pieces: Buffer[] = [];
      socket.on('data', (piece) => pieces.push(piece)).resume();
      await closed;
      return Buffer.concat(pieces).toString();
    },
  };
  return client;
}
