import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { connect, type Socket } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { PACKAGE_ROOT } from '../src/base/package.ts';
import { addition, Connection, expectAnswer } from './support/load.ts';
import { memoryOf } from './support/memory.ts';
import { table, target } from './support/report.ts';
import { KEYS, type Stage, sql } from './support/stage.ts';
import { quantile } from './support/statistics.ts';

const BYTES = 8_000_000;
/** The stall time is shorter than its default, so that a run sees clients dropped and others take their place. */
const [STALL_SECONDS, SECONDS] = [5, 14];
/** A server that passes this is killed, so that a fault cannot take the machine with it. */
const CAP_MB = 2500;
const OTHER_KEY = randomBytes(24).toString('hex');
const PADDING = Buffer.alloc(BYTES, ' ');

interface Request {
  line: string;
  headers?: string[];
  body?: string | Buffer;
  key?: string | null;
}

interface Case {
  name: string;
  clients: number;
  settings?: object;
  /** Stores what the clients will ask for. `afterwards` runs once they have all asked. */
  prepare: (own: Connection) => Promise<Request & { afterwards?: () => Promise<unknown> }>;
}

async function call(own: Connection, name: string, bytes: number, padding = ''): Promise<string> {
  const answer = await own.send('/execute', { name, arguments: { bytes, padding } });
  expectAnswer(answer.status < 300, answer);
  return JSON.parse(answer.text).id;
}

/** These calls have a key of their own, or the small ones would queue behind them for a slot. */
function posting(path: string, json: object, ...headers: string[]): Request {
  const body = JSON.stringify(json);
  return { line: `POST ${path}`, headers: [`Content-Length: ${body.length}`, ...headers], body, key: OTHER_KEY };
}

const upload = { line: 'POST /execute', headers: [`Content-Length: ${BYTES + 1}`], body: PADDING };
const bulk = { name: 'bulk', arguments: { bytes: BYTES } };

/** Results that are being made are bounded by `calls.concurrency`. These cases measure those that wait for their clients. */
const FEW_AT_ONCE = {
  auth: { keys: [{ name: 'other', key: OTHER_KEY, roles: ['agent'] }] },
  calls: { concurrency: 8, queue_seconds: 600 },
  server: { stall_seconds: 600 },
};

const CASES: Case[] = [
  {
    name: 'Ask for `/calls`',
    clients: 30,
    async prepare(own) {
      for (let n = 0; n < 3; n++) await call(own, 'bulk', BYTES, 'x'.repeat(BYTES - 100));
      return { line: 'GET /calls?tool_name=bulk' };
    },
  },
  {
    name: 'Read one large call',
    clients: 30,
    prepare: async (own) => ({ line: `GET /calls/${await call(own, 'bulk', BYTES)}` }),
  },
  {
    name: 'Wait for one call, and wake together',
    clients: 30,
    async prepare(own) {
      const id = await call(own, 'held_bulk', BYTES);
      return {
        line: `GET /calls/${id}?wait=60`,
        afterwards: () => own.send(`/approvals/${id}/approve`, {}, KEYS.admin),
      };
    },
  },
  {
    name: 'Export the log',
    clients: 30,
    async prepare(own) {
      for (let n = 0; n < 500; n++) await call(own, 'bulk', 15_000, 'x'.repeat(15_000));
      return { line: 'GET /audit/export', key: KEYS.admin };
    },
  },
  {
    name: 'Call a tool with a large result',
    clients: 30,
    settings: FEW_AT_ONCE,
    prepare: async () => posting('/execute', bulk),
  },
  {
    name: 'The same over MCP',
    clients: 30,
    settings: FEW_AT_ONCE,
    prepare: async () =>
      posting(
        '/mcp',
        { jsonrpc: '2.0', id: 1, method: 'tools/call', params: bulk },
        'Accept: application/json, text/event-stream',
        'MCP-Protocol-Version: 2025-11-25',
      ),
  },
  { name: 'Upload', clients: 150, prepare: async () => upload },
  {
    name: 'Upload with no length',
    clients: 150,
    prepare: async () => ({
      ...upload,
      headers: ['Transfer-Encoding: chunked'],
      body: Buffer.concat([Buffer.from(`${BYTES.toString(16)}\r\n`), PADDING]),
    }),
  },
  {
    name: "Upload to Slack's route, with no key",
    clients: 150,
    prepare: async () => ({ ...upload, line: 'POST /slack/interactions', key: null }),
  },
];

/** Sends the request, reads no more than the start of its answer, and stays. */
function stall(port: number, { line, headers = [], body, key = KEYS.agent }: Request, onRefused: () => void): Socket {
  const socket = connect(port, '127.0.0.1').on('error', () => {});
  const login = key === null ? [] : [`Authorization: Bearer ${key}`];
  socket.write(
    [`${line} HTTP/1.1`, 'Host: localhost', 'Content-Type: application/json', ...login, ...headers, '\r\n'].join(
      '\r\n',
    ),
  );
  if (body !== undefined) socket.write(body);
  return socket.once('data', (start) => {
    socket.pause();
    if (start.toString('latin1', 0, 12) !== 'HTTP/1.1 429') return;
    socket.destroy();
    onRefused();
  });
}

/** The connections that the server on this port still has open. */
function connectionsOf(port: number): number {
  const own = new RegExp(`^ *\\d+: \\w+:${port.toString(16).padStart(4, '0')} \\S+ 01 `, 'gim');
  return readFileSync('/proc/net/tcp', 'latin1').match(own)?.length ?? 0;
}

async function measure(stage: Stage, { name, settings, prepare }: Case, clients: number): Promise<(string | number)[]> {
  const modules = ['tools', 'bulk'].map((file) => join(PACKAGE_ROOT, `bench/support/${file}.ts`));
  const database = await stage.database();
  const { url, pid, stop } = await stage.toolbooth(
    database,
    { modules, server: { stall_seconds: STALL_SECONDS }, ...settings },
    { NODE_OPTIONS: '--max-old-space-size=1024' },
  );
  const [own, port] = [new Connection(url), Number(new URL(url).port)];
  const request = await prepare(own);
  let [refused, peak] = [0, 0];
  const guard = setInterval(() => {
    try {
      peak = Math.max(peak, memoryOf(pid, 'VmHWM') || 0);
      if (peak > CAP_MB) void stop();
    } catch {
      // The server has ended, which the small calls will report.
    }
  }, 20);
  const sockets = Array.from({ length: clients }, () => stall(port, request, () => refused++));
  const times: number[] = [];
  let failed = 0;
  const expectWell = async (path: string): Promise<void> => {
    const answer = await own.send(path);
    expectAnswer(answer.status === 200, answer);
  };
  const hasCallsToRun = async (): Promise<boolean> =>
    request.key === OTHER_KEY &&
    connectionsOf(port) > 1 &&
    (await sql(database, `SELECT FROM calls WHERE principal = 'other' AND finished_at IS NOT NULL`)).length <
      clients - refused;
  await sleep(1000);
  await request.afterwards?.().catch(() => failed++);
  for (
    const start = performance.now();
    performance.now() - start < SECONDS * 1000 || (await hasCallsToRun());
    await sleep(50)
  ) {
    const before = performance.now();
    await addition(own, times.length).catch(() => failed++);
    times.push(performance.now() - before);
    for (const path of ['/health', '/ready']) await expectWell(path).catch(() => failed++);
  }
  const waiting = Math.max(0, connectionsOf(port) - 1);
  clearInterval(guard);
  for (const socket of sockets) socket.destroy();
  await stop();
  target(`${name}, ${clients} clients: peak MB`, peak, 'at most', 1000);
  target('Small calls and probes that failed meanwhile', failed, 'at most', 0);
  return [name, clients, peak, refused, clients - refused - waiting, waiting, quantile(times, 0.5)];
}

/** `CASES` in the environment is a pattern that chooses among them, by name and number of clients. */
export async function run(stage: Stage): Promise<void> {
  const rows: (string | number)[][] = [];
  for (const each of CASES) {
    for (const clients of [each.clients, 10 * each.clients]) {
      if (new RegExp(process.env.CASES ?? '').test(`${each.name} ${clients}`))
        rows.push(await measure(stage, each, clients));
    }
  }
  table(
    `Clients that stall, for ${SECONDS} s`,
    ['They', 'Clients', 'Peak MB', 'Refused', 'Dropped', 'Still open', 'A small call meanwhile, median ms'],
    rows,
  );
}
