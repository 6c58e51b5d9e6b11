import { readFileSync, writeFileSync } from 'node:fs';
import { cut } from '../../base/text/cut.ts';
import type { RanCommand } from '../../contract/preview.ts';

const [MAX_COMMANDS, MAX_CHARACTERS] = [200, 2000];

/** The latest commands that ran in a draft, for its review. The audit log has every one, whole. */
export class CommandLog {
  commands: RanCommand[] = [];
  /** How many came before those. */
  earlier = 0;
  readonly #file: string;

  constructor(file: string) {
    this.#file = file;
    try {
      Object.assign(this, JSON.parse(readFileSync(file, 'utf8')));
    } catch {
      // None has run yet.
    }
  }

  /** Gives a way to record its exit code. */
  begin(command: string, mayHideFailure: boolean): (code: number | undefined, wasStopped: boolean) => void {
    const entry: RanCommand = {
      command: cut(command, MAX_CHARACTERS, "a review's limit for a command"),
      exit_code: null,
      stopped: false,
      may_hide_failure: mayHideFailure,
    };
    if (this.commands.push(entry) > MAX_COMMANDS) this.earlier += this.commands.splice(0, 1).length;
    this.#save();
    return (code, wasStopped) => {
      [entry.exit_code, entry.stopped] = [code ?? null, wasStopped];
      this.#save();
    };
  }

  clear(): void {
    [this.commands, this.earlier] = [[], 0];
    this.#save();
  }

  #save(): void {
    try {
      writeFileSync(this.#file, JSON.stringify(this));
    } catch {
      // A full disk must not stop the command that would free it.
    }
  }
}
