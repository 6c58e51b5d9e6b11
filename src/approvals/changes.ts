import { isDeepStrictEqual } from 'node:util';
import { formatPatch, OMIT_HEADERS, structuredPatch } from 'diff';
import { head } from '../base/text/cut.ts';
import { child } from '../base/values.ts';
import type { ArgumentChange, ShownEdit } from '../contract/approval.ts';
import { isJsonObject } from '../contract/fields.ts';
import { storable } from '../contract/visible.ts';
import { formatPath, type Path } from '../schema/faults.ts';

const MAX_CHANGES = 50;
const MAX_CHARACTERS = 4000;
/** A text that is longer than this, or has several lines, is compared line by line. */
const SHORT = 200;
const CONTEXT = 60;
/** Finding the shortest diff holds the event loop. */
const SEARCH_MS = 20;

/** A call's arguments as approvers see them, and with their secrets. */
interface Version {
  shown: unknown;
  exact: unknown;
}

const inside = ({ shown, exact }: Version, step: string | number): Version => ({
  shown: child(shown, String(step)),
  exact: child(exact, String(step)),
});

const fitted = (text: string): string =>
  text.length > MAX_CHARACTERS
    ? `${head(text, MAX_CHARACTERS)}\n[Cut: the whole has ${text.length} characters.]`
    : text;

/** The exact values say whether something has changed, so that a new secret is listed too. Only the shown ones are quoted. */
function* differences(old: Version, fresh: Version, path: Path): Generator<[Path, unknown, unknown]> {
  if (isDeepStrictEqual(old.exact, fresh.exact)) return;
  const [before, after] = [old.shown, fresh.shown];
  const steps =
    isJsonObject(before) && isJsonObject(after)
      ? Object.keys({ ...before, ...after })
      : Array.isArray(before) && Array.isArray(after) && before.length === after.length
        ? before.keys()
        : undefined;
  if (steps === undefined) yield [path, before, after];
  for (const step of steps ?? []) yield* differences(inside(old, step), inside(fresh, step), [...path, step]);
}

/** Texts that would be cut lose most of the start and the end that they share, so that the cut does not hide the change. */
function whereTheyDiffer(old: string, fresh: string): [string, string] {
  if (old === fresh || Math.max(old.length, fresh.length) <= MAX_CHARACTERS) return [old, fresh];
  const most = Math.min(old.length, fresh.length);
  let [start, end] = [0, 0];
  while (start < most && old[start] === fresh[start]) start++;
  while (start + end < most && old.at(-1 - end) === fresh.at(-1 - end)) end++;
  const [from, short] = [Math.max(0, start - CONTEXT), Math.max(0, end - CONTEXT)];
  const part = (text: string): string =>
    `${from > 0 ? '…' : ''}${storable(text.slice(from, text.length - short))}${short > 0 ? '…' : ''}`;
  return [part(old), part(fresh)];
}

function describe(path: Path, before: unknown, after: unknown): ArgumentChange {
  const isLong = (text: string): boolean => text.length > SHORT || text.includes('\n');
  const patch =
    typeof before === 'string' && typeof after === 'string' && (isLong(before) || isLong(after))
      ? structuredPatch('', '', before, after, '', '', { context: 2, timeout: SEARCH_MS })
      : undefined;
  const diff = patch?.hunks.length ? formatPatch(patch, OMIT_HEADERS) : undefined;
  if (diff !== undefined && diff.length <= MAX_CHARACTERS) return { path: formatPath(path), diff };
  const [old, fresh] = [before, after].map((value) => (value === undefined ? undefined : JSON.stringify(value)));
  if (old === undefined || fresh === undefined)
    return { path: formatPath(path), before: old && fitted(old), after: fresh && fitted(fresh) };
  // A diff that is cut must still show something of the new text.
  if (diff?.slice(0, MAX_CHARACTERS / 2).includes('\n+')) return { path: formatPath(path), diff: fitted(diff) };
  const [was, is] = whereTheyDiffer(old, fresh);
  return { path: formatPath(path), before: fitted(was), after: fitted(is) };
}

/** What an edit does to the arguments, for the approvers who come after it. */
export function changesBetween(old: Version, fresh: Version): Pick<ShownEdit, 'changes' | 'omitted'> {
  const all = [...differences(old, fresh, [])];
  const changes = all.slice(0, MAX_CHANGES).map((each) => describe(...each));
  return { changes, omitted: all.length - changes.length };
}
