import pg from 'pg';
import { counted } from '../../../base/text/counted.ts';
import type { Statement } from '../engine.ts';
import { describeEffects, listed } from '../effects.ts';
import { effectsOf } from './cascades.ts';
import { dependentsOf } from './dependents.ts';
import { withJsonLists } from './lists.ts';

interface Plan {
  'Node Type': string;
  'Plan Rows': number;
  'Parent Relationship'?: string;
  'Relation Name'?: string;
  Operation?: string;
  Plans?: Plan[];
}

/** With `isPowerful`, an error's words are left out: planning evaluates some functions, and they could quote what those read. */
export async function estimateRows(client: pg.Client, statement: Statement, isPowerful: boolean): Promise<string> {
  // After a list of options, no word is taken for another. The extended protocol allows no second statement.
  const text = `EXPLAIN (ANALYZE false, FORMAT JSON) ${statement.text}`;
  try {
    const { parameters } = await withJsonLists(client, statement);
    const query = { text, values: Object.values(parameters), queryMode: 'extended' };
    const { rows } = await client.query<{ 'QUERY PLAN': { Plan?: Plan }[] }>(query);
    const plans = rows.flatMap((row) => row['QUERY PLAN'].flatMap((each) => each.Plan ?? []));
    const changes = plans.flatMap(changesIn);
    const expected = changes.length > 0 ? changes.join('; ') : `a result of ${rowsOf(plans)}`;
    return `The planner estimates: ${expected}. That leaves out cascades, and triggers and functions may change more.`;
  } catch (error) {
    if (!(error instanceof pg.DatabaseError)) throw error;
    return `No row estimate: planning failed with SQLSTATE ${error.code}${isPowerful ? '' : `, ${error.message}`}.`;
  }
}

const NOT_FOLLOWED = 'What else it changes or drops could not be worked out.';

/** What the catalog says that a statement would change or drop without naming it. Empty if there is nothing. */
export async function describeReach(client: pg.Client, { text }: Statement): Promise<string> {
  await client.query('SAVEPOINT reach');
  try {
    const [{ effects, code }, dropped] = [await effectsOf(client, text), await dependentsOf(client, text)];
    return [
      describeEffects(effects),
      code.length > 0 && `It sets off ${[...new Set(code)].join(', ')}, which may do more.`,
      dropped ? listed('CASCADE also drops:', dropped) : NOT_FOLLOWED,
    ]
      .filter(Boolean)
      .join('\n');
  } catch (error) {
    if (!(error instanceof pg.DatabaseError)) throw error;
    await client.query('ROLLBACK TO reach');
    return NOT_FOLLOWED;
  }
}

function rowsOf(plans: Plan[]): string {
  const count = plans.reduce((sum, plan) => sum + plan['Plan Rows'], 0);
  return `about ${counted(count, 'row')}`;
}

function changesIn(plan: Plan): string[] {
  const children = plan.Plans ?? [];
  const inner = children.flatMap(changesIn);
  if (plan['Node Type'] !== 'ModifyTable') return inner;
  // The node's own figure is what it returns, which is none without RETURNING.
  const sources = children.filter((child) => /^(?:Outer|Member)$/.test(child['Parent Relationship'] ?? ''));
  return [`${plan.Operation?.toUpperCase()} of ${rowsOf(sources)} in ${plan['Relation Name']}`, ...inner];
}
