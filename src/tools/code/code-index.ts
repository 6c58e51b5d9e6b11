import { join } from 'node:path';
import { LRUCache } from 'lru-cache';
import type { WorkspaceGuard } from '../../guards/workspace/guard.ts';
import { settledBefore, statOf } from '../../guards/workspace/paths.ts';
import type { FileSettings } from '../../guards/workspace/settings.ts';
import { quote } from '../../base/text/cut.ts';
import { pace } from '../../base/timing/pace.ts';
import type { ToolContext } from '../../sdk/context.ts';
import { ToolError } from '../../sdk/index.ts';
import type { WorkerPool } from '../../base/workers.ts';
import { LeftOut } from '../grep/left-out.ts';
import { surveyLeftOut } from '../grep/listing.ts';
import { mayShow, Ripgrep } from '../grep/ripgrep.ts';
import type { SearchScope } from '../grep/scope.ts';
import { type Grammar, grammarOf, isOtherLanguage, LANGUAGES } from './languages.ts';
import type { FileOutline } from './outline.ts';
import type parseFiles from './worker.ts';
import { outOfView } from '../../guards/workspace/view.ts';

export interface IndexParts {
  workspace: WorkspaceGuard;
  workers: WorkerPool;
  files: FileSettings;
}

interface Source {
  file: string;
  absolute: string;
  grammar: Grammar;
  /** What the file system says of it, if any later change must alter that. */
  stamp: string | undefined;
  size: number;
}

/** A task is short, so that a PDF or another search can get a worker in between. */
const [BATCH_FILES, BATCH_BYTES] = [32, 256 * 1024];

/** By the path of each file in its real workspace. */
type OutlineCache = LRUCache<string, { stamp: string; outline: FileOutline }>;

export function outlineCache(maxSize: number): OutlineCache {
  return new LRUCache({
    maxSize,
    sizeCalculation: ({ outline }) =>
      300 + outline.source.length + outline.mentions.length + 100 * outline.definitions.length,
  });
}

/** Outlines of source files. Each is parsed in a worker, and kept until its file changes or room runs out. */
export class CodeIndex {
  readonly #parts: IndexParts;
  readonly #cache: OutlineCache;

  constructor(parts: IndexParts, cache: OutlineCache) {
    this.#parts = parts;
    this.#cache = cache;
  }

  /**
   * Shows `visit` every source file in the scope, in any order, and it says whether the file had a result. The call's
   * metadata gets the hit rate and what was left out.
   */
  async visit(
    scope: SearchScope,
    ctx: ToolContext,
    visit: (file: string, outline: FileOutline) => boolean,
  ): Promise<void> {
    const { signal, metadata, principal } = ctx;
    const { workers, files, workspace } = this.#parts;
    const giveWay = pace(signal);
    const leftOut = new LeftOut();
    const ripgrep = new Ripgrep(workspace, scope, leftOut, signal);
    const skip = (file: string): void => {
      leftOut.add('unparsed', file);
      metadata.truncated = true;
    };
    let hasResults = false;
    const unparsed: Source[] = [];
    let hits = 0;
    const listed = await this.#list(scope, ripgrep);
    for (const file of listed) {
      await giveWay();
      if (!ripgrep.covers(file)) continue;
      if (isOtherLanguage(file) && mayShow(workspace, file)) leftOut.add('languages', file);
      const source = this.#sourceAt(file);
      const known = source && this.#cache.get(outOfView(source.absolute));
      // Only a file that may be shown gets into the cache.
      if (known !== undefined && known.stamp === source?.stamp) {
        hits++;
        hasResults = visit(file, known.outline) || hasResults;
      } else if (source === undefined || !mayShow(workspace, file)) continue;
      else if (source.size > files.index_file_bytes) skip(file);
      else unparsed.push(source);
    }

    const misses = unparsed.length;
    const parseRest = async (): Promise<void> => {
      for (let batch = takeBatch(unparsed); batch.length > 0; batch = takeBatch(unparsed)) {
        const task = { files: batch, maxBytes: files.index_file_bytes };
        const outlines = await workers.run<typeof parseFiles>('tools/code/worker.js', task, signal, principal.name);
        for (const [at, { file, absolute, stamp }] of batch.entries()) {
          const outline = outlines[at];
          if (outline && stamp !== undefined) this.#cache.set(outOfView(absolute), { stamp, outline });
          if (outline) hasResults = visit(file, outline) || hasResults;
          else skip(file);
          await giveWay();
        }
      }
    };
    await Promise.all(Array.from({ length: workers.size }, parseRest));
    metadata.cache = { hits, misses, hit_rate: hits + misses === 0 ? 1 : hits / (hits + misses) };
    if (!hasResults) {
      const wants = (file: string): boolean => grammarOf(file) !== undefined;
      const wasTaken = (file: string): boolean => listed.has(file) && ripgrep.covers(file);
      const interest = { wants, reasonFor: (): undefined => undefined, wasTaken };
      await surveyLeftOut(workspace, scope, interest, leftOut, ctx);
    }
    leftOut.report(metadata);
  }

  async #list({ start }: SearchScope, ripgrep: Ripgrep): Promise<Set<string>> {
    if (!start.isFolder) {
      this.#parts.workspace.requireContentShown(start);
      if (grammarOf(start.relative) !== undefined) return new Set([start.relative]);
      throw new ToolError(`${quote(start.relative)} is not in one of ${LANGUAGES}. Use grep_search.`);
    }
    return ripgrep.paths(['--files']);
  }

  #sourceAt(file: string): Source | undefined {
    const grammar = grammarOf(file);
    if (grammar === undefined) return undefined;
    const absolute = join(this.#parts.workspace.root, file);
    const stats = statOf(absolute);
    if (!stats?.isFile()) return undefined;
    const stamp = settledBefore(stats, Date.now()) ? `${stats.ino} ${stats.size} ${stats.ctimeMs}` : undefined;
    return { file, absolute, grammar, stamp, size: stats.size };
  }
}

function takeBatch(sources: Source[]): Source[] {
  let count = 0;
  for (let bytes = 0; count < BATCH_FILES && bytes < BATCH_BYTES; ) bytes += sources.at(-++count)?.size ?? 0;
  return sources.splice(-count);
}
