import { createHash, randomBytes } from 'node:crypto';
import type { Decision } from '../contract/audit.ts';
import type { JsonObject } from '../contract/fields.ts';
import { head } from '../base/text/cut.ts';
import type { Masker } from '../base/text/masker.ts';
import type { Scrubber } from '../base/text/scrubber.ts';
import { storable } from '../contract/visible.ts';

/** How much of a long string stays when a field is over the limit. */
const KEPT_CHARACTERS = 1000;

/** Makes text fit to stay for good in the audit log, which nobody can edit afterwards. */
export class Redactor {
  readonly #scrubber: Scrubber;
  readonly #masker: Masker;
  readonly #limit: number;
  #lastDecision: (Omit<Decision, 'version'> & { version: string | undefined; json: string }) | undefined;

  constructor(scrubber: Scrubber, masker: Masker, limit: number) {
    this.#masker = masker;
    this.#scrubber = scrubber;
    this.#limit = limit;
  }

  /** One that knows more secrets. */
  with(scrubber: Scrubber): Redactor {
    return scrubber === this.#scrubber ? this : new Redactor(scrubber, this.#masker, this.#limit);
  }

  text(text: string): string {
    const clean = storable(this.#masker.text(this.#scrubber.text(text)));
    return clean.length > this.#limit ? abridge(clean, KEPT_CHARACTERS) : clean;
  }

  /** JSON text of an object, with each field capped apart, so that it stays an object. */
  fields(fields: JsonObject): string {
    const whole = JSON.stringify(fields);
    if (whole.length <= this.#limit && this.json(whole) === whole) return whole;
    const members = Object.entries(JSON.parse(this.whole(whole)));
    return `{${members.map(([name, value]) => `${JSON.stringify(name)}:${this.json(JSON.stringify(value))}`).join()}}`;
  }

  decision({ outcome, via, rule, reason, version }: Decision): string {
    const last = this.#lastDecision;
    // Call after call is decided in the same words.
    if (
      last &&
      last.reason === reason &&
      last.rule === rule &&
      last.via === via &&
      last.outcome === outcome &&
      last.version === version
    )
      return last.json;
    const json = JSON.stringify({ outcome, via, rule, reason: reason && this.text(reason), version });
    this.#lastDecision = { outcome, via, rule, reason, version, json };
    return json;
  }

  /** Takes and gives JSON text, and cuts nothing. */
  whole(json: string): string {
    return this.#masker.json(this.#scrubber.json(json));
  }

  /** Takes and gives JSON text. Long strings go first, so that a file's path outlives its content. */
  json(json: string): string {
    const clean = this.whole(json);
    if (clean.length <= this.#limit) return clean;
    const shorter = rewrite(clean, (_name, value) =>
      typeof value === 'string' && value.length > 2 * KEPT_CHARACTERS ? abridge(value, KEPT_CHARACTERS) : value,
    );
    return shorter.length <= this.#limit ? shorter : JSON.stringify(abridge(clean, KEPT_CHARACTERS));
  }
}

function rewrite(json: string, change: (name: string, value: unknown) => unknown): string {
  return JSON.stringify(JSON.parse(json), change);
}

/** Whoever has the whole text can prove that it is the one. The salt keeps equal texts from being matched up. */
function abridge(text: string, kept: number): string {
  const salt = randomBytes(16).toString('hex');
  const sha256 = createHash('sha256').update(salt).update(text).digest('hex');
  return `${head(text, kept)}[cut: length=${text.length} salt=${salt} sha256=${sha256}]`;
}
