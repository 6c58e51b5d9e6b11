import type { JsonObject } from '../../contract/fields.ts';
import { CLOSE, Excerpt, OPEN } from '../grep/excerpt.ts';
import type { FileOutline } from './outline.ts';

/** Keeps the results that sort first by file and line, in bounded memory, whatever order the files come in. */
export class FirstResults<Item extends { line: number; column: number }> {
  readonly #limit: number;
  readonly #files: { file: string; source: string; items: readonly Item[] }[] = [];
  #total = 0;

  constructor(limit: number) {
    this.#limit = limit;
  }

  /** Gives whether there was anything to add. */
  add(file: string, { source }: FileOutline, items: readonly Item[]): boolean {
    if (items.length === 0) return false;
    this.#total += items.length;
    // Each file has a result, so no more files than the limit can be needed.
    if (this.#files.push({ file, source, items }) > 2 * this.#limit) this.#trim();
    return true;
  }

  /** Returns the results, each with its line of source code. */
  take(metadata: JsonObject): (Item & { file: string; text: string })[] {
    this.#trim();
    const results: (Item & { file: string; text: string })[] = [];
    for (const { file, source, items } of this.#files) {
      const lines = source.split('\n');
      for (const item of items.slice(0, this.#limit - results.length)) {
        results.push({ ...item, file, text: around(lines[item.line - 1] ?? '', item.column) });
      }
    }
    if (this.#total > this.#limit) Object.assign(metadata, { truncated: true, more_results: true });
    return results;
  }

  #trim(): void {
    let count = 0;
    const last = this.#files
      .sort((a, b) => (a.file < b.file ? -1 : 1))
      .findIndex(({ items }) => (count += items.length) >= this.#limit);
    if (last !== -1) this.#files.length = last + 1;
  }
}

/** A long line is shown around the result's place in it. */
function around(line: string, column: number): string {
  const excerpt = new Excerpt();
  excerpt.add(`${line.slice(0, column)}${OPEN}${CLOSE}${line.slice(column)}`.trim());
  return excerpt.toString();
}
