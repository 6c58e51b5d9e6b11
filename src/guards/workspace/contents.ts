import { LRUCache } from 'lru-cache';
import { readExactly } from './anchor.ts';
import { type CredentialTest, textToJudge } from './credentials.ts';
import { settledBefore, statOf } from './paths.ts';

/** Judges files by what they hold, and reads one again only when it has changed. */
export class ContentJudge {
  readonly #known = new LRUCache<string, { stamp: string; answer: boolean }>({ max: 50_000 });

  /** A file that is too large, or cannot be read, counts as holding a credential. */
  holdsCredential(path: string, test: CredentialTest, maxBytes: number): boolean {
    const stats = statOf(path);
    if (!stats?.isFile()) return false;
    const stamp = `${stats.ino} ${stats.size} ${stats.ctimeMs}`;
    const known = this.#known.get(path);
    if (known?.stamp === stamp) return known.answer;
    const isSettled = settledBefore(stats, Date.now());
    const bytes = readExactly(path, maxBytes);
    if (bytes === undefined) return true;
    const answer = test(textToJudge(bytes));
    if (isSettled) this.#known.set(path, { stamp, answer });
    return answer;
  }
}
