import { andThen, type Soon } from '../../base/timing/soon.ts';
import { Type } from 'typebox';
import { type ContentBlock, ContentBlockSchema, textOf } from '../../contract/content.ts';
import { isJsonObject, type JsonObject } from '../../contract/fields.ts';
import { MASK } from '../../contract/masks.ts';
import { validatorFor } from '../../schema/validator.ts';
import { parseJson } from '../../base/text/json.ts';
import { within } from '../../base/timing/within.ts';
import type { Masking } from '../../catalog/options.ts';
import { maskedBlocks, withMaskedParts } from './masked.ts';
import type { ToolContext } from '../../sdk/context.ts';
import type { Share } from './backlog.ts';
import { type Ending, success } from '../ending.ts';
import type { Invocation } from '../invocation.ts';

const PRESENT_SECONDS = 10;
const MAX_DEPTH = 512;
const MAX_METADATA_BYTES = 64 * 1024;
const SMALL_CHARACTERS = 64 * 1024;

const blockLists = validatorFor(Type.Array(ContentBlockSchema));

type Kept = { isScrubbed: boolean; isMasked: boolean } & (
  | { value: unknown; json: string; fault?: undefined }
  | { value: null; json: string | undefined; fault: string }
);

const REDACTED = `[Secrets in this result are shown as ${MASK}. That is not their real text, so do not write it anywhere in their place.]`;
const CRASHED =
  '[The tool ended, but first threw an error that nothing caught, so part of its work may be missing. Check it.]';
const NO_MEDIA = '[Images, audio and files are left out of this result, since nothing in them can be masked.]';
const UNPRESENTED =
  "[The call succeeded, but its result could not be shown. The server's log says why. Do not repeat the call.]";

/** A tool's value as it will read back from the database. */
function keep(call: Invocation, value: unknown, maxBytes: number, setting: string, masking?: Masking): Kept {
  try {
    const exact = JSON.stringify(value, wellFormed) ?? 'null';
    const scrubbed = call.scrubber.json(exact);
    const json = masking?.json(scrubbed) ?? scrubbed;
    const [bytes, isScrubbed, isMasked] = [Buffer.byteLength(json), scrubbed !== exact, json !== scrubbed];
    if (bytes <= maxBytes) return { value: parseJson(json, MAX_DEPTH), json, isScrubbed, isMasked };
    return {
      value: null,
      json,
      isScrubbed,
      isMasked,
      fault: `is ${bytes} bytes of JSON, and ${setting} is ${maxBytes}`,
    };
  } catch (error) {
    call.log.error({ err: error }, 'The tool gave a value that JSON cannot hold');
    return { value: null, json: undefined, isScrubbed: false, isMasked: false, fault: 'cannot be written as JSON' };
  }
}

/** JSON would refuse a bigint, and would turn the others into null or `{}` without a word. */
function wellFormed(_name: string, value: unknown): unknown {
  if (typeof value === 'bigint' || (typeof value === 'number' && !Number.isFinite(value))) return String(value);
  if (value instanceof Set) return [...value];
  if (!(value instanceof Map)) return value;
  return [...value.keys()].every((key) => typeof key === 'string') ? Object.fromEntries(value) : [...value];
}

/** Stops reading at the bound, so a crowd of large results costs little while it waits. */
export function isSmall(data: unknown): boolean {
  let left = SMALL_CHARACTERS;
  try {
    JSON.stringify(data, (name, value: unknown) => {
      left -= name.length + (typeof value === 'string' ? value.length : 0) + 4;
      if (left < 0) throw new RangeError('The result is large.');
      return wellFormed(name, value);
    });
  } catch {
    // A value that JSON cannot hold is left out, which makes it small.
  }
  return left >= 0;
}

export function metadataOf(call: Invocation, ctx: ToolContext): JsonObject {
  if (Object.keys(ctx.metadata).length === 0) return {};
  const { value } = keep(call, ctx.metadata, MAX_METADATA_BYTES, 'the most metadata', call.masking);
  return isJsonObject(value) ? value : { truncated: true };
}

/** The effect has happened, so nothing that is wrong with the result or its presentation makes the call fail. */
export function succeeded(
  call: Invocation,
  data: unknown,
  ctx: ToolContext,
  share: Share,
  hasCrashed: boolean,
): Soon<Ending> {
  const keeping = share.add(
    () => keep(call, data, call.replica.limits.data_bytes, 'limits.data_bytes', call.masking),
    ({ json }) => json?.length ?? 0,
    () => isSmall(data),
  );
  return andThen(keeping, (kept) =>
    andThen(present(call, data, kept, ctx), (presented) => endingOf(call, ctx, { data, kept, presented, hasCrashed })),
  );
}

interface Gathered {
  data: unknown;
  kept: Kept;
  presented: Presented;
  hasCrashed: boolean;
}

function endingOf(call: Invocation, ctx: ToolContext, { data, kept, presented, hasCrashed }: Gathered): Ending {
  const { limits } = call.replica;
  const notes = kept.fault === undefined ? [] : [`[The call succeeded, but its data is left out: it ${kept.fault}.]`];
  if (hasCrashed) notes.push(CRASHED);
  let content: ContentBlock[] | undefined;
  const text = typeof presented === 'string' ? presented : (presented?.map(textOf).join('\n') ?? plainText(data, kept));
  const scrubbed = call.scrubber.text(text);
  const shown = text === kept.json ? scrubbed : (call.masking?.text(scrubbed) ?? scrubbed);
  const others = Array.isArray(presented) ? presented.filter((block) => block.type !== 'text') : [];
  const media = maskedBlocks(call, others);
  if (media.length < others.length) notes.push(NO_MEDIA);
  if (media.length > 0) {
    const blocks = keep(call, media, limits.data_bytes, 'limits.data_bytes');
    const checked = blockLists.check(blocks.value);
    if (checked.ok) content = checked.value;
    else notes.push(`[The call succeeded, but its content is left out: it ${blocks.fault}.]`);
  }
  // A step that hands on the mask which it was given must not pass it off as real text.
  const isScrubbed = kept.isScrubbed || (call.step && call.exactJson.includes(MASK) && kept.json?.includes(MASK));
  const isRedacted = scrubbed !== text || (isScrubbed && shown.includes(MASK));
  // The notes go first, where a cut cannot take them.
  const output =
    notes.length === 0 && !isRedacted ? shown : [...notes, ...(isRedacted ? [REDACTED] : []), shown].join('\n');
  const ending = success(output);
  if (kept.fault === undefined && !kept.isScrubbed) ending.dataJson = kept.json;
  if (isRedacted || isScrubbed) ending.outcome.metadata.redacted = true;
  ending.outcome.data = kept.value;
  ending.outcome.ends_turn = endsTurn(call, data);
  // Text that had invalid bytes is no more the whole of its file than text that was cut.
  if (ctx.metadata.truncated === true || ctx.metadata.invalid_in !== undefined || call.step?.hasPartialInput)
    ending.outcome.is_partial = true;
  if (media.length < others.length) ending.outcome.metadata.masked = true;
  if (content !== undefined) ending.outcome.content = [{ type: 'text', text: output }, ...content];
  if (notes.some((note) => note !== CRASHED)) ending.outcome.metadata.truncated = true;
  if (kept.fault !== undefined) return call.fit(ending);
  return call.fit(ending, typeof kept.value === 'string' ? kept.value : kept.json);
}

function endsTurn(call: Invocation, data: unknown): boolean {
  const { endsTurn: rule } = call.tool.definition;
  try {
    const answer: unknown = typeof rule === 'function' ? rule(data) : rule;
    return answer === true;
  } catch (error) {
    call.log.error({ err: error }, 'endsTurn() failed, so the turn goes on');
    return false;
  }
}

function plainText(data: unknown, kept: Kept): string {
  if (typeof data === 'string') return data;
  return data === undefined ? 'Done.' : (kept.json ?? '');
}

/** Undefined for a tool that has no `present`. */
type Presented = string | ContentBlock[] | undefined;

function present(call: Invocation, data: unknown, kept: Kept, ctx: ToolContext): Soon<Presented> {
  const { definition } = call.tool;
  if (definition.present === undefined) return undefined;
  function failed(error: unknown): string {
    call.log.error({ err: error }, 'present() failed');
    // The plain result may hold what `present` was written to keep from the model.
    return UNPRESENTED;
  }
  function checked(presented: Presented): Presented {
    if (typeof presented === 'string' || blockLists.check(presented).ok) return presented;
    return failed(
      new TypeError(`present() must return text or a list of content blocks, within ${PRESENT_SECONDS} seconds`),
    );
  }
  try {
    // A presentation may drop the names of fields, or write their values in another way, so it is made of the masked data.
    if (call.masking && kept.json === undefined) return UNPRESENTED;
    const shown = kept.isMasked && kept.json ? withMaskedParts(data, JSON.parse(kept.json)) : data;
    const pending = definition.present(shown, call.arguments(), ctx);
    if (typeof pending === 'string' || Array.isArray(pending)) return checked(pending);
    return within(PRESENT_SECONDS, Promise.resolve(pending)).then(checked, failed);
  } catch (error) {
    return failed(error);
  }
}
