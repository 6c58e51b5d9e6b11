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

/** Windows writes `src\*.ts`. A backslash before punctuation alone, as in `\[id\].tsx`, is an escape. */
export function withSlashes(glob: string): string {
  if (glob.includes('/')) return glob.replace(/\\(?=[\p{L}\p{N}*])/gu, '/');
  return /\\[\p{L}\p{N}*_]/u.test(glob) ? glob.replaceAll('\\', '/') : glob;
}

/**
 * As in `.gitignore`: with no slash it matches a name at any depth, and otherwise a path. A leading `!` excludes, and
 * that or a last `/` takes in what a folder holds. Letter case counts once the glob has a capital or a range. A folder's
 * path is given with a last `/`.
 */
export function compileGlob(glob: string): (path: string) => boolean {
  const isExclusion = glob.startsWith('!');
  const body = glob.replace(/^!+/, '').normalize();
  requireWellFormed(body, glob);
  const matcher = globMatcher(body);
  const isAnyCase = !isExclusion && body === body.toLowerCase() && !/\[(?:.-.)+\]/.test(body);
  const isForFolders = body.endsWith('/');
  const matches = (given: string): boolean => {
    const path = isAnyCase ? given.normalize().toLowerCase() : given.normalize();
    const entry = path.replace(/\/$/, '');
    const steps = isExclusion || isForFolders ? lineage(entry) : [entry];
    if (isForFolders && entry === path) steps.pop();
    return steps.some(matcher);
  };
  return (path) => matches(path) !== isExclusion;
}

function requireWellFormed(body: string, glob: string): void {
  let outsideGroups = body.replace(/\\.|\[\]?[^\]]*\]/gs, '');
  while (/\{[^{}]*\}/.test(outsideGroups)) outsideGroups = outsideGroups.replace(/\{[^{}]*\}/g, '');
  if (/[{[]|,\s*\*/.test(outsideGroups)) {
    throw new ToolError(`The glob ${quote(glob)} is malformed. Close every bracket, and write a choice as *.{py,ts}.`);
  }
}
