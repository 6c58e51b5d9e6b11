import { hash } from 'node:crypto';
import pg from 'pg';
import { type Connecting, connectPostgres } from './client.ts';
import { classify, DatabaseUnavailable, theRow, type Transaction } from './database.ts';
import type { Target } from './url.ts';

/** The server has this long to report its own timeout, which is a surer answer than silence. */
const GRACE_MS = 1000;

// Planning a batch costs more than running it, so these connections plan each statement once. A plan made while a table
// was small would scan it for good, unless scans are ruled out.
const KEEP_PLANS = { plan_cache_mode: 'force_generic_plan', enable_seqscan: 'off' };

const ABOUT = `
  SELECT pg_backend_pid() AS pid, current_setting('synchronous_commit') = 'off' AS is_hasty,
    version() ~* 'visual|msvc|mingw|windows' AS is_windows,
    (SELECT extract(epoch FROM backend_start)::text FROM pg_stat_get_activity(pg_backend_pid())) AS started`;
type About = { pid: number; is_hasty: boolean; is_windows: boolean; started: string };

/** What every session of one database has in common. */
export interface Access extends Pick<Connecting, 'name' | 'seconds' | 'types'> {
  target: Target;
  searchPath: string | undefined;
}

/** A process of the server. Its start tells it from a later one with the same id. */
export interface Backend {
  pid: number;
  started: string;
}

/** One connection to PostgreSQL, whose statements are limited in time both here and on the server. */
export class Session implements Transaction {
  /** Unknown behind a pooler, and until the session is open. */
  backend: Backend | undefined;
  /** Settles when the connection has closed, or has failed to open. */
  readonly closed: Promise<void>;
  /** Settles when statements can be sent. */
  readonly opened: Promise<void>;
  isClosed = false;
  readonly #limitMs: number;
  readonly #names: Map<string, string> | undefined;
  readonly #destroyed = new AbortController();
  #client: pg.Client | undefined;
  /** Behind a pooler, the settings that each transaction must make for itself. */
  #localSettings = '';
  #unanswered = 0;
  #isEnding = false;
  #hasEnded = false;

  constructor(access: Access, keepsPlans: boolean, onHint?: (hint: string) => void) {
    this.#limitMs = Math.ceil(access.seconds * 1000);
    this.#names = keepsPlans ? new Map() : undefined;
    const connected = connectPostgres(access.target, { ...access, pipeline: true, signal: this.#destroyed.signal });
    this.closed = connected
      .then((client) => new Promise((resolve) => client.connection.once('end', resolve)), ignore)
      .then(() => void (this.isClosed = true));
    this.opened = connected.then((client) => {
      this.#client = client.on('notification', ({ payload = '' }) => onHint?.(payload));
      if (this.#destroyed.signal.aborted) this.destroy();
      return this.#configure(access);
    });
  }

  /** As `opened`, but it waits only for so long. */
  ready(): Promise<void> {
    return this.#inTime(this.opened);
  }

  /** A statement was sent and has no answer, so the server may still be at work on it. */
  get isInDoubt(): boolean {
    return this.#unanswered > 0;
  }

  async query<Row>(text: string, parameters: readonly unknown[] = []): Promise<Row[]> {
    const statement = { text, values: [...parameters], name: this.#nameOf(text) };
    if (this.#localSettings === '' || this.#client?.getTransactionStatus() !== 'I')
      return (await this.#inTime(this.#send(statement))).rows;
    // The three go out together, so this takes no longer than the statement alone. If it fails, nothing commits.
    this.#client.connection.stream.cork();
    const sent = [
      this.#send(`BEGIN; ${this.#localSettings}`).catch(unguarded),
      this.#send(statement),
      this.#send('COMMIT'),
    ] as const;
    this.#client.connection.stream.uncork();
    return (await this.#inTime(Promise.all(sent)))[1].rows;
  }

  /** Only for use in a transaction. */
  async script(text: string): Promise<void> {
    await this.#send(`SET LOCAL statement_timeout = 0; ${text}\n; SET LOCAL statement_timeout = ${this.#limitMs}`);
  }

  /** If `work` throws, the caller must end the session, which rolls back. */
  async transaction<Result>(work: (transaction: Transaction) => Promise<Result>): Promise<Result> {
    await this.#inTime(this.#send(`BEGIN; ${this.#localSettings}`));
    const result = await work(this);
    await this.#inTime(this.#send('COMMIT'));
    return result;
  }

  /**
   * Says goodbye once every statement is answered. Hanging up sooner would leave the server at work unseen, and make a
   * pooler open another session in the place of this one.
   */
  end(): void {
    this.#isEnding = true;
    const client = this.#client;
    if (client === undefined || this.isInDoubt || this.#hasEnded) return;
    this.#hasEnded = true;
    // A pooler throws away a session that is left in a transaction.
    if (client.getTransactionStatus() !== 'I') client.query('ROLLBACK').catch(ignore);
    client.end(ignore);
  }

  destroy(): void {
    this.#destroyed.abort(new Error('the connection was closed'));
    this.#client?.connection.stream.destroy();
  }

  async #configure({ searchPath }: Access): Promise<void> {
    const about = theRow<About>((await this.#send(ABOUT)).rows);
    // A pooler makes up the process id that it gives a client, and may hand the real session to another at any commit.
    const isDirect = about.pid === Reflect.get(this.#client ?? {}, 'processID');
    const settings = Object.entries({
      statement_timeout: String(this.#limitMs),
      // A replica that freezes in a transaction must not keep its locks.
      idle_in_transaction_session_timeout: String(this.#limitMs),
      // A statement that waits for a lock would otherwise not notice that its client has gone.
      client_connection_check_interval: about.is_windows ? undefined : '1000',
      // A tool starts on the strength of a commit, so a crash must not be able to undo one.
      synchronous_commit: about.is_hasty ? 'on' : undefined,
      // The planner cannot know how few events a run has, and would spend a second on compiling a statement that takes 10 ms.
      jit: 'off',
      search_path: searchPath,
      ...(isDirect && this.#names && KEEP_PLANS),
    }).flatMap(([name, value]) =>
      value === undefined ? [] : `set_config('${name}', ${pg.escapeLiteral(value)}, ${!isDirect})`,
    );
    if (isDirect) {
      await this.#send(`SELECT ${settings.join()}`);
      this.backend = { pid: about.pid, started: about.started };
    } else this.#localSettings = `SELECT ${settings.join()}`;
  }

  /** A pooler's sessions do not keep a named statement. */
  #nameOf(text: string): string | undefined {
    if (this.#names === undefined || this.backend === undefined) return undefined;
    const name = this.#names.get(text) ?? hash('sha256', text, 'base64url');
    this.#names.set(text, name);
    return name;
  }

  async #send(statement: string | pg.QueryConfig): Promise<pg.QueryResult> {
    if (this.#client === undefined || this.isClosed || this.#hasEnded)
      throw new DatabaseUnavailable(new Error('the connection was lost'), false);
    this.#unanswered++;
    let isAnswered = true;
    try {
      return await this.#client.query(statement);
    } catch (error) {
      if (error instanceof pg.DatabaseError) throw classify(error, error.code, error.routine);
      isAnswered = this.#client.connection.stream.writable;
      throw classify(error, undefined);
    } finally {
      if (isAnswered) this.#unanswered--;
      if (this.#isEnding) this.end();
    }
  }

  #inTime<Value>(answer: Promise<Value>): Promise<Value> {
    return new Promise((resolve, reject) => {
      const giveUp = (): void =>
        reject(new DatabaseUnavailable(new Error(`no answer within ${this.#limitMs / 1000} seconds`), true));
      // If it was this process that stalled, the answer may be waiting in the socket, which is read before `giveUp` runs.
      const timer = setTimeout(() => setImmediate(giveUp), this.#limitMs + GRACE_MS);
      answer.then(resolve, reject).finally(() => clearTimeout(timer));
    });
  }
}

function ignore(): void {}

/** If BEGIN itself was cancelled, the statement behind it has run on its own. */
function unguarded(error: unknown): never {
  throw new DatabaseUnavailable(error instanceof DatabaseUnavailable ? error.cause : error, true);
}
