import { hash } from 'node:crypto';
import { Type } from 'typebox';
import { type Checkpoint, CheckpointSchema, CutSchema, type Verification } from '../../contract/proof.ts';
import { closed } from '../../contract/fields.ts';
import { validatorFor } from '../../schema/validator.ts';
import { child } from '../../base/values.ts';
import { chainHash, cutStatement, DIGEST_BYTES, FORMAT, GENESIS, sealStatement } from './format.ts';
import type { SealKeys } from './keys.ts';

export interface Expectations {
  keys: SealKeys;
  /** Seals that the log is known to have had. */
  checkpoints: readonly Pick<Checkpoint, 'last' | 'hash'>[];
  /** Lets it start at any seal. */
  isExcerpt: boolean;
}

const seals = validatorFor(closed({ seal: closed({ ...CheckpointSchema.properties, digests: Type.String() }) }));
const cuts = validatorFor(closed({ cut: CutSchema }));

/** Checks an export, a line at a time, in constant memory. The first fault ends it. */
export class Verifier {
  readonly #expected: Expectations;
  readonly #result: Verification = {
    ok: true,
    signed: false,
    events: 0,
    first_bad_position: null,
    problem: null,
    first_position: 1,
    last_position: 0,
    longest_delay_seconds: 0,
  };
  #phase: 'header' | 'start' | 'chain' = 'header';
  #announced = 0;
  #hash = GENESIS;
  #isAllSigned = true;
  /** In hex, of the present seal's events. */
  #digests = '';
  #at = 0;
  #sealedAt = 0;

  constructor(expected: Expectations) {
    this.#expected = expected;
  }

  get hasFailed(): boolean {
    return !this.#result.ok;
  }

  /** A line, without its ending. */
  add(line: string | Buffer): void {
    if (this.hasFailed) return;
    if (this.#at < this.#digests.length) return this.#event(line);
    const record = parse(line);
    if (this.#phase === 'header') return this.#header(record);
    const [isFirst, cut] = [this.#phase === 'start', cuts.check(record)];
    this.#phase = 'chain';
    if (isFirst && cut.ok) {
      const fault = this.#expected.keys.faultOf(cutStatement(cut.value.cut), cut.value.cut);
      return fault
        ? this.#fail(`The record of the retention cut ${fault}.`)
        : this.#startAfter(cut.value.cut.last, cut.value.cut.hash);
    }
    const seal = seals.check(record);
    if (seal.ok) this.#seal(seal.value.seal, isFirst);
    else
      this.#fail(
        child(record, 'event_type') ? 'An event is here that no seal covers.' : 'A line is here that is not a seal.',
      );
  }

  end(): Verification {
    const result = this.#result;
    const unreached = this.#expected.checkpoints.find(({ last }) => last > result.last_position);
    if (this.#phase === 'header') this.#header(undefined);
    if (this.#at < this.#digests.length) this.#fail('The event is missing.');
    if (unreached) this.#fail(`The log ends here, and it is known to have reached position ${unreached.last}.`);
    if (result.last_position < this.#announced)
      this.#fail(`The export ends here, and its first line says that it reaches ${this.#announced}.`);
    if (result.events === 0) this.#fail('There are no events, so nothing is proved.');
    return { ...result, signed: result.ok && this.#isAllSigned };
  }

  #header(record: unknown): void {
    const header = child(record, 'export');
    this.#phase = 'start';
    this.#announced = Number(child(header, 'last'));
    if (header === undefined)
      this.#fail('This does not start as an export does. Get one from GET /audit/export, as JSONL.');
    else if (child(header, 'format') !== FORMAT) this.#fail('This export has a newer format. Upgrade Toolbooth.');
    else if (child(header, 'sealed') !== false && !Number.isInteger(this.#announced))
      this.#fail('Its first line is incomplete.');
    else if (child(header, 'sealed') !== true)
      this.#fail('This export was filtered, so it has no seals. Export with no filter but since and until.');
  }

  #startAfter(last: number, hashThere: string): void {
    Object.assign(this.#result, { first_position: last + 1, last_position: last });
    this.#hash = hashThere;
    for (const checkpoint of this.#expected.checkpoints) {
      if (checkpoint.last < last)
        this.#fail(`The log starts here, after the checkpoint at ${checkpoint.last}. Use a newer checkpoint.`);
      if (checkpoint.last === last && checkpoint.hash !== hashThere)
        this.#fail('What came before differs from the checkpoint.');
    }
  }

  #seal(seal: Checkpoint & { digests: string }, isFirst: boolean): void {
    const { keys, checkpoints, isExcerpt } = this.#expected;
    if (isFirst && isExcerpt) this.#startAfter(seal.first - 1, seal.previous);
    const digests = Buffer.from(seal.digests, 'base64');
    const fault = keys.faultOf(sealStatement(seal), seal);
    const isWhole =
      digests.length === (seal.last - seal.first + 1) * DIGEST_BYTES && chainHash(seal.previous, digests) === seal.hash;
    if (seal.first !== this.#result.last_position + 1)
      this.#fail(`The next seal starts at position ${seal.first} instead.`);
    else if (fault) this.#fail(`The seal that starts here ${fault}.`);
    else if (!isWhole) this.#fail('The seal that starts here does not match its own hash.');
    else if (seal.previous !== this.#hash) this.#fail('The seal that starts here follows another history.');
    else if (
      checkpoints.some(({ last, hash: known }) => last >= seal.first && last <= seal.last && known !== seal.hash)
    ) {
      this.#fail('The log differs from the checkpoint, at this position or before it.');
    }
    this.#isAllSigned &&= seal.signature !== null;
    [this.#hash, this.#digests, this.#at, this.#sealedAt] = [
      seal.hash,
      digests.toString('hex'),
      0,
      Date.parse(seal.sealed_at),
    ];
  }

  #event(line: string | Buffer): void {
    const result = this.#result;
    if (!this.#digests.startsWith(hash('sha256', line), this.#at))
      return this.#fail('The event is changed, missing or out of place.');
    if (this.#at === 0) {
      const delay = (this.#sealedAt - Date.parse(/"timestamp":"([^"]*)/.exec(line.toString())?.[1] ?? '')) / 1000;
      if (delay > result.longest_delay_seconds) result.longest_delay_seconds = delay;
    }
    this.#at += 2 * DIGEST_BYTES;
    result.events++;
    result.last_position++;
  }

  #fail(problem: string): void {
    if (this.#result.ok)
      Object.assign(this.#result, { ok: false, first_bad_position: this.#result.last_position + 1, problem });
  }
}

function parse(line: string | Buffer): unknown {
  try {
    return JSON.parse(line.toString());
  } catch {
    return undefined;
  }
}
