import type { Envelope } from '../../contract/call.ts';
import type { LimitSettings } from '../../contract/settings.ts';
import type { Turn, TurnFormatName } from '../../contract/turn.ts';
import type { Answered, Form } from '../format.ts';
import { mediaOf } from '../images.ts';
import { FORMATS } from './reply.ts';

/** One call of a reply. `id` is the provider's. */
export interface Slot {
  id: string | null;
  name: string;
  form?: Form | undefined;
  call_id?: string | undefined;
  /** Why the server could not take it. */
  refusal?: string | undefined;
}

export interface StoredTurn {
  id: string;
  format: TurnFormatName;
  slots: Slot[];
}

/** A result of up to this many characters is always kept, since a turn has few enough calls. */
const SMALL = 64 * 1024;

/**
 * Makes a function that fits each call of one turn into the answer as it ends. Together the results may hold twice what one
 * may. A call that does not fit keeps its `output`, and the rest of it stays at `GET /calls/{id}`.
 */
export function fitter({ data_bytes: limit }: LimitSettings): (call: Envelope) => Envelope {
  let left = 2 * limit;
  return (call) => {
    const sizeOf = (value: unknown): number => (value == null ? 0 : JSON.stringify(value).length);
    const fits = (size: number): boolean => size <= SMALL || (size <= left && (left -= size) >= 0);
    // The model is shown the content, so that comes first.
    const [hasContent, hasData] = [fits(sizeOf(call.content?.slice(1))), fits(sizeOf(call.data))];
    if (hasContent && hasData) return call;
    const { content, ...rest } = call;
    const note = "\n[Its images and other media are left out, since this turn's results are too large together.]";
    return {
      ...rest,
      ...(hasContent ? content && { content } : { output: call.output + note }),
      data: hasData ? call.data : null,
      metadata: { ...call.metadata, truncated: true, left_out_of_turn: true },
    };
  };
}

export async function turnOf({ id, format, slots }: StoredTurn, calls: (Envelope | null)[]): Promise<Turn> {
  const answers: Answered[] = [];
  let limits = FORMATS[format].imageLimits;
  for (const [at, slot] of slots.entries()) {
    const call = calls[at];
    const output =
      call?.output ?? slot.refusal ?? 'The server has no record of how this call ended. Check before you repeat it.';
    const { images, notes } = await mediaOf(call?.content ?? [], limits);
    limits &&= { ...limits, count: limits.count - images.length };
    const text = (output + notes).toWellFormed() || '[It succeeded, with no output.]';
    answers.push({ ...slot, output: text, isError: !call?.success, images });
  }
  return {
    id,
    done: calls.every((call) => call?.done !== false),
    ends_turn: calls.some((call) => call?.ends_turn),
    messages: FORMATS[format].messages(answers),
    calls,
  };
}
