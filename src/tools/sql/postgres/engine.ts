import type pg from 'pg';
import { ToolError } from '../../../sdk/index.ts';
import { type SqlEngine, hasPlan, NO_PLAN } from '../engine.ts';
import { withJsonLists } from './lists.ts';
import { describeReach, estimateRows } from './plan.ts';
import { whyRisky } from './reach.ts';
import { readRows } from './read.ts';
import type { Sessions } from './session.ts';
import { type DatabaseStanding, standingOf } from './standing.ts';

const OWN = "This connection leads to a Toolbooth server's own database, which no tool may use.";
const NO_SAFE_PLAN = 'No row estimate: planning could run a function that needs approval.';

async function enter(client: pg.Client): Promise<DatabaseStanding> {
  const standing = await standingOf(client);
  if (standing.isOwn) throw new ToolError(OWN);
  return standing;
}

export function postgresEngine(sessions: Sessions): SqlEngine {
  return {
    rate: ({ text }, signal) =>
      sessions.use(false, signal, async (client) => {
        const { isOwn, power } = await standingOf(client);
        if (isOwn) return { risk: 'blocked', reason: OWN };
        const reason = power
          ? `This connection's role ${power}, even in a read-only query.`
          : await whyRisky(client, text);
        return reason === undefined ? undefined : { risk: 'dangerous', reason };
      }),
    estimate: (statement, signal) =>
      sessions.use(false, signal, async (client) => {
        const { power } = await enter(client);
        const reach = await describeReach(client, statement);
        const whyNot = hasPlan(statement) ? (await whyRisky(client, statement.text)) && NO_SAFE_PLAN : NO_PLAN;
        return [reach, whyNot ?? (await estimateRows(client, statement, power !== undefined))]
          .filter(Boolean)
          .join('\n\n');
      }),
    run: (statement, rows, signal) =>
      sessions.use(statement.write, signal, async (client) => {
        await enter(client);
        return readRows(client, await withJsonLists(client, statement), rows);
      }),
  };
}
