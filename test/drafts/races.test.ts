import { closeSync, openSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { beforeEach, expect, test } from 'vitest';
import {
  bash,
  CHANGE,
  emptyFolder,
  FUZZ_TIMEOUT,
  fuzzing,
  isLastStep,
  journalsOf,
  launchWithDrafts,
  NEW_TREE,
  OLD_TREE,
  SCENE,
  type Step,
} from '../support/draft-faults.ts';
import { sessionOn, treeOf } from '../support/drafts.ts';
import { newSite } from '../support/storage.ts';
import { needsSandbox } from '../support/workspace.ts';

beforeEach(needsSandbox);

/** What a person may do in the workspace. Each leaves `$mark` in a file, or else a mode that nothing else has. */
const EDITS = {
  'appends to a file': 'echo $mark >> changed',
  'saves a file by a rename': 'cp -p changed ../saved; echo $mark >> ../saved; mv ../saved changed',
  'appends to a file in a read-only folder': 'echo $mark >> locked/x',
  'appends to a file that is being deleted': 'echo $mark >> gone/x',
  'makes a file in a folder that is being deleted': 'mkdir -p gone && echo $mark >> gone/own',
  'writes to what is a file or a folder by then':
    'if [ -d turns ]; then echo $mark >> turns/own; else echo $mark >> turns; fi',
  'changes the mode of a file': 'chmod 640 changed',
  'changes the mode of a folder': 'chmod 751 locked',
  'swaps a folder for a link to the outside':
    'mkdir moved && mv -T gone moved/gone && ln -s ../outside gone && echo $mark > moved/own',
  'swaps a read-only folder for such a link': 'mv -T locked unlocked && ln -s ../outside locked && echo $mark > own',
};
type Edit = keyof typeof EDITS;

/** A server that runs `acts.atStep` while it stands still at each step of an apply. */
async function stepping() {
  const site = await newSite();
  const acts = { atStep: (_step: Step): unknown => undefined };
  const server = await launchWithDrafts(site, { atStep: (step) => acts.atStep(step) }).ready;
  return { site, root: site.workspace, server, acts, ...sessionOn(server) };
}

test(
  "a person's edits at any steps of an apply, or of its undoing, are kept, and so is the draft",
  FUZZ_TIMEOUT,
  async () => {
    const { site, root, server, acts, ok, sh, propose } = await stepping();
    bash(site.root, 'mkdir outside; echo old > outside/x');
    const outside = treeOf(join(site.root, 'outside'), { times: true });
    const outcomes = new Set<string>();

    async function race(edits: [Edit, number][]) {
      await ok('discard_draft');
      emptyFolder(root);
      bash(root, SCENE);
      await sh(CHANGE);
      const { id } = await propose();
      const [made, waiting] = [[] as string[], edits.map(([edit, steps]) => ({ edit, steps }))];
      acts.atStep = ({ when, call }) => {
        // No system call sets a mode only if it is unchanged, so that one instant cannot be guarded.
        if (call === 'chmodSync' && waiting[0]?.edit === 'changes the mode of a folder') return;
        if (when === 'after' || waiting.length === 0 || waiting[0].steps-- > 0) return;
        const [script, mark] = [EDITS[waiting.shift().edit], `person-${waiting.length}`];
        // The person does not write through a link of their own.
        const guard = '[ ! -L gone ] && [ ! -L locked ] || exit 0';
        const isMade = bash(root, `set +e; mark=${mark}; ${guard}; if { ${script}; }; then echo made; fi`) !== '';
        if (isMade) made.push(/chmod (\d+)/.exec(script)?.[1] ?? mark);
      };
      const { status, error_code: code, output } = await server.lead.approve(id);
      const tree = treeOf(root);
      const all = JSON.stringify(tree, null, 1);
      outcomes.add(status);
      for (const mark of made) expect(Object.values(tree).join(), all).toContain(mark);
      expect(treeOf(join(site.root, 'outside'), { times: true })).toEqual(outside);
      expect([journalsOf(site), all.includes('toolbooth-apply')], output).toEqual([[], false]);
      const untouched = Object.values(tree).filter((entry) => /^file 644 \w+\n$/.test(entry));
      if (status === 'succeeded') {
        expect(untouched, all).not.toContain('file 644 old\n');
        expect(Object.keys(tree), all).toContain('turns/link');
        return;
      }
      expect(code, output).toBe('stale_approval');
      expect(all.match(/ old\\n/g), all).toHaveLength(4);
      expect(Object.keys(tree), all).not.toContain('turns/link');
      // A folder that the person has moved takes the file that was placed in it along.
      if (!tree.unlocked) expect(untouched, all).not.toContain('file 644 new\n');
      expect(await sh('cat turns/link locked/x')).toBe('new\nnew\n');
    }

    const edit = fc.constantFrom(...(Object.keys(EDITS) as Edit[]));
    const edits = fc.tuple(fc.tuple(edit, fc.nat(17)), fc.tuple(edit, fc.nat(12)));
    // A longer run with the usual seed also tries each edit at every step.
    if (process.env.FUZZ_RUNS && !process.env.FUZZ_SEED)
      for (const each of Object.keys(EDITS) as Edit[])
        for (let steps = 0; steps < 18; steps++) await race([[each, steps]]);
    await fc.assert(fc.asyncProperty(fc.noBias(edits), race), fuzzing(20));
    expect([...outcomes].sort()).toEqual(['failed', 'succeeded']);
  },
);

test('a file that is saved just as undoing takes the new version back is kept', async () => {
  const { root, server, acts, sh, propose } = await stepping();
  bash(root, 'echo old > a; echo old > b');
  await sh('echo new > a; echo new > b');
  let isUndoing = false;
  acts.atStep = ({ when, call, paths }) => {
    if (when === 'after') return;
    if (call === 'linkSync' && paths[1].endsWith('/b') && !isUndoing) {
      bash(root, 'echo person > b');
      isUndoing = true;
    } else if (isUndoing && paths[0].endsWith('/a')) bash(root, 'echo person > saved; mv saved a');
  };
  expect((await server.lead.approve((await propose()).id)).output).toContain('Someone changed "a" meanwhile');
  expect(bash(root, 'cat a b a.before-* b.before-*; ls -A | wc -l')).toBe('person\nperson\nold\nold\n4\n');
});

test('a write through a file that was opened before the apply stops it, and the draft can be applied later', async () => {
  const { root, server, acts, ok, sh, propose, apply } = await stepping();
  bash(root, SCENE);
  await sh(CHANGE);
  const file = openSync(join(root, 'changed'), 'a');
  acts.atStep = ({ when, paths }) => when === 'after' && paths[1]?.endsWith('/link') && writeSync(file, 'person\n');
  expect(await server.lead.approve((await propose()).id)).toMatchObject({ error_code: 'stale_approval' });
  closeSync(file);
  expect(treeOf(root)).toEqual({ ...OLD_TREE, changed: 'file 644 old\nperson\n' });
  acts.atStep = () => undefined;
  await ok('discard_draft', { paths: ['changed'] });
  await apply();
  expect(treeOf(root)).toEqual({ ...NEW_TREE, changed: 'file 644 old\nperson\n' });
});

test('a draft keeps a change that only a half-done apply of another draft has in common with it', async () => {
  const { root, site, server, acts, sh, propose } = await stepping();
  bash(root, SCENE);
  await sh(CHANGE);
  // This server has a database and drafts of its own, and shares only the workspace.
  const other = sessionOn(await launchWithDrafts({ ...(await newSite()), workspace: root }).ready);
  await other.sh(CHANGE);
  expect(await other.changes()).toContain('deleted gone/x');
  acts.atStep = async (step) => isLastStep(step) && (await other.changes().then(other.changes), 'kill');
  await expect(server.lead.approve((await propose()).id)).rejects.toThrow('fetch failed');
  await server.exited;
  await launchWithDrafts(site).ready;
  expect(treeOf(root)).toEqual(OLD_TREE);
  await other.apply();
  expect(treeOf(root)).toEqual(NEW_TREE);
});

test('a link in place of the staging folder leads nothing outside', async () => {
  const { root, site, server, acts, sh, propose } = await stepping();
  bash(site.root, 'mkdir outside; echo old > outside/x; echo old > ws/a');
  const outside = treeOf(join(site.root, 'outside'));
  await sh('echo new > a');
  acts.atStep = ({ when, paths }) =>
    when === 'after' &&
    paths[1]?.endsWith('.placing') &&
    bash(root, 'name=$(echo .toolbooth-*); mv $name moved; ln -s ../outside $name');
  await server.lead.approve((await propose()).id);
  expect(treeOf(join(site.root, 'outside'))).toEqual(outside);
  expect(treeOf(root).a).toBe('file 644 new\n');
});
