import {
  closeSync,
  existsSync,
  mkdirSync,
  openSync,
  readdirSync,
  renameSync,
  rmSync,
  statfsSync,
  statSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { messages, PGlite, type Transaction as PGliteTransaction } from '@electric-sql/pglite';
import type { Logger } from 'pino';
import { codeOf, messageOf, StartupError } from '../contract/errors.ts';
import { lockFile } from '../base/lock.ts';
import { Loop } from '../base/timing/loop.ts';
import { within } from '../base/timing/within.ts';
import { classify, type Database, DatabaseUnavailable, type Transaction } from './database.ts';
import { Crash, flush, startEngine } from './engine.ts';
import { rehearseCall } from './readiness.ts';

const UPKEEP_SECONDS = 300;
const CLOSING_SECONDS = 1;
const RESTART_MS = 5000;
/** Room for a new 16 MB segment of the write-ahead log, and for the statement that needs it. */
const RESERVE_MB = 32;
/** What a new database takes. */
const NEW_MB = 40;

export async function openMemory(log: Logger): Promise<Database> {
  return wrap(await Embedded.start(undefined, log), 'in memory, and gone at exit', log, () => {});
}

export async function openEmbedded(dataDir: string, log: Logger): Promise<Database> {
  const folder = join(dataDir, 'postgres');
  let unlock = (): void => {};
  try {
    unlock = lock(dataDir);
    if (!existsSync(folder) && existsSync(`${folder}.copied`))
      throw new StartupError(
        `This database was moved to PostgreSQL, so set DATABASE_URL. To start a new one here, move ${folder}.copied away.`,
      );
    if (!existsSync(folder)) await create(folder);
    return wrap(await Embedded.start(folder, log), `embedded Postgres in ${folder}`, log, unlock);
  } catch (error) {
    unlock();
    if (error instanceof StartupError) throw error;
    throw new StartupError(`Cannot open the embedded database in ${folder}: ${messageOf(error)}`);
  }
}

/** Why the disk of this folder has no room for the database to grow by this much, if it has none. */
function whyFull(folder: string, megabytes = 0): string | undefined {
  const { blocks, bavail, bsize } = statfsSync(folder);
  const needed = RESERVE_MB + megabytes;
  // Some file systems report no size at all.
  if (blocks === 0 || bavail * bsize >= needed * 2 ** 20) return undefined;
  return `the disk of ${folder} has less than ${needed} MB free`;
}

/** Two processes on one directory lose data. */
function lock(dataDir: string): () => void {
  mkdirSync(dataDir, { recursive: true, mode: 0o700 });
  const unlock = lockFile(join(dataDir, 'lock'));
  if (unlock) return unlock;
  throw new StartupError(
    `Another Toolbooth is using the data directory ${dataDir}. ` +
      'Stop it, choose another with --data-dir, or set DATABASE_URL to share a PostgreSQL server.',
  );
}

/** Made aside and moved into place, so that a first start which is killed leaves no half-made database. */
async function create(folder: string): Promise<void> {
  const draft = `${folder}.new`;
  rmSync(draft, { recursive: true, force: true });
  const full = whyFull(dirname(folder), NEW_MB);
  if (full !== undefined) throw new Error(full);
  mkdirSync(draft, { mode: 0o700 });
  await (await PGlite.create(draft)).close();
  for (const name of ['', ...readdirSync(draft, { recursive: true, encoding: 'utf8' })]) flushPath(join(draft, name));
  renameSync(draft, folder);
  flushPath(dirname(folder));
}

function flushPath(path: string): void {
  // Windows flushes only a file that is open for writing.
  const descriptor = openSync(path, statSync(path).isDirectory() ? 'r' : 'r+');
  try {
    flush(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

/** Keeps the engine going. It is read-only while its disk is nearly full, and is started again if it crashes. */
class Embedded {
  readonly #folder: string | undefined;
  readonly #log: Logger;
  /** Undefined after a crash. */
  #engine: Promise<PGlite> | undefined;
  #crash: unknown;
  #restartAt = 0;
  #isReadOnly = false;
  #isClosed = false;

  static async start(folder: string | undefined, log: Logger): Promise<Embedded> {
    const embedded = new Embedded(folder, log);
    await embedded.#start();
    return embedded;
  }

  private constructor(folder: string | undefined, log: Logger) {
    this.#folder = folder;
    this.#log = log;
  }

  get isReadOnly(): boolean {
    return this.#isReadOnly;
  }

  async use<Result>(work: (pglite: PGlite) => Promise<Result>): Promise<Result> {
    const pglite = await this.#prepare().catch((error: unknown) => {
      throw new DatabaseUnavailable(error, false);
    });
    return work(pglite);
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    // Whatever was committed is in the write-ahead log, so a close that fails only makes the next start slower.
    await this.#engine?.then((pglite) => pglite.close()).catch(() => {});
  }

  async #prepare(): Promise<PGlite> {
    if (this.#isClosed) throw new Error('the database is closed');
    const full = this.#folder && whyFull(this.#folder);
    if (this.#engine === undefined && (full || this.#folder === undefined || performance.now() < this.#restartAt))
      throw this.#crash;
    const pglite = await (this.#engine ?? this.#start());
    if (this.#isReadOnly === (full !== undefined)) return pglite;
    this.#isReadOnly = full !== undefined;
    if (full) this.#log.error(`The embedded database takes no calls until there is room: ${full}`);
    else this.#log.info('The embedded database has room again');
    await pglite.exec(`SET default_transaction_read_only = ${this.#isReadOnly}`);
    return pglite;
  }

  #start(): Promise<PGlite> {
    const lose = (crash: unknown): void => {
      [this.#engine, this.#crash, this.#isReadOnly] = [undefined, crash, false];
    };
    const onCrash = (crash: Crash): void => {
      lose(crash);
      this.#log.error(`The embedded database stopped, and takes no calls until it can start again: ${crash.message}`);
    };
    // The first restart is at once. A start is costly, so those that follow closely must wait.
    if (this.#crash !== undefined) {
      this.#restartAt = performance.now() + RESTART_MS;
      this.#log.info('Starting the embedded database again');
    }
    this.#engine = startEngine(this.#folder, onCrash);
    this.#engine.catch(lose);
    return this.#engine;
  }
}

function wrap(embedded: Embedded, description: string, log: Logger, unlock: () => void): Database {
  const statements: Transaction = {
    query: (sql, parameters) => embedded.use((pglite) => statementsOn(pglite).query(sql, parameters)),
    script: (sql) => embedded.use((pglite) => statementsOn(pglite).script(sql)),
  };
  // It has no background workers, so nothing else reclaims dead rows or old write-ahead log.
  const upkeep = new Loop('Vacuuming the embedded database', UPKEEP_SECONDS, log, async () => {
    if (!embedded.isReadOnly) await statements.script('VACUUM (ANALYZE)');
    await statements.script('CHECKPOINT');
  });
  return {
    description,
    shared: false,
    query: (sql, parameters) => statements.query(sql, parameters),
    batches: statements,
    // PGlite has one session, and makes every other query wait for the transaction.
    transaction: (work) =>
      embedded.use((pglite) =>
        pglite
          .transaction((transaction) => work(statementsOn(transaction)))
          .catch((error: unknown) => {
            // BEGIN and COMMIT fail here. What `work` throws is sorted already.
            throw error instanceof Crash || error instanceof messages.DatabaseError
              ? classify(error, codeOf(error))
              : error;
          }),
      ),
    hint(): void {},
    onHint(): void {},
    checkWritable: () => rehearseCall(statements),
    async settled(): Promise<void> {},
    async close(): Promise<void> {
      // The folder stays locked for as long as anything may write to it.
      await within(CLOSING_SECONDS, Promise.all([upkeep.stop(), embedded.close()]).then(unlock));
    },
  };
}

function statementsOn(session: PGlite | PGliteTransaction): Transaction {
  const fail = (error: unknown): never => {
    throw classify(error, codeOf(error));
  };
  return {
    query: async <Row>(sql: string, parameters: readonly unknown[] = []): Promise<Row[]> =>
      (await session.query<Row>(sql, [...parameters]).catch(fail)).rows,
    async script(sql): Promise<void> {
      await session.exec(sql).catch(fail);
    },
  };
}
