import { defineTool, type Tool, Type } from '../../tool/index.ts';
import type { ToolParts } from '../built-in.ts';
import { readSource, riskOfSource, sourceField } from '../media/source.ts';
import type { Message, ModelClient } from './client.ts';
import { formatOf, IMAGES } from './formats.ts';
import { Prompt, roleOf, take, withNotes } from './roles.ts';

const USUAL_PROMPT = 'Describe this image, and give any text in it.';

export function analyzeImage(parts: ToolParts, client: ModelClient): Tool {
  const role = roleOf(parts, 'vision');
  const limit = { bytes: parts.models.image_bytes, setting: 'models.image_bytes' };
  return defineTool({
    name: 'analyze_image',
    category: 'media',
    description: 'Have a vision model describe a PNG, JPEG, GIF or WebP image, or answer a question about it.',
    ...role.declared,
    usualRisk: 'safe',
    risk: ({ source }) => riskOfSource(parts.network, source),
    inputSchema: Type.Object({ source: sourceField(), prompt: Type.Optional(Prompt), model: role.field }),
    examples: [{ arguments: { source: 'chart.png', prompt: 'Which bar is the tallest?' } }],
    async run({ source, prompt: given, model: asked }, ctx) {
      const [model, prompt] = [role.model(asked), given?.trim() || USUAL_PROMPT];
      return client.inTurn(model, ctx, async () => {
        const image = await readSource(parts, source, limit, ctx);
        const { ext } = await formatOf(image, IMAGES);
        // Never the caller's URL, which the service would fetch outside the network guard.
        const url = `data:image/${ext};base64,${image.bytes.toString('base64')}`;
        const content: Message['content'] = [
          { type: 'text', text: prompt },
          { type: 'image_url', image_url: { url } },
        ];
        const reply = await client.chat(model, [{ role: 'user', content }], ctx.signal);
        return { description: take(reply, ctx), model: model.name, source: image.name, prompt };
      });
    },
    present: ({ description }, _args, ctx) => withNotes(description, ctx),
  });
}
