import { readFileSync, writeFileSync } from 'node:fs';
import { cut } from '../../base/text/cut.ts';
import type { Review } from '../../contract/preview.ts';

const [MAX_COMMANDS, MAX_CHARACTERS] = [200, 2000];

/** The latest commands that ran in a draft, for its review. The audit log has every one, whole. */
export class CommandLog {
  commands: Review['commands'] = [];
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
  begin(command: string): (code: number | undefined, wasStopped: boolean) => void {
    const entry: Review['commands'][number] = {
      command: cut(command, MAX_CHARACTERS, "a review's limit for a command"),
      exit_code: null,
    };
    if (this.commands.push(entry) > MAX_COMMANDS) this.earlier += this.commands.splice(0, 1).length;
    this.#save();
    return (code, wasStopped) => {
      // Its exit code alone would read as a crash.
      if (wasStopped) entry.command += '  # stopped';
      entry.exit_code = code ?? null;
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
