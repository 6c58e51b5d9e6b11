import { globMatcher } from '../../guards/workspace/deny.ts';
import { lineage } from '../../guards/workspace/paths.ts';
import { quote } from '../../base/text/cut.ts';
import { ToolError, Type } from '../../sdk/index.ts';

export function Glob(options: { default?: string } = {}): Type.TString {
  return Type.String({
    minLength: 1,
    maxLength: 256,
    description: 'A glob such as *.py or *.{ts,tsx} for names, or src/**/*.ts for paths.',
    ...options,
  });
}

/** A glob runs on the event loop as a regular expression, where each star multiplies the time that a miss can take. */
const [MAX_STARS_IN_A_NAME, MAX_STARS, MAX_GROUPS] = [3, 6, 4];

/** Windows writes `src\*.ts`. A backslash before punctuation alone, as in `\[id\].tsx`, is an escape. */
export function withSlashes(glob: string): string {
  if (glob.includes('/')) return glob.replace(/\\(?=[\p{L}\p{N}*])/gu, '/');
  return /\\[\p{L}\p{N}*_]/u.test(glob) ? glob.replaceAll('\\', '/') : glob;
}

const BRACKETS = /\\.|\[\[[^:[\]/][^[\]/]*\]\]|\[(?:\[:\w+:\]|[^\]/])+\]/g;
/** `[...slug]`, `[[lang]]` and `[id=integer]` are how web frameworks name routes, and nobody's set of characters. */
const ROUTE = /^\[(?:\.\.\.|\[[^:]|\w+=)/;
const escaped = (text: string): string =>
  text.replace(/[^\p{L}\p{N}\\]|\\./gu, (part) => (part.endsWith('.') ? '[.]' : `\\${part.at(-1)}`));

/** Brackets and braces may be a glob's syntax or part of a name, as in `[id].tsx`, so a path may fit either reading. */
function readingsOf(glob: string): Set<string> {
  const plain = glob
    .replace(/[@+]\(([^()]*\|[^()]*)\)/g, (_, choices: string) => `{${choices.replaceAll('|', ',')}}`)
    // These would otherwise pass into the expression as its own syntax.
    .replace(/\\?([()|+])/g, '\\$1');
  const asSyntax = plain
    .replace(BRACKETS, (part) => (ROUTE.test(part) ? escaped(part) : part.replace(/^\[!/, '[^')))
    .replace(/(?<!\\)\{(\w+)\}/g, '$1')
    .replace(/\{[^{}]*\}/g, (choices) => choices.replace(/, +/g, ','))
    .replace(/(?<=^|\/)\*\*(?=[^*/])/g, '**/*');
  const asNames = plain
    .replace(BRACKETS, (part) => (part.startsWith('[') ? escaped(part) : part))
    .replace(/(?<!\\)(?:\{\{[^{},]*\}\}|\{[^{},]*\})/g, escaped);
  return new Set([asSyntax, asNames]);
}

/**
 * As in `.gitignore`: with no slash it matches a name at any depth, and otherwise a path. A leading `!` excludes, and
 * that or a last `/` takes in what a folder holds. Letter case counts once the glob has a capital or a range. A folder's
 * path is given with a last `/`.
 */
export function compileGlob(glob: string): (path: string) => boolean {
  const isExclusion = glob.startsWith('!');
  const body = glob
    .replace(/^!+/, '')
    .replace(/\[([[\]])\]/g, '\\$1')
    .normalize();
  requireUsable(body, glob);
  const matchers = [...readingsOf(body)].map(globMatcher);
  const isAnyCase = !isExclusion && body === body.toLowerCase() && !/\[.-.\]/.test(body);
  const isForFolders = body.endsWith('/');
  const matches = (given: string): boolean => {
    const path = isAnyCase ? given.normalize().toLowerCase() : given.normalize();
    const entry = path.replace(/\/$/, '');
    const steps = isExclusion || isForFolders ? lineage(entry) : [entry];
    if (isForFolders && entry === path) steps.pop();
    return steps.some((step) => matchers.some((matcher) => matcher(step)));
  };
  return (path) => matches(path) !== isExclusion;
}

function requireUsable(body: string, glob: string): void {
  const outsideGroups = body.replace(/\\.|\{[^{}]*\}|\[[^\]]+\]/g, '');
  if (/[{[]|,\s*\*/.test(outsideGroups.replace(/\{[^{}]*\}/g, ''))) {
    throw new ToolError(`The glob ${quote(glob)} is malformed. Close every bracket, and write a choice as *.{py,ts}.`);
  }
  const stars = (text: string): number => text.match(/\*+/g)?.length ?? 0;
  const isTame = stars(body) <= MAX_STARS && body.split('/').every((name) => stars(name) <= MAX_STARS_IN_A_NAME);
  if (!isTame || body.split(/\{(?=[^}]*[,.])/).length > MAX_GROUPS + 1)
    throw new ToolError(`The glob ${quote(glob)} has too many wildcards. Use a simpler one.`);
}
