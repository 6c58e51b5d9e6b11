import { join, posix, relative, resolve } from 'node:path';
import { StringDecoder } from 'node:string_decoder';
import { LRUCache } from 'lru-cache';
import { type CredentialTest, MAX_JUDGED_BYTES, textToJudge } from '../../workspace/credentials.ts';
import type { WorkspaceGuard } from '../../workspace/guard.ts';
import { isWithin } from '../../workspace/paths.ts';
import { type Checkout, namedWorkTree } from './checkouts.ts';
import { PRINT, type RunGitJob, SURVEY } from './scripts.ts';
import { type Inventory, indexesOf } from './store.ts';

/** These bound the server's own memory. */
const [MAX_BLOBS, MAX_PRINTED_BYTES] = [2_000_000, 64 * 1024 * 1024];
/** No file at all, and the empty file under SHA-1 and SHA-256. */
const NOTHING =
  /^(?:0+|e69de29bb2d1d6434b8b29ae775ad8c2e48c5391|473a0f4c3be8a93681a267e3b1e9a7dcda1185436fe141f7749120a303721813)$/;

/**
 * Finds the blobs of one repository that tools may not read. It goes by the objects that are stored, not by what the
 * branches reach, so stashes and abandoned commits count. An object never changes, so each is looked at once.
 */
export class Survey {
  /** The blobs that a commit or an index has at a hidden path, each with that path. */
  readonly hidden = new Map<string, string>();
  /** The blobs that no commit or index names, as after `git add` and `git reset`. They could be any file. */
  readonly nameless = new Set<string>();
  /** The blobs that commits and indexes have only outside the workspace. */
  readonly outside = new Set<string>();
  /** The others, if the workspace is only a folder of the work tree. */
  readonly #inside = new Set<string>();
  readonly #outer: Checkout | undefined;
  readonly #gitFolder: string;
  readonly #workspace: WorkspaceGuard;
  readonly #run: RunGitJob;
  readonly #judged = new Set<string>();
  #seen: Pick<Inventory, 'loose' | 'packs'> = { loose: new Set(), packs: [] };

  /** `outer` is the workspace's checkout of a repository that is outside it. */
  constructor(gitFolder: string, outer: Checkout | undefined, workspace: WorkspaceGuard, run: RunGitJob) {
    this.#outer = outer;
    this.#gitFolder = gitFolder;
    this.#workspace = workspace;
    this.#run = run;
  }

  /** Takes in what is new. After a failure, this survey must not be used again. */
  async extend(inventory: Inventory): Promise<void> {
    const seen = this.#seen;
    const loose = [...inventory.loose].filter((id) => !seen.loose.has(id));
    const packs = inventory.packs.filter((pack) => !seen.packs.includes(pack));
    const before = new Set(this.nameless);
    await this.#look(loose, packs, inventory.idLength);
    // A new pack may repeat a blob whose name is in a commit that was read earlier.
    const isPartial = loose.length < inventory.loose.size || packs.length < inventory.packs.length;
    if (isPartial && packs.length > 0 && [...this.nameless].some((id) => !before.has(id) && !inventory.loose.has(id))) {
      await this.#look([...inventory.loose], inventory.packs, inventory.idLength);
    }
    this.#seen = inventory;
  }

  async #look(loose: readonly string[], packs: readonly string[], idLength: number): Promise<void> {
    const { base, prefix } = this.#placing();
    const suspects = new Map<string, { path: string; test: CredentialTest }>();
    const rulings = new LRUCache<string, boolean | CredentialTest>({
      max: 100_000,
      memoMethod: (path) => this.#workspace.concealsByName(path) || (this.#workspace.credentialTestFor(path) ?? false),
    });
    const onName = (id: string, name: string): void => {
      this.nameless.delete(id);
      if (!name.startsWith(prefix)) {
        if (!this.#inside.has(id) && !this.outside.has(id) && !NOTHING.test(id)) this.outside.add(copyOf(id));
        return;
      }
      if (prefix !== '' && !this.#inside.has(id)) this.#inside.add(copyOf(id));
      this.outside.delete(id);
      const path = base + name.slice(prefix.length);
      const ruling = rulings.memo(path);
      if (ruling === false || NOTHING.test(id)) return;
      if (ruling === true) this.hidden.set(copyOf(id), copyOf(path));
      else if (!this.#judged.has(`${id} ${path}`)) suspects.set(copyOf(id), { path: copyOf(path), test: ruling });
    };
    let isTooLarge = false;
    const onBlob = (id: string): void => {
      isTooLarge ||= this.nameless.size >= MAX_BLOBS;
      if (!isTooLarge && !NOTHING.test(id)) this.nameless.add(copyOf(id));
    };
    // What only another work tree's index names stays nameless, and so is withheld.
    const own = this.#outer && relative(this.#gitFolder, join(this.#outer.gitFolder, 'index'));
    const indexes = indexesOf(this.#gitFolder).filter((index) => index === (own ?? index));
    await this.#run({
      script: SURVEY,
      args: [...packs.map((pack) => `objects/pack/${pack}`), ...indexes],
      folder: this.#gitFolder,
      input: lines(loose),
      idLength,
      onStdout: recordReader(onBlob, onName),
    });
    if (isTooLarge) throw new Error(`it has over ${MAX_BLOBS} versions of files`);
    for (const [id, bytes] of await this.#print([...suspects.keys()], idLength)) {
      const suspect = suspects.get(id);
      if (suspect === undefined) continue;
      this.#judged.add(`${id} ${suspect.path}`);
      if (bytes.length <= MAX_JUDGED_BYTES && !suspect.test(textToJudge(bytes))) continue;
      this.hidden.set(id, suspect.path);
    }
  }

  async #print(ids: readonly string[], idLength: number): Promise<[id: string, content: Buffer][]> {
    if (ids.length === 0) return [];
    const chunks: Buffer[] = [];
    let size = 0;
    const onStdout = (bytes: Buffer): void => {
      size += bytes.length;
      if (size <= MAX_PRINTED_BYTES) chunks.push(Buffer.from(bytes));
    };
    await this.#run({ script: PRINT, args: [], folder: this.#gitFolder, input: lines(ids), idLength, onStdout });
    if (size > MAX_PRINTED_BYTES) throw new Error('it has too many versions of files that may hold credentials');
    const all = Buffer.concat(chunks);
    const printed: [string, Buffer][] = [];
    for (let at = 0; at < all.length; ) {
      const start = all.indexOf('\n', at) + 1 || all.length;
      // A partial clone lacks some blobs, and their lines have no size.
      const [id = '', , length] = all.toString('latin1', at, start - 1).split(' ');
      if (length !== undefined) printed.push([id, all.subarray(start, start + Number(length))]);
      at = length === undefined ? start : start + Number(length) + 1;
    }
    return printed;
  }

  /** A path of the repository is one of the workspace once `base` has taken the place of `prefix`. */
  #placing(): { base: string; prefix: string } {
    const { root } = this.#workspace;
    const usual = resolve(this.#gitFolder, posix.basename(this.#gitFolder) === '.git' ? '..' : root);
    const tree = this.#outer?.workTree ?? namedWorkTree(this.#gitFolder) ?? usual;
    if (tree !== root && isWithin(tree, root)) return { base: `${relative(root, tree)}/`, prefix: '' };
    return { base: '', prefix: this.#outer && tree !== root ? `${relative(tree, root)}/` : '' };
  }
}

export const lines = (ids: readonly string[]): string => ids.map((id) => `${id}\n`).join('');

/** A slice would keep the whole of its chunk in memory. */
const copyOf = (text: string): string => Buffer.from(text).toString();

/** Reads what `SURVEY` prints. A change is `:MODES IDS STATUS` and then its path, and an entry `MODE ID STAGE\tPATH`. */
function recordReader(
  onBlob: (id: string) => void,
  onName: (id: string, path: string) => void,
): (bytes: Buffer) => void {
  const decoder = new StringDecoder();
  let rest = '';
  let changed: string[] | undefined;
  return (bytes) => {
    const records = (rest + decoder.write(bytes)).split('\0');
    rest = records.pop() ?? '';
    for (const record of records) {
      if (changed !== undefined) {
        for (const id of changed) onName(id, record);
        changed = undefined;
      } else if (record.startsWith(':')) changed = record.split(' ').filter((field) => field.length >= 40);
      else if (record.includes('\t')) onName(record.split(' ', 2)[1] ?? '', record.slice(record.indexOf('\t') + 1));
      else onBlob(record);
    }
  };
}
