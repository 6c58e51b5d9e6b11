import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { readExactly } from '../../workspace/anchor.ts';
import { bytesOf, type RawPath } from '../scan.ts';

/** Git's index, as gitformat-index(5) describes it. */
export interface Index {
  version: number;
  entries: IndexEntry[];
  /** Each with its header. */
  extensions: Buffer[];
  idBytes: number;
}

export interface IndexEntry {
  /** Ten numbers from `stat`, and then the id. */
  head: Buffer;
  /** The first two bytes of flags less the name's length, and above them the second two. */
  flags: number;
  name: RawPath;
}

export const [ASSUME_UNCHANGED, SKIP_WORKTREE, STAGE_BITS] = [0x8000, 0x4000_0000, 0x3000];
export const [MTIME_AT, MODE_AT, SIZE_AT, STAT_BYTES] = [8, 24, 36, 40];
const [HEADER_BYTES, EXTENDED, LENGTH_BITS] = [12, 0x4000, 0xfff];
const MAX_INDEX_BYTES = 256 * 1024 * 1024;
/** These extensions go by the offsets or the positions of entries, or cache a work tree that a sandbox does not have. */
const DROPPED = /^(?:link|EOIE|IEOT|FSMN|UNTR)/;

export const algorithmOf = (idBytes: number): string => (idBytes === 32 ? 'sha256' : 'sha1');

/** A split index comes back whole. This throws if the index is absent or damaged. */
export function readIndex(gitFolder: string, idBytes: number): Index {
  const { version, entries, extensions } = parse(join(gitFolder, 'index'), idBytes);
  const link = extensions.find((each) => each.toString('latin1', 0, 4) === 'link')?.subarray(8);
  const sharedId = link?.toString('hex', 0, idBytes) ?? '';
  const shared = /[^0]/.test(sharedId) ? parse(join(gitFolder, `sharedindex.${sharedId}`), idBytes) : undefined;
  return {
    version,
    entries: link && shared ? joined(shared.entries, entries, link.subarray(idBytes)) : entries,
    extensions: extensions.filter((each) => !DROPPED.test(each.toString('latin1', 0, 4))),
    idBytes,
  };
}

function parse(path: string, idBytes: number): Index {
  const bytes = readExactly(path, MAX_INDEX_BYTES);
  const version = bytes?.toString('latin1', 0, 4) === 'DIRC' ? bytes.readUInt32BE(4) : 0;
  if (bytes === undefined || version < 2 || version > 4) throw new Error('the index cannot be read');
  const index: Index = { version, entries: [], extensions: [], idBytes };
  let [at, name, room] = [HEADER_BYTES, '', MAX_INDEX_BYTES];
  for (let left = bytes.readUInt32BE(8); left > 0; left--) {
    const start = at;
    const head = bytes.subarray(at, (at += STAT_BYTES + idBytes));
    const first = bytes.readUInt16BE(at);
    const second = first & EXTENDED ? bytes.readUInt16BE(at + 2) : 0;
    at += first & EXTENDED ? 4 : 2;
    // Version 4 says how much to drop from the end of the name before, and the others pad each entry.
    let dropped = version === 4 ? -1 : name.length;
    for (let byte = version === 4 ? 0x80 : 0; byte & 0x80; ) {
      byte = bytes.readUInt8(at++);
      dropped = (dropped + 1) * 0x80 + (byte & 0x7f);
    }
    const end = bytes.indexOf(0, at);
    name = name.slice(0, name.length - dropped) + bytes.toString('latin1', at, end);
    if (end === -1 || (room -= name.length) < 0) throw new Error('the index is damaged');
    at = version === 4 ? end + 1 : start + ((end - start + 8) & ~7);
    index.entries.push({ head, flags: (second << 16) | (first & ~EXTENDED & ~LENGTH_BITS), name });
  }
  while (at < bytes.length - idBytes) index.extensions.push(bytes.subarray(at, (at += 8 + bytes.readUInt32BE(at + 4))));
  return index;
}

/** `bitmaps` says which of the shared entries are deleted, and then which are replaced by the first of `own`. */
function joined(shared: readonly IndexEntry[], own: readonly IndexEntry[], bitmaps: Buffer): IndexEntry[] {
  const deleted = bitsOf(bitmaps, shared.length);
  const replaced = bitsOf(bitmaps.subarray(12 + 8 * bitmaps.readUInt32BE(4)), shared.length);
  let used = 0;
  const kept = shared
    .map((entry, at) => (replaced[at] ? { ...entry, ...own[used++], name: entry.name } : entry))
    .filter((_, at) => !deleted[at]);
  const order = (one: IndexEntry, other: IndexEntry): number =>
    one.name === other.name ? (one.flags & STAGE_BITS) - (other.flags & STAGE_BITS) : one.name < other.name ? -1 : 1;
  return [...kept, ...own.slice(used)].sort(order);
}

/** Expands an EWAH bitmap. A marker word has a bit, how many words are full of it, and how many plain words follow. */
function bitsOf(bitmap: Buffer, length: number): Uint8Array {
  const bits = new Uint8Array(length);
  for (let [word, bit, plain] = [0, 0, 0]; word < bitmap.readUInt32BE(4); word++) {
    const value = bitmap.readBigUInt64BE(8 + 8 * word);
    if (plain-- > 0) for (let shift = 0n; shift < 64n; shift++) bits[bit++] = Number((value >> shift) & 1n);
    else {
      bits.fill(Number(value & 1n), bit, (bit += 64 * Number((value >> 1n) & 0xffff_ffffn)));
      plain = Number(value >> 33n);
    }
  }
  return bits;
}

export function writeIndex({ version, entries, extensions, idBytes }: Index): Buffer {
  const body = Buffer.alloc(
    entries.reduce((sum, { head, name }) => sum + head.length + name.length + 16, HEADER_BYTES),
  );
  body.write('DIRC');
  body.writeUInt32BE(version === 4 ? 4 : entries.some(({ flags }) => flags >> 16) ? 3 : 2, 4);
  let [at, before] = [body.writeUInt32BE(entries.length, 8), 0];
  for (const { head, flags, name } of entries) {
    const start = at;
    at += head.copy(body, at);
    at = body.writeUInt16BE((flags & 0xffff) | (flags >> 16 ? EXTENDED : 0) | Math.min(name.length, LENGTH_BITS), at);
    if (flags >> 16) at = body.writeUInt16BE(flags >>> 16, at);
    if (version === 4) for (const byte of varint(before)) body[at++] = byte;
    at += bytesOf(name).copy(body, at);
    at = version === 4 ? at + 1 : start + ((at - start + 8) & ~7);
    before = name.length;
  }
  const content = Buffer.concat([body.subarray(0, at), ...extensions]);
  return Buffer.concat([content, createHash(algorithmOf(idBytes)).update(content).digest()]);
}

function varint(value: number, more = 0): number[] {
  return [...(value > 0x7f ? varint((value >> 7) - 1, 0x80) : []), (value & 0x7f) | more];
}
