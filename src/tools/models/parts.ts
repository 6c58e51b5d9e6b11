/** The best first: paragraphs, lines, sentences, words. */
const BREAKS = ['\n\n', '\n', '. ', '。', ' ', ','];

function endOfPart(window: Buffer): number {
  for (const mark of BREAKS) {
    const at = window.lastIndexOf(mark);
    if (at > window.length / 2) return at + Buffer.byteLength(mark);
  }
  return window.length;
}

/** Many models make a token of each digit and each mark, where a token of prose has three or four bytes. */
const WEIGHTS = Uint8Array.from({ length: 256 }, (_, byte) => (/[!-@[-`{-~]/.test(String.fromCharCode(byte)) ? 3 : 1));

/** The room that a text takes in a model's context, in bytes of prose. Bytes track tokens across scripts better than characters do. */
export function weightOf(text: string): number {
  return Buffer.from(text).reduce((sum, byte) => sum + (WEIGHTS[byte] ?? 1), 0);
}

/** Where the bytes from `start` come to weigh more than `most`, or else their end. */
function limitOf(bytes: Buffer, start: number, most: number): number {
  for (let [at, room] = [start, most]; at < bytes.length; at++) {
    room -= WEIGHTS[bytes[at] ?? 0] ?? 1;
    if (room < 0) return at;
  }
  return bytes.length;
}

/** Parts that weigh at most `most`, and that join to make the text. */
export function partsOf(text: string, most: number): string[] {
  const bytes = Buffer.from(text);
  const parts: string[] = [];
  for (let start = 0, end = 0; start < bytes.length; start = end) {
    end = limitOf(bytes, start, most);
    if (end < bytes.length) end = start + endOfPart(bytes.subarray(start, end));
    // Never within a character.
    while (((bytes[end] ?? 0) & 0xc0) === 0x80) end--;
    parts.push(bytes.toString('utf8', start, end));
  }
  return parts;
}
