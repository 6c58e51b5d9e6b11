import type { JsonObject } from '../../contract/fields.ts';
import { shownPath } from '../files/diff.ts';

/** Why a path was left out, and what the model can do about it. */
const REASONS = {
  unparsed: 'These are too large, or could not be read or parsed, so use grep_search there',
  ignored: 'Left out as ignored. To take them in, set include_ignored or name one in path',
  links: 'Links are not followed. To go through one that stays in the workspace, name it in path',
  unreadable: 'These could not be read',
  misnamed: 'These have names that are not UTF-8, so only a command can reach them',
  binary: 'Binary files are not searched. read_file reads a PDF',
  binary_matches: 'These binary files match, and their lines are not shown',
  encodings: 'These are not UTF-8, so the pattern may have missed. Set encoding, such as windows-1252 or utf-16le',
  unsearchable: 'The search of these failed. Try a simpler pattern, with no look-around',
  endings: 'The server does not let tools read files with these endings (files.extensions)',
  letter_case: 'These fit the glob in another letter case. A glob with no capitals takes any case',
  languages: 'These are in languages that this tool does not parse, so use grep_search there',
};

export type Reason = keyof typeof REASONS;

const MAX_NAMED = 10;

/** What one call passed over. Only a path that the caller may know of is added. */
export class LeftOut {
  readonly #found = new Map<Reason, { count: number; paths: string[] }>();

  add(reason: Reason, path: string): void {
    const found = this.#found.get(reason) ?? { count: 0, paths: [] };
    if (found.paths.includes(path)) return;
    this.#found.set(reason, found);
    found.count++;
    // Folders come first, since each can hold many files, and then what is nearest the top.
    const weight = (each: string): number => each.split('/').length - (each.endsWith('/') ? 1000 : 0);
    found.paths = [...found.paths, path].sort((a, b) => weight(a) - weight(b) || (a < b ? -1 : 1)).slice(0, MAX_NAMED);
  }

  report(metadata: JsonObject): void {
    if (this.#found.size > 0) metadata.left_out = Object.fromEntries(this.#found);
  }
}

/** A line for each reason that `report` has put in the metadata. */
export function leftOutNotes(metadata: JsonObject): string[] {
  return Object.entries(REASONS).flatMap(([reason, advice]) => {
    const found: unknown = Reflect.get(Object(metadata.left_out), reason);
    if (found === undefined) return [];
    const { count, paths }: { count: number; paths: string[] } = Object(found);
    const rest = count > paths.length ? ` and ${count - paths.length} more` : '';
    return `[${advice}: ${paths.map(shownPath).join(', ')}${rest}]`;
  });
}
