import { child, mapValues } from '../../base/values.ts';
import type { ContentBlock } from '../../contract/content.ts';
import { isJsonObject } from '../../contract/fields.ts';
import type { Invocation } from '../invocation.ts';

/** A tool's data with the masks of its JSON. Whatever has none, such as a Date, stays the object that it was. */
export function withMaskedParts(data: unknown, masked: unknown): unknown {
  if (Array.isArray(data) && Array.isArray(masked)) return masked.map((item, at) => withMaskedParts(data[at], item));
  if (typeof data !== 'object' || data === null) return masked;
  if (isJsonObject(masked) && Object.getPrototypeOf(data) === Object.prototype)
    return mapValues(masked, (item, name) => withMaskedParts(child(data, name), item));
  return JSON.stringify(data) === JSON.stringify(masked) ? data : masked;
}

/** The blocks of a result that are not text, as its tool's mask leaves them. It cannot look into media, so it leaves those out. */
export function maskedBlocks(
  { masking, tool }: Pick<Invocation, 'masking' | 'tool'>,
  blocks: ContentBlock[],
): ContentBlock[] {
  if (masking === undefined) return blocks;
  return blocks.flatMap((block) => {
    if (!tool.mask?.keepsMedia && (block.type !== 'resource' || block.resource.blob !== undefined)) return [];
    if (block.type !== 'resource') return block;
    const { uri, text, mimeType, blob } = block.resource;
    return { type: 'resource', resource: { uri: masking.text(uri), mimeType, text: text && masking.text(text), blob } };
  });
}
