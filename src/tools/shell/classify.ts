import { type Command, forEachChild, parse, type Redirect, type SyntaxNode } from 'unbash';
import { isStream, isUnderGit, judge, UNDER_GIT } from './command.ts';
import { assigning, type CommandFinding, type Located, NOT_PLAIN, SETS_MODE, UNREADABLE, writing } from './rating.ts';
import type { Lists } from './lists.ts';
import { RUNS_INPUT } from './wrappers.ts';
import { type ShellWord, argumentOf } from './words.ts';

/** The deepest nesting of commands behind wrappers, such as `env nice sh -c`. */
const MAX_DEPTH = 8;
/**
 * The parser reads a nested piece once more for each level above it. This much may be read again, in all, which keeps
 * the work linear: a fixed allowance, and twice the line's length.
 */
const REREAD_CHARACTERS = 20_000;
/**
 * For each substitution that is left open, down to its own limit of depth, the parser reads the rest of the text again.
 * It cannot be interrupted, so it is not given text on which that could come to more than this many characters.
 */
const [PARSER_DEPTH, MAX_WORST_CASE] = [256, 2_000_000];
const NESTING = /Expansion$|^ProcessSubstitution$/;
const TOO_NESTED: CommandFinding = { risk: 'dangerous', why: 'is nested too deeply to check' };
const TOO_MANY: CommandFinding = { risk: 'dangerous', why: 'is too long, with too many substitutions, to check' };
const PIPED_DOWNLOAD: CommandFinding = { risk: 'blocked', why: 'runs a download as code' };
const READS_STATUS: CommandFinding = { risk: 'safe', why: 'reads an exit code', trait: 'plain' };

/** Everything that a bash command line would do, part by part. It runs nothing. */
export function classify(line: string, lists: Lists): Located[] {
  const found: Located[] = [];
  let allowance = REREAD_CHARACTERS + 2 * line.length;
  let worstCase = 0;
  const mayReread = (text: string): boolean => (allowance -= text.length) >= 0;
  /** Where in `found` each trait was last seen. */
  const last = new Map<CommandFinding['trait'], number>();
  const note = (part: string, ...findings: CommandFinding[]): void => {
    for (const finding of findings) last.set(finding.trait, found.push({ ...finding, part }) - 1);
  };
  const since = (trait: CommandFinding['trait'], from: number): boolean => (last.get(trait) ?? -1) >= from;

  function follow(words: readonly ShellWord[], input: ShellWord | undefined, part: string, depth: number): void {
    if (depth > MAX_DEPTH) return note(part, UNREADABLE);
    const { findings, commands = [], scripts = [] } = judge(words, input, lists);
    note(part, ...findings);
    for (const inner of commands)
      follow(
        inner,
        input,
        inner
          .map(({ value }) => value)
          .join(' ')
          .trim(),
        depth + 1,
      );
    for (const { value, form } of scripts) {
      if (form !== 'literal') note(part, RUNS_INPUT);
      // Even with a computed piece in it, the rest may be worse than unknown.
      if (mayReread(value)) read(value, depth + 1);
      else note(part, TOO_NESTED);
    }
  }

  function read(script: string, depth: number): void {
    const substitutions = script.match(/(?:[$<>]|\\\n)\(/g)?.length ?? 0;
    worstCase += Math.min(substitutions, PARSER_DEPTH) * script.length;
    if (worstCase > MAX_WORST_CASE) note(script, TOO_MANY);
    else visit(parse(script), script, depth);
  }

  function visit(node: SyntaxNode, outer: string, depth: number): void {
    const source = node.type === 'Script' ? (node.source ?? outer) : outer;
    const part = source.slice(node.pos, node.end);
    if (NESTING.test(node.type) && !mayReread(part)) return note(part, TOO_NESTED);
    const start = found.length;
    note(part, ...ofSyntax(node));
    if (hidesSubstitution(node) || isSplitByContinuation(node, source)) note(part, UNREADABLE);
    if (node.type === 'Command' && node.name)
      follow([node.name, ...node.args].map(argumentOf), inputOf(node), part, depth);
    const own = found.length;
    const [runsInput, downloads] = [since('runs-input', start), since('download', start)];
    const pipes = { isFedDownload: false, runsDownload: false };
    forEachChild(node, (child) => {
      const before = found.length;
      visit(child, source, depth);
      if (node.type !== 'Pipeline') return;
      pipes.runsDownload ||= pipes.isFedDownload && since('runs-input', before);
      pipes.isFedDownload ||= since('download', before);
    });
    // The second is `bash <(curl ...)`, and the third `curl ... > >(sh)`.
    const isSubstituted =
      node.type === 'Command' &&
      ((runsInput && since('download', own)) || (downloads && since('runs-input', own) && part.includes('>(')));
    if (pipes.runsDownload || isSubstituted) note(part, PIPED_DOWNLOAD);
  }

  try {
    read(line, 0);
  } catch {
    // The line is nested deeply enough to overflow the call stack.
    note(line, UNREADABLE);
  }
  return found;
}

function inputOf({ redirects }: Command): ShellWord | undefined {
  const last = redirects.findLast(({ operator, descriptor }) =>
    descriptor === undefined
      ? operator.startsWith('<')
      : descriptor.type === 'FileDescriptor' && descriptor.value === 0,
  );
  if (last?.type === 'HereString') {
    const word = last.target && argumentOf(last.target);
    // bash adds a line break, which a last backslash then escapes.
    return word?.value.endsWith('\\') ? { ...word, value: `${word.value}\n` } : word;
  }
  if (last?.type !== 'HereDoc') return undefined;
  return {
    value: last.body.text,
    form: last.delimiter?.quoted || !/[$`\\]/.test(last.body.text) ? 'literal' : 'loose',
  };
}

/**
 * In a default value, a subscript or arithmetic, bash may remove quotes and then expand what is left. So
 * `"${x:-"$"(rm a)}"` runs `rm`, although the parser sees only text there.
 */
function hidesSubstitution(node: SyntaxNode): boolean {
  const spellsOne = (piece: SyntaxNode | undefined): boolean =>
    piece !== undefined && /\$\(|`/.test(plainTextIn(piece).replace(/["'\\\n]/g, ''));
  if (node.type === 'Assignment') return spellsOne(node.index);
  if (/^Arithmetic(?:Command|Expansion|For)$/.test(node.type)) return spellsOne(node);
  if (node.type !== 'ParameterExpansion') return false;
  const { index, operation } = node;
  // The parser does not look inside an operation that it does not know, as when a line is continued after the name.
  if (operation?.type === 'Unknown') return true;
  return spellsOne(index) || ((operation?.type === 'Default' || operation?.type === 'Slice') && spellsOne(operation));
}

/**
 * bash joins a continued line before it reads a word, and the parser does not always. It would miss the descriptor in
 * `2>&1`, or the expansion in `$x`, if the line broke after their first character.
 */
function isSplitByContinuation(node: SyntaxNode, source: string): boolean {
  if (node.type === 'HereDoc') return !node.delimiter?.quoted && node.body.text.includes('$\\\n');
  if (node.type !== 'Word') return false;
  // The break may come last in what the parser takes for the word, or just after it.
  return /\S\\\n\S/.test(source.slice(node.pos, node.end + 3));
}

/** The text in a piece of syntax, less its expansions and commands, which are judged by themselves. */
function plainTextIn(node: SyntaxNode): string {
  // In `"${x:-'$"..."'}"`, bash keeps the `$` that the parser takes for part of the quotes.
  const pieces: string[] = node.type === 'LocaleString' ? ['$'] : [];
  forEachChild(node, (child) => {
    pieces.push(NESTING.test(child.type) || child.type === 'Statement' ? '' : plainTextIn(child));
  });
  return pieces.length === 0 && 'value' in node && typeof node.value === 'string' ? node.value : pieces.join('');
}

/** What a piece of syntax does by itself. */
function ofSyntax(node: SyntaxNode): CommandFinding[] {
  switch (node.type) {
    case 'Script':
      return node.errors?.length ? [UNREADABLE] : [];
    case 'CommandExpansion':
    case 'ArithmeticCommandExpansion':
    case 'ProcessSubstitution':
      return node.script === undefined ? [UNREADABLE] : [];
    case 'Redirect':
      return ofRedirect(node);
    case 'Assignment':
      return [
        assigning(node.name, node.value.type === 'Word' ? node.value.value : '()'),
        ...(node.append || node.index ? [NOT_PLAIN] : []),
      ];
    case 'For':
    case 'Select':
      // A loop does not export its variable, and bash gives no meaning to a name of one small letter.
      return [/^[a-z]$/.test(node.name.value) ? SETS_MODE : assigning(node.name.value, '$1')];
    case 'Statement':
      return node.background ? [{ risk: 'caution', why: 'runs in the background' }] : [];
    case 'Coproc':
      return [{ risk: 'caution', why: 'runs in the background' }];
    case 'Function':
      return [{ risk: 'dangerous', why: 'defines a function, which can stand in for any command' }];
    case 'Transform':
      return [{ risk: 'dangerous', why: 'can run the text of a variable' }];
    case 'ParameterExpansion':
      if (/^\$\{PIPESTATUS\[[\d@*]\]\}$/.test(node.text)) return [READS_STATUS];
      return (node.prefix ?? node.index ?? node.operation) === undefined ? [] : [NOT_PLAIN];
    // bash evaluates a subscript inside a variable's value, commands and all.
    case 'ArithmeticCommand':
    case 'ArithmeticExpansion':
    case 'ArithmeticFor':
    case 'TestCommand':
    case 'FileDescriptorVariable':
      return [NOT_PLAIN];
    default:
      return [];
  }
}

function ofRedirect({ operator, descriptor, target }: Redirect): CommandFinding[] {
  if (target === undefined) return [UNREADABLE];
  const file = argumentOf(target);
  const { value, form } = file;
  if (/^\/dev\/(?:tcp|udp)\//.test(value))
    return [{ risk: 'dangerous', why: 'opens a network connection', trait: 'download' }];
  // After `1< file`, a write to /dev/stdout opens that file again, for writing.
  if (!operator.includes('>'))
    return descriptor?.type === 'FileDescriptor' && [1, 2].includes(descriptor.value) ? [NOT_PLAIN] : [];
  if (isStream(file) || (form === 'literal' && operator === '>&' && /^(?:[12]|-)$/.test(value))) return [];
  if (/^\/dev\/(?:[shv]d|xvd|nvme|mmcblk|disk|mapper)/.test(value))
    return [{ risk: 'blocked', why: 'overwrites a disk' }];
  return [isUnderGit(value) ? UNDER_GIT : writing(file)];
}
