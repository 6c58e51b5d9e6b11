import { isUtf8 } from 'node:buffer';
import { isDeepStrictEqual } from 'node:util';
import { type ContentBlock, ContentBlockSchema } from '../../../contract/content.ts';
import { isJsonObject, type JsonObject } from '../../../contract/fields.ts';
import { validatorFor } from '../../../schema/validator.ts';
import { child, listOf, objectOf } from '../../../base/values.ts';
import { markValue, readExactly, unmarkText, writeExactly } from '../../../base/text/numbers.ts';

/** What a server answered to a call, in the terms of this one. */
export interface Answer {
  isError: boolean;
  /** The structured result if there is one, or else the text. */
  data: unknown;
  /** All that the model should see. */
  blocks: ContentBlock[];
}

const MAX_DEPTH = 512;
/** A text that is at least this long is not repeated inside the structured result. */
const WORTH_NOT_REPEATING = 200;

const knownBlocks = validatorFor(ContentBlockSchema);

/**
 * The call has had its effect, so whatever can be used is, however the result strays from the protocol. Undefined if it
 * does not show how the call ended.
 */
export function readAnswer(result: JsonObject): Answer | undefined {
  if (result.resultType === 'input_required') {
    const requests = Object.values(objectOf(result.inputRequests)).map((request) => child(request, 'params'));
    const text = `The server did not finish the call, because it needs something from the user first.\n${describeRequests(requests)}`;
    return { isError: true, data: text, blocks: [{ type: 'text', text }] };
  }
  const { content, isError, structuredContent, _meta, resultType, ...others } = result;
  // Any other type, such as a task, says that the work is not done yet.
  if (resultType != null && resultType !== 'complete') return undefined;
  // A server that knows nothing of content answers with its bare data.
  const structured = structuredContent ?? (content == null && Object.keys(others).length > 0 ? others : undefined);
  const isReadable = typeof content !== 'number' && typeof content !== 'boolean';
  if (!isReadable && structured === undefined) return undefined;
  const blocks = (isReadable ? [content].flat() : []).flatMap((block) => (block == null ? [] : blockOf(block)));
  const texts = blocks.flatMap((block) => (block.type === 'text' ? block.text : []));
  const data = structured ?? texts.join('\n');
  if (structured !== undefined && !isRepeated(data, texts, content))
    blocks.push({ type: 'text', text: withoutRepeats(structured, blocks) });
  return { isError: isError === true || isError === 'true', data, blocks };
}

/** What a server wants of the user, with the address at which they can do it. */
export function describeRequests(requests: readonly unknown[]): string {
  const lines = requests.map((request) => {
    const [message, url] = [child(request, 'message'), child(request, 'url')];
    const action = typeof url === 'string' && `Ask the user to open ${url} and then make the call again.`;
    return [typeof message === 'string' && message, action].filter(Boolean).join(' ') || writeExactly(request ?? null);
  });
  return lines.join('\n');
}

function blockOf(given: unknown): ContentBlock {
  if (typeof given === 'string') return { type: 'text', text: given };
  const { type, text, data, mimeType, mime_type: otherType, uri, name, description } = objectOf(given);
  if (type === 'resource_link' && typeof uri === 'string')
    return { type: 'text', text: [`[link ${uri}]`, name, description].filter(Boolean).join(' ') };
  if ((type === 'image' || type === 'audio') && typeof data === 'string') {
    const [prefix = '', inUrl] = /^data:([^;,]{0,100});base64,/.exec(data) ?? [];
    const stated = [mimeType, otherType, inUrl].find((each) => typeof each === 'string');
    return { type, data: data.slice(prefix.length), mimeType: stated ?? 'application/octet-stream' };
  }
  if (type === 'text' && typeof text === 'string') return { type, text };
  const checked = knownBlocks.check(withoutNulls(given));
  return checked.ok ? decoded(checked.value) : { type: 'text', text: writeExactly(given) };
}

/** A model can read a file of text, such as CSV, only if it does not stay in base64. */
function decoded(block: ContentBlock): ContentBlock {
  if (block.type !== 'resource') return block;
  const { blob, ...resource } = block.resource;
  if (blob === undefined || resource.text !== undefined || !/^text\/|[/+](?:json|xml)\b/.test(resource.mimeType ?? ''))
    return block;
  const bytes = Buffer.from(blob, 'base64');
  return isUtf8(bytes) ? { ...block, resource: { ...resource, text: bytes.toString() } } : block;
}

/** Servers in Go, Java and Python write null for a field of a resource that they leave out. */
function withoutNulls(value: unknown): unknown {
  if (!isJsonObject(value)) return value;
  const stated = Object.entries(value).filter(([, item]) => item !== null);
  return Object.fromEntries(stated.map(([name, item]) => [name, name === 'resource' ? withoutNulls(item) : item]));
}

/** Whether the blocks already say all that the structured result does, as the protocol advises and the SDKs arrange. */
function isRepeated(data: unknown, texts: readonly string[], content: unknown): boolean {
  const parsed = texts.map((text): unknown => {
    try {
      return readExactly(text, MAX_DEPTH);
    } catch {
      return text;
    }
  });
  // A result that is no object is wrapped in one. Python's SDK then gives a list as a block for each item.
  const [name = '', ...others] = Object.keys(objectOf(data));
  const isWrapped =
    others.length === 0 && (name === 'result' || name === 'content' || Array.isArray(child(data, name)));
  const meanings = isWrapped ? [data, child(data, name)] : [data];
  const said = [...parsed, ...texts, ...(listOf(content).length > 0 ? [parsed, texts, content] : [])];
  return meanings.some((meaning) => said.some((each) => isDeepStrictEqual(each, meaning)));
}

function withoutRepeats(structured: unknown, blocks: readonly ContentBlock[]): string {
  const bodyOf = (block: ContentBlock): string | undefined => {
    if (block.type === 'resource') return block.resource.text ?? block.resource.blob;
    return block.type === 'text' ? block.text : block.data;
  };
  const shown = new Map(blocks.map((block) => [bodyOf(block), block.type]));
  const shortened = (_name: string, value: unknown): unknown =>
    typeof value === 'string' && value.length >= WORTH_NOT_REPEATING && shown.has(value)
      ? `[the ${shown.get(value)} above]`
      : value;
  return unmarkText(JSON.stringify(markValue(structured), shortened));
}
