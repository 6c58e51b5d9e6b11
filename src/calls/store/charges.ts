import { recordServerEvent } from '../../audit/events.ts';
import { digest } from '../../base/text/json.ts';
import { quote } from '../../base/text/cut.ts';
import { unitsOf } from '../../base/text/decimal.ts';
import type { BudgetAccount, BudgetFilter, BudgetPage, BudgetReset } from '../../contract/budget.ts';
import { RequestError } from '../../contract/errors.ts';
import { suggest } from '../../base/text/suggest.ts';
import { type Database, type Queryable, theRow } from '../../db/database.ts';
import { type Budget, type Charge, leftOf, type Standing, listedName } from '../../policy/budgets.ts';

// The accounts of budgets and rate limits. A charge is made by the statement that starts its call, through `charge_calls`, and
// is given back by the one that ends it. Those functions are in the migrations.

/** A call that a statement is about to make or start. */
export interface Charging {
  id: string;
  charges?: readonly Charge[] | undefined;
}

/** What `charge_calls` gives: by call and then by account, how the accounts of the calls that it refused stand. */
export type Refusals = Record<string, Record<string, StandingRow>> | null;

interface StandingRow {
  spent: string;
  wait_seconds: number | null;
}

const accountOf = ({ budget, per }: Pick<Charge, 'budget' | 'per'>): string => `${budget.id}\n${per}`;

/** A row of the type `wanted_charge`. */
function wanted(charge: Charge, id?: string): object {
  const { budget, per, cost, isApproved } = charge;
  const isFree = cost.startsWith('0') && unitsOf(cost) === 0n;
  return {
    call_id: id,
    account: accountOf(charge),
    amount: cost,
    most: isApproved || isFree ? undefined : budget.max,
    seconds: budget.per_seconds,
    is_kept: budget.rate !== undefined,
    earlier: budget.rate && digest([per, budget.rate]),
  };
}

/** The parameter for `charge_calls`. Null if none of the calls has a charge. */
export function chargesJson(calls: readonly Charging[]): string | null {
  const all = calls.flatMap(({ id, charges = [] }) => charges.map((charge) => wanted(charge, id)));
  return all.length > 0 ? JSON.stringify(all) : null;
}

/** Undefined unless the call was refused. */
export function refusalOf(refusals: Refusals, { id, charges = [] }: Charging): Standing[] | undefined {
  const rows = refusals?.[id];
  return rows && charges.map((charge) => standingOf(charge, rows[accountOf(charge)]));
}

function standingOf(charge: Charge, row: StandingRow | undefined): Standing {
  return { ...charge, spent: row?.spent ?? '0', waitSeconds: row?.wait_seconds ?? null };
}

const READ_STANDINGS = `
  SELECT account, standing.* FROM json_populate_recordset(NULL::wanted_charge, $1::text::json),
    budget_standing(account, seconds, amount, most) standing`;

/** How the charges would fare now. It locks nothing, so only the commit that makes them is sure. */
export async function readStandings(db: Queryable, charges: readonly Charge[]): Promise<Standing[]> {
  const given = JSON.stringify(charges.map((charge) => wanted(charge)));
  const rows = await db.query<StandingRow & { account: string }>(READ_STANDINGS, [given]);
  const byAccount = new Map(rows.map((row) => [row.account, row]));
  return charges.map((charge) => standingOf(charge, byAccount.get(accountOf(charge))));
}

const SWEEP =
  'SELECT sweep_accounts($1::text::jsonb) AS taken WHERE EXISTS (SELECT FROM budget_accounts WHERE sweep_at <= now())';

/** Deletes the charges that have left their windows, for about a second at most. No sum depends on it. */
export async function sweepAccounts(db: Queryable, budgets: readonly Budget[]): Promise<void> {
  const windows = JSON.stringify(Object.fromEntries(budgets.map(({ id, per_seconds: seconds }) => [id, seconds])));
  for (let round = 0; round < 20; round++) {
    const [row] = await db.query<{ taken: number }>(SWEEP, [windows]);
    if (!row?.taken) return;
  }
}

// The names of a budget's accounts lie between its id with a line feed, and its id with the next character.
const LIST = `
  SELECT account, spent FROM (
    SELECT account FROM budget_accounts WHERE account > greatest($1::text || E'\\n' COLLATE "C", $2::text) AND account < $1::text || E'\\013'
    ORDER BY account
  ) accounts, budget_standing(account, $3, 0, NULL) WHERE spent <> '0' LIMIT $4`;

const ONE = 'SELECT $1::text AS account, spent FROM budget_standing($1, $2, 0, NULL)';

function named(all: readonly Budget[], name: string): [Budget, ...Budget[]] {
  const [first, ...rest] = all.filter((budget) => budget.name === name);
  if (first !== undefined) return [first, ...rest];
  const names = all.map((budget) => budget.name);
  throw new RequestError('not_found', `There is no budget named ${JSON.stringify(name)}${suggest(name, names) || '.'}`);
}

function shownAccount(budget: Budget, account: string, spent: string): BudgetAccount {
  return {
    name: budget.name,
    per: account.slice(budget.id.length + 1),
    max: Number(budget.max),
    spent: Number(spent),
    left: Number(leftOf({ budget, spent })),
    per_seconds: budget.per_seconds,
  };
}

/** The accounts that have something spent, of the budgets and rate limits that are in force. */
export async function listBudgets(
  db: Queryable,
  all: readonly Budget[],
  { name, per, limit, after = '' }: BudgetFilter,
): Promise<BudgetPage> {
  const budgets = name === undefined ? all : named(all, name);
  const cursor = Buffer.from(after, 'base64url').toString().replaceAll('\0', '');
  const found: { budget: Budget; account: string; spent: string }[] = [];
  const [cursorId = ''] = cursor.split('\n');
  for (const budget of budgets.filter(({ id }) => id >= cursorId).sort((a, b) => (a.id < b.id ? -1 : 1))) {
    if (found.length > limit) break;
    const { id, per_seconds: seconds } = budget;
    const from = id === cursorId ? cursor : '';
    if (per !== undefined && from !== '') continue;
    const rows: { account: string; spent: string }[] =
      per === undefined
        ? await db.query(LIST, [id, from, seconds, limit + 1 - found.length])
        : [theRow(await db.query(ONE, [accountOf({ budget, per: listedName(per) }), seconds]))];
    found.push(...rows.map((row) => ({ budget, ...row })));
  }
  const last = found.length > limit ? found[limit - 1] : undefined;
  return {
    budgets: found.slice(0, limit).map(({ budget, account, spent }) => shownAccount(budget, account, spent)),
    next: last ? Buffer.from(last.account).toString('base64url') : null,
    in_force: all.map((each) => ({
      name: each.name,
      max: Number(each.max),
      per_seconds: each.per_seconds,
      over: each.over,
    })),
  };
}

const CLEAR = `
  WITH cleared AS (DELETE FROM budget_charges WHERE account = $1) UPDATE budget_accounts SET charged = 0 WHERE account = $1`;

/** Forgets what one customer or principal has spent of a budget. */
export function resetAccount(
  db: Database,
  all: readonly Budget[],
  { name, per, reason }: BudgetReset,
  actor: string,
): Promise<BudgetAccount> {
  const [budget] = named(all, name);
  const account = accountOf({ budget, per: listedName(per) });
  return db.transaction(async (own) => {
    // The lock has a statement of its own, so that the next ones see a charge whose commit it had to wait for.
    await own.query('SELECT FROM budget_accounts WHERE account = $1 FOR UPDATE', [account]);
    const { spent } = theRow(await own.query<{ spent: string }>(ONE, [account, budget.per_seconds]));
    if (spent === '0')
      throw new RequestError('not_found', `${quote(per)} has spent nothing of the budget ${quote(name)}.`);
    await own.query(CLEAR, [account]);
    const shown = shownAccount(budget, account, '0');
    await recordServerEvent(own, 'budget_reset', { budget: name, per: shown.per, spent: Number(spent), reason }, actor);
    return shown;
  });
}
