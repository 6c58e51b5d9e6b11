import { defineTool, type Tool, Type } from '../../sdk/index.ts';
import type { ToolParts } from '../parts.ts';
import { formatOf, readSource, RECORDINGS, riskOfSource, sourceField } from '../media/source.ts';
import type { ModelClient } from './client.ts';
import { roleOf } from './roles.ts';

export function transcribe(parts: ToolParts, client: ModelClient): Tool {
  const role = roleOf(parts, 'transcription');
  const limit = { bytes: parts.models.audio_bytes, setting: 'models.audio_bytes' };
  return defineTool({
    name: 'transcribe',
    category: 'media',
    description:
      'Turn the speech in an audio recording into text. It takes FLAC, MP3, MP4, M4A, MPEG, Ogg, WAV and WebM.',
    ...role.declared,
    usualRisk: 'safe',
    risk: ({ path }) => riskOfSource(parts.network, path),
    inputSchema: Type.Object({
      path: sourceField({ aliases: ['file_path'] }),
      language: Type.Optional(
        Type.String({ pattern: '^[a-z]{2,3}$', description: 'An ISO 639 code, such as "en". Detected if absent.' }),
      ),
    }),
    examples: [{ arguments: { path: 'meeting.wav', language: 'en' } }],
    async run({ path, language }, ctx) {
      const model = role.model();
      return client.inTurn(model, ctx, async () => {
        const source = await readSource(parts, path, limit, ctx);
        const audio = { bytes: source.bytes, ...(await formatOf(source, RECORDINGS)) };
        return {
          text: await client.transcribe(model, audio, language, ctx.signal),
          model: model.name,
          source: source.name,
        };
      });
    },
    present: ({ text }) => text || '[The model heard no speech.]',
  });
}
