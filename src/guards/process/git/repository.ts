import { createHash } from 'node:crypto';
import { existsSync, readdirSync, rmSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { messageOf } from '../../../contract/errors.ts';
import { counted } from '../../../base/text/counted.ts';
import { quote } from '../../../base/text/cut.ts';
import type { WorkspaceGuard } from '../../workspace/guard.ts';
import { statOf } from '../../workspace/paths.ts';
import type { ObjectView } from '../scan.ts';
import type { Checkout } from './checkouts.ts';
import { writeHiddenNotes, writeOutsideNotes } from './placeholders.ts';
import { COPY, type RunGitJob } from './scripts.ts';
import { heldByPack, type Inventory, stampOf, takeInventory } from './store.ts';
import { lines, Survey } from './survey.ts';

/** What a command may see of one repository's objects. */
export interface Screening {
  /** Why it may not see them all, as a clause. Undefined if it may. */
  why: string | undefined;
  /** What it sees instead. With a reason and no view, it sees none. */
  view?: ObjectView;
  /** Whether it is known to hold a version of a hidden file. */
  holdsHiddenFile?: boolean;
}

export interface RepositoryParts {
  workspace: WorkspaceGuard;
  run: RunGitJob;
  /** Makes a new folder that no tool can reach. */
  newFolder: () => string;
}

/** Writes one pack of a view into a folder. `key` says all that goes into it. */
interface PackJob {
  key: string;
  write: (output: string) => Promise<void>;
}

const [MAX_COPIED_BYTES, MAX_PACKS] = [2 ** 30, 200];
const RETRY_MS = 60_000;

/** One repository, and the view of it in which the objects that tools may not read are left out. */
export class GuardedRepository {
  readonly #gitFolder: string;
  readonly #outer: Checkout | undefined;
  readonly #objects: string;
  readonly #parts: RepositoryParts;
  #survey: Survey | undefined;
  #last: { stamp: string | undefined; until: number; screening: Screening } | undefined;
  /** The folders of the packs that were written for the view, by what went into each. */
  #copies = new Map<string, string>();
  #placeholders: string | undefined;

  /** `outer` is the workspace's checkout of a repository that is outside it. */
  constructor(gitFolder: string, outer: Checkout | undefined, parts: RepositoryParts) {
    this.#outer = outer;
    this.#gitFolder = gitFolder;
    this.#objects = join(gitFolder, 'objects');
    this.#parts = parts;
  }

  /** The last answer, if nothing has changed since. This starts no process. */
  current(): Screening | undefined {
    const last = this.#last;
    if (last?.stamp === undefined || Date.now() > last.until) return undefined;
    try {
      const isIntact = last.screening.view === undefined || existsSync(last.screening.view.folder);
      return isIntact && stampOf(this.#gitFolder) === last.stamp ? last.screening : undefined;
    } catch {
      return undefined;
    }
  }

  /** Only one refresh may run at a time. It never fails: everything that cannot be checked is withheld. */
  async refresh(): Promise<Screening> {
    const known = this.current();
    if (known !== undefined) return known;
    let stamp: string | undefined;
    try {
      stamp = stampOf(this.#gitFolder);
      this.#last = { stamp, until: Infinity, screening: await this.#screen() };
    } catch (error) {
      const why = `${this.name} could not be checked for secrets (${messageOf(error)})`;
      this.#last = { stamp, until: Date.now() + RETRY_MS, screening: { why } };
    }
    return this.#last.screening;
  }

  get name(): string {
    return `the repository ${quote(relative(this.#parts.workspace.root, this.#gitFolder) || '.')}`;
  }

  /** Removes what was written for the view. */
  discard(): void {
    for (const folder of [...this.#copies.values(), this.#placeholders]) {
      if (folder !== undefined) rmSync(folder, { recursive: true, force: true });
    }
    this.#copies.clear();
    this.#placeholders = undefined;
  }

  async #screen(): Promise<Screening> {
    const inventory = takeInventory(this.#objects);
    const survey = this.#survey ?? new Survey(this.#gitFolder, this.#outer, this.#parts.workspace, this.#parts.run);
    this.#survey = undefined;
    if (inventory.loose.size + inventory.packs.length > 0) await survey.extend(inventory);
    this.#survey = survey;

    const suspects = [...survey.hidden.keys(), ...survey.nameless, ...survey.outside];
    const inPacks = new Map(inventory.packs.map((pack) => [pack, heldByPack(this.#objects, pack, suspects)]));
    const withheld = new Set([...suspects.filter((id) => inventory.loose.has(id)), ...[...inPacks.values()].flat()]);
    const hidden = [...survey.hidden].filter(([id]) => withheld.has(id));
    if (!this.#outer && withheld.size === 0 && !inventory.hasStrays && !statOf(join(this.#gitFolder, 'lost-found'))) {
      return { why: undefined };
    }
    const what = hidden[0]
      ? `a version of ${quote(hidden[0][1])}, which tools may not read`
      : `${withheld.size > 0 ? counted(withheld.size, 'file') : 'leftovers'} that no commit names, which could be secret`;
    const outside = [...survey.outside].filter((id) => withheld.has(id));
    const packs = await this.#packsWithout(withheld, outside, inventory, inPacks);
    const view = { folder: (this.#placeholders ??= this.#parts.newFolder()), packs };
    writeHiddenNotes(
      view.folder,
      hidden.map(([id]) => id),
    );
    const facts = [this.#outer && 'is outside the workspace', (!this.#outer || hidden[0]) && `holds ${what}`];
    return { why: `${this.name} ${facts.filter(Boolean).join(' and ')}`, view, holdsHiddenFile: hidden.length > 0 };
  }

  /**
   * The files of packs that together hold every other object, and a note for each of `outside`. A pack with nothing to
   * withhold is used as it is.
   */
  async #packsWithout(
    withheld: ReadonlySet<string>,
    outside: readonly string[],
    { loose, idLength }: Inventory,
    inPacks: ReadonlyMap<string, string[]>,
  ): Promise<string[]> {
    const pathOf = (pack: string, ending: string): string => join(this.#objects, 'pack', pack + ending);
    const mixed = [...inPacks].filter(([, ids]) => ids.length > 0);
    const kept = [...loose].filter((id) => !withheld.has(id));
    const bytes = [
      ...mixed.map(([pack]) => pathOf(pack, '.pack')),
      ...kept.map((id) => join(this.#objects, id.slice(0, 2), id.slice(2))),
    ].reduce((sum, path) => sum + (statOf(path)?.size ?? 0), 0);
    if (bytes > MAX_COPIED_BYTES || inPacks.size > MAX_PACKS) {
      throw new Error(`leaving some out would take a copy of over 1 GiB, or over ${MAX_PACKS} packs`);
    }
    const copying = (args: string[], ids: readonly string[]): PackJob => ({
      key: `${args.join()} ${lines(ids)}`,
      write: (output) =>
        this.#parts.run({ script: COPY, args, input: lines(ids), folder: this.#objects, idLength, output }),
    });
    const noting: PackJob = {
      key: `notes ${lines(outside)}`,
      write: async (output) => writeOutsideNotes(output, outside, idLength / 2),
    };
    const jobs = [
      ...mixed.map(([pack, ids]) => copying([pack], ids)),
      ...(kept.length > 0 ? [copying([], kept)] : []),
      ...(outside.length > 0 ? [noting] : []),
    ];
    const used = new Set<string>();
    for (const job of jobs) {
      const key = createHash('sha256').update(job.key).digest('hex');
      used.add(key);
      if (existsSync(this.#copies.get(key) ?? '')) continue;
      const output = this.#parts.newFolder();
      await job.write(output).catch((error: unknown) => {
        rmSync(output, { recursive: true, force: true });
        throw error;
      });
      this.#copies.set(key, output);
    }
    for (const [key, folder] of this.#copies) {
      if (used.has(key)) continue;
      this.#copies.delete(key);
      // A mount keeps its file, so the wait is only for a sandbox that is being set up at this moment.
      setTimeout(() => void rm(folder, { recursive: true }).catch(() => {}), 5000).unref();
    }
    const whole = [...inPacks].filter(([, ids]) => ids.length === 0);
    return [
      ...whole.flatMap(([pack]) => [pathOf(pack, '.pack'), pathOf(pack, '.idx')]),
      ...[...this.#copies.values()].flatMap((folder) =>
        readdirSync(join(folder, 'pack')).map((name) => join(folder, 'pack', name)),
      ),
    ];
  }
}
