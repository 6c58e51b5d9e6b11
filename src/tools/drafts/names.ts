import { isUtf8 } from 'node:buffer';
import { posix } from 'node:path';
import { quote } from '../../base/text/cut.ts';
import { visible } from '../../contract/visible.ts';
import { bytesOf, type RawPath, toRaw } from '../../guards/process/scan.ts';
import { isWithin } from '../../guards/workspace/paths.ts';
import { ToolError } from '../../sdk/index.ts';

/** A path as a review gives it. One that could be misread, or is not UTF-8, is quoted as git quotes it. */
export function nameOf(path: RawPath): string {
  const text = bytesOf(path).toString();
  if (isUtf8(bytesOf(path)) && visible(text) === text && !/["\t\n]|^ | $/.test(text)) return text;
  const escaped = (byte: string): string =>
    /["\\]/.test(byte) ? `\\${byte}` : `\\${byte.charCodeAt(0).toString(8).padStart(3, '0')}`;
  return `"${path.replace(/[^ -~]|["\\]/g, escaped)}"`;
}

/** The path that an argument names, from the top of the workspace at `root`. It follows no link. */
export function pathNamed(name: string, root: string): RawPath {
  const quoted = /^"(.+)"$/s.exec(name)?.[1];
  const unescaped = (_escape: string, code: string): string =>
    code.length === 3 ? String.fromCharCode(Number.parseInt(code, 8)) : code;
  const given = quoted === undefined ? toRaw(name) : toRaw(quoted).replace(/\\([0-3][0-7]{2}|["\\])/g, unescaped);
  const [top, path] = [toRaw(root), posix.resolve(toRaw(root), given)];
  if (!isWithin(path, top) || path.includes('\0'))
    throw new ToolError(`${quote(name)} leads outside the workspace. Use a path as draft_status gives it.`);
  return path.slice(top.length + 1);
}

const MAX_NAMED = 10;

/** Some of these paths, for a sentence. */
export function someOf(paths: readonly RawPath[], most: number = MAX_NAMED): string {
  const rest = paths.length > most ? [`and ${paths.length - most} more`] : [];
  return [...paths.slice(0, most).map(nameOf), ...rest].join(', ');
}
