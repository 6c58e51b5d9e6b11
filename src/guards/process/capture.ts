import { isUtf8 } from 'node:buffer';

/** Keeps the start and the end of a stream in fixed memory. A failing build says why at the end. */
export class Capture {
  readonly #kept: Buffer;
  readonly #half: number;
  #total = 0;

  constructor(maxBytes: number) {
    this.#half = maxBytes >> 1;
    this.#kept = Buffer.allocUnsafe(2 * this.#half);
  }

  get truncated(): boolean {
    return this.#total > this.#kept.length;
  }

  /** The second half is a ring. */
  add(bytes: Buffer): void {
    for (let at = 0; at < bytes.length; ) {
      const copied = bytes.copy(this.#kept, this.#position(), at);
      at += copied;
      this.#total += copied;
    }
  }

  text(): string {
    const mark = `\n[Truncated: ${this.#total - this.#kept.length} bytes are left out here (shell.output_bytes).]\n`;
    return this.#pieces().join(mark);
  }

  /** A note on where `text` is not what was printed. Undefined for clean UTF-8. */
  caveat(stream: string): string | undefined {
    if (this.#pieces().every((piece) => isUtf8(piece))) return undefined;
    const advice = 'Pipe it through iconv -f ENCODING -t UTF-8 if it is text, or through od -c for the bytes.';
    return `${stream} is not valid UTF-8, and \ufffd stands for the bytes that could not be read. ${advice}`;
  }

  /** The whole stream, or its start and its end less any character that the cut went through. */
  #pieces(): Buffer[] {
    if (!this.truncated) return [this.#kept.subarray(0, this.#total)];
    const start = this.#kept.subarray(0, this.#half);
    const end = Buffer.concat([
      this.#kept.subarray(this.#position()),
      this.#kept.subarray(this.#half, this.#position()),
    ]);
    const unfinished = /(?:[\xc2-\xdf]|[\xe0-\xef][\x80-\xbf]?|[\xf0-\xf4][\x80-\xbf]{0,2})$/;
    const dropped = unfinished.exec(start.subarray(-3).toString('latin1'))?.[0].length ?? 0;
    const skipped = /^[\x80-\xbf]*/.exec(end.toString('latin1', 0, 3))?.[0].length;
    return [start.subarray(0, start.length - dropped), end.subarray(skipped)];
  }

  #position(): number {
    return this.#total < this.#half ? this.#total : this.#half + ((this.#total - this.#half) % this.#half);
  }
}
