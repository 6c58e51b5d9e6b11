/** A whole message, or what could be learnt of one that was too large to keep. */
export type Gathered = { bytes: Buffer } | { answers: number | undefined };

/** Collects one message after another from pieces. Past `maxBytes` it keeps nothing, and only looks for the message's id. */
export class Gatherer {
  readonly #maxBytes: number;
  #pieces: Uint8Array[] = [];
  #size = 0;
  #skimmer: Skimmer | undefined;

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes;
  }

  /** The bytes that it has in memory. */
  get held(): number {
    return this.#skimmer === undefined ? this.#size : 0;
  }

  add(piece: Uint8Array): void {
    this.#size += piece.length;
    this.#pieces.push(piece);
    if (this.#size <= this.#maxBytes) return;
    this.#skimmer ??= new Skimmer();
    for (const each of this.#pieces.splice(0)) this.#skimmer.read(each);
  }

  finish(): Gathered {
    const gathered = this.#skimmer ? { answers: this.#skimmer.answers } : { bytes: Buffer.concat(this.#pieces) };
    [this.#pieces, this.#size, this.#skimmer] = [[], 0, undefined];
    return gathered;
  }
}

/** The id of the request that a message which could not be parsed seems to answer. */
export function answeredBy(bytes: Uint8Array): number | undefined {
  const skimmer = new Skimmer();
  skimmer.read(bytes);
  return skimmer.answers;
}

const [QUOTE, BACKSLASH, OPEN_OBJECT, CLOSE_OBJECT, OPEN_LIST, CLOSE_LIST] = Buffer.from('"\\{}[]');
const MAX_OUTLINE = 1000;

/** Reads the top level of a JSON-RPC message in constant memory. The id may come last, and the result may hold others. */
class Skimmer {
  /** The top level without what is nested in it, such as `"result":,"jsonrpc":"2.0","id":7`. */
  #outline = '';
  #depth = 0;
  #isInString = false;
  #isEscaped = false;

  /** Undefined for a request or a notification, and where no id can be found. This client's ids are whole numbers. */
  get answers(): number | undefined {
    const has = (name: string): boolean => this.#outline.includes(`"${name}":`);
    const id = /"id":"?(\d{1,15})(?![\d.])/.exec(this.#outline)?.[1];
    return id !== undefined && has('jsonrpc') && !has('method') ? Number(id) : undefined;
  }

  read(piece: Uint8Array): void {
    for (let at = 0; at < piece.length; at++) {
      const byte = piece[at] ?? 0;
      if (this.#isInString) {
        if (this.#isEscaped) this.#isEscaped = false;
        else if (byte === BACKSLASH) this.#isEscaped = true;
        else if (byte === QUOTE) this.#isInString = false;
      } else if (byte === OPEN_OBJECT || (byte === OPEN_LIST && this.#depth > 0)) {
        this.#depth++;
        continue;
      } else if ((byte === CLOSE_OBJECT || byte === CLOSE_LIST) && this.#depth > 0) {
        this.#depth--;
        continue;
      } else if (byte === QUOTE && this.#depth > 0) this.#isInString = true;
      if (this.#depth === 1) this.#note(byte);
    }
  }

  #note(byte: number): void {
    if (byte > 32 && this.#outline.length < MAX_OUTLINE) this.#outline += String.fromCharCode(byte);
  }
}
