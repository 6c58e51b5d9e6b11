import { Shares } from '../../base/timing/shares.ts';
import type { ToolContext } from '../../sdk/context.ts';
import type { RiskRating } from '../../sdk/define-tool.ts';
import { ToolError } from '../../sdk/index.ts';
import type { Dialect, EngineGuards, SqlEngine, Statement } from './engine.ts';
import type { ConnectionSettings } from './settings.ts';

const SQLITE = 'sqlite:';
/** The most database sessions that one connection has at a time. On SQLite, each session is a process. */
const MAX_SESSIONS = 8;

/** The entries of `databases`, by name. */
export type Connections = ReadonlyMap<string, SqlConnection>;

/** An entry of `databases`, which all the tools that use it share. Its engine loads on first use. */
export class SqlConnection {
  readonly settings: ConnectionSettings;
  readonly dialect: Dialect;
  readonly #guards: EngineGuards;
  readonly #sessions = new Shares(MAX_SESSIONS);
  #engine: Promise<SqlEngine> | undefined;

  constructor(settings: ConnectionSettings, guards: EngineGuards) {
    this.settings = settings;
    this.dialect = settings.url.startsWith(SQLITE) ? 'SQLite' : 'PostgreSQL';
    this.#guards = guards;
  }

  /** Where it leads, and as whom. A new password changes neither. */
  get target(): string {
    const { url } = this.settings;
    if (this.dialect === 'SQLite') return url;
    return url.replace(/^(\w+:\/\/[^:/?]*):[^/?]*@/, '$1@').replace(/(?<=[?&]password=)[^&]*/g, '');
  }

  /** An engine that rates nothing takes no session for it. */
  async rate(ctx: ToolContext, statement: Statement): Promise<RiskRating | undefined> {
    const { rate } = await (this.#engine ??= this.#load());
    return rate && this.use(ctx, (_engine, signal) => rate(statement, signal));
  }

  /** Runs `work` in the caller's share of the sessions, with a signal that also aborts when the connection's time is up. */
  async use<Value>(
    { principal, signal }: ToolContext,
    work: (engine: SqlEngine, signal: AbortSignal) => Promise<Value>,
  ): Promise<Value> {
    const engine = await (this.#engine ??= this.#load());
    const seconds = this.settings.timeout_seconds;
    const clock = new AbortController();
    const limited = AbortSignal.any([signal, clock.signal]);
    let hasStarted = false;
    const timer = setTimeout(() => {
      const message = hasStarted
        ? `The database did not finish within ${seconds} seconds (timeout_seconds). Nothing changed.`
        : `Other statements kept the connection busy for ${seconds} seconds (timeout_seconds). Nothing ran. Send fewer at once.`;
      clock.abort(new ToolError(message, { outcome: 'timeout' }));
    }, seconds * 1000);
    try {
      return await this.#sessions.use(principal.name, limited, () => {
        hasStarted = true;
        return work(engine, limited);
      });
    } catch (error) {
      // Without this, a cancelled call is said to have perhaps done part of its work.
      throw signal.aborted && error === signal.reason ? new ToolError('Nothing changed.') : error;
    } finally {
      clearTimeout(timer);
    }
  }

  async #load(): Promise<SqlEngine> {
    const { url, timeout_seconds: seconds } = this.settings;
    if (this.dialect === 'SQLite') {
      return (await import('./sqlite/engine.ts')).sqliteEngine(url.slice(SQLITE.length), this.#guards);
    }
    const sessions = new (await import('./postgres/session.ts')).Sessions(url, seconds);
    return (await import('./postgres/engine.ts')).postgresEngine(sessions);
  }
}
