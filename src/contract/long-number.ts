/**
 * A JSON number that a double would change, such as a 19-digit id. Plain `JSON.stringify` writes it as a string, so whoever
 * is shown it sees every digit, whatever they parse it with. `writeExactly` writes it as the number that it was.
 */
export class LongNumber {
  readonly digits: string;

  constructor(digits: string) {
    this.digits = digits;
  }

  toJSON(): string {
    return this.digits;
  }
}
