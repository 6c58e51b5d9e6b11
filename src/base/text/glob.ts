// A glob is not turned into a regular expression, because one that backtracks can take hours to miss a long path. Each
// step takes all the places that the steps before it can reach, so the work is the glob's length times the path's.

/** Given the places in `path` where a piece of a glob may start, returns those where it may end. Both lists ascend. */
type Step = (path: string, starts: readonly number[]) => readonly number[];

const BRACKETS = /\[\[[^:[\]/][^[\]/]*\]\]|\[[!^]?\]?(?:\[:\w+:\]|\\[^/]|[^\\\]/])*\]/y;
/** `[...slug]`, `[[lang]]` and `[id=integer]` are how web frameworks name routes, and nobody's set of characters. */
const ROUTE = /^\[(?:\.\.\.|\[[^:\]]|\w+=)/;
const POSIX_CLASSES: ReadonlyMap<string, RegExp> = new Map([
  ['alnum', /[a-zA-Z\d]/],
  ['alpha', /[a-zA-Z]/],
  ['ascii', /\p{ASCII}/u],
  ['blank', /[ \t]/],
  ['cntrl', /\p{Cc}/u],
  ['digit', /\d/],
  ['graph', /[!-~]/],
  ['lower', /[a-z]/],
  ['print', /[ -~]/],
  ['punct', /[!-/:-@[-`{-~]/],
  ['space', /\s/],
  ['upper', /[A-Z]/],
  ['word', /\w/],
  ['xdigit', /[\da-fA-F]/],
]);

/**
 * Makes a test of a whole path. The glob may have `*`, `**`, `?`, `[a-z]`, `{a,b}`, `@(a|b)` and backslash escapes.
 * Brackets and braces may also be part of a name, as in `[id].tsx`, so a path may fit either reading.
 */
export function wholeGlobMatcher(glob: string): (path: string) => boolean {
  const step = parse(glob, true);
  return (path) => step(path, [0]).at(-1) === path.length;
}

function parse(glob: string, startsName: boolean): Step {
  const steps: Step[] = [];
  let plain = '';
  for (let at = 0; at < glob.length; ) {
    const special = wildcardAt(glob, at, at === 0 ? startsName : glob[at - 1] === '/');
    if (special === undefined) {
      if (glob[at] === '\\' && at + 1 < glob.length) at += 1;
      plain += glob.charAt(at++);
      continue;
    }
    if (plain !== '') steps.push(text(plain));
    steps.push(special.step);
    plain = '';
    at += special.length;
  }
  if (plain !== '') steps.push(text(plain));
  return (path, starts) => steps.reduce((places, step) => (places.length > 0 ? step(path, places) : places), starts);
}

/** Returns undefined where the glob has an ordinary character. */
function wildcardAt(glob: string, at: number, startsName: boolean): { step: Step; length: number } | undefined {
  const rest = glob.slice(at);
  // `lib/**` takes `lib` itself too.
  if (rest === '/**' && glob[at - 1] !== '*') return { step: either([text(''), below]), length: 3 };
  const [stars] = /^\*+/.exec(rest) ?? [];
  if (stars !== undefined) {
    const { length } = stars;
    if (length !== 2 || !startsName) return { step: withinName, length };
    return rest[2] === '/' ? { step: folders, length: 3 } : { step: anything, length };
  }
  if (rest.startsWith('?')) return { step: character(() => true), length: 1 };
  const group = bracketsAt(glob, at) ?? bracesAt(rest) ?? /^[@+]\([^()|]*\|[^()]*\)/.exec(rest)?.[0];
  if (group === undefined) return undefined;
  const readings = [text(group.replace(/\\(.)/gs, '$1')), ...syntaxOf(group, startsName)];
  return { step: either(readings), length: group.length };
}

function bracketsAt(glob: string, at: number): string | undefined {
  BRACKETS.lastIndex = at;
  return BRACKETS.exec(glob)?.[0];
}

/** The braces that `glob` starts with, if they hold a choice, a range or one word. */
function bracesAt(glob: string): string | undefined {
  if (!glob.startsWith('{')) return undefined;
  const choices = choicesIn(glob);
  return choices.length > 1 ? `{${choices.join(',')}}` : /^\{(?:\w+|\w\.\.\w)\}/.exec(glob)?.[0];
}

/** Splits the braces that `glob` starts with at their own commas. Returns nothing if they are never closed. */
function choicesIn(glob: string): string[] {
  const choices: string[] = [];
  for (let [at, from, depth] = [1, 1, 0]; at < glob.length; at += bracketsAt(glob, at)?.length ?? 1) {
    const mark = glob[at];
    if (depth === 0 && (mark === ',' || mark === '}')) {
      choices.push(glob.slice(from, at));
      if (mark === '}') return choices;
      from = at + 1;
    } else if (mark === '\\') at += 1;
    else depth += Number(mark === '{') - Number(mark === '}');
  }
  return [];
}

/** What a group in brackets, braces or parentheses takes when it is read as a glob's syntax. */
function syntaxOf(group: string, startsName: boolean): Step[] {
  if (group.startsWith('[')) return ROUTE.test(group) ? [] : setOf(group.slice(1, -1));
  if (/^\{\w\.\.\w\}$/.test(group)) return setOf([group.charAt(1), group.charAt(4)].toSorted().join('-'));
  const choices = group.startsWith('{') ? choicesIn(group) : group.slice(2, -1).split('|');
  return choices.map((choice, at) => parse(at > 0 ? choice.replace(/^ +/, '') : choice, startsName));
}

/** Returns nothing for what is no set, such as `user-id`, whose range runs backwards. */
function setOf(inside: string): Step[] {
  const isNegated = /^[!^]./s.test(inside);
  const tests: ((point: number) => boolean)[] = [];
  const members = inside.slice(Number(isNegated)).matchAll(/\[:(\w+):\]|\\?(.)(?:-\\?(.))?/gsu);
  for (const [, name = '', first = '', last = first] of members) {
    const [named, low = 0, high = 0] = [POSIX_CLASSES.get(name), first.codePointAt(0), last.codePointAt(0)];
    if (low > high) return [];
    tests.push((point) => named?.test(String.fromCodePoint(point)) ?? (point >= low && point <= high));
  }
  return [character((point) => tests.some((test) => test(point)) !== isNegated)];
}

function text(expected: string): Step {
  return (path, starts) => starts.filter((at) => path.startsWith(expected, at)).map((at) => at + expected.length);
}

function character(fits: (point: number) => boolean): Step {
  return (path, starts) =>
    starts
      .filter((at) => at < path.length && path[at] !== '/' && fits(path.codePointAt(at) ?? 0))
      .map((at) => after(path, at));
}

function either(steps: readonly Step[]): Step {
  return (path, starts) => [...new Set(steps.flatMap((step) => step(path, starts)))].sort((a, b) => a - b);
}

function withinName(path: string, starts: readonly number[]): number[] {
  const ends: number[] = [];
  for (let at of starts) {
    if (at <= (ends.at(-1) ?? -1)) continue;
    for (; at < path.length && path[at] !== '/'; at = after(path, at)) ends.push(at);
    ends.push(at);
  }
  return ends;
}

function anything(path: string, [first = Infinity]: readonly number[]): number[] {
  const ends: number[] = [];
  for (let at = first; at <= path.length; at = after(path, at)) ends.push(at);
  return ends;
}

function below(path: string, starts: readonly number[]): number[] {
  return anything(path, text('/')(path, starts));
}

function folders(path: string, starts: readonly number[]): number[] {
  return anything(path, starts).filter((at) => at === starts[0] || path[at - 1] === '/');
}

/** The place after the character at `at`, which may take two code units. */
function after(path: string, at: number): number {
  return at + ((path.codePointAt(at) ?? 0) > 0xffff ? 2 : 1);
}
