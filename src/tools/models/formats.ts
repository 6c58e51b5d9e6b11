import { quote } from '../../base/text/cut.ts';
import { ToolError } from '../../sdk/index.ts';
import type { Source } from '../media/source.ts';

/** From the ending that `file-type` gives to the one that services know. */
type Formats = Readonly<Record<string, string>>;

export const IMAGES: Formats = { png: 'png', apng: 'png', jpg: 'jpeg', gif: 'gif', webp: 'webp' };
export const RECORDINGS: Formats = {
  flac: 'flac',
  mp3: 'mp3',
  mp4: 'mp4',
  m4a: 'm4a',
  mpg: 'mpeg',
  ogg: 'ogg',
  oga: 'ogg',
  opus: 'ogg',
  wav: 'wav',
  webm: 'webm',
};

/** By its bytes, so that no other kind of file is sent out under a false name. */
export async function formatOf({ name, bytes }: Source, formats: Formats): Promise<{ ext: string; mime: string }> {
  const kind = await (await import('file-type')).fileTypeFromBuffer(bytes).catch(() => undefined);
  const ext = kind && formats[kind.ext];
  if (kind && ext) return { ext, mime: kind.mime };
  const known = [...new Set(Object.values(formats))].join(', ');
  throw new ToolError(`${quote(name)} is ${kind?.mime ?? 'of no known format'}. Convert it to one of these: ${known}.`);
}
