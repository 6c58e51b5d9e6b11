import { extname } from 'node:path';
import { getBOMEncoding } from '@exodus/bytes/encoding.js';
import { withFile } from '../../guards/workspace/anchor.ts';
import type { WorkspaceGuard } from '../../guards/workspace/guard.ts';
import { ToolError } from '../../sdk/index.ts';
import { CONTROL, TEXT_PER_CONTROL } from '../files/text-stream.ts';

/** ripgrep reads past a NUL, so that a damaged log is searched. It is spared these formats, which are never text. */
export const BINARY_ENDINGS = [
  'png jpg jpeg gif webp avif heic tif tiff psd ico mp3 mp4 m4a mov mkv webm avi wav flac ogg woff woff2 ttf otf',
  'zip gz tgz bz2 xz zst 7z rar tar jar war whl apk deb rpm dmg iso img qcow2 vmdk docx xlsx pptx odt ods',
  'so dylib dll exe o rlib wasm class pyc sqlite sqlite3 parquet npy npz h5 pkl onnx gguf safetensors ckpt',
].flatMap((line) => line.split(' '));

/** A PDF is read for its bytes, but most of its text is compressed. */
export function isBinaryByName(path: string): boolean {
  const ending = extname(path).slice(1).toLowerCase();
  return ending === 'pdf' || BINARY_ENDINGS.includes(ending);
}

const SAMPLE_BYTES = 16 * 1024;
/** To ripgrep a run of NULs is one line, which it must hold in memory. */
const MAX_BYTES_OF_NULS = 256 * 1024 * 1024;

/** Judges a file by its start, or by its end if it starts with nothing but NULs. `utf-16` is such text with no mark. */
export async function kindOfContent(
  workspace: WorkspaceGuard,
  path: string,
): Promise<'text' | 'utf-16' | 'binary' | undefined> {
  if (isBinaryByName(path)) return 'binary';
  try {
    return await withFile(await workspace.resolve(path, 'read'), async (file) => {
      const sampleAt = async (position: number): Promise<Buffer> => {
        const { buffer, bytesRead } = await file.read(Buffer.alloc(SAMPLE_BYTES), 0, SAMPLE_BYTES, position);
        return buffer.subarray(0, bytesRead);
      };
      const [start, { size }] = [await sampleAt(0), await file.stat()];
      if (getBOMEncoding(start) !== null) return 'text';
      const looksAtEnd = size <= MAX_BYTES_OF_NULS && !start.some(Boolean);
      const text = (looksAtEnd ? await sampleAt(Math.max(size - SAMPLE_BYTES, 0)) : start).toString('latin1');
      if (!text.includes('\0')) return 'text';
      if (/^\0?(?:[\t-\r -~]\0){4}/.test(text)) return 'utf-16';
      const controls = text.match(CONTROL)?.length ?? 0;
      const isText = text.includes('\n') && controls * TEXT_PER_CONTROL <= text.replace(CONTROL, '').length;
      return isText ? 'text' : 'binary';
    });
  } catch (error) {
    if (error instanceof ToolError) return undefined;
    throw error;
  }
}
