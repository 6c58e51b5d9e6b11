import type { WorkspaceGuard } from '../../guards/workspace/guard.ts';
import type { ToolContext } from '../../sdk/context.ts';
import { ToolError } from '../../sdk/index.ts';
import { formNamed } from '../files/encoding.ts';
import { BINARY_ENDINGS, isBinaryByName, kindOfContent } from './binary.ts';
import { CLOSE, LINE_CHARACTERS, OPEN } from './excerpt.ts';
import { LeftOut, type Reason } from './left-out.ts';
import { surveyLeftOut } from './listing.ts';
import { type FileMatches, FirstMatches } from './matches.ts';
import { calmSince, holdsThese, matchedInPlace } from './provenance.ts';
import { Ripgrep } from './ripgrep.ts';
import { type ScopeRequest, type SearchScope, scopeOf } from './scope.ts';

export interface Query extends ScopeRequest {
  pattern: string;
  isRegex: boolean;
  isCaseSensitive: boolean;
  encoding: string | undefined;
  context: number;
  maxResults: number;
}

export interface Match {
  file: string;
  line: number;
  text: string;
  context_before: string[];
  context_after: string[];
}

/** A byte that cannot start a character of UTF-8 where one must start, or a first byte with too few after it. */
const NOT_UTF8 = String.raw`(?-u:(?:^|[\x00-\x7f])[\x80-\xc1]|[\xc2-\xff](?:[^\x80-\xbf]|$)|[\xe0-\xff][\x80-\xbf](?:[^\x80-\xbf]|$))`;
/** Text in UTF-16 with no byte-order mark, where every other byte of ASCII is a NUL. */
const UNMARKED_UTF16 = String.raw`(?-u:^\x00?(?:[ -~]\x00){4})`;
/** A part of a regular expression that takes almost anything, such as `.`. */
const WILDCARD = /^(?:[^\\]|\\.)*?(?:\.|\[\^|\\[WSD])/;

/** The first matches, by file and line. */
export async function grep(workspace: WorkspaceGuard, query: Query, ctx: ToolContext): Promise<Match[]> {
  const { context, maxResults } = query;
  const encoding = query.encoding && formNamed(query.encoding).encoding;
  const { signal, metadata } = ctx;
  const options = optionsFor({ ...query, encoding });
  const startedAt = Date.now();
  const scope = await scopeOf(workspace, { ...query, mayStartAtFile: true });
  const leftOut = new LeftOut();
  const ripgrep = new Ripgrep(workspace, scope, leftOut, signal);
  const found = new FirstMatches(maxResults, (file) => ripgrep.admits(file));
  // A character has at most three bytes for each unit of a string's length.
  const brief = ['--binary', '--no-mmap', `--max-columns=${3 * LINE_CHARACTERS}`, '--max-columns-preview'];
  await ripgrep.overScope([...options, ...brief, ...typesFor(scope.glob)], found);

  // Few files need a second reading: those with a match in a long line, and text with a NUL in it.
  const again = new Set(
    found.files.filter(({ lines }) => lines.some((line) => line.isMatch && line.isCut)).map(({ file }) => file),
  );
  const binary = new Set<string>();
  for (const file of [...found.withNul].sort()) {
    if (found.isTooLate(file) || !ripgrep.admits(file)) continue;
    ((await kindOfContent(workspace, file)) === 'text' ? again : binary).add(file);
  }
  const whole = new FirstMatches(maxResults, (file) => again.has(file), true);
  await ripgrep.overFiles([...again], [...options, '--text', `--replace=${OPEN}\${0}${CLOSE}`], whole);
  const files = [...new Map([...found.files, ...whole.files].map((each) => [each.file, each])).values()];

  const isCalm = calmSince(workspace.root, startedAt);
  const matches: Match[] = [];
  for (const each of files.sort((a, b) => (a.file < b.file ? -1 : 1))) {
    if (matches.length > maxResults) break;
    if (!isCalm(each.file) && !(await holdsThese(workspace, each, encoding, signal))) continue;
    matches.push(...matchesIn(each, context));
    if (each.lines.some(({ isCut }) => isCut)) metadata.truncated = true;
  }
  if (matches.splice(maxResults).length > 0) Object.assign(metadata, { truncated: true, more_results: true });
  const searchAgain = (unsure: string[]): Promise<Set<string>> =>
    ripgrep.paths([...options, '--files-with-matches'], unsure);
  for (const file of await matchedInPlace(workspace.root, [...binary], isCalm, searchAgain))
    leftOut.add('binary_matches', file);

  if (matches.length === 0) {
    const reasonFor = (file: string): Reason | undefined => (isBinaryByName(file) ? 'binary' : undefined);
    const survey = async (): Promise<void> => {
      const listed = scope.ignores && (await ripgrep.paths(['--files']));
      const wasTaken = (file: string): boolean => listed === undefined || (listed.has(file) && ripgrep.covers(file));
      await surveyLeftOut(workspace, scope, { wants: () => true, reasonFor, wasTaken }, leftOut, ctx);
    };
    const [misread] = await Promise.all([encoding ? [] : notAsText(workspace, ripgrep, scope, query), survey()]);
    for (const [reason, file] of misread) if (!binary.has(file)) leftOut.add(reason, file);
  }
  leftOut.report(metadata);
  return matches;
}

/** The files in which the pattern could not have matched as it is written, because they are not UTF-8 text. */
async function notAsText(
  workspace: WorkspaceGuard,
  ripgrep: Ripgrep,
  { start, glob }: SearchScope,
  { pattern, isRegex }: Query,
): Promise<[Reason, string][]> {
  if (!start.isFolder && (await kindOfContent(workspace, start.relative)) === 'binary')
    return [['binary', start.relative]];
  const takesAccents = /\P{ASCII}/u.test(pattern) || (isRegex && pattern.includes('\\w'));
  const signs = [UNMARKED_UTF16, ...(takesAccents ? [NOT_UTF8] : [])].map((sign) => `--regexp=${sign}`);
  // A binary file that is searched as text may be one long line, which ripgrep must hold in memory.
  const options = ['--files-with-matches', '--text', '--max-filesize=64M', ...typesFor(glob), ...signs];
  const found: [Reason, string][] = [];
  for (const file of await ripgrep.paths(options)) {
    if (!ripgrep.admits(file) || isBinaryByName(file)) continue;
    const kind = await kindOfContent(workspace, file);
    if (kind !== undefined) found.push([kind === 'binary' ? 'binary' : 'encodings', file]);
  }
  return found;
}

function optionsFor({ pattern, isRegex, isCaseSensitive, encoding, context, maxResults }: Query): string[] {
  if (pattern.includes('\0'))
    throw new ToolError('The pattern has a NUL character, and binary files are not searched.');
  if (pattern.includes('\n') || (isRegex && /^(?:[^\\[]|\\.|\[[^\]]*\])*?\\n/.test(pattern))) {
    throw new ToolError(
      'A match lies within one line, so a pattern cannot have a newline. Search for one line, with context.',
    );
  }
  // macOS writes an accent as a character of its own. Splitting one off would change what a set or a repeat means.
  const forms = isRegex && /[[?*{]/.test(pattern.replace(/(?<=[.)\]]|\\.)[?*{]/g, '')) ? [] : ['NFC', 'NFD'];
  const seeksReturn =
    pattern.includes('\r') || (isRegex && /^(?:[^\\[]|\\.|\[(?!\^)|\[\^[^\]]*\])*?\\(?:r|x0d)/i.test(pattern));
  // A wildcard takes a bad byte only once it is decoded. Decoding is slow in binary files, so other patterns go without.
  const decoding = encoding ?? (isRegex && WILDCARD.test(pattern) ? 'utf-8' : undefined);
  return [
    ['--heading', '--with-filename', '--line-number', '--no-context-separator', '--engine=auto'],
    [`--max-count=${maxResults + 1}`, `--context=${context}`],
    isRegex ? [] : ['--fixed-strings'],
    isCaseSensitive ? [] : ['--ignore-case'],
    // The CR of a CRLF is no part of its line, unless that is what the pattern looks for.
    isRegex && !seeksReturn ? ['--crlf'] : [],
    decoding === undefined ? [] : [`--encoding=${decoding}`],
    [...new Set([pattern, ...forms.map((form) => pattern.normalize(form))])].map((each) => `--regexp=${each}`),
  ].flat();
}

/** Spares ripgrep the files that cannot count. It takes types, since a `--glob` would bring back what is ignored. */
function typesFor(glob: string): string[] {
  const ending = /(?:^|\/)\*\.(\w+)$/.exec(glob.startsWith('!') ? '' : glob)?.[1];
  if (ending === undefined) return [`--type-add=skipped:*.{${BINARY_ENDINGS.join()}}`, '--type-not=skipped'];
  const anyCase = ending.replace(/[a-z]/g, (letter) => `[${letter}${letter.toUpperCase()}]`);
  return [`--type-add=asked:*.${anyCase}`, '--type=asked'];
}

function matchesIn({ file, lines }: FileMatches, context: number): Match[] {
  return lines.flatMap(({ number, text, isMatch }, at) => {
    if (!isMatch) return [];
    const near = (from: number, to: number): string[] =>
      lines
        .slice(Math.max(from, 0), to)
        .filter((other) => Math.abs(other.number - number) <= context)
        .map((other) => other.text);
    return {
      file,
      line: number,
      text,
      context_before: near(at - context, at),
      context_after: near(at + 1, at + 1 + context),
    };
  });
}
