import type { Decision } from '../contract/audit.ts';
import type { PolicySettings, RateLimit, Requirement } from '../contract/policy.ts';
import type { Preset, Risk } from '../contract/risk.ts';
import { head } from '../base/text/cut.ts';
import { compileSelectors, selectorFaults, type UnlistedTools } from '../sdk/selector.ts';
import { type Facts, factsOf } from './condition.ts';
import type { PolicyTool, Question } from './question.ts';
import { indexByGuards } from './rule-index.ts';
import { compileRules, type Rule } from './rules.ts';

const PRESET_OUTCOMES: Record<Preset, Record<Risk, Decision['outcome']>> = {
  paranoid: { safe: 'ask', caution: 'ask', dangerous: 'ask', blocked: 'deny' },
  balanced: { safe: 'allow', caution: 'ask', dangerous: 'ask', blocked: 'deny' },
  trusting: { safe: 'allow', caution: 'allow', dangerous: 'ask', blocked: 'deny' },
  unrestricted: { safe: 'allow', caution: 'allow', dangerous: 'allow', blocked: 'deny' },
};

const VERBS = { allow: 'allows', ask: 'asks a person about', deny: 'denies' };
const STRICTEST_FIRST = ['deny', 'ask', 'allow'] as const;

export interface Verdict extends Decision {
  reason: string;
  /** Every rule that matched. */
  rules: string[];
  /** Empty unless it asks. */
  requirements: Requirement[];
  /** The shortest that a matching rule sets. */
  expiresSeconds: number | undefined;
}

export interface Policy {
  decide(question: Question): Verdict;
  /** Whether any call to the tool could be held. */
  mayAsk(tool: PolicyTool, preset: Preset | undefined): boolean;
  rateLimitsOf(tool: PolicyTool): readonly RateLimit[];
}

/** `refuse` makes the error for a policy that has faults. `tools` is every tool that a selector may name. */
export async function createPolicy(
  settings: PolicySettings,
  tools: readonly (PolicyTool | UnlistedTools)[],
  refuse: (faults: string[]) => Error,
): Promise<Policy> {
  const faults = settings.rate_limits.flatMap((limit, at) =>
    selectorFaults(`policy.rate_limits[${at}].tools`, limit.tools ?? [], tools),
  );
  const rules = await compileRules(settings.rules, tools, faults);
  if (faults.length > 0) throw refuse(faults);
  const limits = settings.rate_limits.map((limit) => ({ limit, covers: compileSelectors(limit.tools ?? ['*']) }));

  const byTool = new WeakMap<PolicyTool, Concerning>();
  function concerning(tool: PolicyTool): Concerning {
    let found = byTool.get(tool);
    if (found === undefined) {
      const own = rules.filter(({ covers }) => covers(tool));
      const candidates = own.length > 0 ? indexByGuards(own, ({ condition }) => condition?.guards ?? []) : undefined;
      found = { candidates, limits: limits.filter(({ covers }) => covers(tool)).map(({ limit }) => limit) };
      byTool.set(tool, found);
    }
    return found;
  }
  return {
    decide(question): Verdict {
      const matches = question.risk === 'blocked' ? [] : matchesOf(concerning(question.tool), question);
      const verdict = byRules(matches, question) ?? byPreset(question.principal.preset ?? settings.preset, question);
      if (verdict.outcome !== 'ask' || !question.tool.isCompanion) return verdict;
      return {
        ...verdict,
        outcome: 'allow',
        reason: 'Fetching what another call gave is never held itself.',
        requirements: [],
      };
    },
    mayAsk(tool, preset = settings.preset): boolean {
      const risk = typeof tool.definition.risk === 'function' ? 'dangerous' : tool.usualRisk;
      return (
        PRESET_OUTCOMES[preset][risk] === 'ask' || rules.some((rule) => rule.decision === 'ask' && rule.covers(tool))
      );
    },
    rateLimitsOf: (tool) => concerning(tool).limits,
  };
}

interface Concerning {
  candidates: ((facts: Facts) => Rule[]) | undefined;
  limits: RateLimit[];
}

interface Match {
  rule: Rule;
  failure: Error | undefined;
}

/**
 * A condition that fails to evaluate matches a rule that asks or denies, and never one that allows. So does one that holds
 * for only some spellings of the call's paths.
 */
function matchesOf({ candidates }: Concerning, question: Question): Match[] {
  const matches: Match[] = [];
  if (candidates === undefined) return matches;
  const each = factsOf(question);
  const readings = new Set(each.flatMap((facts) => [facts, facts.assumed]));
  for (const rule of new Set([...readings].flatMap(candidates))) {
    const results = each.map((facts) => rule.condition?.test(facts) ?? true);
    const failure = results.includes(true) ? undefined : results.find((result) => result instanceof Error);
    const isMatch =
      rule.decision === 'allow'
        ? results.every((result) => result === true)
        : results.some((result) => result !== false);
    if (isMatch) matches.push({ rule, failure });
  }
  return matches;
}

function byRules(matches: readonly Match[], { riskReason }: Question): Verdict | undefined {
  if (matches.length === 0) return undefined;
  const outcome = STRICTEST_FIRST.find((each) => matches.some(({ rule }) => rule.decision === each)) ?? 'deny';
  const winners = matches
    .filter(({ rule }) => rule.decision === outcome)
    .sort((a, b) => (b.rule.quorum ?? 1) - (a.rule.quorum ?? 1));
  const asking = outcome === 'ask' ? winners.map(({ rule }) => rule) : [];
  const expiries = asking.flatMap((rule) => rule.expires_seconds ?? []);
  const reasons = (outcome === 'ask' ? winners.slice(0, 10) : winners.slice(0, 1)).map(explain);
  return {
    outcome,
    via: 'rule',
    rule: winners[0]?.rule.name ?? null,
    reason: [...reasons, ...(outcome === 'ask' && riskReason ? [riskReason] : [])].join(' '),
    rules: matches.map(({ rule }) => rule.name),
    requirements: asking.map(({ name, quorum = 1, approvers = [] }) => ({ rule: name, quorum, approvers })),
    expiresSeconds: expiries.length > 0 ? Math.min(...expiries) : undefined,
  };
}

function explain({ rule: { name, decision, reason }, failure }: Match): string {
  const said = `The rule "${name}" ${VERBS[decision]} this call`;
  if (failure !== undefined)
    return `${said}, because its condition could not be evaluated (${head(failure.message, 200)}).`;
  return reason ? `${said}: ${reason}` : `${said}.`;
}

function byPreset(preset: Preset, { risk, riskReason }: Question): Verdict {
  const outcome = PRESET_OUTCOMES[preset][risk];
  const said = `The ${preset} preset ${VERBS[outcome]} calls rated ${risk}`;
  return {
    outcome,
    via: 'preset',
    rule: preset,
    reason: riskReason ? `${said}: ${riskReason}` : `${said}.`,
    rules: [],
    requirements: outcome === 'ask' ? [{ rule: preset, quorum: 1, approvers: [] }] : [],
    expiresSeconds: undefined,
  };
}
