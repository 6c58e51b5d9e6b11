import { FOR_ANY_PROVIDER, fitImage } from '../../providers/images.ts';
import { quote } from '../../base/text/cut.ts';
import { defineTool, type Tool, ToolError, Type } from '../../sdk/index.ts';
import type { ToolParts } from '../parts.ts';
import { formatOf, IMAGES, readSource, riskOfSource, sourceField } from '../media/source.ts';
import type { ChatMessage, ModelClient } from './client.ts';
import { Prompt, roleOf, take, withNotes } from './roles.ts';

const USUAL_PROMPT = 'Describe this image, and give any text in it.';
/** Ollama refuses a GIF, and OpenAI one that moves, so each goes as a PNG. */
const TAKEN = { ...FOR_ANY_PROVIDER, side: 8000, bytes: Number.POSITIVE_INFINITY };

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
        await formatOf(image, IMAGES);
        const { images, change } = await fitImage(image.bytes, TAKEN);
        if (images.length === 0) throw new ToolError(`${quote(image.name)} ${change}.`);
        // Never the caller's URL, which the service would fetch outside the network guard.
        const urls = images.map(({ mimeType, data }) => ({ url: `data:${mimeType};base64,${data}` }));
        const note = change === undefined ? '' : `\n[The image ${change}.]`;
        const content: ChatMessage['content'] = [
          { type: 'text', text: prompt + note },
          ...urls.map((url) => ({ type: 'image_url' as const, image_url: url })),
        ];
        const reply = await client.chat(model, [{ role: 'user', content }], ctx.signal);
        if (change !== undefined) ctx.metadata.image_change = change;
        return { description: take(reply, ctx), model: model.name, source: image.name, prompt };
      });
    },
    present({ description }, _args, ctx): string {
      const change = ctx.metadata.image_change;
      return (
        withNotes(description, ctx) + (typeof change === 'string' ? `\n[The image that the model saw ${change}.]` : '')
      );
    },
  });
}
