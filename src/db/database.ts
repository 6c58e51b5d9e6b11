import { messageOf, RequestError } from '../contract/errors.ts';

export interface Queryable {
  /** One statement. `bigint` comes back as a number, `json` parsed and `timestamptz` as a Date. */
  query<Row>(sql: string, parameters?: readonly unknown[]): Promise<Row[]>;
}

export interface Transaction extends Queryable {
  /** Several statements, with no parameters and no time limit. */
  script(sql: string): Promise<void>;
}

export interface Database extends Queryable {
  /** For people. It holds no password. */
  readonly description: string;
  /** Whether other processes may be using it too. */
  readonly shared: boolean;
  /** For the few statements that every call runs. Each is planned once, and must reach its rows through an index. */
  readonly batches: Queryable;
  transaction<Result>(work: (transaction: Transaction) => Promise<Result>): Promise<Result>;
  /** Carries a wake-up to the other replicas. It may be lost. */
  hint(hint: string): void;
  onHint(listener: (hint: string) => void): void;
  /** Throws, or hangs, unless a call could be recorded now. It is cheap, and adds nothing to what is stored. */
  checkWritable(): Promise<void>;
  /** Settles when no statement of `batches` whose answer never came can take effect any more. */
  settled(): Promise<void>;
  /** Takes about a second at most, whatever the database does. Statements that are still open by then fail. */
  close(): Promise<void>;
}

/** The database did not answer, or cannot take work now. Any other error from a query means that it refused that query. */
export class DatabaseUnavailable extends RequestError {
  /** The statement was sent and no answer came, so it may have taken effect. */
  readonly mayHaveCommitted: boolean;

  constructor(cause: unknown, mayHaveCommitted: boolean) {
    super('database_unavailable', 'The database is unavailable, so this request ran nothing. Try again shortly.');
    this.cause = cause;
    this.mayHaveCommitted = mayHaveCommitted;
  }
}

/** What the database itself said, for an operator. A caller is told only that it is unavailable. */
export function causeOf(error: unknown): string {
  return messageOf(error instanceof DatabaseUnavailable ? error.cause : error);
}

/** Of a statement that always gives a row. */
export function theRow<Row>([row]: readonly Row[]): Row {
  if (row === undefined) throw new Error('a statement that always gives a row gave none');
  return row;
}

export function isInDoubt(error: unknown): boolean {
  return error instanceof DatabaseUnavailable && error.mayHaveCommitted;
}

/** Sorts a failed query's error by its SQLSTATE, which is undefined if the server never answered. */
export function classify(error: unknown, sqlState: string | undefined, routine?: string): unknown {
  // A lost connection, or a server that is shutting down.
  if (sqlState === undefined || /^(?:08|57P)/.test(sqlState)) return new DatabaseUnavailable(error, true);
  // Out of disk or memory, cancelled, an I/O error, a lock timeout, a read-only database, or a transaction left idle.
  if (/^(?:53|57|58|55P03|25006|25P03)/.test(sqlState)) return new DatabaseUnavailable(error, false);
  // A missing grant. The log's own triggers refuse a change with the same code, and that is the statement's fault.
  if (sqlState === '42501' && routine?.startsWith('aclcheck')) return new DatabaseUnavailable(error, false);
  return error;
}
