import type { ProcessGuard } from '../../guards/process/guard.ts';
import type { WorkspaceGuard } from '../../guards/workspace/guard.ts';
import type { RiskRating } from '../../sdk/define-tool.ts';
import type { Rows } from './rows.ts';

export type Dialect = 'PostgreSQL' | 'SQLite';
export type Parameters = unknown[] | Record<string, unknown>;

/** One statement, checked and ready to send. */
export interface Statement {
  text: string;
  /** The statement's first word, in capitals. */
  verb: string;
  parameters: Parameters;
  write: boolean;
}

export interface EngineGuards {
  workspace: WorkspaceGuard;
  processes: ProcessGuard;
}

/** One configured connection. Each method uses a session of its own, and stops when `signal` aborts. */
export interface SqlEngine {
  /** What makes the statement risky whether or not it writes, if anything does. Absent if nothing can. */
  rate?: (statement: Statement, signal: AbortSignal) => Promise<RiskRating | undefined>;
  /** What the planner expects, and which other tables are reached, for an approver. The statement does not run. */
  estimate(statement: Statement, signal: AbortSignal): Promise<string>;
  /** Fills `rows`, and gives the number of rows changed if the database tells it. */
  run(statement: Statement, rows: Rows, signal: AbortSignal): Promise<number | null>;
}

export const READ_ONLY: string =
  'This call is read-only, and nothing changed. To change data, set write to true on a writable connection.';
export const NO_PLAN: string = 'No row estimate: this kind of statement has no plan.';

/** The statements that can follow EXPLAIN. None of these words is also one of its options. */
export function hasPlan({ verb }: Statement): boolean {
  return /^(?:INSERT|UPDATE|DELETE|MERGE|REPLACE|WITH|SELECT|VALUES|TABLE)$/.test(verb);
}

export function changesRows({ verb }: Statement): boolean {
  return /^(?:INSERT|UPDATE|DELETE|MERGE|REPLACE)$/.test(verb);
}
