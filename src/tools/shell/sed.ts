import type { CommandFinding } from './rating.ts';
import type { ShellWord } from './words.ts';

// A script is taken apart by what is known to be harmless. Its `w` writes and its `e` runs a command.
const text = (end: string): string => String.raw`(?:\\.|[^\\\n${end}])*`;
// In a regular expression, sed reads on past a delimiter that is in brackets, as in `/[/]/`. Such brackets are not taken.
const brackets = (end: string): string =>
  String.raw`\[(?:\^|(?!\^))(?:\]|(?!\]))(?:\[:[a-z]+:\]|\[(?![:.=])|[^[\]\n${end}])*\]`;
const pattern = (end: string): string => String.raw`(?:\\.|${brackets(end)}|[^[\\\n${end}])*`;
const ADDRESS = String.raw`(?:[+~]?\d+(?:~\d+)?|\$|/${pattern('/')}/I?)`;
const SUBSTITUTION = ['/', '|', '#', ',', '@', ':'].map(
  (mark) => `s[${mark}]${pattern(mark)}[${mark}]${text(mark)}[${mark}][gpiI\\d]*`,
);
const STEP = new RegExp(
  String.raw`[\s;]*(?:${ADDRESS}(?:, *${ADDRESS})?)? *!? *(?:\{|(?:[pPdDnNgGhHxlq=}]|${SUBSTITUTION.join('|')})(?= *(?:[;}\n]|$)))`,
  'gy',
);

/** What sed's script does beyond printing. */
export function sedFindings(args: readonly ShellWord[]): CommandFinding[] {
  const scripts: ShellWord[] = [];
  const operands: ShellWord[] = [];
  for (const [at, word] of args.entries()) {
    if (/^-[nErsuz]*e$|^--expression$/.test(args[at - 1]?.value ?? '')) scripts.push(word);
    else if (!word.value.startsWith('-')) operands.push(word);
    else if (
      !/^-(?:[nErsuz]*e?|[nErsuz]*i.*|-(?:quiet|silent|regexp-extended|expression|in-place.*|))$/.test(word.value)
    ) {
      return [{ risk: 'caution', why: 'has a script or an option that cannot be checked' }];
    }
  }
  const all = scripts.length > 0 ? scripts : operands.slice(0, 1);
  const isHarmless = all.every(({ value, form }) => form === 'literal' && /^[\s;]*$/.test(value.replace(STEP, '')));
  return isHarmless ? [] : [{ risk: 'caution', why: 'has a script that may write files or run commands' }];
}
