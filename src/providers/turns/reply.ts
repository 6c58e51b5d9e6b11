import { RequestError } from '../../contract/errors.ts';
import { TURN_FORMATS, type TurnFormatName } from '../../contract/turn.ts';
import { anthropicTurns } from '../anthropic.ts';
import type { Asked, TurnFormat } from '../format.ts';
import { geminiTurns, interactionsTurns } from '../gemini.ts';
import { openAiTurns, responsesTurns } from '../openai.ts';

export const FORMATS: Record<TurnFormatName, TurnFormat> = {
  openai: openAiTurns,
  'openai-responses': responsesTurns,
  anthropic: anthropicTurns,
  gemini: geminiTurns,
  'gemini-interactions': interactionsTurns,
};

const MAX_CALLS = 128;

/** A reply that has calls in another format than the stated one is refused. It would otherwise pass for one with none. */
export function readReply(
  reply: unknown,
  stated: TurnFormatName | undefined,
): { format: TurnFormatName; asked: Asked[]; unfinished: string | undefined } {
  // The steps of Gemini's interactions would also pass for the items of an OpenAI response.
  const candidates = interactionsTurns.callsIn(reply) ? (['gemini-interactions'] as const) : TURN_FORMATS;
  const readings = candidates.flatMap((format) => {
    const asked = FORMATS[format].callsIn(reply);
    return asked ? { format, asked } : [];
  });
  const found =
    readings.find(({ asked }) => asked.length > 0) ??
    readings.find(({ format }) => format === (stated ?? format)) ??
    readings[0];
  if (found === undefined) {
    throw new RequestError(
      'invalid_request',
      `This is not a model's reply. Post the whole response, or its message, from one of ${TURN_FORMATS.join(', ')}.`,
    );
  }
  if (found.format !== (stated ?? found.format))
    throw new RequestError('invalid_request', `This reply is in the ${found.format} format, not ${stated}.`);
  if (found.asked.length > MAX_CALLS)
    throw new RequestError(
      'invalid_request',
      `This reply has ${found.asked.length} calls, and a turn takes ${MAX_CALLS}.`,
    );
  const stop = FORMATS[found.format].whyUnfinished(reply);
  return { ...found, unfinished: stop && `The reply was cut off or blocked (${stop}), so its calls may not be whole.` };
}
