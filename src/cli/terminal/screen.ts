import { styleText } from 'node:util';
import { hanging } from './layout.ts';
import { dim, fitted, type StyledLine, rowsOf, styled, styleOf, textOf, widthOf } from './text.ts';

const CLEAR_LINE = '\r\x1b[K';

/** One of the two output streams. Only a terminal gets colour, wrapping and progress. */
export class Screen {
  readonly isTerminal: boolean;
  /** Bound now, since a server in this process diverts `process.stdout.write`. */
  readonly write: (text: string | Uint8Array, done?: () => void) => void;
  readonly #stream: NodeJS.WriteStream;
  readonly #hasColour: boolean;
  #hasProgress = false;

  constructor(stream: NodeJS.WriteStream) {
    this.#stream = stream;
    this.write = stream.write.bind(stream);
    this.isTerminal = stream.isTTY ?? false;
    this.#hasColour = this.isTerminal && !process.env.NO_COLOR && stream.hasColors();
  }

  get columns(): number {
    return this.isTerminal ? this.#stream.columns || 80 : Number.POSITIVE_INFINITY;
  }

  get rows(): number {
    return this.isTerminal ? this.#stream.rows || 24 : Number.POSITIVE_INFINITY;
  }

  render(line: StyledLine): string {
    const painted = line.map((span) => {
      const [text, style] = [textOf(span), styleOf(span)];
      return this.#hasColour && style ? styleText(style, text, { validateStream: false }) : text;
    });
    return painted.join('');
  }

  /** A line that is too long goes on indented, so that no part of it can pass for a line of its own. */
  print(lines: readonly StyledLine[]): void {
    const rows = lines.flatMap((line) =>
      this.isTerminal && widthOf(line) > this.columns
        ? rowsOf(line, this.columns - 4).map((row, at) => (at === 0 ? row : ['    ', ...row]))
        : [line],
    );
    this.write(rows.map((row) => `${this.render(row)}\n`).join(''));
  }

  complain(message: string): void {
    const [first = '', ...rest] = message.split('\n');
    const further = rest.flatMap((line) => hanging('  ', '    ', [line.replace(/^ {2}/, '')], this.columns));
    this.print([[styled('red', 'toolbooth: '), first], ...further]);
  }

  /** Replaces the last such line. With no text it only clears it. */
  progress(text?: string): void {
    if (!this.isTerminal || process.env.TERM === 'dumb' || (text === undefined && !this.#hasProgress)) return;
    this.#hasProgress = text !== undefined;
    this.write(CLEAR_LINE + this.render([fitted(dim(text ?? ''), this.columns - 1)]));
  }
}
