import { chmodSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { quote } from '../../base/text/cut.ts';
import { Queue } from '../../base/timing/queue.ts';
import { messageOf } from '../../contract/errors.ts';
import { ToolError } from '../../sdk/tool-error.ts';
import type { Background } from '../process/background.ts';
import { DraftView } from '../process/draft-view.ts';
import { Namespaces } from '../process/namespaces.ts';
import type { RawPath } from '../process/scan.ts';
import type { Site } from '../sites.ts';
import { statOf } from '../workspace/paths.ts';
import { applyChanges, type PlannedChange } from './apply.ts';
import { type Change, compare, type Differences } from './changes.ts';
import { CommandLog } from './command-log.ts';
import type { DraftFolder } from './folder.ts';
import { followUser, hasUserMoved, refsIn } from './git-state.ts';
import { outdatedNameIn } from './held-names.ts';
import { JOURNALS } from './journal.ts';
import { Layer, type Layers, textOf } from './layers.ts';
import { Origins } from './origins.ts';
import { restore } from './restore.ts';
import type { DraftSettings } from './settings.ts';

interface Mounted {
  namespaces: Namespaces;
  site: Site;
  layers: Layers;
  /** Of the real workspace's scans, when the overlay last forgot its names. */
  version?: number | undefined;
}

/**
 * Whether the overlay must forget its names before a call. That slows the next command down, and finding out whether it is
 * needed takes a look at every real folder. A command sees to it by itself, with the look that its sandbox needs anyway.
 */
export type CatchUp = 'always' | 'if changed' | false;

/** A draft with more entries is measured now and then, and not after every call. */
const QUICKLY_MEASURED = 2000;
const MOST_LISTED = 500;
const NEVER = new AbortController().signal;
const COMMITTED =
  'Commits, branches and staging stay in this draft. apply_draft takes only the files, for the user to commit.';

/** One session's copy-on-write copy of a workspace. The kernel's overlay does the copying. */
export class Draft {
  readonly folder: DraftFolder;
  readonly settings: DraftSettings;
  readonly log: CommandLog;
  /** How many files it would change, and repositories it has committed to. Undefined if it has been used since they were counted. */
  count: number | undefined;
  /** The first of those files, as they were when they were last counted. */
  listed: readonly Change[] = [];
  size: Record<'bytes' | 'entries', number> = { bytes: 0, entries: 0 };
  readonly #real: Site;
  readonly #background: Background;
  readonly #origins: Origins;
  #mounted: Mounted | undefined;
  /** The calls that are using it now. */
  #visitors = 0;
  #nextStock = 0;
  /** The repositories that it had written in when it was last compared. */
  #repositories: readonly RawPath[] = [];
  /** Notes for the result of its next command. */
  readonly #news = new Set<string>();
  /** What changes the mount or the origins takes turns. */
  readonly #turns = new Queue();

  constructor(folder: DraftFolder, real: Site, background: Background, settings: DraftSettings) {
    this.folder = folder;
    this.settings = settings;
    this.log = new CommandLog(folder.part('commands.json'));
    this.count = statOf(folder.part('upper')) ? undefined : 0;
    this.#real = real;
    this.#background = background;
    this.#origins = new Origins(folder.part('origins.json'));
  }

  get room(): number {
    return Math.max(0, this.settings.size_mb * 2 ** 20 - this.size.bytes);
  }

  get layers(): Layers {
    return this.#open.layers;
  }

  /** Runs one of a call's functions in the draft. */
  async visit<Value>(catchesUp: CatchUp, work: (site: Site) => Promise<Value>): Promise<Value> {
    const { site } = await this.#turns.add(async () => {
      const mounted = await this.#mount();
      const look = async (): Promise<number | undefined> =>
        catchesUp === 'if changed' ? this.#real.processes.workspaceVersion() : undefined;
      if (catchesUp) await this.#catchUp(this.#visitors, look);
      this.#visitors++;
      return mounted;
    });
    try {
      return await work(site);
    } finally {
      await this.#turns.add(async () => {
        this.#visitors--;
        this.count = undefined;
        // The call has ended, whatever becomes of this. The next one surveys again before it starts.
        if (this.#mounted?.namespaces.isOpen) await this.#origins.survey(this.#mounted.layers).catch(() => {});
        if (this.size.entries < QUICKLY_MEASURED) this.size = await this.folder.measure(NEVER);
      });
    }
  }

  /** For a visitor. */
  differences(signal: AbortSignal): Promise<Differences> {
    return this.#turns.add(() => this.#compare(signal));
  }

  /** For a visitor. If this throws, nothing was applied. Gives notes for the model. */
  async apply(changes: readonly PlannedChange[], isAll: boolean, signal: AbortSignal): Promise<string[]> {
    await applyChanges(this.layers, changes, join(dirname(this.folder.path), JOURNALS), signal);
    const settle = async (): Promise<string[]> => {
      for (const { path, after, digests } of changes)
        this.#origins.settle(path, after ? { type: after.type, mode: after.mode, digest: digests.after } : null);
      this.#origins.save();
      if (isAll) this.log.clear();
      return isAll && this.#visitors === 1 ? this.#dropCommits() : [];
    };
    return this.#turns.add(settle).catch(() => []);
  }

  /** For a visitor. Drops the changes at these paths, or all that the draft holds. Gives how many commands that stopped. */
  discard(paths: readonly RawPath[] | undefined): Promise<number> {
    return this.#turns.add(async () => {
      if (this.#visitors > 1) throw new ToolError('Another call is running in the draft. Try again when it has ended.');
      const stopped = await this.#background.stopAll('It was stopped by discard_draft.');
      if (paths === undefined) {
        await this.#unmount();
        await this.folder.empty();
        this.#origins.forget(['']);
        this.log.clear();
        this.size = { bytes: 0, entries: 0 };
      }
      // Its names may be older than the real files that `restore` copies.
      for (const path of paths ?? []) {
        await this.#catchUp(0, async () => undefined);
        await restore(this.layers, path).finally(() => this.#open.namespaces.forgetNames());
        this.#origins.forget([path]);
      }
      this.#origins.save();
      return stopped;
    });
  }

  /** Measures it and counts its changes, if anything may have altered those. */
  async takeStock(): Promise<void> {
    const [began, isRunning] = [performance.now(), this.#background.running.length > 0];
    if (isRunning ? began < this.#nextStock : this.count !== undefined) return;
    this.size = await this.folder.measure(NEVER);
    if (this.room === 0) await this.#background.stopAll('It was stopped, because the draft is full (drafts.size_mb).');
    await this.#turns.add(async () => {
      await this.#mount();
      const { changes, barred, repositories } = await this.#compare(NEVER);
      const committed = repositories.filter((path) => refsIn(this.layers.upper, path).length > 0);
      const isBusy = this.#visitors > 0;
      const files = changes.filter(({ path }, at) => !changes[at + 1]?.path.startsWith(`${path}/`));
      this.listed = files.slice(0, MOST_LISTED);
      if (!isBusy) this.count = files.length + barred.length + committed.length;
    });
    // A dev server may run for an hour, and watching it must not take more than a twentieth of the server's time.
    this.#nextStock = began + 20 * (performance.now() - began);
  }

  /** Ends its process. The next call mounts it again. */
  rest(): Promise<void> {
    return this.#turns.add(async () => {
      if (this.#visitors === 0 && this.#background.running.length === 0) await this.#unmount();
    });
  }

  close(): Promise<void> {
    return this.#turns.add(() => this.#unmount());
  }

  get #open(): Mounted {
    if (this.#mounted?.namespaces.isOpen) return this.#mounted;
    throw new ToolError("The draft's mount has ended, and its files are kept. Try again.");
  }

  /** What the draft had committed is in the real workspace now, for the user to commit. */
  async #dropCommits(): Promise<string[]> {
    const { layers, namespaces } = this.#open;
    const { repositories } = await this.#compare(NEVER);
    const notes = repositories.flatMap((path) => followUser(layers, path, true) ?? []);
    await namespaces.forgetNames();
    return [...new Set(notes)];
  }

  async #compare(signal: AbortSignal): Promise<Differences> {
    const { layers, site } = this.#open;
    await this.#origins.survey(layers);
    const guards = { real: this.#real.workspace, view: site.workspace };
    const differences = await compare({ layers, origins: this.#origins, guards }, signal);
    this.#repositories = differences.repositories;
    return differences;
  }

  async #mount(): Promise<Mounted> {
    if (this.#mounted?.namespaces.isOpen) {
      // A command that took the rights to the top folder away would leave no way to give them back.
      const { root } = this.#mounted.layers.view;
      const mode = statOf(root)?.mode ?? 0o700;
      if ((mode & 0o700) !== 0o700) chmodSync(root, mode | 0o700);
      return this.#mounted;
    }
    // Its commands would keep the old mount alive, and two mounts must not share the draft's files.
    await this.#background.stopAll("It was stopped, because the draft's mount had ended.");
    const [{ folder }, { workspace, processes }] = [this, this.#real];
    const [upper, tmp, objects] = [folder.part('upper'), folder.part('tmp'), folder.part('objects')];
    const isNew = statOf(upper) === undefined;
    const programs = processes.namespacePrograms();
    const namespaces = await (async (): Promise<Namespaces> => {
      folder.prepare();
      if (isNew) this.#origins.since = await folder.tick();
      if (isNew) this.#origins.save(true);
      return Namespaces.open(programs, {
        lower: workspace.root,
        upper,
        work: folder.part('work'),
        at: folder.mountPoint,
      });
    })().catch((error: unknown) => {
      const why = messageOf(error).replaceAll(folder.path, 'the draft');
      throw new ToolError(`Nothing ran: the draft could not be opened (${why}). Tell the user.`);
    });
    // The overlay makes this folder with no rights at all, which would stop a backup or a removal of the data directory.
    chmodSync(folder.part('work/work'), 0o700);
    const showing = [programs.bwrap, '--dev-bind', '/', '/', '--bind', folder.mountPoint, workspace.root];
    const entering = [...namespaces.entering(false), ...showing, '--chdir', workspace.root, '--die-with-parent', '--'];
    const guard = workspace.forDraft(namespaces.root + folder.mountPoint, entering);
    const draft = new DraftView(
      guard,
      { upper, tmp, objects },
      {
        catchUp: (scan) => this.#catchUpAround(scan),
        room: () => this.room,
        noteCommand: (label, mayHideFailure) => this.#noteCommand(label, mayHideFailure),
      },
    );
    const layers = { real: new Layer(workspace.root), upper: new Layer(upper), view: new Layer(guard.root) };
    const site = { workspace: guard, processes, surroundings: { namespaces, draft } };
    return (this.#mounted = { namespaces, layers, site });
  }

  async #unmount(): Promise<void> {
    const mounted = this.#mounted;
    this.#mounted = undefined;
    await mounted?.namespaces.close();
  }

  #catchUpAround<Found>(scan: () => Promise<[Found, number]>): Promise<Found> {
    return this.#turns.add(async () => {
      let scanning: ReturnType<typeof scan> | undefined;
      await this.#catchUp(this.#visitors - 1, async () => (await (scanning = scan()))[1]);
      return (await (scanning ?? scan()))[0];
    });
  }

  /**
   * Makes the draft show the real workspace as it is now, wherever it has no change of its own. `others` is how many other
   * calls are under way. `look` gives the version of the real workspace's folders, if it knows that.
   */
  async #catchUp(others: number, look: () => Promise<number | undefined>): Promise<void> {
    const [mounted, origins, { running }] = [this.#open, this.#origins, this.#background];
    await origins.survey(mounted.layers);
    const [moment, version] = [await this.folder.tick(), await look()];
    const hasDropped = others + running.length === 0 && (await origins.dropSpent(mounted.layers));
    const left =
      others > 0
        ? []
        : [...new Set(['.git', ...this.#repositories])].filter((path) => hasUserMoved(mounted.layers, path));
    for (const note of left.flatMap((path) => followUser(mounted.layers, path, false) ?? [])) this.#news.add(note);
    if (hasDropped || left.length > 0 || version === undefined || version !== mounted.version) {
      await mounted.namespaces.forgetNames();
      if (await this.#stopOutdated(mounted.layers)) await mounted.namespaces.forgetNames();
    }
    // The overlay cannot forget a name that another call is using, so that is tried again.
    mounted.version = others === 0 ? (version ?? mounted.version) : undefined;
    if (others + this.#background.running.length === 0) mounted.site.surroundings?.draft?.forgetCovers();
    // Another call may yet write back a file that it has read before now.
    if (others === 0) origins.since = moment;
  }

  /** Stops the background commands that keep the draft from showing a real change. Gives whether there were any. */
  async #stopOutdated(layers: Layers): Promise<boolean> {
    const stopping = this.#background.running.flatMap((command) => {
      const name = command.group && outdatedNameIn(command.group(), layers);
      if (name === undefined) return [];
      return command.stop(
        `It was stopped, because it was using ${quote(textOf(name))}, which the user has replaced. Start it again.`,
      );
    });
    return (await Promise.all(stopping)).length > 0;
  }

  #noteCommand(label: string, mayHideFailure: boolean): (code: number | undefined, wasStopped: boolean) => string {
    const head = (): number | undefined => statOf(this.folder.part('upper/.git/logs/HEAD'))?.ctimeMs;
    const [end, before] = [this.log.begin(label, mayHideFailure), head()];
    return (code, wasStopped) => {
      end(code, wasStopped);
      this.count = undefined;
      if (head() !== before || (code === 0 && /\bgit\b.* commit\b/.test(label))) this.#news.add(COMMITTED);
      const notes = [...this.#news].map((note) => `\n[${note}]`).join('');
      this.#news.clear();
      return notes;
    };
  }
}
