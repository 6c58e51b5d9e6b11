import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { LRUCache } from 'lru-cache';
import { GIT_RANK, type Ignores, inside, rankAgainst } from '../../guards/workspace/ignores.ts';
import { type WorkTree, repositoryAt, stampOf, type Tracked, trackedIn } from '../../guards/workspace/repository.ts';

/** What was found under one folder, and what that rests on. */
interface Survey {
  files: Set<string>;
  /** The rules that reached the folder, and the stamp of each `.gitignore` that could lie below it. */
  rules: string;
  stamps: [path: string, stamp: string | undefined][];
  /** The map is keyed by each repository's top folder. */
  indexes: Map<string, { repository: WorkTree; tracked: Tracked }>;
}

/** A rule that takes more for ripgrep than for git: one with a choice such as `{js,map}`, or with odd space at its end. */
const WIDER_FOR_RIPGREP = /^(?!#).*?\{|\t *$|\r\r$/m;

const surveys = new LRUCache<string, Survey>({
  maxSize: 1_000_000,
  sizeCalculation: ({ files, stamps }) => 50_000 + files.size + stamps.length,
});

/**
 * The absolute paths of the files under a folder that git tracks although a rule matches them, which ripgrep passes over.
 * Under a rule that ripgrep reads more widely than git, they are all the tracked files.
 * They come from the folder's repository and its submodules, or else from the repositories directly inside it.
 */
export async function trackedButIgnored(top: Ignores, giveWay: () => Promise<void>): Promise<string[]> {
  if (top.repository !== undefined) return [...(await surveyOf(top, giveWay)).files];
  const files: string[][] = [];
  for (const entry of await readdir(top.folder, { withFileTypes: true }).catch(() => [])) {
    const isRepository = entry.isDirectory() && repositoryAt(join(top.folder, entry.name)) !== undefined;
    if (isRepository && rankAgainst(top, `${entry.name}/`) === undefined) {
      files.push(await trackedButIgnored(inside(top, entry.name), giveWay));
    }
    await giveWay();
  }
  return files.flat();
}

/** Testing every tracked name takes about as long as a search, so a name is tested again only once a rule has changed. */
async function surveyOf(top: Ignores, giveWay: () => Promise<void>): Promise<Survey> {
  const rules = top.layers.map(({ rank, prefix, text }) => rank + prefix + text).join('\0');
  const last = surveys.get(top.folder);
  const known = last?.rules === rules && (await isUnchanged(last.stamps, giveWay)) ? last : undefined;
  let isCurrent = true;
  for (const { repository, tracked } of known?.indexes.values() ?? []) {
    isCurrent &&= tracked === (await trackedIn(repository, giveWay));
  }
  if (known && isCurrent) return known;

  const survey: Survey = { files: new Set(), rules, stamps: [], indexes: new Map() };
  async function visit(ignores: Ignores): Promise<void> {
    const { folder, repository } = ignores;
    if (repository === undefined) return;
    const tracked = survey.indexes.get(repository.top)?.tracked ?? (await trackedIn(repository, giveWay));
    survey.indexes.set(repository.top, { repository, tracked });
    const tested = known?.indexes.get(repository.top)?.tracked.get(repository.prefix);
    const isInDoubt = ignores.layers.some(({ rank, text }) => rank >= GIT_RANK && WIDER_FOR_RIPGREP.test(text));
    for (const name of tracked.get(repository.prefix) ?? []) {
      const [path, isFolder] = [`${folder}/${name}`, name.endsWith('/')];
      if (!isFolder && tested?.has(name) && !known?.files.has(path)) continue;
      const rank = rankAgainst(ignores, name);
      if (rank !== undefined && rank < GIT_RANK) continue;
      if (isFolder) {
        survey.stamps.push([`${path}.gitignore`, stampOf(`${path}.gitignore`)]);
        await visit(inside(ignores, name.slice(0, -1)));
      } else if (rank !== undefined || isInDoubt) survey.files.add(path);
      await giveWay();
    }
  }
  await visit(top);
  surveys.set(top.folder, survey);
  return survey;
}

async function isUnchanged(stamps: Survey['stamps'], giveWay: () => Promise<void>): Promise<boolean> {
  for (const [path, stamp] of stamps) {
    if (stamp === undefined || stamp !== stampOf(path)) return false;
    await giveWay();
  }
  return true;
}
