import picomatch from 'picomatch';
import { wholeGlobMatcher } from '../base/text/glob.ts';
import { suggest } from '../base/text/suggest.ts';

export interface Selectable {
  readonly name: string;
  readonly category: string;
  readonly aliases: readonly string[];
  /** It stands for any tool that the upstream server of this category may turn out to have. */
  readonly unlisted?: boolean;
}

/** Stands for the tools of an upstream server that has not listed them. */
export interface UnlistedTools extends Selectable {
  readonly unlisted: true;
}

/** Each is compiled, and compared with every tool. */
const MAX_SELECTORS = 2000;

export const isPlainSelector = (selector: string): boolean => /^!?[\w.*?{},[\]^-]+$/.test(selector);

/** Our own matcher does not backtrack. Picomatch is for the syntax that only it has, such as `!(a|b)`. */
function nameMatcher(glob: string): (name: string) => boolean {
  if (glob === '') return () => false;
  return isPlainSelector(glob) && !glob.startsWith('!') ? wholeGlobMatcher(glob) : picomatch(glob, { nonegate: true });
}

function matcher(selector: string): (tool: Selectable) => boolean {
  const glob = selector.replace(/^!/, '');
  const matches = nameMatcher(glob);
  const [start = ''] = glob.split(/[*?[{(@+!]/);
  const mayBegin = (prefix: string): boolean =>
    start.startsWith(prefix) || (start !== glob && prefix.startsWith(start));
  return ({ name, aliases, category, unlisted }) =>
    unlisted
      ? mayBegin(`${category}_`) || mayBegin(`${category}.`)
      : [name, ...aliases].some((each) => matches(each) || matches(`${category}.${each}`));
}

/**
 * A selector is a name, or a glob over `category.name`, and a leading `!` excludes. Exclusions win whatever the order.
 * A list of exclusions alone starts from every tool, and an empty list selects none.
 */
export function compileSelectors(selectors: readonly string[]): (tool: Selectable) => boolean {
  const included = selectors.filter((selector) => !selector.startsWith('!')).map(matcher);
  const excluded = selectors.filter((selector) => selector.startsWith('!')).map(matcher);
  const startsFromAll = included.length === 0 && excluded.length > 0;
  return (tool) =>
    (startsFromAll || included.some((matches) => matches(tool))) &&
    (tool.unlisted || !excluded.some((matches) => matches(tool)));
}

/** A selector that matches nothing is a slip, and a slip in an exclusion leaves a tool open. */
export function selectorFaults(path: string, selectors: readonly string[], tools: readonly Selectable[]): string[] {
  if (selectors.length > MAX_SELECTORS) return [`${path}: has more than ${MAX_SELECTORS} selectors; use globs`];
  return selectors.flatMap((selector, at) => {
    if (tools.some(matcher(selector))) return [];
    const names = tools.flatMap((tool) => [tool.name, `${tool.category}.*`]);
    return `${path}[${at}]: "${selector}" matches no tool${suggest(selector.replace(/^!/, ''), names)}`;
  });
}
