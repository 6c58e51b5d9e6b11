import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { readExactly } from '../../workspace/anchor.ts';
import { settledBefore, statOf } from '../../workspace/paths.ts';

/** What a repository's `objects` folder holds. */
export interface Inventory {
  /** The ids of the objects that have a file each. */
  loose: Set<string>;
  /** The names of the packs, without their endings. */
  packs: string[];
  /** Whether it also has what git does not account for, such as the remains of an interrupted `git add`. */
  hasStrays: boolean;
  /** The length of an id, in hexadecimal digits. */
  idLength: number;
}

const MAX_INDEX_BYTES = 512 * 1024 * 1024;
const PACK_COMPANION = /\.(?:idx|rev|bitmap|keep|promisor|mtimes)$|^multi-pack-index/;

export function takeInventory(objects: string): Inventory {
  const inventory: Inventory = { loose: new Set(), packs: [], hasStrays: false, idLength: 40 };
  for (const folder of readdirSync(objects, { withFileTypes: true })) {
    if (folder.name === 'info' || folder.name === 'maintenance.lock') continue;
    if (!folder.isDirectory() || !/^(?:pack|[\da-f]{2})$/.test(folder.name)) {
      inventory.hasStrays = true;
      continue;
    }
    for (const entry of readdirSync(join(objects, folder.name), { withFileTypes: true })) {
      const isPacked = folder.name === 'pack';
      if (isPacked && PACK_COMPANION.test(entry.name)) continue;
      const form = isPacked ? /^([\w-]+-([\da-f]{40}|[\da-f]{64}))\.pack$/ : /^(([\da-f]{40}|[\da-f]{64}))$/;
      const [, name, id] = form.exec(isPacked ? entry.name : folder.name + entry.name) ?? [];
      if (!name || !id || !entry.isFile() || (isPacked && !statOf(join(objects, 'pack', `${name}.idx`))?.isFile())) {
        inventory.hasStrays = true;
        continue;
      }
      inventory.idLength = id.length;
      if (isPacked) inventory.packs.push(name);
      else inventory.loose.add(name);
    }
  }
  return inventory;
}

/** The repository's own index and those of its linked work trees, from its folder. */
export function indexesOf(gitFolder: string): string[] {
  const linked = statOf(join(gitFolder, 'worktrees'))?.isDirectory() ? readdirSync(join(gitFolder, 'worktrees')) : [];
  return ['index', ...linked.map((name) => `worktrees/${name}/index`)].filter((path) =>
    statOf(join(gitFolder, path))?.isFile(),
  );
}

/** Changes whenever an object or an index does. Undefined if a change is too recent for the file system's clock to tell. */
export function stampOf(gitFolder: string): string | undefined {
  const now = Date.now();
  const folders = readdirSync(join(gitFolder, 'objects')).map((name) => `objects/${name}`);
  const all = ['objects', 'lost-found', ...folders, ...indexesOf(gitFolder)].flatMap(
    (path) => statOf(`${gitFolder}/${path}`) ?? [],
  );
  if (!all.every((stats) => settledBefore(stats, now))) return undefined;
  return all.map(({ ino, ctimeMs }) => `${ino} ${ctimeMs}`).join();
}

/** Which of these ids a pack holds. Its index has a header, 256 running counts, and then its ids in order. */
export function heldByPack(objects: string, pack: string, ids: readonly string[]): string[] {
  if (ids.length === 0) return [];
  const index = readExactly(join(objects, 'pack', `${pack}.idx`), MAX_INDEX_BYTES);
  if (index?.toString('hex', 0, 8) !== 'ff744f6300000002') throw new Error(`${pack}.idx cannot be read`);
  const first = 8 + 256 * 4;
  return ids.filter((id) => {
    const wanted = Buffer.from(id, 'hex');
    for (let [low, high] = [0, index.readUInt32BE(first - 4)]; low < high; ) {
      const middle = (low + high) >>> 1;
      const order = wanted.compare(index, first + middle * wanted.length, first + (middle + 1) * wanted.length);
      if (order === 0) return true;
      if (order < 0) high = middle;
      else low = middle + 1;
    }
    return false;
  });
}
