import { isDeepStrictEqual } from 'node:util';
import { type Ending, failure, hadNoEffect, type Outcome, success } from '../calls/ending.ts';
import { type EnvelopeRow, envelopeOf } from '../calls/store/row.ts';
import type { StepRow } from '../calls/store/workflow.ts';
import type { Envelope } from '../contract/call.ts';
import type { JsonObject } from '../contract/fields.ts';
import { type Plan, type PlannedStep, type Value, type Values, withOtherMasks } from './plan.ts';

export interface Due {
  step: number;
  tool: string;
  arguments: JsonObject;
  hasPartialInput: boolean;
}

/** Reads a step with its result. Results can be large, so a look reads only those that it uses. */
export type ReadStep = (step: StepRow) => Promise<EnvelopeRow>;

/** Empty `due` means that there is nothing to do but wait. */
export type Next = { due: Due[]; ending?: undefined } | { ending: Ending };

/**
 * What a workflow does next. It follows from its arguments and its steps' results alone, so every replica agrees. `made` is in
 * order, and none of it has failed. `maxSize` is the most JSON that the workflow's own result may hold.
 */
export async function nextOf(
  plan: Plan,
  args: JsonObject,
  made: readonly StepRow[],
  read: ReadStep,
  maxSize: number,
): Promise<Next> {
  const isParallel = plan.mode === 'parallel';
  const isWaiting = made.some(({ status }) => status !== 'succeeded');
  if (isWaiting && !isParallel) return { due: [] };
  const values = new Map<string, Value | undefined>(plan.inputs.map((name) => [name, { data: args[name] ?? null }]));
  const places = new Set(made.map(({ step }) => step));
  // A step before the last one that was made has been skipped.
  const first = isParallel ? 0 : (made.at(-1)?.step ?? -1) + 1;
  const due: Due[] = [];
  for (const [at, step] of plan.steps.entries()) {
    if (at < first || places.has(at)) continue;
    for (const name of step.uses.filter((each) => !values.has(each))) {
      const source = name === 'previous' ? made.at(-1) : made.find((row) => plan.steps[row.step]?.outputKey === name);
      values.set(name, valueOf(source && (await read(source)).outcome));
    }
    const given = argumentsOf(step, values);
    if (given instanceof Error) {
      const fault = `Step ${at + 1} (${step.tool}) could not be made: ${given.message}.`;
      return { ending: failure('tool_error', fault + alreadyDone(made)) };
    }
    if (given === undefined) continue;
    const hasPartialInput =
      step.carries.some((name) => values.get(name)?.isPartial) ||
      (step.carries.some((name) => values.get(name)?.isMasked) &&
        !isDeepStrictEqual(given, argumentsOf(step, withOtherMasks(values))));
    due.push({ step: at, tool: step.tool, arguments: given, hasPartialInput });
    if (!isParallel) break;
  }
  return due.length > 0 || isWaiting ? { due } : { ending: await succeededWith(plan, made, read, maxSize) };
}

/** Undefined for a result that was left out, since null in its place would pass for a step that was skipped. */
function valueOf(outcome: Outcome | null | undefined): Value | undefined {
  if (outcome?.data === null && outcome.metadata.truncated) return undefined;
  return {
    data: outcome?.data ?? null,
    isPartial: outcome?.is_partial,
    isScrubbed: outcome?.metadata.redacted === true,
    isMasked: outcome?.metadata.masked === true,
  };
}

/** Undefined if the step is skipped. */
function argumentsOf({ when, fixed, mapping }: PlannedStep, values: Values): JsonObject | Error | undefined {
  const isWanted = when ? when(values) : true;
  if (isWanted === false) return undefined;
  if (isWanted !== true)
    return new Error(
      `its condition ${isWanted instanceof Error ? `failed (${isWanted.message})` : 'is neither true nor false'}`,
    );
  const mapped = mapping.map(([name, evaluate]): [string, unknown] => [name, evaluate(values)]);
  for (const [name, value] of mapped) {
    const fault = faultIn(value);
    if (fault !== undefined) return new Error(`the mapping of ${name} failed (${fault})`);
  }
  return { ...fixed, ...Object.fromEntries(mapped) };
}

/** JSON would turn these into null or `{}`. */
function faultIn(value: unknown): string | undefined {
  if (value instanceof Error) return value.message;
  if (typeof value === 'number') return Number.isFinite(value) ? undefined : `it gives ${value}`;
  return typeof value === 'object' && value !== null ? Object.values(value).map(faultIn).find(Boolean) : undefined;
}

async function succeededWith(
  { mode, steps }: Plan,
  made: readonly StepRow[],
  read: ReadStep,
  maxSize: number,
): Promise<Ending> {
  const { outcome } = success('');
  const shown = new Map<number, Envelope>();
  const notes: string[] = [];
  let size = 0;
  for (const step of made) {
    const row = await read(step);
    const [call, place] = [envelopeOf(row), `step ${step.step + 1} (${row.tool_name})`];
    outcome.ends_turn ||= call.ends_turn;
    if (row.outcome?.is_partial) [outcome.is_partial, outcome.metadata.truncated] = [true, true];
    if (mode === 'parallel' || step === made.at(-1)) {
      size += Buffer.byteLength(JSON.stringify([call.data, call.content]));
      shown.set(step.step, size > maxSize ? { ...call, data: null, content: [] } : call);
      for (const mark of ['truncated', 'redacted', 'masked']) if (call.metadata[mark]) outcome.metadata[mark] = true;
      continue;
    }
    // The model must not go on believing that the workflow's own arguments ran.
    if (call.metadata.edited_arguments)
      notes.push(`[An approver changed the arguments of ${place}, the call ${call.id}.]\n`);
    if (row.outcome?.is_partial) notes.push(`[The result of ${place} was cut short.]\n`);
  }
  const calls = [...shown.values()];
  const parts = steps.map(({ tool }, at) => `[Step ${at + 1}: ${tool}]\n${shown.get(at)?.output ?? 'Skipped.'}`);
  outcome.output =
    mode === 'parallel' ? parts.join('\n\n') : notes.join('') + (calls[0]?.output ?? 'Every step was skipped.');
  if (size > maxSize) {
    outcome.output = `[The workflow succeeded, but its data is left out: it is past limits.data_bytes.]\n${outcome.output}`;
    outcome.metadata.truncated = true;
    return { code: null, outcome };
  }
  outcome.data = mode === 'parallel' ? steps.map((_, at) => shown.get(at)?.data ?? null) : (calls[0]?.data ?? null);
  const media = calls.flatMap((call) => call.content?.slice(1) ?? []);
  if (media.length > 0) outcome.content = [{ type: 'text', text: '' }, ...media];
  return { code: null, outcome };
}

/** A step's own "nothing ran" is not true of the workflow, and a model that believed it would repeat the earlier steps. */
export function alreadyDone(made: readonly StepRow[]): string {
  const done = made.flatMap(({ status, is_workflow: isWorkflow, step, tool_name: name }) =>
    status === 'succeeded' || isWorkflow
      ? `${status === 'succeeded' ? '' : 'perhaps part of '}${step + 1} (${name})`
      : [],
  );
  return done.length === 0 ? '' : `\n[These steps of the workflow did run, and are not undone: ${done.join(', ')}.]`;
}

/** Whether any step may have had an effect, so that a workflow which fails keeps what it took from its budgets. */
export async function mayHaveActed(made: readonly StepRow[], read: ReadStep): Promise<boolean> {
  for (const step of made) {
    if (step.risk === 'safe' && !step.is_workflow) continue;
    const outcome = step.error_code === null ? null : (await read(step)).outcome;
    if (outcome === null || !hadNoEffect({ code: step.error_code, outcome })) return true;
  }
  return false;
}

/** The step that ends the workflow, if one does. A doubt outranks a failure, and a failure the cancellations that it caused. */
export function culpritOf(made: readonly StepRow[]): StepRow | undefined {
  const bad = made.filter(({ error_code: code }) => code !== null);
  return bad.find(({ status }) => status === 'unknown') ?? bad.find(({ status }) => status !== 'cancelled') ?? bad[0];
}

export async function endedBy(culprit: StepRow, made: readonly StepRow[], read: ReadStep): Promise<Ending> {
  const { step, tool_name: name, status, id, error_code: code } = culprit;
  const error = `The workflow ended at step ${step + 1} (${name}), whose status is ${status}: ${envelopeOf(await read(culprit)).output}${alreadyDone(made.filter((row) => row !== culprit))}`;
  return { code, outcome: { ...success(error).outcome, error, metadata: { step: step + 1, step_call_id: id } } };
}
