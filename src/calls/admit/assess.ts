import { andThen, type Soon } from '../../base/timing/soon.ts';
import type { Redactor } from '../../audit/redact.ts';
import type { Caller } from '../../access/caller.ts';
import { type CatalogTool, isAlwaysSafe } from '../../catalog/entry.ts';
import type { PolicyCheck } from '../../contract/call.ts';
import { MASKED } from '../../contract/masks.ts';
import { storable } from '../../contract/visible.ts';
import { shownStanding, type Standing } from '../../policy/budgets.ts';
import { type Admitted, admit, barrierTo, type Stopped } from './admission.ts';
import { type Ending, failure } from '../ending.ts';
import { whyUnread } from './gate.ts';
import { fixedRating } from './hooks.ts';
import { Invocation } from '../invocation.ts';
import { fitOutput } from '../run/long-output.ts';
import { routeThroughGroup, unclaimedArguments } from './route.ts';
import type { Replica, Runtime } from '../replica.ts';
import type { Submission } from '../submission.ts';

/** What a submission asks for, as far as that follows from the catalog alone. */
export type Identified = {
  runtime: Runtime;
  toolName: string;
  /** Absent if it reached none. */
  tool: CatalogTool | undefined;
  /** Whether the tool's documentation must have been shown first. */
  isGated: boolean;
  /** JSON text of the arguments as anyone may see them. */
  shownJson: string;
  /** The arguments as they came or, if they hold a secret, without it. */
  withoutSecrets: unknown;
  redactor: Redactor;
  /** Cuts an answer that is made with nothing run. */
  fit: (ending: Ending) => Ending;
} & (
  | { call: Invocation }
  /** It is answered with nothing run. That is a success only for a group's listing. */
  | { call?: undefined; answer: Ending }
);

export type Assessed =
  | Admitted
  /** `documented` is the tool whose documentation the ending shows. */
  | (Stopped & { documented?: CatalogTool });

/** Finds the tool among the caller's, and normalises the arguments. It awaits nothing and runs none of the tool's code. */
export function identify(replica: Replica, id: string, caller: Caller, submission: Submission): Identified {
  const {
    limits,
    runtimes: { current: runtime },
  } = replica;
  const { catalog, scrubber, redactor } = runtime;
  const whole = catalog.selectionOf(caller.principal);
  const selection = submission.isOverMcp ? whole.overMcp : whole;
  const { sessionId, attributes, onProgress, turn, parent, longestWait, source } = submission;
  const direct = selection.find(submission.name);
  const isGroup = !direct && !parent && !submission.name.includes('.') && selection.hasGroup(submission.name);
  const routed = isGroup
    ? routeThroughGroup(runtime, limits, selection, submission)
    : { tool: direct, arguments: submission.arguments };
  const tool = 'tool' in routed ? routed.tool : undefined;
  // A step was written by the workflow's author, not by a model.
  const isGated = isGroup || (Boolean(tool?.definition.documents?.length) && !parent);
  const fit: Identified['fit'] = (ending) => fitOutput(ending, { id, selection, limits });
  function answered(toolName: string, shown: unknown, answer: Ending): Identified {
    const json = JSON.stringify(shown);
    const scrubbed = scrubber.json(json);
    const withoutSecrets = scrubbed === json ? shown : JSON.parse(scrubbed);
    return {
      runtime,
      toolName,
      tool,
      isGated,
      shownJson: redactor.json(scrubbed),
      withoutSecrets,
      redactor,
      fit,
      answer,
    };
  }
  if ('ending' in routed) return answered(submission.name, routed.shown, routed.ending);
  const given = routed.arguments;
  if (tool === undefined) {
    const name = scrubber.text(submission.name);
    const absence = selection.explainAbsent(submission.name);
    const answer = absence
      ? failure('tool_unavailable', scrubber.text(absence))
      : failure('unknown_tool', selection.explainUnknown(name));
    return answered(storable(name), unclaimedArguments(catalog, given), answer);
  }
  const invalid = (why: string): Identified =>
    answered(
      tool.name,
      tool.arguments.maskInvalid(given),
      failure('invalid_arguments', `The arguments for ${tool.name} are ${scrubber.text(why)}`),
    );
  // The parser's message quotes the text around the fault, which may be part of a secret.
  if (submission.unparsable !== undefined)
    return invalid(`not valid JSON${tool.arguments.hasSecrets ? '' : `: ${submission.unparsable}`}.`);
  const whose = { principal: caller.principal, sessionId, attributes };
  const read =
    tool.binding?.read(given, whose, limits.json_depth, submission.includeHidden) ??
    tool.arguments.read(given, limits.json_depth, submission.includeHidden);
  if ('denial' in read) {
    const decision = { outcome: 'deny', via: 'rule', rule: 'bind', reason: scrubber.text(read.denial) } as const;
    return answered(tool.name, tool.arguments.maskInvalid(given), {
      ...failure('policy_denied', decision.reason),
      decision,
    });
  }
  if (!read.ok) return invalid(`invalid:\n${read.faults.map((fault) => `- ${fault}`).join('\n')}`);

  const { args } = read;
  if (tool.executor.kind === 'wait' && Number(args.seconds) > (longestWait ?? Number.POSITIVE_INFINITY))
    args.seconds = longestWait;
  const call = new Invocation(replica, runtime, {
    id,
    tool,
    args,
    caller,
    sessionId,
    attributes,
    onProgress,
    turn,
    source,
    step: parent?.context,
    selection,
  });
  // A model that writes back a record which it has read would overwrite the hidden values. A step has a guard of its own.
  if (catalog.hasMasks && !parent && !isAlwaysSafe(tool) && call.exactJson.includes(MASKED))
    return invalid(
      `invalid: they hold ${MASKED}, which only stands for a value that you were not shown. Leave that part out.`,
    );
  const { shownJson } = call;
  const withoutSecrets = shownJson === call.exactJson ? submission.arguments : JSON.parse(shownJson);
  return { runtime, toolName: tool.name, tool, isGated, shownJson, withoutSecrets, redactor: call.redactor, fit, call };
}

/** Decides what should happen to a new call. It writes nothing. */
export function assess(
  replica: Pick<Replica, 'db' | 'runtimes' | 'access'>,
  caller: Caller,
  { unfinished, sessionId, turn, parent }: Submission,
  identified: Identified,
  kind: 'new' | 'trial',
  standings?: Standing[],
): Soon<Assessed> {
  if (unfinished !== undefined) return { stop: 'refused', ending: failure('incomplete_reply', unfinished) };
  const { tool, call, isGated, runtime } = identified;
  const decide = (): Soon<Assessed> =>
    identified.call
      ? admit(identified.call, { kind, standings })
      : { stop: 'refused', ending: identified.fit(identified.answer) };
  // Admission checks the barrier too. It is checked first only if a gate, a hook or a fault would come before that.
  if (tool === undefined || (call && !isGated && fixedRating(call))) return decide();
  return andThen(replica.access.isStale ? replica.access.refresh() : undefined, () => {
    // A model would gain nothing by reading the documentation of a tool that it cannot call, or by mending its arguments.
    const barrier = barrierTo(replica, caller, tool, parent?.context.within);
    if (barrier !== undefined || !isGated) return barrier ?? decide();
    const audience = { principal: caller.principal.name, sessionId, turn };
    return whyUnread(replica.db, runtime.scrubber, audience, tool).then((unread) =>
      unread ? { stop: 'refused', ending: identified.fit(unread), documented: tool } : decide(),
    );
  });
}

export function policyCheckOf(assessed: Assessed): PolicyCheck {
  const { risk = null, verdict } = assessed;
  const ending = assessed.stop && assessed.ending;
  return {
    decision: verdict?.outcome ?? (ending?.code === null ? 'allow' : 'deny'),
    risk,
    reason: verdict?.reason ?? ending?.outcome.error ?? 'It only lists tools.',
    rules: verdict?.rules ?? [],
    requirements: verdict?.requirements ?? [],
    budgets: verdict?.standings?.map(shownStanding) ?? [],
    error_code: ending?.code ?? null,
  };
}
