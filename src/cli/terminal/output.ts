import { Screen } from './screen.ts';
import type { StyledLine } from './text.ts';

export interface JsonFlag {
  json?: boolean;
}

const PROGRESS_MS = 100;

/** What a command prints: its result on stdout, and everything else on stderr. */
export class Output {
  readonly stdout: Screen = new Screen(process.stdout);
  readonly stderr: Screen = new Screen(process.stderr);
  readonly isJson: boolean;

  constructor({ json = false }: JsonFlag) {
    this.isJson = json;
  }

  get columns(): number {
    return this.stdout.columns;
  }

  /** Whether a person is there to answer. */
  get canAsk(): boolean {
    return !this.isJson && this.stdout.isTerminal && process.stdin.isTTY;
  }

  /** Prints one result: `value` as JSON with --json, and otherwise `lines`. */
  show(value: unknown, lines: () => readonly StyledLine[]): void {
    if (this.isJson) this.json(value);
    else this.print(lines());
  }

  json(value: unknown, indent?: number): void {
    this.stderr.progress();
    this.stdout.write(`${jsonOf(value, indent)}\n`);
  }

  /** Prints lines on stdout, unless --json was given. */
  print(lines: readonly StyledLine[]): void {
    this.stderr.progress();
    if (!this.isJson) this.stdout.print(lines);
  }

  tell(...lines: StyledLine[]): void {
    this.stderr.progress();
    this.stderr.print(lines);
  }

  /** Keeps a line of progress up to date for as long as `work` lasts. */
  async during<Result>(describe: () => string, work: () => Promise<Result>): Promise<Result> {
    this.stderr.progress(describe());
    const timer = setInterval(() => this.stderr.progress(describe()), PROGRESS_MS);
    try {
      return await work();
    } finally {
      clearInterval(timer);
      this.stderr.progress();
    }
  }
}

const OBEYED = /[\u007f-\u009f\p{Cf}\p{Zl}\p{Zp}]/gu;

/** Escapes the characters in JSON text that a terminal would interpret or hide. The JSON's value is unchanged. */
export function inert(json: string): string {
  const escape = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return json.replace(OBEYED, (character) => character.split('').map(escape).join(''));
}

export function jsonOf(value: unknown, indent?: number): string {
  return inert(JSON.stringify(value, undefined, indent));
}
