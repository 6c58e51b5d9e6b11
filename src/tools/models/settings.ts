import { type Static, Type } from 'typebox';
import { label } from '../../contract/fields.ts';
import { count, httpUrl, seconds, section } from '../../contract/settings.ts';

const MIB = 1024 * 1024;

// `fetch` refuses a URL with a password, and a header with a line break, in words that repeat the secret.
const address = (description: string): Type.TOptional<Type.TString> =>
  Type.Optional(
    Type.String({
      ...httpUrl(description),
      pattern: '^https?://[^/@]+(?:/|$)',
      examples: ['http://localhost:11434/v1'],
    }),
  );
const key = (description: string): Type.TOptional<Type.TString> =>
  Type.Optional(Type.String({ pattern: '^[!-~]+$', description }));

export const ModelSettingsSchema = section({
  url: address('The base of an OpenAI-compatible API, which usually ends in `/v1`.'),
  api_key: key('Sent to `url` as a bearer token.'),
  text: Type.Optional(label({ description: 'The model for `summarize` and `summarize_pdf`.' })),
  vision: Type.Optional(label({ description: 'The model for `analyze_image`.' })),
  transcription: Type.Optional(label({ description: 'The model for `transcribe`.' })),
  choices: Type.Array(label(), { default: [], description: 'Further models that a call may name as its `model`.' }),
  transcription_url: address('The API for `transcribe`, if it is not `url`.'),
  transcription_api_key: key('Sent to `transcription_url`, which never gets `api_key`.'),
  timeout_seconds: seconds(600, 'For one tool call with all its requests. `limits.max_tool_seconds` caps it.'),
  concurrency: count(
    8,
    'The most requests that one replica has open at a service. One principal gets about three quarters of them.',
  ),
  part_bytes: count(
    8000,
    "The most text in one request, where a digit or a punctuation mark counts as three bytes. It must fit the model's context.",
    200,
  ),
  text_bytes: count(400_000, 'The longest text that is summarised.'),
  image_bytes: count(20 * MIB, 'The largest image.', 1, 128 * MIB),
  audio_bytes: count(25_000_000, 'The largest recording.'),
});
export type ModelSettings = Static<typeof ModelSettingsSchema>;
