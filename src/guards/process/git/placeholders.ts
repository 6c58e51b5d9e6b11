import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { deflateSync } from 'node:zlib';
import { algorithmOf } from './index-file.ts';

/** git stops at a blob that is missing, so a note takes the place of each hidden one that a commit or an index names. */
export function writeHiddenNotes(folder: string, ids: readonly string[]): void {
  for (const name of ['pack', 'info']) mkdirSync(join(folder, name), { recursive: true });
  for (const id of ids) {
    const path = join(folder, id.slice(0, 2), id.slice(2));
    if (existsSync(path)) continue;
    const note = `[Version ${id.slice(0, 7)} of this file is withheld, because it may hold secrets (files.deny).]\n`;
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, deflateSync(`blob ${note.length}\0${note}`));
  }
}

/**
 * The note is a comment, because git may read it as a `.gitattributes`. It is under 64 bytes, the size of the pieces by
 * which git compares files, so that no two notes look like a rename.
 */
const outsideNote = (id: string): string => `# [${id.slice(0, 7)} is withheld: it is outside the workspace.]\n`;

/** The files outside the workspace can have millions of versions, so their notes go in one pack, as in gitformat-pack(5). */
export function writeOutsideNotes(folder: string, unsorted: readonly string[], idBytes: number): void {
  const ids = unsorted.toSorted();
  const size = outsideNote('0'.repeat(7)).length;
  // An entry is its type and size, and then a zlib stream of one block that is not compressed.
  const start = Buffer.from([0xb0 | (size & 15), size >> 4, 0x78, 1, 1, size, 0, ~size & 255, 255]);
  const pack = Buffer.alloc(12 + ids.length * (start.length + size + 4));
  pack.write('PACK\0\0\0\x02', 'latin1');
  let at = pack.writeUInt32BE(ids.length, 8);
  const [counts, checksums, offsets] = [Buffer.alloc(1024), Buffer.alloc(4 * ids.length), Buffer.alloc(4 * ids.length)];
  for (const [position, id] of ids.entries()) {
    offsets.writeUInt32BE(at, 4 * position);
    counts.writeUInt32BE(position + 1, 4 * Number.parseInt(id.slice(0, 2), 16));
    at += start.copy(pack, at);
    at = pack.writeUInt32BE(adler32(pack.subarray(at, at + pack.write(outsideNote(id), at))), at + size);
  }
  for (let slot = 4; slot < counts.length; slot += 4) {
    counts.writeUInt32BE(Math.max(counts.readUInt32BE(slot), counts.readUInt32BE(slot - 4)), slot);
  }
  const hashOf = (bytes: Buffer): Buffer => createHash(algorithmOf(idBytes)).update(bytes).digest();
  const packHash = hashOf(pack);
  const index = Buffer.concat([
    Buffer.from('ff744f6300000002', 'hex'),
    counts,
    Buffer.from(ids.join(''), 'hex'),
    checksums,
    offsets,
    packHash,
  ]);
  const name = join(folder, 'pack', `notes-${packHash.toString('hex')}`);
  mkdirSync(dirname(name));
  writeFileSync(`${name}.pack`, Buffer.concat([pack, packHash]));
  writeFileSync(`${name}.idx`, Buffer.concat([index, hashOf(index)]));
}

function adler32(bytes: Buffer): number {
  let [sum, sumOfSums] = [1, 0];
  for (const byte of bytes) sumOfSums += sum += byte;
  return (sumOfSums % 65_521) * 0x1_0000 + (sum % 65_521);
}
