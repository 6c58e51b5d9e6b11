import { Type } from 'typebox';
import { isJsonObject, type JsonObject, oneOf } from '../../contract/fields.ts';
import { PREVIEW_KINDS, ReviewSchema } from '../../contract/preview.ts';
import { isRisk, type Risk } from '../../contract/risk.ts';
import { formatFault } from '../../schema/faults.ts';
import { validatorFor } from '../../schema/validator.ts';
import { cut } from '../../base/text/cut.ts';
import { visible } from '../../contract/visible.ts';
import type { ToolContext } from '../../sdk/context.ts';
import { spellingsOf } from '../../policy/spellings.ts';
import { type Previewed, previewedOf } from './preview.ts';
import { CallContext } from '../run/context.ts';
import { describeStop } from '../run/deadline.ts';
import { type Ending, failure } from '../ending.ts';
import type { Invocation } from '../invocation.ts';
import type { ImpliedCall } from '../../policy/question.ts';
import type { RiskRating } from '../../sdk/define-tool.ts';
import { isToolError } from '../../sdk/tool-error.ts';

/** A hook that fails never lets its call through. */
export type HookAnswer<Value> = { ok: true; value: Value } | { ok: false; ending: Ending };

export interface Rating {
  risk: Risk;
  riskReason: string | undefined;
  /** For a tool that takes paths: the arguments, under each name that those paths have. */
  spellings?: JsonObject[];
  implies?: ImpliedCall[];
}

/** The rating of a built-in tool that does the work of other calls. */
export interface ImplyingRating extends RiskRating {
  implies: ImpliedCall[];
}

const MAX_REASON = 2000;

const previews = validatorFor(
  Type.Object({
    text: Type.String(),
    fingerprint: Type.Optional(Type.String()),
    replaces: Type.Optional(Type.Boolean()),
    kind: Type.Optional(oneOf(PREVIEW_KINDS)),
    risky: Type.Optional(Type.Array(Type.String())),
    sandboxed: Type.Optional(Type.Boolean()),
    draft: Type.Optional(ReviewSchema),
  }),
);

export function rate(call: Invocation): Promise<HookAnswer<Rating>> {
  const { paths } = call.tool.definition;
  return atSite(call, async () => {
    const rating = await rateRisk(call);
    if (rating.ok && paths) rating.value.spellings = await spellingsOf(call.where.site.workspace, paths, call.args);
    return rating;
  });
}

async function atSite<Value>(call: Invocation, work: () => Promise<HookAnswer<Value>>): Promise<HookAnswer<Value>> {
  return call.where.visit(work).catch((error: unknown) => {
    if (isToolError(error)) return { ok: false, ending: call.failed(error) };
    throw error;
  });
}

/** Undefined if the tool's code or the workspace has to be asked. */
export function fixedRating({ tool: { definition, usualRisk } }: Invocation): HookAnswer<Rating> | undefined {
  if (typeof definition.risk === 'function' || definition.paths) return undefined;
  return { ok: true, value: { risk: usualRisk, riskReason: undefined } };
}

async function rateRisk(call: Invocation): Promise<HookAnswer<Rating>> {
  const { risk } = call.tool.definition;
  if (typeof risk !== 'function') return { ok: true, value: { risk: call.tool.usualRisk, riskReason: undefined } };
  return ask(call, async (args, ctx) => {
    const answer = await risk.call(call.tool.definition, args, ctx);
    const { risk: rated, reason } = isJsonObject(answer) ? answer : { risk: answer, reason: undefined };
    if (!isRisk(rated)) throw new TypeError('risk() must return safe, caution, dangerous, blocked or { risk, reason }');
    if (typeof reason !== 'string') return { risk: rated, riskReason: undefined };
    const riskReason = cut(visible(call.scrubber.text(reason)), MAX_REASON, 'the longest reason');
    return {
      risk: rated,
      riskReason,
      ...(call.where.isInDraft && isImplying(answer) && { implies: answer.implies }),
    };
  });
}

const isImplying = (answer: Risk | RiskRating): answer is ImplyingRating =>
  typeof answer === 'object' && 'implies' in answer;

/** `isWhole` lifts `limits.preview_characters`. */
export async function takePreview(call: Invocation, isWhole = false): Promise<HookAnswer<Previewed | undefined>> {
  const { definition } = call.tool;
  if (definition.preview === undefined) return { ok: true, value: undefined };
  return atSite(call, () =>
    ask(call, async (args, ctx) => {
      const answer: unknown = await definition.preview?.(args, ctx);
      const checked = previews.check(answer);
      if (checked.ok) return previewedOf(call, checked.value, isWhole);
      throw new TypeError(
        `preview() must return { text, fingerprint? }: ${checked.faults.map((fault) => formatFault(fault, () => false)).join('; ')}`,
      );
    }),
  );
}

async function ask<Value extends object>(
  call: Invocation,
  hook: (args: JsonObject, ctx: ToolContext) => Promise<Value>,
): Promise<HookAnswer<Value>> {
  const deadline = call.deadline();
  let thrown: unknown;
  try {
    const began = performance.now();
    const value = await deadline.watch(
      deadline.owning(() => hook(call.arguments(), new CallContext(call, deadline))),
      began,
    );
    if (value !== undefined && deadline.stop?.cause !== 'crash') return { ok: true, value };
  } catch (error) {
    thrown = error;
  }
  const { stop } = deadline;
  if (stop)
    return {
      ok: false,
      ending: failure(stop.cause === 'crash' ? 'tool_error' : 'timeout', `${describeStop(stop)} Nothing ran.`),
    };
  // Hooks change nothing, so their outcome is never in doubt.
  const ending = call.failed(thrown);
  return { ok: false, ending: ending.code === 'outcome_unknown' ? { ...ending, code: 'tool_error' } : ending };
}
