import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { ToolError } from '../../../sdk/index.ts';
import type { Effect } from '../effects.ts';
import { READ_ONLY, type Statement } from '../engine.ts';
import type { Rows } from '../rows.ts';
import { type RunnerMessage, RUNNER } from './runner.ts';

const HEAP_BYTES = 256 * 2 ** 20;
const LOCK_SECONDS = 5;
/** A write gets time to roll back, since killing it leaves a journal that only another write can clear. */
const KILL_MS = { read: 200, write: 10_000 };

export class SqliteError extends ToolError {}

export interface SqliteJob {
  python: string;
  path: string;
  statement: Statement;
  rows: Rows;
  /** Hears of the further writes that SQLite compiled into a statement that it only explains. */
  onEffects?: ((effects: Effect[]) => void) | undefined;
}

/** Runs a statement in a process of its own, and gives SQLite's count of changes. */
export async function runInProcess(
  { python, path, statement, rows, onEffects }: SqliteJob,
  signal: AbortSignal,
): Promise<number | null> {
  signal.throwIfAborted();
  const { maxRows, maxBytes } = rows;
  const child = spawn(python, ['-I', '-S', '-X', 'utf8', '-c', RUNNER], { cwd: '/', env: {}, windowsHide: true });
  let complaint = '';
  child.on('error', (error) => (complaint = error.message));
  child.stderr.on('data', (chunk: Buffer) => (complaint = (complaint + chunk.toString()).slice(-1000)));
  // If it has gone, its missing answer says so.
  child.stdin.on('error', () => {});
  const request = { ...statement, path, maxRows, maxBytes, heapBytes: HEAP_BYTES, lockSeconds: LOCK_SECONDS };
  child.stdin.write(`${JSON.stringify(request)}\n`);

  let killer: NodeJS.Timeout | undefined;
  const stop = (): void => {
    child.stdin.end();
    killer = setTimeout(() => child.kill('SIGKILL'), statement.write ? KILL_MS.write : KILL_MS.read);
  };
  signal.addEventListener('abort', stop);
  const said: RunnerMessage[] = [];
  createInterface(child.stdout).on('line', (line) => {
    const message = parse(line);
    if (message?.kind === 'columns') rows.name(message.value);
    else if (message?.kind === 'row') rows.add(() => message.value);
    else if (message?.kind === 'effects') onEffects?.(message.value);
    else if (message?.kind === 'more') rows.skip();
    else if (message !== undefined) said.push(message);
  });
  await new Promise((resolve) => child.on('close', resolve));
  signal.removeEventListener('abort', stop);
  clearTimeout(killer);

  const last = said.at(-1);
  if (last?.kind === 'done') return last.value;
  // A deferred constraint is the one failure of a commit that surely leaves the file as it was.
  if (said[0]?.kind === 'committing' && !(last?.kind === 'error' && /constraint/.test(last.value))) {
    const cause = last?.kind === 'error' ? `failed (${last.value})` : 'ended';
    throw new ToolError(`SQLite ${cause} while it was committing.`, { outcome: 'unknown' });
  }
  signal.throwIfAborted();
  if (last?.kind !== 'error') {
    const cause = complaint.trim().split('\n').at(-1) || 'it was killed';
    throw new ToolError(`The Python process that runs SQLite ended early: ${cause}. Nothing changed. Tell the user.`);
  }
  const next = statement.write ? ' Nothing changed.' : /readonly database/.test(last.value) ? ` ${READ_ONLY}` : '';
  throw new SqliteError(`SQLite: ${last.value.replace(/\.$/, '')}.${next}`);
}

/** A process that is killed may leave half a line. */
function parse(line: string): RunnerMessage | undefined {
  try {
    return JSON.parse(line);
  } catch {
    return undefined;
  }
}
