import { andThen, type Soon } from '../../base/timing/soon.ts';
import type { Caller } from '../../access/caller.ts';
import { type CatalogTool, whyUnavailable } from '../../catalog/entry.ts';
import { hasRole, personName } from '../../contract/principal.ts';
import { isRiskier, type Risk } from '../../contract/risk.ts';
import { visible } from '../../contract/visible.ts';
import { takesAnyOne } from '../../contract/voters.ts';
import { type Charge, type Standing, withBudgets } from '../../policy/budgets.ts';
import type { Verdict } from '../../policy/policy.ts';
import type { Question } from '../../policy/question.ts';
import { escalatedTo, remindersOf } from '../../policy/escalation.ts';
import { describeRequirement, requirementOf, unmetOf, withOwner } from '../../policy/tally.ts';
import { denial, type Ending, failure, revokedKey } from '../ending.ts';
import type { Invocation } from '../invocation.ts';
import type { Replica } from '../replica.ts';
import { readStandings } from '../store/charges.ts';
import type { HeldRow, Hold } from '../store/parked.ts';
import { atItsPlace } from './errands.ts';
import { fixedRating, type HookAnswer, type Rating } from './hooks.ts';
import { changedFiles, type Previewed, showsTheSame } from './preview.ts';

/** Why admission is asked for. Every occasion gets the same checks of the key, the tool and policy. */
export type Occasion =
  /** A grant may answer its ask. A trial takes no preview, nor does a call that was allowed and has waited for this replica. */
  | {
      kind: 'new' | 'trial' | 'handed';
      /** From a commit that a budget or a rate limit has refused. */
      standings?: Standing[] | undefined;
    }
  /** An approver's new arguments, which are always previewed. */
  | { kind: 'edit' }
  /** A held call must still be what its approver was shown. To start, it must also have its votes. */
  | { kind: 'vote' | 'start'; held: HeldRow };

export interface Stopped {
  /**
   * `absent` means that this replica lacks the tool or the key, which another may have. A call that is `paused` may go on
   * later, and one that is `refused` may not.
   */
  stop: 'absent' | 'paused' | 'refused';
  ending: Ending;
  /** The pause is that of a workflow which the call is a step of. */
  isWorkflowPaused?: boolean;
  /** These two are absent if the call did not get that far. */
  risk?: Risk;
  verdict?: Verdict;
}

export interface Admitted {
  stop?: undefined;
  call: Invocation;
  risk: Risk;
  /** It allows or asks. */
  verdict: Verdict;
  preview: Previewed | undefined;
}

/**
 * Decides whether a call may go on. Every path calls this just before its commit. It records nothing, and runs only the tool's
 * `risk` and `preview`. Those may be slow, so all the checks are made again after each wait, and nothing is awaited after the last.
 * Keys and policy are those of the runtime in force. So a path that starts the call asks again if a reload came meanwhile.
 * Only the commit that charges a budget can be sure of it, so a call that is about to start leaves its budgets to that.
 */
export function admit(call: Invocation, occasion: Occasion): Soon<Admitted | Stopped> {
  const standings = 'standings' in occasion ? occasion.standings : undefined;
  const rating = call.where.mayHaveHome ? rateAtHome(call) : (fixedRating(call) ?? atItsPlace(call, 'rate'));
  return andThen(rating, (rated) => check(call, occasion, { rating: rated, standings }));
}

/** If the home's replica has died, its lease has lapsed by the time that it has failed to answer, and the home is found anew. */
async function rateAtHome(call: Invocation, isAgain = false): Promise<HookAnswer<Rating>> {
  const lost = await call.where.locate();
  if (lost) return { ok: false, ending: lost };
  const rating = fixedRating(call) ?? (await atItsPlace(call, 'rate'));
  const isUnanswered = !rating.ok && rating.ending.code === 'tool_unavailable' && call.where.hasHomeElsewhere;
  return isUnanswered && !isAgain ? rateAtHome(call, true) : rating;
}

/** What admission has waited for so far. */
interface Learnt {
  rating: HookAnswer<Rating>;
  previewed?: HookAnswer<Previewed | undefined>;
  hasReadGrants?: true;
  standings?: readonly Standing[] | undefined;
}

function check(call: Invocation, occasion: Occasion, learnt: Learnt, isFresh = false): Soon<Admitted | Stopped> {
  const { access } = call.replica;
  const { tool, args, principal, sessionId, attributes } = call;
  const { rating, previewed } = learnt;
  const held = 'held' in occasion ? occasion.held : undefined;
  const again = (more?: Partial<Learnt>): Soon<Admitted | Stopped> => check(call, occasion, { ...learnt, ...more });
  if (access.isStale && !isFresh) return access.refresh().then(() => check(call, occasion, learnt, true));
  // A workflow's pause stops it from making steps. One that it has made is a call like any other.
  const barrier = barrierTo(call.replica, call.caller, tool, occasion.kind === 'new' ? call.step?.within : undefined);
  // People may go on deciding during a pause, since their call then waits in the queue.
  const isDeciding = occasion.kind === 'edit' || occasion.kind === 'vote';
  if (barrier !== undefined && !(barrier.stop === 'paused' && isDeciding)) return barrier;
  if (call.where.hasMoved)
    return {
      stop: 'refused',
      ending: failure('stale_approval', "The caller's workspace, or whether it has drafts, has changed since."),
    };
  if (!rating.ok) return hookFailed(rating.ending, held);
  const hasWaited = held !== undefined || occasion.kind === 'handed';
  if (hasWaited && tool.binding?.holds(args, call, call.replica.limits.json_depth) === false)
    return {
      stop: 'refused',
      ending: failure('stale_approval', 'The server would now set its bound arguments otherwise.'),
    };

  const { risk, riskReason, spellings, implies } = rating.value;
  const question = { tool, args, spellings, implies, principal, sessionId, attributes, risk, riskReason };
  let verdict = decide(call, question, occasion);
  if (verdict.outcome !== 'deny' && verdict.charges !== undefined) {
    const unread = learnt.standings ? [] : chargesToRead(call, verdict, occasion);
    if (unread.length > 0) return readStandings(call.replica.db, unread).then((standings) => again({ standings }));
    if (learnt.standings) verdict = withBudgets(verdict, learnt.standings, whyNotAsk(call, occasion));
    if (held) verdict = withApprovedBudgets(verdict, held);
  }
  if (verdict.outcome === 'ask') verdict = withOwner(verdict, principal);
  if (verdict.outcome === 'deny') {
    // The tool's own reason for its rating may tell what it has looked up.
    if (riskReason) verdict.reason = call.masking?.text(verdict.reason) ?? verdict.reason;
    return { stop: 'refused', ending: denial(risk, verdict), risk, verdict };
  }
  const lapse = held && whyNotApproved(held, { call, risk, verdict }, occasion.kind === 'start');
  if (lapse !== undefined) return { stop: 'refused', ending: lapse, risk };
  const stale = (why: string): Stopped => ({ stop: 'refused', ending: failure('stale_approval', why), risk });
  if (occasion.kind === 'handed' && verdict.outcome === 'ask')
    return stale('This call was allowed, and now needs approval.');

  // A grant stands in for a person's approval, so one that was revoked a moment ago on another replica must not count.
  if (verdict.via === 'grant' && !learnt.hasReadGrants)
    return access.refresh().then(() => again({ hasReadGrants: true }));
  const needsPreview = occasion.kind === 'new' ? verdict.outcome === 'ask' : isDeciding || held !== undefined;
  if (needsPreview && previewed === undefined)
    return atItsPlace(call, 'preview').then((answer) => again({ previewed: answer }));
  if (previewed?.ok === false) return { ...hookFailed(previewed.ending, held), risk };
  const preview = previewed?.value;
  if (held !== undefined && !showsTheSame(preview, held))
    return stale(`What the approver was shown has changed since.${changedFiles(preview, held)}`);
  return { call, risk, verdict, preview };
}

/**
 * The part of admission that needs no arguments: the tool, the key, the caller's rights and pauses. It awaits nothing, so
 * it can also be asked early, to spare a call that is barred its wait and its hooks. `within` names the workflows that the
 * call is a step of.
 */
export function barrierTo(
  { runtimes, access }: Pick<Replica, 'runtimes' | 'access'>,
  { credential, principal: asStored }: Caller,
  asked: Pick<CatalogTool, 'name' | 'fingerprint'>,
  within: readonly string[] = [],
): Stopped | undefined {
  const { catalog, keyring, scrubber } = runtimes.current;
  const tool = catalog.all.find(asked.name);
  if (tool === undefined || (tool !== asked && !tool.fingerprints.includes(asked.fingerprint))) {
    const gone = `The tool ${asked.name} has changed or gone since this call was made.`;
    return { stop: 'absent', ending: failure('stale_approval', gone) };
  }
  const principal = keyring.rightsOf(credential, asStored);
  if (principal === undefined) return { stop: 'absent', ending: revokedKey() };
  const unavailable = whyUnavailable(tool);
  if (unavailable !== undefined) {
    const why = scrubber.text(`The tool ${tool.name} is unavailable: ${unavailable}`);
    return { stop: 'absent', ending: failure('tool_unavailable', why) };
  }
  for (const each of [...within.flatMap((name) => catalog.all.find(name) ?? []), tool]) {
    const pause = access.findPause(principal, each);
    if (pause === undefined) continue;
    const reason = `An administrator has paused this call${pause.reason ? `: ${pause.reason}` : '.'}`;
    const decision = { outcome: 'deny', via: 'rule', rule: `pause ${pause.id}`, reason } as const;
    return { stop: 'paused', ending: { ...failure('paused', reason), decision }, isWorkflowPaused: each !== tool };
  }
  // A caller that never had the agent role can only be trying the policy, so it has lost nothing.
  const hasLostRole = hasRole(asStored, 'agent') && !hasRole(principal, 'agent');
  if (!hasLostRole && catalog.selectionOf(principal).find(tool.name) !== undefined) return undefined;
  return { stop: 'refused', ending: failure('policy_denied', `The caller may no longer use ${tool.name}.`) };
}

/** What the rules and the preset say. The ask of a new call may be answered by a grant, or refused by `approvals.on_ask`. */
function decide(call: Invocation, question: Question, { kind }: Occasion): Verdict {
  const { policy, keyring, config, version } = call.replica.runtimes.current;
  const verdict = policy.decide(question);
  verdict.version = version;
  // A condition's error may quote an argument.
  if (verdict.via !== 'preset' && verdict.outcome !== 'allow')
    verdict.reason = visible(call.scrubber.text(verdict.reason));
  if (verdict.outcome !== 'ask' || kind === 'edit' || kind === 'vote' || kind === 'start') return verdict;
  // What such a call does depends on the draft, so nobody has approved it before.
  const isReviewed =
    call.where.isInDraft &&
    (question.implies !== undefined || (call.tool.reach === 'commands' && call.args.network === true));
  const grant =
    !isReviewed && takesAnyOne(verdict.requirements) && call.replica.access.findGrant(question, call, keyring);
  if (grant) {
    const reason = `${grant.created_by} approved the call ${grant.call_id}, and had that remembered.`;
    return { ...verdict, outcome: 'allow', via: 'grant', rule: grant.id, reason, requirements: [] };
  }
  if (config.approvals.on_ask === 'hold') return verdict;
  return { ...verdict, outcome: 'deny', reason: `${verdict.reason} ${NOBODY}`, requirements: [] };
}

const NOBODY = 'Nobody is there to ask (approvals.on_ask is deny).';

function whyNotAsk({ replica }: Invocation, { kind }: Occasion): string | undefined {
  return kind === 'edit' || replica.runtimes.current.config.approvals.on_ask === 'hold' ? undefined : NOBODY;
}

/** A call that will wait has its budgets read first, so that nobody is asked in vain, and so that its approver is told what is left. */
function chargesToRead(call: Invocation, { outcome, charges = [] }: Verdict, { kind }: Occasion): readonly Charge[] {
  if (kind === 'trial') return charges;
  const willWait =
    kind === 'edit' || (kind === 'new' && (outcome === 'ask' || !call.replica.places.has(call.where.place)));
  return willWait ? charges.filter(({ budget }) => !budget.rate) : [];
}

/** A held call may go past just those budgets that its approvers were told it would. It needs the votes that they take now. */
function withApprovedBudgets(verdict: Verdict, { tally }: HeldRow): Verdict {
  const told = new Set(tally.requirements.map(({ budget }) => budget?.name));
  const isApproved = ({ budget }: Charge): boolean => budget.over === 'ask' && told.has(budget.name);
  const { charges = [], requirements } = verdict;
  return {
    ...verdict,
    charges: charges.map((charge) => (isApproved(charge) ? { ...charge, isApproved: true } : charge)),
    requirements: [...requirements, ...charges.filter(isApproved).map(({ budget }) => requirementOf(budget))],
  };
}

/** The ending of a call that had waited, and that a budget refused as it started. Nobody has approved its going past that. */
export function pastBudget({ risk, verdict }: Admitted, standings: readonly Standing[]): Ending {
  return denial(
    risk,
    withBudgets(verdict, standings, 'That was not so when the call was made. Call again to ask for it.'),
  );
}

/** Why the approval of a held call does not cover it as it is now rated and decided. */
function whyNotApproved(
  held: HeldRow,
  { call, risk, verdict }: Omit<Admitted, 'preview'>,
  needsVotes: boolean,
): Ending | undefined {
  if (isRiskier(risk, held.risk))
    return failure('stale_approval', `The call was held as ${held.risk}, and is now ${risk}.`);
  const requirements = escalatedTo(verdict.requirements, held.tally.escalated_seconds);
  // The key may have been given to another owner since.
  const voters = held.tally.voters.flatMap((voter) => {
    if (voter.as_owner === undefined || personName(voter.name) === call.principal.owner) return voter;
    return voter.as_owner === 'only' ? [] : { ...voter, as_owner: undefined };
  });
  const [unmet] = needsVotes ? unmetOf({ requirements, voters }) : [];
  if (unmet === undefined) return undefined;
  const reason = `Policy has changed since this call was held. It now needs ${describeRequirement(unmet)}.`;
  const ending = denial(risk, { ...verdict, outcome: 'deny', rule: unmet.rule, reason });
  const output = `${reason}\nNothing ran. Call again to ask for that.`;
  return { ...ending, outcome: { ...ending.outcome, output, error: output } };
}

function hookFailed(ending: Ending, held: HeldRow | undefined): Stopped {
  // This is the answer to an errand that no replica took.
  if (ending.code === 'tool_unavailable') return { stop: 'absent', ending };
  if (held === undefined || ending.code === 'stale_approval') return { stop: 'refused', ending };
  // The hook worked when the call was held, so something has changed.
  const why = `The call no longer passes its checks: ${ending.outcome.output}`;
  return { stop: 'refused', ending: failure('stale_approval', why) };
}

/** What approvers are shown of a call that was admitted, as JSON, how long they have, and when they are reminded. */
export function revisionOf(
  { call, verdict, preview }: Admitted,
  edits?: Hold['edits'],
): { hold: string; seconds: number; remind: number[] } {
  const { tool, principal, runtime } = call;
  const hold: Hold = {
    description: tool.definition.description,
    reason: verdict.reason,
    preview: preview?.shown ?? null,
    principal,
    edits,
  };
  const { approvals } = runtime.config;
  const seconds = verdict.expiresSeconds ?? approvals.expires_seconds;
  return { hold: JSON.stringify(hold), seconds, remind: remindersOf(approvals.remind_seconds, seconds) };
}
