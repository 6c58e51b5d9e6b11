import type { Caller } from '../../access/keyring.ts';
import { type CatalogTool, whyUnavailable } from '../../catalog/entry.ts';
import { hasRole } from '../../contract/principal.ts';
import { isRiskier, type Risk } from '../../contract/risk.ts';
import { visible } from '../../contract/visible.ts';
import type { Verdict } from '../../policy/policy.ts';
import type { Question } from '../../policy/question.ts';
import { spellingsOf } from '../../policy/spellings.ts';
import { describeRequirement, takesAnyOne, unmetOf } from '../../policy/tally.ts';
import type { Preview } from '../../sdk/define-tool.ts';
import { type Ending, failure } from '../ending.ts';
import { type Answer, rateRisk, takePreview } from './hooks.ts';
import type { Invocation } from '../invocation.ts';
import { showsTheSame } from './preview.ts';
import type { HeldRow } from '../store/row.ts';
import type { Services } from '../services.ts';

/** Why admission is asked for. Every occasion gets the same checks of the key, the tool and policy. */
export type Occasion =
  /** A grant may answer its ask. A trial takes no preview. */
  | { kind: 'new' | 'trial' }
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
  risk: Risk;
  /** It allows or asks. */
  verdict: Verdict;
  preview: Preview | undefined;
}

/**
 * Decides whether a call may go on. Every path calls this just before its commit. It writes nothing, and runs only the tool's
 * `risk` and `preview`. Those may be slow, so all the checks are made again after each wait, and nothing is awaited after the last.
 */
export async function admit(services: Services, call: Invocation, occasion: Occasion): Promise<Admitted | Stopped> {
  const { access, workspace } = services;
  const { tool, args, principal, attributes } = call;
  const held = 'held' in occasion ? occasion.held : undefined;
  const rating = await rateRisk(call);
  const spellings = tool.definition.paths && (await spellingsOf(workspace, tool.definition.paths, args));
  let previewed: Answer<Preview | undefined> | undefined;
  let isCurrent = false;
  for (;;) {
    if (access.isStale) await access.refresh();
    // A workflow's pause stops it from making steps. One that it has made is a call like any other.
    const barrier = barrierTo(services, call.caller, tool, occasion.kind === 'new' ? call.step?.within : undefined);
    // People may go on deciding during a pause, since their call then waits in the queue.
    const isDeciding = occasion.kind === 'edit' || occasion.kind === 'vote';
    if (barrier !== undefined && !(barrier.stop === 'paused' && isDeciding)) return barrier;
    if (!rating.ok) return { stop: 'refused', ending: held ? asStale(rating.ending) : rating.ending };

    const { risk, riskReason } = rating.value;
    const verdict = decide(
      services,
      call,
      { tool, args, spellings, principal, attributes, risk, riskReason },
      occasion,
    );
    if (verdict.outcome === 'deny') return { stop: 'refused', ending: denial(risk, verdict), risk, verdict };
    const lapse = held && whyNotApproved(held, risk, verdict, occasion.kind === 'start');
    if (lapse !== undefined) return { stop: 'refused', ending: lapse, risk };

    if (verdict.via === 'grant' && !isCurrent) {
      // A grant stands for a person's word, so one that was revoked a moment ago on another replica must not count.
      await access.refresh();
      isCurrent = true;
      continue;
    }
    const needsPreview = occasion.kind === 'new' ? verdict.outcome === 'ask' : occasion.kind !== 'trial';
    if (needsPreview && previewed === undefined) {
      previewed = await takePreview(call);
      continue;
    }
    if (previewed?.ok === false)
      return { stop: 'refused', ending: held ? asStale(previewed.ending) : previewed.ending, risk };
    const preview = previewed?.value;
    if (held === undefined || showsTheSame(call, preview, held.hold)) return { risk, verdict, preview };
    return {
      stop: 'refused',
      ending: failure('stale_approval', 'What the approver was shown has changed since.'),
      risk,
    };
  }
}

/**
 * The part of admission that needs no arguments: the tool, the key, the caller's rights and pauses. It awaits nothing, so
 * it can also be asked early, to spare a call that is barred its wait and its hooks. `within` names the workflows that the
 * call is a step of.
 */
export function barrierTo(
  { catalog, keyring, access, scrubber }: Services,
  { credential, principal: asStored }: Caller,
  asked: Pick<CatalogTool, 'name' | 'fingerprint'>,
  within: readonly string[] = [],
): Stopped | undefined {
  const tool = catalog.all.find(asked.name);
  if (tool === undefined || (tool !== asked && tool.fingerprint !== asked.fingerprint)) {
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
    const pause = access.findPause(principal.name, each);
    if (pause === undefined) continue;
    const reason = `An administrator has paused this call${pause.reason ? `: ${pause.reason}` : '.'}`;
    const decision = { outcome: 'deny', via: 'rule', rule: `pause ${pause.id}`, reason } as const;
    return { stop: 'paused', ending: { ...failure('paused', reason), decision }, isWorkflowPaused: each !== tool };
  }
  // Someone who was never an agent is only trying the policy.
  const hasLostRole = hasRole(asStored, 'agent') && !hasRole(principal, 'agent');
  if (!hasLostRole && catalog.selectionOf(principal).find(tool.name) !== undefined) return undefined;
  return { stop: 'refused', ending: failure('policy_denied', `The caller may no longer use ${tool.name}.`) };
}

export function revokedKey(): Ending {
  return failure('policy_denied', 'The key that made this call is no longer valid.');
}

/** What the rules and the preset say. The ask of a new call may be answered by a grant, or refused by `approvals.on_ask`. */
function decide(services: Services, call: Invocation, question: Question, { kind }: Occasion): Verdict {
  const verdict = services.policy.decide(question);
  // A condition's error may quote an argument.
  if (verdict.via === 'rule' && verdict.outcome !== 'allow')
    verdict.reason = visible(call.scrubber.text(verdict.reason));
  if (verdict.outcome !== 'ask' || (kind !== 'new' && kind !== 'trial')) return verdict;
  const grant = takesAnyOne(verdict.requirements) && services.access.findGrant(question, call);
  if (grant) {
    const reason = `${grant.created_by} approved the call ${grant.call_id}, and had that remembered.`;
    return { ...verdict, outcome: 'allow', via: 'grant', rule: grant.id, reason, requirements: [] };
  }
  if (services.approvals.on_ask === 'hold') return verdict;
  const reason = `${verdict.reason} Nobody is there to ask (approvals.on_ask is deny).`;
  return { ...verdict, outcome: 'deny', reason, requirements: [] };
}

/** Why the approval of a held call does not cover it as it is now rated and decided. */
function whyNotApproved(held: HeldRow, risk: Risk, verdict: Verdict, needsVotes: boolean): Ending | undefined {
  if (isRiskier(risk, held.risk))
    return failure('stale_approval', `The call was held as ${held.risk}, and is now ${risk}.`);
  const [unmet] = needsVotes ? unmetOf({ requirements: verdict.requirements, voters: held.tally.voters }) : [];
  if (unmet === undefined) return undefined;
  const reason = `Policy has changed since this call was held. It now needs ${describeRequirement(unmet)}.`;
  const ending = denial(risk, { ...verdict, outcome: 'deny', rule: unmet.rule, reason });
  const output = `${reason}\nNothing ran. Call again to ask for that.`;
  return { ...ending, outcome: { ...ending.outcome, output, error: output } };
}

function denial(risk: Risk, verdict: Verdict): Ending {
  return { ...failure(risk === 'blocked' ? 'blocked' : 'policy_denied', verdict.reason), decision: verdict };
}

/** The hook worked when the call was held, so something has changed. */
function asStale({ outcome }: Ending): Ending {
  return failure('stale_approval', `The call no longer passes its checks: ${outcome.output}`);
}
