import { counted } from '../base/text/counted.ts';
import { head } from '../base/text/cut.ts';
import { decimalOf, isDecimal, unitsOf } from '../base/text/decimal.ts';
import { digest } from '../base/text/json.ts';
import { writeExactly } from '../base/text/numbers.ts';
import type { BudgetStanding } from '../contract/budget.ts';
import { messageOf } from '../contract/errors.ts';
import { LongNumber } from '../contract/long-number.ts';
import type { BudgetSettings, PolicySettings, RateLimit } from '../contract/policy.ts';
import { nameInPolicy } from '../contract/principal.ts';
import { storable } from '../contract/visible.ts';
import { compileSelectors, selectorFaults, type UnlistedTools } from '../sdk/selector.ts';
import type { Facts } from './condition.ts';
import { compileExpression, type Expression } from './expression.ts';
import type { Verdict } from './policy.ts';
import type { PolicyTool } from './question.ts';
import { type Asking, askingFaults, requirementOf } from './tally.ts';

/** A sum over a sliding window. A rate limit is one whose calls each cost their principal 1. */
export interface Budget extends Asking, Pick<BudgetSettings, 'per_seconds' | 'over'> {
  /** Its accounts are stored under this, so they keep their sums while the rest of it is changed. */
  id: string;
  /** An exact decimal, as every amount here is. */
  max: string;
  /** Present for a rate limit. That is charged when its call is made, and counts it however it ends. */
  rate?: RateLimit;
  covers: (tool: PolicyTool) => boolean;
  /** A text says why the call cannot be charged. */
  chargeFor: (facts: Facts) => Pick<Charge, 'per' | 'cost'> | string;
}

/** What one call takes from one budget. */
export interface Charge {
  budget: Budget;
  /** Whose budget it is. */
  per: string;
  cost: string;
  /** A person has approved the call, knowing that it goes past the budget. */
  isApproved?: true;
}

/** A charge, with the state of its account. */
export interface Standing extends Charge {
  spent: string;
  /** Null if the charge fits. Otherwise, how long until it does or the window has passed. */
  waitSeconds: number | null;
}

/** A longer `per` is stored by its start and a digest. */
const MAX_PER = 200;

/** Adds what is wrong with the budgets and rate limits to `faults`. */
export async function compileBudgets(
  { budgets, rate_limits: limits }: PolicySettings,
  tools: readonly (PolicyTool | UnlistedTools)[],
  faults: string[],
  expiresSeconds?: number,
): Promise<Budget[]> {
  for (const [at, limit] of limits.entries())
    faults.push(...selectorFaults(`policy.rate_limits[${at}].tools`, limit.tools ?? [], tools));
  // Of two limits with the same tools and period, only the lower one can be reached, and it comes last here.
  const rates = limits.toSorted((a, b) => b.calls - a.calls).map(rateBudget);
  const all = [...new Map(rates.map((rate) => [rate.id, rate])).values()];
  for (const [at, settings] of budgets.entries()) {
    const own = budgets.findIndex(({ name }) => name === settings.name) < at ? ['name: another budget has it too'] : [];
    all.push(await compileBudget(settings, tools, own));
    own.push(...askingFaults(settings, expiresSeconds));
    faults.push(...own.map((fault) => `policy.budgets[${at}] ("${settings.name}").${fault}`));
  }
  return all;
}

function rateBudget(rate: RateLimit): Budget {
  const { calls, per_seconds: seconds, tools } = rate;
  return {
    id: `rate ${digest([tools?.toSorted(), seconds]).slice(0, 12)}`,
    name: `${calls} calls per ${seconds} seconds to ${tools?.join(', ') ?? 'all tools'}`,
    max: String(calls),
    per_seconds: seconds,
    over: 'deny',
    rate,
    covers: compileSelectors(tools ?? ['*']),
    chargeFor: (facts) => ({ per: nameInPolicy(facts.question.principal), cost: '1' }),
  };
}

async function compileBudget(
  settings: BudgetSettings,
  tools: readonly (PolicyTool | UnlistedTools)[],
  faults: string[],
): Promise<Budget> {
  faults.push(...selectorFaults('tools', settings.tools ?? [], tools));
  const selects = compileSelectors(settings.tools ?? ['*']);
  // Fetching what another call gave spends nothing.
  const covers = (tool: PolicyTool | UnlistedTools): boolean =>
    selects(tool) && (tool.unlisted === true || !tool.isCompanion);
  const covered = tools.filter(covers);
  if (faults.length === 0 && covered.length === 0) faults.push('tools: together they select no tool');
  for (const key of ['quorum', 'approvers', 'escalate'] as const)
    if (settings.over !== 'ask' && settings[key] !== undefined) faults.push(`${key}: needs "over: ask"`);
  // The expressions are checked again when an upstream server lists its tools.
  const known = covered.length > 0 && covered.every((tool) => !tool.unlisted) ? covered : undefined;
  const compile = (key: 'per' | 'cost'): Promise<Expression | undefined> =>
    compileExpression(String(settings[key]), known).catch(
      (error: unknown) => void faults.push(`${key}: ${messageOf(error)}`),
    );
  const fixedCost = decimalIn(settings.cost ?? 1);
  const [per, cost] = [await compile('per'), fixedCost === undefined ? await compile('cost') : undefined];

  function chargeFor(facts: Facts): Pick<Charge, 'per' | 'cost'> | string {
    const [whose, amount] = [per?.evaluate(facts), fixedCost ?? cost?.evaluate(facts)];
    const name = nameIn(whose);
    if (name === undefined) return `${settings.per} ${whyUnfit(whose, 'gives nothing')}`;
    // CEL works in doubles, in which 3 * 0.1 is a little over 0.3.
    const decimal = decimalIn(typeof amount === 'number' && !cost?.isPath ? Number(amount.toPrecision(15)) : amount);
    if (decimal === undefined) return `its cost, ${settings.cost}, ${whyUnfit(amount, 'is not a number from 0 up')}`;
    return { per: name, cost: decimal };
  }
  return { ...settings, id: `budget ${settings.name}`, max: String(settings.max), covers, chargeFor };
}

/** Many services write an amount as a string of digits. */
function decimalIn(value: unknown): string | undefined {
  const text = value instanceof LongNumber ? value.digits : typeof value === 'number' ? String(value) : value;
  return typeof text === 'string' && isDecimal(text) ? text : undefined;
}

/** The number 42 and the text "42" name the same customer. */
function nameIn(value: unknown): string | undefined {
  const isNothing = (each: unknown): boolean => each == null || each === '' || each instanceof Error;
  if ([value].flat().some(isNothing)) return undefined;
  const textOf = (each: unknown): string => (typeof each === 'string' ? each : writeExactly(each));
  return storedName(Array.isArray(value) ? JSON.stringify(value.map(textOf)) : textOf(value));
}

function storedName(name: string): string {
  return name.length > MAX_PER ? `${storable(head(name, MAX_PER))}... ${digest(name)}` : storable(name);
}

/** For a name that a person gives, which may be the one that a listing showed them. */
export function listedName(name: string): string {
  const isCut = name.length <= MAX_PER + 47 && /\.\.\. [\w-]{43}$/.test(name);
  return isCut ? storable(name) : storedName(name);
}

function whyUnfit(value: unknown, otherwise: string): string {
  if (value instanceof Error) return `could not be evaluated (${head(value.message, 200)})`;
  return value == null ? 'is missing' : otherwise;
}

export function leftOf({ budget, spent }: Pick<Standing, 'budget' | 'spent'>): string {
  const left = unitsOf(budget.max) - unitsOf(spent);
  return left > 0n ? decimalOf(left) : '0';
}

export function shownStanding(standing: Standing): BudgetStanding {
  const { budget, cost } = standing;
  return { name: budget.name, max: Number(budget.max), left: Number(leftOf(standing)), cost: Number(cost) };
}

/** It leaves out whose budget it is, since that may be an argument which the model must not see. */
function explain(standing: Standing): string {
  const { budget, cost, waitSeconds } = standing;
  const wait = Math.ceil(waitSeconds ?? 0);
  if (budget.rate) return `The limit of ${budget.name} is reached. The next call is possible in ${wait} seconds.`;
  const terms = `The budget "${budget.name}" allows ${budget.max} in any ${periodOf(budget.per_seconds)}`;
  return `${terms}, of which ${leftOf(standing)} is left. This call costs ${cost}${waitSeconds === null ? '.' : ', which goes past it.'}`;
}

function periodOf(seconds: number): string {
  const units = Object.entries({ day: 86_400, hour: 3600, minute: 60 });
  const [unit, length] = units.find(([, each]) => seconds > each && seconds % each === 0) ?? ['second', 1];
  return counted(seconds / length, unit);
}

/**
 * A verdict that allows or asks, once its call's budgets are known. Going past one denies the call or holds it. `whyNotAsk` says
 * why nobody can be asked, if that is so.
 */
export function withBudgets(verdict: Verdict, standings: readonly Standing[], whyNotAsk?: string): Verdict {
  const past = standings.filter(({ waitSeconds }) => waitSeconds !== null);
  // The call must wait for the budget that frees last.
  const [denying] = past
    .filter(({ budget }) => budget.over === 'deny' || whyNotAsk !== undefined)
    .sort((a, b) => (b.waitSeconds ?? 0) - (a.waitSeconds ?? 0));
  if (denying !== undefined) {
    const { name: rule, rate, over } = denying.budget;
    const reason = over === 'ask' ? `${explain(denying)} ${whyNotAsk}` : explain(denying);
    const via = rate ? 'rule' : 'budget';
    return { ...verdict, outcome: 'deny', via, rule, reason, requirements: [], standings, past: denying };
  }
  const [asking] = past;
  if (verdict.outcome === 'allow' && asking === undefined) return { ...verdict, standings };
  const reasons = standings.filter(({ budget }) => !budget.rate).map(explain);
  return {
    ...verdict,
    ...(verdict.outcome === 'allow' && { via: 'budget', rule: asking?.budget.name }),
    outcome: 'ask',
    reason: [...(verdict.outcome === 'ask' ? [verdict.reason] : []), ...reasons].join(' '),
    requirements: [
      ...verdict.requirements,
      ...past.map((each) => ({ ...requirementOf(each.budget), budget: shownStanding(each) })),
    ],
    standings,
  };
}
