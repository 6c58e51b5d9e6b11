import { isWithin, routeOf, statOf } from '../../../guards/workspace/paths.ts';
import { ToolError } from '../../../sdk/index.ts';
import { describeEffects } from '../effects.ts';
import { changesRows, type EngineGuards, type SqlEngine, hasPlan, NO_PLAN, type Statement } from '../engine.ts';
import { Rows } from '../rows.ts';
import { type SqliteJob, runInProcess, SqliteError } from './process.ts';

const PLAN_ROWS = 50;
const PLAN_BYTES = 64 * 1024;
const MISSING = "The connection's SQLite file does not exist.";

export function sqliteEngine(configured: string, { processes, workspace }: EngineGuards): SqlEngine {
  const { root } = workspace;

  async function findPython(): Promise<string> {
    const python = await processes.trustedPython();
    if (python !== undefined) return python;
    throw new ToolError('A SQLite connection needs Python 3 on the server (shell.python). Tell the user.');
  }

  function locate(): { path: string; exists: boolean } {
    const { links, end } = routeOf(configured);
    if (links.some((link) => isWithin(link, root))) {
      throw new ToolError(
        "The way to the connection's SQLite file has a link in the workspace, which a tool could redirect.",
      );
    }
    const stats = statOf(end);
    if (stats?.isFile() === false) throw new ToolError("The connection's SQLite path is not a file. Tell the user.");
    return { path: end, exists: stats !== undefined };
  }

  async function run(
    statement: Statement,
    rows: Rows,
    signal: AbortSignal,
    onEffects?: SqliteJob['onEffects'],
  ): Promise<number | null> {
    const python = await findPython();
    const { path, exists } = locate();
    if (!exists && !statement.write) throw new ToolError(`${MISSING} Tell the user.`);
    const changed = await runInProcess({ python, path, statement, rows, onEffects }, signal);
    return changesRows(statement) || statement.verb === 'WITH' ? changed : null;
  }

  return {
    run,
    async estimate(statement, signal) {
      if (!locate().exists) return `${MISSING} This creates it.`;
      if (!hasPlan(statement) && statement.verb !== 'DROP') return NO_PLAN;
      let reach = '';
      const plan = new Rows(PLAN_ROWS, PLAN_BYTES);
      try {
        await run(
          { ...statement, text: `EXPLAIN QUERY PLAN ${statement.text}`, write: false },
          plan,
          signal,
          (effects) => {
            reach = describeEffects(effects);
          },
        );
      } catch (error) {
        if (error instanceof SqliteError) return `No row estimate: planning failed. ${error.message}`;
        throw error;
      }
      const steps = [...plan.kept.map(({ detail }) => String(detail)), ...(plan.cut ? ['(and more steps)'] : [])];
      const heading = 'SQLite gives no row estimate.';
      const planned =
        steps.length === 0 ? heading : [`${heading} In its plan, SCAN visits every row:`, ...steps].join('\n');
      return [reach, hasPlan(statement) ? planned : NO_PLAN].filter(Boolean).join('\n\n');
    },
  };
}
