import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { open, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Logger } from 'pino';
import { lockFile } from '../../base/lock.ts';
import { codeOf } from '../../contract/errors.ts';
import { statOf } from '../workspace/paths.ts';
import { parentOf } from './layers.ts';
import { type ApplyRecord, Staging } from './staging.ts';

/** The folder of the journals, beside those of the drafts. */
export const JOURNALS = 'applying';

/** While `staging`, no file of the workspace has changed. `placing` is undone after a crash, and `done` is kept. */
type Phase = 'staging' | 'placing' | 'done';

/** The record of one apply, on the disk before it changes anything. The file's ending is its phase. */
export class Journal {
  readonly #stem: string;
  readonly #staging: Staging | undefined;
  readonly #unlock: () => void;
  #phase: string;

  static async begin(folder: string, staging: Staging): Promise<Journal> {
    const { record } = staging;
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    const stem = join(folder, record.name.slice(1));
    const unlock = lockFile(`${stem}.staging`);
    if (unlock === undefined) throw new Error('another replica has taken the journal');
    const journal = new Journal(stem, 'staging', staging, unlock);
    try {
      await writeFile(`${stem}.staging`, JSON.stringify(record), { flag: 'r+', flush: true });
    } catch (error) {
      await journal.settle();
      throw error;
    }
    return journal;
  }

  /** Settles the applies whose servers have died. One that is still going on holds its lock. */
  static async settleAll(folder: string, log: Logger): Promise<void> {
    for (const name of statOf(folder) ? readdirSync(folder) : []) {
      const [stem = '', phase = ''] = name.split('.');
      try {
        const unlock = lockFile(join(folder, name), 'r+');
        if (unlock === undefined) continue;
        const record = readRecord(join(folder, name));
        const kept = await new Journal(join(folder, stem), phase, record && new Staging(record), unlock).settle();
        const outcome = phase === 'done' ? 'had been applied whole' : 'was not applied, and still has its changes';
        log.warn({ workspace: record?.root, kept }, `A server stopped while it applied a draft, which ${outcome}`);
      } catch (err) {
        if (codeOf(err) !== 'ENOENT') log.error({ err, journal: name }, 'A half-applied draft could not be undone');
      }
    }
  }

  private constructor(stem: string, phase: string, staging: Staging | undefined, unlock: () => void) {
    this.#stem = stem;
    this.#phase = phase;
    this.#staging = staging;
    this.#unlock = unlock;
  }

  async advance(phase: Phase): Promise<void> {
    renameSync(`${this.#stem}.${this.#phase}`, `${this.#stem}.${phase}`);
    const before = this.#phase;
    this.#phase = phase;
    try {
      const folder = await open(dirname(this.#stem));
      await folder.sync().finally(() => folder.close());
    } catch (error) {
      // The caller will report a failure, so the apply must not count as done.
      renameSync(`${this.#stem}.${phase}`, `${this.#stem}.${before}`);
      this.#phase = before;
      throw error;
    }
  }

  /** Undoes the apply unless it is done, and removes its traces. Gives a sentence for each edit that undoing went around. */
  async settle(): Promise<string[]> {
    const staging = this.#staging;
    try {
      let kept: string[] = [];
      if (staging && this.#phase === 'placing') {
        kept = staging.undo();
        await staging.flush(staging.record.steps.map(({ path }) => parentOf(path)));
        await this.advance('staging');
      }
      await staging?.remove();
      rmSync(`${this.#stem}.${this.#phase}`, { force: true });
      return kept;
    } finally {
      staging?.close();
      this.#unlock();
    }
  }
}

/** Undefined if the server died while it wrote the record, and so before it did anything else. */
function readRecord(file: string): ApplyRecord | undefined {
  try {
    return JSON.parse(readFileSync(file, 'utf8'));
  } catch {
    return undefined;
  }
}
