import { createHash, randomBytes } from 'node:crypto';
import { lchownSync, linkSync, mkdirSync, readdirSync, renameSync, symlinkSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { Queues } from '../../base/timing/queue.ts';
import { codeOf, messageOf } from '../../contract/errors.ts';
import { isToolError, ToolError } from '../../sdk/tool-error.ts';
import type { RawPath } from '../process/scan.ts';
import { explainFileError } from '../workspace/errors.ts';
import { statOf } from '../workspace/paths.ts';
import type { Change } from './changes.ts';
import { Journal } from './journal.ts';
import { type Layers, parentOf, STAGING, textOf } from './layers.ts';
import { Staging, type Step } from './staging.ts';

/** A change, with the digests of the two versions that were shown. */
export interface PlannedChange extends Change {
  digests: Record<'before' | 'after', string>;
}

/** Nothing was applied, because this path is no longer as it was planned. */
export class Overtaken extends Error {
  readonly path: RawPath;
  readonly side: 'real' | 'draft';

  constructor(path: RawPath, side: 'real' | 'draft') {
    super('A file changed while the draft was being applied.');
    this.path = path;
    this.side = side;
  }
}

const COPIES_AT_ONCE = 8;

/** The applies to one workspace take turns, so that none undoes a file on which another has built. */
const turns = new Queues<string>();

/**
 * Makes all the changes in the real workspace, or none. The new files are written first, in a folder at its top. Each old one
 * is then moved there and checked, and never written over, so an edit that comes at any moment stops the apply and is kept.
 */
export function applyChanges(
  layers: Layers,
  changes: readonly PlannedChange[],
  journals: string,
  signal: AbortSignal,
): Promise<void> {
  return turns.add(layers.real.root, () => apply(layers, changes, journals, signal));
}

async function apply(
  layers: Layers,
  changes: readonly PlannedChange[],
  journals: string,
  signal: AbortSignal,
): Promise<void> {
  const steps = stepsOf(layers, changes);
  const record = { root: layers.real.root, name: `${STAGING}${randomBytes(6).toString('hex')}`, steps };
  const staging = new Staging(record);
  let [journal, path]: [Journal | undefined, RawPath] = [undefined, ''];
  try {
    journal = await Journal.begin(journals, staging);
    staging.make();
    for (let from = 0; from < changes.length; from += COPIES_AT_ONCE) {
      signal.throwIfAborted();
      const copies = changes.slice(from, from + COPIES_AT_ONCE).map((change, at) =>
        stage(layers, change, staging.fresh(from + at)).catch((error: unknown) => {
          path = change.path;
          throw /^(?:ENOENT|ELOOP|EINVAL|EISDIR)$/.test(codeOf(error) ?? '') ? new Overtaken(path, 'draft') : error;
        }),
      );
      await Promise.allSettled(copies);
      await Promise.all(copies);
    }
    await staging.flush([]);
    await journal.advance('placing');
    signal.throwIfAborted();
    const isAsPlanned = place(layers, changes, staging, (next) => (path = next));
    await staging.flush(steps.map((step) => parentOf(step.path)));
    // A program that had a file open may have written to it since it was moved.
    isAsPlanned();
    await journal.advance('done');
  } catch (error) {
    const kept = await journal?.settle().catch((fault: unknown) => {
      throw new ToolError(
        `Applying failed (${messageOf(error)}), and could not be undone (${messageOf(fault)}). The files that it ` +
          `replaced are in ${record.name}, and the server will try again. Tell the user.`,
        { outcome: 'unknown' },
      );
    });
    if (kept?.length)
      throw new ToolError(`Nothing was applied. ${kept.join(' ')} Tell the user.`, { outcome: 'stale' });
    const explained = explainFileError(error, textOf(path) || '.');
    throw isToolError(explained) ? new ToolError(`Nothing was applied: ${explained.message}`) : error;
  }
  // What is left is only to tidy up, which the next look at the journals does too.
  await journal.settle().catch(() => {});
}

/** One step for each change, in order, and then one for each other folder that must be made writable meanwhile. */
function stepsOf({ real }: Layers, changes: readonly PlannedChange[]): Step[] {
  const steps = changes.map(
    ({ path, before, after, digests }): Step => ({
      path,
      oldMode: before?.type === 'folder' ? before.mode : undefined,
      newMode: after?.type === 'folder' ? after.mode : undefined,
      digest: digests.after,
      fileMode: after?.type === 'folder' ? undefined : after?.mode,
    }),
  );
  const changed = new Set(steps.map(({ path }) => path));
  for (const path of new Set(steps.map((step) => parentOf(step.path)))) {
    const entry = path === '' || changed.has(path) ? undefined : real.entry(path);
    if (entry?.type === 'folder' && (entry.mode & 0o700) !== 0o700)
      steps.push({ path, oldMode: entry.mode, newMode: entry.mode, digest: '' });
  }
  return steps;
}

/** Writes the new version at `to`, and makes sure that it is the one that was shown. */
async function stage({ real, upper }: Layers, change: PlannedChange, to: Buffer): Promise<void> {
  const { path, before, after, digests } = change;
  if (after === undefined) return;
  if (after.type === 'folder') return before?.type === 'folder' ? undefined : mkdirSync(to, 0o700);
  const sum = createHash('sha256');
  if (after.type === 'link') {
    const target = upper.target(path);
    sum.update(target);
    symlinkSync(target, to);
  } else {
    const file = await open(to, 'wx', 0o600);
    try {
      for await (const bytes of upper.read(path)) {
        sum.update(bytes);
        await file.appendFile(bytes);
      }
      await file.chmod(after.mode);
      await file.sync();
    } finally {
      await file.close();
    }
  }
  if (sum.digest('hex') !== digests.after) throw new Overtaken(path, 'draft');
  const old = before && statOf(real.locate(path));
  try {
    if (old) lchownSync(to, old.uid, old.gid);
  } catch {
    // Only root can keep another user's file theirs.
  }
}

/** Swaps the files, with no pause. Gives a check of the old ones, which throws as this does. */
function place(
  { real }: Layers,
  changes: readonly PlannedChange[],
  staging: Staging,
  onPath: (path: RawPath) => void,
): () => void {
  const moved: (() => void)[] = [];
  const at = (path: RawPath, work: (target: Buffer) => void): void => {
    onPath(path);
    try {
      staging.inWorkspace(path, work);
    } catch (error) {
      const isRace = /^(?:ENOENT|EEXIST|ENOTDIR|ENOTEMPTY|EISDIR|ELOOP)$/.test(codeOf(error) ?? '');
      throw isRace ? new Overtaken(path, 'real') : error;
    }
  };
  const moveAside = ({ path, before, digests }: PlannedChange, index: number): void => {
    const aside = staging.old(index);
    at(path, (target) => renameSync(target, aside));
    const check = (): void => {
      const stats = statOf(aside);
      const isSame =
        before?.type === 'folder'
          ? stats?.isDirectory() && readdirSync(aside).length === 0
          : stats && (stats.mode & 0o7777) === before?.mode && staging.holds(aside, digests.before);
      if (!isSame) throw new Overtaken(path, 'real');
    };
    check();
    moved.push(check);
  };
  const isSwap = ({ before, after }: Change): boolean => (before?.type === 'folder') === (after?.type === 'folder');

  for (const { path, before } of changes)
    if (before && before.type !== 'folder' && real.entry(path)?.stamp !== before.stamp)
      throw new Overtaken(path, 'real');
  staging.openFolders();
  for (const [index, change] of [...changes.entries()].reverse())
    if (change.before && !(change.after && isSwap(change))) moveAside(change, index);
  for (const [index, change] of changes.entries()) {
    const { path, before, after } = change;
    if (after === undefined || (after.type === 'folder' && isSwap(change))) continue;
    if (before && isSwap(change)) moveAside(change, index);
    // A link fails where something has just appeared, while a rename would replace it.
    at(path, (target) => (after.type === 'folder' ? renameSync : linkSync)(staging.fresh(index), target));
  }
  staging.setModes('newMode');
  return () => moved.forEach((check) => check());
}
