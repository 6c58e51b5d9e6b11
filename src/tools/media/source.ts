import type { FileHandle } from 'node:fs/promises';
import { quote } from '../../base/text/cut.ts';
import { download, requireSuccess } from '../../guards/network/download.ts';
import type { NetworkGuard } from '../../guards/network/guard.ts';
import { withFile } from '../../guards/workspace/anchor.ts';
import type { WorkspaceGuard } from '../../guards/workspace/guard.ts';
import { isUrl } from '../../guards/workspace/paths.ts';
import type { ToolContext } from '../../sdk/context.ts';
import type { RiskRating } from '../../sdk/define-tool.ts';
import { ToolError, Type } from '../../sdk/index.ts';

const DOWNLOAD_SECONDS = 30;

export interface SizeLimit {
  bytes: number;
  setting: string;
}

export interface MediaFile {
  /** The URL as it was given, or the path from the workspace's root. */
  name: string;
  bytes: Buffer;
}

export function sourceField(options: { aliases?: string[] } = {}): Type.TString {
  const description = "A path from the workspace's root, or an http or https URL.";
  return Type.String({ minLength: 1, description, ...options });
}

export function riskOfSource(network: NetworkGuard, given: string): RiskRating {
  return isUrl(given) ? network.rate(given) : { risk: 'safe' };
}

function requireWithin(limit: SizeLimit, size: number, name: string): void {
  if (size <= limit.bytes) return;
  throw new ToolError(
    `${quote(name)} is ${size} bytes, and ${limit.setting} is ${limit.bytes}. Ask the user for a smaller file.`,
  );
}

export async function readWhole(file: FileHandle, name: string, limit: SizeLimit): Promise<Buffer> {
  requireWithin(limit, (await file.stat()).size, name);
  return file.readFile();
}

/** Reads the whole of a file through the workspace guard, or of a URL through the network guard. */
export async function readSource(
  { workspace, network }: { workspace: WorkspaceGuard; network: NetworkGuard },
  given: string,
  limit: SizeLimit,
  ctx: ToolContext,
): Promise<MediaFile> {
  if (isUrl(given)) {
    const { bytes } = requireSuccess(await download(network, { url: given, seconds: DOWNLOAD_SECONDS }, ctx));
    requireWithin(limit, bytes.length, given);
    return { name: given, bytes };
  }
  const place = await workspace.find(given, 'read');
  workspace.requireContentShown(place);
  return { name: place.relative, bytes: await withFile(place, (file) => readWhole(file, place.relative, limit)) };
}

/** Maps the extension that `file-type` reports to the one that model services expect. */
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

/** Detects the format from the file's bytes, so that no other kind of file is sent out under a false name. */
export async function formatOf({ name, bytes }: MediaFile, formats: Formats): Promise<{ ext: string; mime: string }> {
  const kind = await (await import('file-type')).fileTypeFromBuffer(bytes).catch(() => undefined);
  const ext = kind && formats[kind.ext];
  if (kind && ext) return { ext, mime: kind.mime };
  const known = [...new Set(Object.values(formats))].join(', ');
  throw new ToolError(`${quote(name)} is ${kind?.mime ?? 'of no known format'}. Convert it to one of these: ${known}.`);
}
