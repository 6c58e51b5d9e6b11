import { isDeepStrictEqual } from 'node:util';
import { admit, revisionOf } from '../calls/admit/admission.ts';
import type { Ending } from '../calls/ending.ts';
import { type Invocation, resumed } from '../calls/invocation.ts';
import { showsMore } from '../calls/admit/preview.ts';
import type { HeldRow } from '../calls/store/parked.ts';
import type { Replica, Runtime } from '../calls/replica.ts';
import type { StoredEdit } from '../calls/store/vote.ts';
import { RequestError } from '../contract/errors.ts';
import { isJsonObject, type JsonObject } from '../contract/fields.ts';
import { MASK } from '../contract/masks.ts';
import type { Requirement } from '../contract/policy.ts';
import { escalatedTo } from '../policy/escalation.ts';
import { child, listOf, mapValues, objectOf } from '../base/values.ts';
import { formatPath, type Path } from '../schema/faults.ts';
import { changesBetween } from './changes.ts';

export interface Edit {
  stored: StoredEdit;
  args: JsonObject;
  requirements: Requirement[];
  remind: number[];
  /** It reaches something that the editor has not seen, so making it is no approval. */
  isUnseen: boolean;
}

function refusal(why: string): RequestError {
  return new RequestError('invalid_request', `The edit is refused, and the call is unchanged. ${why}`);
}

function stale(why: string): RequestError {
  return new RequestError(
    'stale_approval',
    `The call is stale, so it cannot be edited or approved. Deny it, and the agent can ask again. An agent would be told: ${why}`,
  );
}

export const UNSEEN =
  'The edit reaches something that the earlier preview did not show, so it needs an approval of its own.';

/** Validates and decides a held call afresh, with an approver's arguments. Undefined if they change nothing. */
export async function prepareEdit(
  replica: Replica,
  runtime: Runtime,
  row: HeldRow,
  shown: unknown,
  given: JsonObject,
  editor: string,
): Promise<Edit | undefined> {
  const [{ limits }, { scrubber }] = [replica, runtime];
  const original = resumed(replica, runtime, row);
  if (original === undefined) throw stale(`The tool ${row.tool_name} has changed or gone since this call was held.`);
  const { tool } = original;
  const whole = objectOf(withSecrets(given, shown, row.args));
  for (const name of tool.definition.hidden ?? []) {
    if (Object.hasOwn(whole, name) && !isDeepStrictEqual(whole[name], row.args[name]))
      throw refusal(`Only the application can set ${name}.`);
    whole[name] = row.args[name];
  }
  const { binding } = tool;
  const [edited, stored] = [whole, row.args].map((args) => binding?.split(args, limits.json_depth));
  for (const entry of edited?.set ?? [])
    if (!stored?.set.some((each) => isDeepStrictEqual(each, entry)))
      throw refusal(`Only the server can set ${entry[0]}.`);
  const read =
    binding?.read(edited?.rest, original, limits.json_depth, true) ??
    tool.arguments.read(whole, limits.json_depth, true);
  if ('denial' in read) throw stale(read.denial);
  if (!read.ok) throw refusal(scrubber.text(read.faults.join('\n')));
  if (isDeepStrictEqual(read.args, row.args)) return undefined;

  // The edit gets a preview of things as they are now, which must not stand in for the one that the editor read.
  const before = await admit(original, { kind: 'vote', held: row });
  if (before.stop && before.ending.code === 'stale_approval') throw stale(firstLineOf(before.ending));
  if (before.stop === 'absent') throw refusal(firstLineOf(before.ending));
  const call = original.withArguments(read.args);
  const admission = await admit(call, { kind: 'edit' });
  if (admission.stop) throw refusal(admission.verdict?.reason ?? firstLineOf(admission.ending));
  const { risk, verdict, preview } = admission;
  const { redactor, shownJson } = call;
  const isNewlyPast = ({ budget }: Requirement): boolean =>
    budget !== undefined && !row.tally.requirements.some((each) => each.budget?.name === budget.name);
  const isUnseen = showsMore(call, preview, row) || verdict.requirements.some(isNewlyPast);
  const reason = isUnseen ? `${UNSEEN} ${verdict.reason}` : verdict.reason;
  const changed = changesBetween({ shown, exact: row.args }, { shown: JSON.parse(shownJson), exact: read.args });
  const edits = [...(row.hold.edits ?? []), { revision: row.revision + 1, editor, ...changed }];
  const revision = revisionOf({ ...admission, verdict: { ...verdict, reason } }, edits);
  const parking = call.parking(preview?.fingerprint);
  return {
    stored: {
      new_arguments: shownJson,
      new_exact: parking.exact_arguments,
      new_redacted: redactor.json(shownJson),
      new_told: toldOf(call),
      new_hold: revision.hold,
      new_context: parking.context,
      new_fingerprint: parking.tool_fingerprint,
      new_lane: parking.lane,
      new_risk: risk,
      new_seconds: revision.seconds,
      new_decision: redactor.decision(verdict),
    },
    args: read.args,
    remind: revision.remind,
    // Policy may ask nobody about the new arguments. One of those whom it did ask must still look.
    requirements:
      isUnseen && verdict.requirements.length === 0
        ? row.tally.requirements.map(({ rule, approvers }) => ({ rule, quorum: 1, approvers })).slice(0, 1)
        : escalatedTo(verdict.requirements, row.tally.escalated_seconds),
    isUnseen,
  };
}

/** The edited arguments as the model is told them: without the hidden and the bound ones, and under the tool's mask. */
function toldOf({ tool, shownJson, masking, replica }: Invocation): string {
  const shown = objectOf(JSON.parse(shownJson));
  const rest = objectOf(tool.binding?.split(shown, replica.limits.json_depth).rest ?? shown);
  for (const name of tool.definition.hidden ?? []) delete rest[name];
  return masking?.json(JSON.stringify(rest)) ?? JSON.stringify(rest);
}

/** The rest tells a model what to do next. */
function firstLineOf({ outcome }: Ending): string {
  return outcome.output.split('\n')[0] ?? '';
}

/** Puts back what the approver could not see: each value that is still masked, and each secret that is left out. */
function withSecrets(given: unknown, shown: unknown, exact: unknown, path: Path = []): unknown {
  if (isDeepStrictEqual(given, shown)) return exact;
  if (Array.isArray(given)) {
    const before = listOf(shown);
    return given.map((item, at) => {
      const from = originOf(given, at, before);
      return withSecrets(item, before[from], child(exact, String(from)), [...path, at]);
    });
  }
  if (isJsonObject(given)) {
    const omitted = Object.entries(objectOf(shown)).filter(([, value]) => value === MASK);
    return mapValues({ ...Object.fromEntries(omitted), ...given }, (value, name) =>
      withSecrets(value, child(shown, name), child(exact, name), [...path, name]),
    );
  }
  if (typeof given !== 'string' || !given.includes(MASK) || (typeof exact === 'string' && exact.includes(MASK)))
    return given;
  throw refusal(`${formatPath(path)}: it is not clear which secret ${MASK} stands for here. Give the whole value.`);
}

/** Which of the shown items an edited one is, or -1 if that is not certain. A guess could give one item another's secret. */
function originOf(given: readonly unknown[], at: number, shown: readonly unknown[]): number {
  if (!JSON.stringify(shown[at] ?? '').includes(MASK) && !JSON.stringify(given[at] ?? '').includes(MASK)) return at;
  const alike = shown.flatMap((item, index) => (isDeepStrictEqual(item, given[at]) ? index : []));
  if (alike.length === 1) return alike[0] ?? -1;
  const staysInPlace =
    given.length === shown.length &&
    given.every((item, index) => index === at || isDeepStrictEqual(item, shown[index]));
  return staysInPlace ? at : -1;
}
