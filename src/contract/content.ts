import { type Static, Type } from 'typebox';
import { oneOf } from './fields.ts';

/** A part of what the model is shown, in the shape that MCP uses. */
export const ContentBlockSchema = Type.Union([
  Type.Object({ type: Type.Literal('text'), text: Type.String() }),
  Type.Object({
    type: oneOf(['image', 'audio']),
    data: Type.String({ description: 'Base64.' }),
    mimeType: Type.String(),
  }),
  Type.Object({
    type: Type.Literal('resource'),
    resource: Type.Object({
      uri: Type.String(),
      mimeType: Type.Optional(Type.String()),
      text: Type.Optional(Type.String()),
      blob: Type.Optional(Type.String({ description: 'Base64.' })),
    }),
  }),
]);
export type ContentBlock = Static<typeof ContentBlockSchema>;

/** How a block stands in `output`. */
export function textOf(block: ContentBlock): string {
  if (block.type === 'text') return block.text;
  if (block.type !== 'resource') return `[${block.type} ${block.mimeType}]`;
  const { uri, text } = block.resource;
  return text === undefined ? `[resource ${uri}]` : `[resource ${uri}]\n${text}`;
}
