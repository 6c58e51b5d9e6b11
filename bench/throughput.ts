// Set RELEASE to the folder of a built earlier release, or TOOLBOX to the binary of Google's MCP Toolbox, to compare
// with those too. BENCH_ROUNDS and BENCH_SECONDS shorten or lengthen the run.
import { startToolbox, toolboxAddition } from './peers/toolbox.ts';
import { addition, Connection, drive, expectAnswer, keyedAddition, type Load, type Work } from './support/load.ts';
import { figure, table, target } from './support/report.ts';
import { countRows, KEYS, type Stage, setting, sql, storedBytes } from './support/stage.ts';
import { interleave, median, ratio } from './support/statistics.ts';

const CONNECTIONS = 64;
const ROUNDS = setting('BENCH_ROUNDS', 12);
const SECONDS = setting('BENCH_SECONDS', 3, 'number');

interface Contestant {
  name: string;
  audit: string;
  url: string;
  work: Work;
  /** Where it keeps its audit, if it has one. */
  database?: string;
  /** Waits for the work that the server does after it has answered. */
  finish?: () => Promise<void>;
}

interface Toolbooth extends Contestant {
  database: string;
  bytesBefore: number;
}

/** Two servers of one build, each with its own database. */
interface Build {
  plain: Toolbooth;
  keyed: Toolbooth;
}

/** Each contestant's results, in the order of the rounds. */
type Results = Map<Contestant, Load[]>;

async function getAsAdmin(url: string, path: string): Promise<void> {
  const connection = new Connection(url);
  const answer = await connection.send(path, undefined, KEYS.admin).finally(() => connection.close());
  expectAnswer(answer.status === 200, answer);
}

async function startBuild(stage: Stage, label: string, root?: string): Promise<Build> {
  const start = async (name: string, work: Work): Promise<Toolbooth> => {
    const database = await stage.database();
    const { url } = await stage.toolbooth(database, {}, {}, root);
    // Toolbooth seals events and counts statistics in the background, which would slow the next contestant's round.
    // It answers this request only when both have caught up.
    const finish = (): Promise<void> => getAsAdmin(url, '/stats');
    const bytesBefore = await storedBytes(database);
    return { name, audit: 'a call row and four events', url, work, database, finish, bytesBefore };
  };
  return { plain: await start(label, addition), keyed: await start(`${label}, with key and session`, keyedAddition) };
}

async function startTextbook(stage: Stage): Promise<Contestant> {
  const database = await stage.database();
  const { url } = await stage.peer('textbook', { DATABASE_URL: database });
  return { name: 'The textbook way', audit: 'four inserts', url, work: addition, database };
}

/** Measures every contestant under load and then alone, and checks that each audit has every call that was answered. */
async function race(contestants: readonly Contestant[]): Promise<{ busy: Results; lone: Results }> {
  const answered = new Map<Contestant, number>();
  const measure = async (connections: number, seconds: number): Promise<Results> => {
    const loads = await interleave(contestants, ROUNDS, async (contestant) => {
      const load = await drive(contestant.url, contestant.work, connections, seconds, contestant.finish);
      answered.set(contestant, (answered.get(contestant) ?? 0) + load.done);
      return load;
    });
    return new Map(contestants.map((contestant, at) => [contestant, loads[at] ?? []]));
  };
  const [busy, lone] = [await measure(CONNECTIONS, SECONDS), await measure(1, Math.min(1, SECONDS))];

  for (const [{ name, database }, calls] of answered) {
    if (database === undefined) continue;
    const [found] = await sql<{ events: number }>(database, 'SELECT count(call_id)::int AS events FROM audit_events');
    if (found?.events !== 4 * calls) throw new Error(`${name} has ${found?.events} events for ${calls} calls.`);
  }
  return { busy, lone };
}

/** How much the database has grown for each call, as the load left it, with every event sealed. */
async function bytesPerCall({ url, database, bytesBefore }: Toolbooth): Promise<number> {
  await getAsAdmin(url, '/audit/checkpoint');
  return ((await storedBytes(database)) - bytesBefore) / (await countRows(database, 'calls'));
}

function series(results: Results, contestant: Contestant, field: keyof Load): number[] {
  return (results.get(contestant) ?? []).map((load) => load[field]);
}

/** Prints a figure that has no target, in line with those that have one. */
function show(what: string, value: number): void {
  console.log(`       ${what}: ${figure(value)}`);
}

export async function run(stage: Stage): Promise<void> {
  const { RELEASE, TOOLBOX } = process.env;
  const bare: Contestant = { name: 'Bare Fastify', audit: 'none', url: (await stage.peer('bare')).url, work: addition };
  const textbook = await startTextbook(stage);
  const { plain, keyed } = await startBuild(stage, 'Toolbooth');
  const release = RELEASE ? await startBuild(stage, 'The earlier release', RELEASE) : undefined;
  const toolbox: Contestant | undefined = TOOLBOX
    ? { name: "Google's MCP Toolbox", audit: 'none', url: await startToolbox(stage, TOOLBOX), work: toolboxAddition }
    : undefined;
  const booths = [plain, keyed, ...(release ? [release.plain, release.keyed] : [])];
  const contestants = [bare, textbook, ...booths, ...(toolbox ? [toolbox] : [])];

  const { busy, lone } = await race(contestants);
  const bytes = new Map<Contestant, number>();
  for (const booth of booths) bytes.set(booth, await bytesPerCall(booth));

  const rates = (contestant: Contestant): number[] => series(busy, contestant, 'perSecond');
  const times = (contestant: Contestant): number[] => series(lone, contestant, 'medianMs');
  const rateRatio = (one: Contestant, other: Contestant): number => ratio(rates(one), rates(other));
  const timeRatio = (one: Contestant, other: Contestant): number => ratio(times(one), times(other));
  table(
    `One trivial call at ${CONNECTIONS} connections: medians of ${ROUNDS} interleaved rounds of ${SECONDS} s`,
    ['Server', 'Audit', 'Calls/s', 'Range', '× bare', 'p99, ms', 'A lone call, ms', 'Bytes a call'],
    contestants.map((each) => [
      each.name,
      each.audit,
      median(rates(each)),
      `${figure(Math.min(...rates(each)))} to ${figure(Math.max(...rates(each)))}`,
      rateRatio(each, bare),
      median(series(busy, each, 'p99Ms')),
      median(times(each)),
      bytes.get(each) ?? '',
    ]),
  );

  target('Calls per second, against the textbook way', rateRatio(plain, textbook), 'at least', 2.6);
  target(
    'Calls per second with key and session, against the textbook way',
    rateRatio(keyed, textbook),
    'at least',
    2.2,
  );
  target('Bytes stored for a call', bytes.get(plain) ?? Number.NaN, 'at most', 1400);
  show('Bytes stored for a call with key and session', bytes.get(keyed) ?? Number.NaN);
  // This has no target, because it weighs Toolbooth's two commits and its CPU time against four commits, and so
  // depends mostly on how fast the disk is.
  show('Time of a lone call, against the textbook way', timeRatio(plain, textbook));
  if (release) {
    target('Time of a lone call, against the earlier release', timeRatio(plain, release.plain), 'at most', 1);
    show('Time of a lone call with key and session, against the earlier release', timeRatio(keyed, release.keyed));
    show('Calls per second, against the earlier release', rateRatio(plain, release.plain));
    show('Calls per second with key and session, against the earlier release', rateRatio(keyed, release.keyed));
  }
  if (toolbox) {
    show("Calls per second, against Google's MCP Toolbox", rateRatio(plain, toolbox));
    show("Calls per second with key and session, against Google's MCP Toolbox", rateRatio(keyed, toolbox));
  }
}
