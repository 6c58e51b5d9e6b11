import type { Sharp } from 'sharp';
import { Queue } from '../base/timing/queue.ts';
import type { Call } from '../contract/call.ts';
import type { ContentBlock } from '../contract/content.ts';

export interface Image {
  mimeType: string;
  /** Base64. */
  data: string;
}

/** What one provider takes. It refuses the whole request over an image that is past these, and so every later one too. */
export interface ImageLimits {
  types: readonly string[];
  side: number;
  bytes: number;
  /** For the results of one turn together. */
  count: number;
}

/** Every provider takes these. The side and the bytes are Anthropic's, for a conversation of more than 20 images. */
export const FOR_ANY_PROVIDER: ImageLimits = {
  types: ['image/png', 'image/jpeg', 'image/webp'],
  side: 2000,
  bytes: 3_750_000,
  count: 100,
};

/** Other formats, such as SVG, never reach the decoder. */
const READABLE = /^image\/(?:png|apng|jpeg|gif|webp|tiff|avif)$/;
const [MAX_DECODED_PIXELS, MAX_SENT_PIXELS, MAX_PARTS] = [150e6, 30e6, 8];

export interface Fitted {
  images: Image[];
  /** What was changed or left out, to follow "The image". */
  change?: string;
}

/** One image at a time, since each may take hundreds of megabytes to decode. */
const queue = new Queue();

/** The image as it is if the provider takes it. Otherwise it is converted, made smaller, split or left out. */
export function fitImage(bytes: Buffer, limits: ImageLimits): Promise<Fitted> {
  return queue
    .add(() => fit(bytes, limits))
    .catch((): Fitted => ({ images: [], change: 'is left out, because it is damaged or too large to decode' }));
}

async function fit(bytes: Buffer, limits: ImageLimits): Promise<Fitted> {
  // By its bytes, since a provider also refuses an image that is not of its stated type.
  const mimeType = (await (await import('file-type')).fileTypeFromBuffer(bytes))?.mime ?? '';
  if (!READABLE.test(mimeType))
    return { images: [], change: 'is left out, because it is not a PNG, JPEG, GIF, WebP, TIFF or AVIF file' };
  const { default: sharp } = await import('sharp');
  const source = sharp(bytes, { failOn: 'truncated', limitInputPixels: MAX_DECODED_PIXELS, autoOrient: true });
  const { autoOrient: size, pages = 1 } = await source.metadata();
  const [short, long] = [Math.min(size.width, size.height), Math.max(size.width, size.height)];
  const isSmall = long <= limits.side && long * short <= MAX_SENT_PIXELS && bytes.length <= limits.bytes;
  if (isSmall && pages === 1 && limits.types.includes(mimeType)) {
    // Only decoding it shows that it is whole.
    await source.resize(8, 8, { fit: 'fill' }).raw().toBuffer();
    return { images: [{ mimeType, data: bytes.toString('base64') }] };
  }

  // A screenshot of a whole page would be unreadable if it were made to fit, so it is split along its length.
  const side = isSmall ? long : FOR_ANY_PROVIDER.side;
  const scale = Math.min(1, side / short, ((long > 2 * short ? MAX_PARTS : 1) * side) / long);
  const [width = 1, height = 1] = [size.width, size.height].map((each) => Math.max(1, Math.round(each * scale)));
  const { data, info } = await source
    .resize(width, height, { fit: 'fill' })
    .raw()
    .toBuffer({ resolveWithObject: true });
  const length = Math.max(width, height);
  const count = Math.ceil(length / side);
  const images: Image[] = [];
  for (let at = 0; at < count; at++) {
    const [from = 0, to = 0] = [at, at + 1].map((edge) => Math.round((edge * length) / count));
    const area =
      height > width
        ? { left: 0, top: from, width, height: to - from }
        : { left: from, top: 0, width: to - from, height };
    const part = sharp(data, { raw: { width, height, channels: info.channels } }).extract(area);
    images.push(await encoded(part, mimeType === 'image/jpeg', limits.bytes));
  }
  const changes = [
    pages > 1 && `has ${pages} frames, of which this is the first`,
    scale < 1 && `is scaled from ${size.width} × ${size.height} to ${width} × ${height} pixels`,
    count > 1 && `is split into ${count} parts, from ${height > width ? 'top to bottom' : 'left to right'}`,
  ];
  return { images, change: changes.filter(Boolean).join(', and ') || `is converted to ${images[0]?.mimeType}` };
}

/** PNG keeps text sharp, so JPEG is only for a photograph, or for what would be too large. */
async function encoded(image: Sharp, isPhoto: boolean, maxBytes: number): Promise<Image> {
  for (const quality of isPhoto ? [85, 50] : [undefined, 85, 50]) {
    const writer = quality ? image.clone().flatten({ background: 'white' }).jpeg({ quality }) : image.clone().png();
    const bytes = await writer.toBuffer();
    if (bytes.length <= maxBytes)
      return { mimeType: quality ? 'image/jpeg' : 'image/png', data: bytes.toString('base64') };
  }
  throw new RangeError('The image cannot be made small enough.');
}

async function fitWithin(room: number, data: string, limits: ImageLimits): Promise<Fitted> {
  const fitted = room > 0 ? await fitImage(Buffer.from(data, 'base64'), limits) : undefined;
  if (fitted !== undefined && fitted.images.length <= room) return fitted;
  return { images: [], change: 'is left out, because this turn has too many images' };
}

/** A result as a model can take it: its images, and a note on each of its media that is changed or cannot be shown. */
export async function mediaOf(
  content: readonly ContentBlock[],
  limits: ImageLimits | undefined,
): Promise<{ images: Image[]; notes: string }> {
  const images: Image[] = [];
  const notes: string[] = [];
  const media = content.flatMap((block) => {
    if (block.type !== 'resource') return block.type === 'text' ? [] : [{ ...block, isImage: block.type === 'image' }];
    const { blob: data, mimeType = 'file' } = block.resource;
    return data === undefined ? [] : [{ data, mimeType, isImage: mimeType.startsWith('image/') }];
  });
  for (const [at, { data, mimeType, isImage }] of media.entries()) {
    const fitted =
      isImage && limits
        ? await fitWithin(limits.count - images.length, data, limits)
        : { images: [], change: 'is left out, because you cannot be shown it' };
    images.push(...fitted.images);
    const place = media.length > 1 ? ` (${at + 1} of ${media.length})` : '';
    if (fitted.change) notes.push(`\n[The ${isImage ? 'image' : mimeType}${place} ${fitted.change}.]`);
  }
  return { images, notes: notes.join('') };
}

/** For a client that writes the model's messages itself, and may not know the provider. */
export async function withFittedImages(call: Call): Promise<Call> {
  if (call.content === undefined) return call;
  const { images, notes } = await mediaOf(call.content, FOR_ANY_PROVIDER);
  const output = call.output + notes;
  const blocks = images.map((image): ContentBlock => ({ type: 'image', ...image }));
  return { ...call, output, content: [{ type: 'text', text: output }, ...blocks] };
}
