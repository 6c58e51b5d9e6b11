import { connect, Socket } from 'node:net';
import pg from 'pg';
import { adviceFor, connectPostgres } from '../../../db/client.ts';
import { ToolError } from '../../../sdk/index.ts';
import { READ_ONLY } from '../engine.ts';

const CANCEL_REQUEST = 80_877_102;
const CANCEL_MS = 2000;
const MAX_MESSAGE_MIB = 32;

/** pg holds a message until all of it has come, and one cell can be a gigabyte. */
export class OversizedError extends ToolError {
  constructor() {
    super(`The database sent a row or a message over ${MAX_MESSAGE_MIB} MiB. Nothing changed. Ask for less of it.`);
  }
}

/**
 * Closing a session would do all this, but not at once, and not behind a pooler, which keeps the real session. One in
 * transaction mode hands that to another client when the transaction ends, so this is a single message. That rules out
 * DISCARD ALL, and these are its parts.
 */
const LEAVE_NOTHING = `
  ROLLBACK; CLOSE ALL; SET SESSION AUTHORIZATION DEFAULT; RESET ROLE; RESET ALL; DEALLOCATE ALL; UNLISTEN *;
  SELECT pg_catalog.pg_advisory_unlock_all(); DISCARD TEMP; DISCARD SEQUENCES`;

/** Gives each piece of work a new connection, so that nothing of one call's session reaches another. */
export class Sessions {
  readonly #url: string;
  readonly #milliseconds: number;

  constructor(url: string, seconds: number) {
    this.#url = url;
    this.#milliseconds = Math.ceil(seconds * 1000);
  }

  /** Runs `work` in a transaction, which commits only if it is a write. */
  async use<Value>(write: boolean, signal: AbortSignal, work: (client: pg.Client) => Promise<Value>): Promise<Value> {
    const client = await this.#connect(signal);
    const stop = (): void => drop(client);
    signal.addEventListener('abort', stop);
    limitMessages(client);
    try {
      signal.throwIfAborted();
      await client.query(`
        BEGIN ${write ? '' : 'READ ONLY'};
        SET LOCAL statement_timeout = ${this.#milliseconds};
        SET LOCAL idle_in_transaction_session_timeout = ${this.#milliseconds};
        SET LOCAL standard_conforming_strings = on;
        SET LOCAL bytea_output = hex`);
      const value = await work(client);
      signal.throwIfAborted();
      if (write) await commit(client);
      return value;
    } catch (error) {
      if (error instanceof ToolError && error.outcome === 'unknown') throw error;
      signal.throwIfAborted();
      throw explain(error, write);
    } finally {
      await client.query(LEAVE_NOTHING).catch(ignore);
      await client.end();
      signal.removeEventListener('abort', stop);
    }
  }

  async #connect(signal: AbortSignal): Promise<pg.Client> {
    try {
      const seconds = this.#milliseconds / 1000;
      return await connectPostgres(this.#url, { name: 'toolbooth query_database', seconds, signal });
    } catch (error) {
      signal.throwIfAborted();
      throw new ToolError(
        `Cannot connect to the database: ${causeOf(error)}. Nothing ran. Tell the user: ${adviceFor(error)}`,
      );
    }
  }
}

function ignore(): void {}

function causeOf(error: unknown): string {
  if (error instanceof AggregateError) return causeOf(error.errors[0]);
  return error instanceof Error ? error.message : String(error);
}

/** Ends a session that may be busy. The server does not notice a closed socket until it has something to send. */
export function drop(client: pg.Client, reason?: Error): void {
  const { stream } = client.connection;
  if (stream.destroyed) return;
  const request = Buffer.alloc(16);
  const fields = [16, CANCEL_REQUEST, Reflect.get(client, 'processID'), Reflect.get(client, 'secretKey')];
  for (const [at, field] of fields.entries()) request.writeInt32BE(field, at * 4);
  const { host, port } = client;
  // The name may lead to several servers, or with `hostaddr` to none.
  const address = (stream instanceof Socket && stream.remoteAddress) || host;
  const socket = host.startsWith('/') ? connect(`${host}/.s.PGSQL.${port}`) : connect(port, address);
  socket.on('error', ignore).setTimeout(CANCEL_MS, () => socket.destroy());
  socket.resume().write(request);
  stream.destroy(reason);
}

function limitMessages(client: pg.Client): void {
  let bytes = 0;
  const reset = (): void => void (bytes = 0);
  client.connection.on('dataRow', reset).on('notice', reset);
  client.connection.stream.on('data', (chunk: Buffer) => {
    bytes += chunk.length;
    if (bytes > MAX_MESSAGE_MIB * 2 ** 20) drop(client, new OversizedError());
  });
}

/** It leaves a transaction open, as does a deferred constraint that fails, so a pooler keeps the session for its cleaning. */
async function commit(client: pg.Client): Promise<void> {
  await client.query('SET CONSTRAINTS ALL IMMEDIATE');
  try {
    await client.query('COMMIT AND CHAIN');
  } catch (error) {
    // An error from a session that lives on, as for a serialization failure, means that it rolled back.
    if (error instanceof pg.DatabaseError && (await client.query('SELECT 1').then(Boolean, () => false))) throw error;
    throw new ToolError('The connection to the database ended while it was committing.', { outcome: 'unknown' });
  }
}

function explain(error: unknown, write: boolean): ToolError {
  if (error instanceof ToolError) return error;
  if (!(error instanceof pg.DatabaseError)) {
    return new ToolError(`The connection to the database failed: ${causeOf(error)}. Nothing changed.`, {
      cause: error,
    });
  }
  const next = error.code === '25006' && !write ? READ_ONLY : write && 'Nothing changed.';
  const lines = [`PostgreSQL: ${error.message} (SQLSTATE ${error.code}).`, error.detail, error.hint, next];
  const isTimeout = error.code === '57014' && /timeout/.test(error.message);
  return new ToolError(lines.filter(Boolean).join('\n'), { outcome: isTimeout ? 'timeout' : 'failed' });
}
