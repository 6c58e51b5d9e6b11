import { beforeEach, expect, test } from 'vitest';
import {
  bash,
  CHANGE,
  emptyFolder,
  FUZZ_TIMEOUT,
  isLastStep,
  journalsOf,
  launchWithDrafts,
  NEW_TREE,
  OLD_TREE,
  SCENE,
  type Step,
} from '../support/draft-faults.ts';
import { sessionOn, treeOf } from '../support/drafts.ts';
import { startServer } from '../support/server.ts';
import { newSite, type Site } from '../support/storage.ts';
import { needsSandbox, refusal } from '../support/workspace.ts';

beforeEach(needsSandbox);

/** Each kill costs the start of a server, so only a longer run makes one at every step within a phase. */
const STRIDE = process.env.FUZZ_RUNS ? 1 : 3;

const restart = async (site: Site) => sessionOn(await startServer({ site, config: { drafts: { enabled: true } } }));

/** Leaves a site whose server was killed at this step of applying `CHANGE`. */
async function crashed(isFatal: (step: Step) => boolean) {
  const site = await newSite();
  bash(site.workspace, SCENE);
  const server = await launchWithDrafts(site, { atStep: (step) => isFatal(step) && 'kill' }).ready;
  const { sh, apply } = sessionOn(server);
  await sh(CHANGE);
  await expect(apply()).rejects.toThrow('fetch failed');
  await server.exited;
  return site;
}

test(
  'a kill in any phase of an apply leaves all or nothing, and a draft that can be applied',
  FUZZ_TIMEOUT,
  async () => {
    const site = await newSite();
    const phases: string[] = [];
    // Each server first recovers from the one before it, and is then killed later than that one was.
    for (let fatal = 1; ; fatal++) {
      let [left, steps] = [Number.POSITIVE_INFINITY, 0];
      const counts = ({ paths }: Step) => steps++ % STRIDE === 0 || paths[0].includes('/applying/');
      const atStep = (step: Step) => step.when === 'after' && counts(step) && --left === 0 && 'kill';
      const server = await launchWithDrafts(site, { atStep }).ready;
      const { sh, propose, changes } = sessionOn(server);
      const isApplied = /done|none/.test(phases.at(-1) ?? '');
      if (fatal > 1) {
        expect(treeOf(site.workspace), `kill ${fatal - 1}`).toEqual(isApplied ? NEW_TREE : OLD_TREE);
        expect(journalsOf(site)).toEqual([]);
      }
      if (isApplied) expect(await changes()).toEqual([]);
      if (isApplied || fatal === 1) {
        await sessionOn(server).ok('discard_draft');
        emptyFolder(site.workspace);
        bash(site.workspace, SCENE);
        await sh(CHANGE);
      }
      const { id } = await propose();
      [left, steps] = [fatal, 0];
      const outcome = await server.lead.approve(id).catch(() => undefined);
      if (outcome) {
        expect([outcome.status, treeOf(site.workspace)], outcome.output).toEqual(['succeeded', NEW_TREE]);
        break;
      }
      await server.exited;
      phases.push(journalsOf(site)[0]?.split('.')[1] ?? 'none');
    }
    expect([...new Set(phases)]).toEqual(['staging', 'placing', 'done', 'none']);
  },
);

test('a recovery that is killed again and again still ends with nothing applied', FUZZ_TIMEOUT, async () => {
  const site = await crashed(isLastStep);
  const made = new Set<string>();
  const isFatal = () => made.size % STRIDE === 0 || journalsOf(site).length === 0;
  // A recovery may repeat a step, so only one that leaves the workspace as it has never been counts.
  const atStep = ({ when }: Step) => {
    const state = JSON.stringify([treeOf(site.workspace), journalsOf(site)]);
    return when === 'after' && !made.has(state) && made.add(state) && isFatal() && 'kill';
  };
  while (journalsOf(site).length > 0)
    expect(await launchWithDrafts(site, { atStep }).ready.catch(() => 'killed')).toBe('killed');
  expect(made.size).toBeGreaterThan(10);
  expect(treeOf(site.workspace)).toEqual(OLD_TREE);
  await (await restart(site)).apply();
  expect(treeOf(site.workspace)).toEqual(NEW_TREE);
});

test('what a person does to a half-applied workspace is kept, and so are the old files and the draft', async () => {
  const site = await crashed(isLastStep);
  bash(site.workspace, 'echo person >> changed; echo person > gone; echo person > turns/own; chmod 750 locked');
  const { call, sh } = await restart(site);
  const tree = Object.entries(treeOf(site.workspace)).map(([path, entry]) => `${path.replace(/-\w{8}/, '')}: ${entry}`);
  expect(tree.sort()).toEqual(
    [
      'changed: file 644 new\nperson\n',
      'changed.before: file 644 old\n',
      'gone: file 644 person\n',
      'gone.before: folder 755',
      'gone.before/x: file 644 old\n',
      'locked: folder 750',
      'locked/x: file 644 old\n',
      'turns: folder 755',
      'turns/own: file 644 person\n',
      'turns.before: file 644 old\n',
    ].sort(),
  );
  expect(await call('apply_draft', { message: 'Again' })).toMatchObject(refusal('first did: changed'));
  expect(await sh('cat turns/link locked/x')).toBe('new\nnew\n');
});

test('an edit after an apply was recorded as done is kept, with all of that apply', async () => {
  const site = await crashed(({ when, paths }) => when === 'after' && paths[1]?.endsWith('.done'));
  bash(site.workspace, 'echo person >> changed');
  const { call } = await restart(site);
  expect(await call('apply_draft', { message: 'Again' })).toMatchObject(refusal('first did: changed.'));
  expect(treeOf(site.workspace)).toEqual({ ...NEW_TREE, changed: 'file 644 new\nperson\n' });
});
