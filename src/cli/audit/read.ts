import { randomBytes } from 'node:crypto';
import { createWriteStream, existsSync, renameSync, rmSync, statSync } from 'node:fs';
import { pipeline } from 'node:stream/promises';
import type { Client } from '../../client/client.ts';
import type { AuditEvent, EventFilter } from '../../contract/audit.ts';
import { EVENT_TYPES } from '../../contract/event-types.ts';
import { messageOf } from '../../contract/errors.ts';
import { visible } from '../../contract/visible.ts';
import { choice } from '../choice.ts';
import { type ConnectFlags, connect } from '../connect.ts';
import { CommandError } from '../exit.ts';
import { inert, Output } from '../terminal/output.ts';
import { megabytes } from '../terminal/words.ts';
import { eventLine } from './event.ts';

interface FilterFlags extends ConnectFlags {
  tool?: string;
  principal?: string;
  session?: string;
  attribute?: Record<string, string>;
  call?: string;
  type?: string;
  actor?: string;
  since?: string;
  until?: string;
  after?: number;
}

export interface TailFlags extends FilterFlags {
  lines: number;
  follow: boolean;
}

export interface ExportFlags extends FilterFlags {
  force?: boolean;
  format: 'jsonl' | 'csv';
}

function filterOf(flags: FilterFlags): EventFilter {
  const { tool, principal, session, attribute, call, type, actor, since, until, after } = flags;
  const event = type === undefined ? undefined : choice('--type', type, EVENT_TYPES);
  return {
    tool_name: tool,
    session_id: session,
    attributes: attribute,
    call_id: call,
    event_type: event,
    principal,
    actor,
    since,
    until,
    after,
  };
}

export async function tail(flags: TailFlags): Promise<void> {
  const [out, filter] = [new Output(flags), filterOf(flags)];
  const { client, patient } = await connect(flags, 'admin');
  const { last } = await client.checkpoint();
  if (filter.since === undefined) filter.after ??= filter.call_id ? 0 : Math.max(0, last - flags.lines);
  for await (const event of flags.follow ? patient.followEvents(filter) : pastEvents(client, filter))
    out.show(event, () => [eventLine(event, out.columns)]);
}

async function* pastEvents(client: Client, filter: EventFilter): AsyncGenerator<AuditEvent> {
  for (let after: number | null | undefined = filter.after; after !== null; ) {
    const { events, next }: Awaited<ReturnType<Client['events']>> = await client.events({
      ...filter,
      after,
      limit: 1000,
    });
    yield* events;
    after = next;
  }
}

export async function* bodyOf({ body }: Response): AsyncGenerator<Uint8Array> {
  try {
    yield* body ?? [];
  } catch (error) {
    throw new CommandError('server', `The export broke off before its end: ${messageOf(error)}. Try again.`);
  }
}

export async function exportLog(file: string | undefined, flags: ExportFlags): Promise<void> {
  const [out, filter] = [new Output(flags), filterOf(flags)];
  const isStdout = file === undefined || file === '-';
  if (isStdout && flags.json && flags.format === 'csv')
    throw new CommandError('usage', 'CSV on stdout is not JSON. Name a file, or leave out --json.');
  if (!isStdout && statSync(file, { throwIfNoEntry: false })?.isFile() === false)
    throw new CommandError('usage', `${file} is not a regular file. Name one, or name none to write to stdout.`);
  if (!isStdout && !flags.force && existsSync(file))
    throw new CommandError('usage', `${file} already exists. Name another, or add --force.`);
  const { client } = await connect(flags, 'admin');
  const chunks = bodyOf(await client.exportEvents({ ...filter, format: flags.format }));
  if (isStdout)
    return printAll(chunks, flags.format === 'csv' ? (text) => visible(text.replaceAll('\r', '')) : inert, out);

  const draft = `${file}.${randomBytes(4).toString('hex')}.part`;
  process.once('exit', () => rmSync(draft, { force: true }));
  const sink = createWriteStream(draft, { flags: 'wx', mode: 0o600, flush: true });
  await out
    .during(
      () => `Exporting ${megabytes(sink.bytesWritten)}`,
      () => pipeline(chunks, sink),
    )
    .catch((error: unknown) => {
      throw error instanceof CommandError ? error : new Error(`Cannot write ${file}: ${messageOf(error)}.`);
    });
  renameSync(draft, file);
  out.show({ file, bytes: sink.bytesWritten }, () => [[`Wrote ${megabytes(sink.bytesWritten)} to ${file}.`]]);
}

/** A pipe gets the very bytes, which are what is signed. A terminal gets them disarmed. */
async function printAll(
  chunks: AsyncIterable<Uint8Array>,
  disarm: (text: string) => string,
  out: Output,
): Promise<void> {
  const decoder = new TextDecoder();
  for await (const chunk of chunks) {
    const piece = out.stdout.isTerminal ? disarm(decoder.decode(chunk, { stream: true })) : chunk;
    await new Promise<void>((done) => out.stdout.write(piece, done));
  }
}

export async function printCheckpoint(flags: ConnectFlags): Promise<void> {
  const { client } = await connect(flags, 'admin');
  new Output(flags).json(await client.checkpoint());
}
