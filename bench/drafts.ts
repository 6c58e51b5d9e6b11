import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { lstatSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Envelope } from '../src/contract/call.ts';
import { Connection, expectAnswer } from './support/load.ts';
import { descendantsOf, pssOf } from './support/memory.ts';
import { figure, table, target } from './support/report.ts';
import { KEYS, setting, type Stage } from './support/stage.ts';
import { interleave, median, ratio, timed } from './support/statistics.ts';

const SMALL = 1000;
const CHANGES = [10, 1000];
const IDLE_DRAFTS = 50;
/** The server counts a draft's changes about a second after its last call. */
const SETTLING_MS = 3000;
/** Work that grew with the workspace would take many times as long on the large one. This allows only for noise. */
const MOST_GROWTH = 2;

/** A folder has 100 files, and an area has 10 folders. So each workspace begins with the same 1,000 paths. */
const pathOf = (n: number): string => `area${Math.floor(n / 1000)}/part${Math.floor(n / 100) % 10}/source${n % 100}.js`;

/** Each command, and what it must print. */
const COMMANDS: Record<string, RegExp> = {
  true: /^$/,
  'git status': /working tree clean/,
  'grep -rl --exclude-dir=.git "value999 =" .': /^\.\/area0\/part9\/source99\.js\n$/,
  [`sed -i '1s/$/ x/' ${pathOf(0)}`]: /^$/,
};

interface Server {
  pid: number;
  workspace: string;
  dataDir: string;
  connection: Connection;
}

/** Two servers with equal workspaces of their own, so that the writes of one do not make the other look again. */
interface Pair {
  files: number;
  plain: Server;
  drafting: Server;
}

export async function run(stage: Stage): Promise<void> {
  const [large, rounds] = [setting('BENCH_FILES', 100_000), setting('BENCH_ROUNDS', 15)];
  if (large <= SMALL) throw new Error(`BENCH_FILES is ${large}. Set it above ${SMALL}, the small workspace's size.`);
  const pairs: Pair[] = [];
  for (const files of [SMALL, large]) {
    // With no draft, a command that writes would wait for a person. It is in the sandbox all the same.
    const plain = await start(stage, repository(stage, files), { policy: { preset: 'unrestricted' } });
    pairs.push({ files, plain, drafting: await start(stage, repository(stage, files), { drafts: { enabled: true } }) });
  }
  await opening(pairs, rounds);
  await commands(pairs, rounds);
  await applying(pairs, Math.ceil(rounds / 3));
  await idling(stage, pairs);
}

/** A git repository with this many files, all committed and packed. */
function repository(stage: Stage, files: number): string {
  const root = stage.folder();
  for (let n = 0; n < files; n++) {
    const file = join(root, pathOf(n));
    if (n % 100 === 0) mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, `// Source ${n}\nexport const value${n} = ${n};\n${'// A line that stays.\n'.repeat(20)}`);
  }
  // The threshold sends each file straight into a pack, which is much quicker than a loose object for each.
  const settings = ['user.name=Bench', 'user.email=bench@localhost', 'commit.gpgSign=false', 'core.bigFileThreshold=1'];
  for (const command of ['init -q', 'add .', 'commit -qm Start', 'repack -adq', 'status'])
    execFileSync('git', [...settings.flatMap((each) => ['-c', each]), ...command.split(' ')], {
      cwd: root,
      stdio: 'pipe',
    });
  return root;
}

async function start(stage: Stage, workspace: string, settings: object): Promise<Server> {
  const dataDir = stage.folder();
  // An overlay leaves a folder with no permissions, which only root could remove.
  stage.later(() => execFileSync('chmod', ['-R', 'u+rwX', dataDir]));
  const { url, pid } = await stage.toolbooth(await stage.database(), { workspace, data_dir: dataDir, ...settings });
  return { pid, workspace, dataDir, connection: new Connection(url) };
}

async function call(
  { connection }: Server,
  session: string,
  name: string,
  args: object,
  isRight: (envelope: Envelope) => boolean,
): Promise<Envelope> {
  const answer = await connection.send('/execute', { name, arguments: args, session_id: session });
  const envelope: Envelope = JSON.parse(answer.text);
  expectAnswer(answer.status < 300 && isRight(envelope), answer);
  return envelope;
}

function shell(server: Server, session: string, command: string, printed: RegExp = /^$/): Promise<Envelope> {
  return call(server, session, 'execute_shell', { command }, ({ data }) => {
    const { return_code: code, stdout } = Object(data);
    return code === 0 && printed.test(stdout);
  });
}

function read(server: Server, session: string): Promise<Envelope> {
  return call(server, session, 'read_file', { path: pathOf(1) }, ({ output }) => output.includes('value1 ='));
}

/** The room that a folder takes on the disk, and how many of the files in it are copies from the workspace. */
function storedIn(folder: string): { bytes: number; copies: number } {
  const total = { bytes: 0, copies: 0 };
  for (const name of readdirSync(folder)) {
    const stats = lstatSync(join(folder, name));
    const inside = stats.isDirectory() && stats.mode & 0o400 ? storedIn(join(folder, name)) : { bytes: 0, copies: 0 };
    total.bytes += 512 * stats.blocks + inside.bytes;
    total.copies += Number(/^source\d+\.js$/.test(name)) + inside.copies;
  }
  return total;
}

async function opening(pairs: readonly Pair[], rounds: number): Promise<void> {
  const rows = [];
  for (const { files, plain, drafting } of pairs) {
    // The first draft also makes the folder that holds them all, which is not part of what each one stores.
    await shell(drafting, 'first', 'true');
    const before = storedIn(drafting.dataDir);
    const contestants = [
      () => shell(plain, 'first', 'true'),
      () => read(drafting, randomUUID()),
      () => shell(drafting, randomUUID(), 'true'),
    ];
    const [command = [], reading = [], running = []] = await interleave(contestants, rounds, timed);
    const { bytes, copies } = storedIn(drafting.dataDir);
    rows.push({
      files,
      times: [command, reading, running].map(median),
      ratios: [ratio(reading, command), ratio(running, command)],
      bytes: (bytes - before.bytes) / (2 * (rounds + 1)),
      copies,
    });
  }
  table(
    `Opening a draft, which is a new session's first call: medians of ${rounds} interleaved rounds, in ms`,
    [
      'Files',
      'A plain `true`',
      'Opening with `read_file`',
      'Opening with `true`',
      '× plain, `read_file`',
      '× plain, `true`',
      'Bytes on disk for each',
    ],
    rows.map(({ files, times, ratios, bytes }) => [files, ...times, ...ratios, bytes]),
  );
  const { files, ratios = [] } = rows.at(-1) ?? {};
  target(`Opening a draft of ${figure(files ?? 0)} files, in plain commands`, Math.max(...ratios), 'at most', 3);
  target('Files that fresh drafts have copied', Math.max(...rows.map(({ copies }) => copies)), 'at most', 0);
}

async function commands(pairs: readonly Pair[], rounds: number): Promise<void> {
  const rows = [];
  for (const { files, plain, drafting } of pairs) {
    await sleep(SETTLING_MS);
    for (const [command, printed] of Object.entries(COMMANDS)) {
      // An agent mixes file tools with commands, and a file tool must not cost the overlay the names that it has looked up.
      for (const follows of ['itself', 'read_file']) {
        const [outside = [], inside = []] = await interleave([plain, drafting], rounds, async (server) => {
          if (follows === 'read_file') await read(server, 'commands');
          return timed(() => shell(server, 'commands', command, printed));
        });
        rows.push({ files, command, follows, times: [outside, inside].map(median), ratio: ratio(inside, outside) });
      }
    }
  }
  table(
    `A command: medians of ${rounds} interleaved rounds, in ms`,
    ['Files', 'Command', 'After', 'Outside', 'In a draft', '× outside'],
    rows.map((row) => [row.files, `\`${row.command}\``, row.follows, ...row.times, row.ratio]),
  );
  target(
    'A command in a draft against one outside, at worst',
    Math.max(...rows.map((row) => row.ratio)),
    'at most',
    1.5,
  );
}

const STEPS = ['draft_status', 'apply_draft, until it is held', 'The approval, until it has landed'];

/** Changes this many files in a new draft, and gives the time of each of `STEPS`. */
async function changeAndApply(server: Server, count: number): Promise<number[]> {
  const [session, paths] = [randomUUID(), Array.from({ length: count }, (_, n) => pathOf(n))];
  const pattern = count === SMALL ? 'area0/*/*' : paths.join(' ');
  await shell(server, session, `sed -i '1s|.*|// ${session}|' ${pattern}`);
  let id = '';
  const times = [
    await timed(() =>
      call(server, session, 'draft_status', {}, ({ output }) => output.includes(`changes ${count} files`)),
    ),
    await timed(async () => {
      ({ id } = await call(server, session, 'apply_draft', { message: 'Mark' }, ({ status }) => status === 'pending'));
    }),
    await timed(async () => {
      const answer = await server.connection.send(`/approvals/${id}/approve?wait=60`, {}, KEYS.admin);
      expectAnswer(JSON.parse(answer.text).status === 'succeeded', answer);
    }),
  ];
  const missed = paths.find((path) => !readFileSync(join(server.workspace, path), 'utf8').includes(session));
  if (missed !== undefined) throw new Error(`The change to ${missed} did not land.`);
  return times;
}

async function applying(pairs: readonly Pair[], rounds: number): Promise<void> {
  const rows = [];
  for (const count of CHANGES) {
    const results = await interleave(pairs, rounds, ({ drafting }) => changeAndApply(drafting, count));
    for (const [at, step] of STEPS.entries()) {
      const [small = [], large = []] = results.map((all) => all.map((times) => times[at] ?? Number.NaN));
      rows.push({ count, step, times: [small, large].map(median), growth: ratio(large, small) });
    }
  }
  table(
    `Status and apply: medians of ${rounds} interleaved rounds, in ms`,
    ['Changed files', 'Step', ...pairs.map(({ files }) => `Of ${figure(files)} files`), 'Large ÷ small'],
    rows.map(({ count, step, times, growth }) => [count, step, ...times, growth]),
  );
  const worst = Math.max(...rows.map(({ growth }) => growth));
  target('Status and apply on the large workspace against the small one, at worst', worst, 'at most', MOST_GROWTH);
}

async function idling(stage: Stage, pairs: readonly Pair[]): Promise<void> {
  const rows = [];
  for (const { files, plain } of pairs) {
    // A new server has no drafts from the other measurements.
    const server = await start(stage, plain.workspace, { drafts: { enabled: true } });
    const memory = async (): Promise<{ processes: number; theirs: number; own: number }> => {
      await sleep(SETTLING_MS);
      const others = descendantsOf(server.pid);
      return {
        processes: others.length,
        theirs: others.reduce((sum, pid) => sum + pssOf(pid), 0),
        own: pssOf(server.pid),
      };
    };
    // As many commands in one draft come first, so that the server's warming up is not put down to the drafts.
    for (let n = 0; n < IDLE_DRAFTS; n++) await shell(server, 'warming', 'true');
    const before = await memory();
    for (let n = 0; n < IDLE_DRAFTS; n++) await shell(server, randomUUID(), `echo ${n} > note.txt`);
    const after = await memory();
    const [theirs, own] = [after.theirs - before.theirs, after.own - before.own];
    rows.push([files, after.processes - before.processes, theirs, own, theirs + own, (theirs + own) / IDLE_DRAFTS]);
  }
  table(
    `${IDLE_DRAFTS} idle drafts with one change each: PSS in MB, which leaves out the kernel's own memory`,
    ['Files', 'Extra processes', 'Their memory', "The server's growth", 'In all', 'For each draft'],
    rows,
  );
}
