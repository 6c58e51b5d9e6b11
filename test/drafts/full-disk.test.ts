import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, expect, test } from 'vitest';
import { bash, CHANGE, launchWithDrafts, NEW_TREE, OLD_TREE, SCENE, type Step } from '../support/draft-faults.ts';
import { sessionOn, treeOf } from '../support/drafts.ts';
import { newSite } from '../support/storage.ts';
import { needsSandbox, refusal } from '../support/workspace.ts';

beforeEach(needsSandbox);

/** A server that has a disk of 1 MB at the workspace, or at the drafts of its data directory. */
async function withSmallDisk(under: 'workspace' | 'drafts', atStep?: (step: Step) => unknown) {
  const site = await newSite();
  const mountPoint = under === 'workspace' ? site.workspace : join(site.dataDir, 'drafts');
  mkdirSync(mountPoint, { recursive: true });
  const server = await launchWithDrafts(site, { mounts: ['--size', String(2 ** 20), '--tmpfs', mountPoint], atStep })
    .ready;
  const [{ name }] = (await server.auditor.get('/config')).body.replicas;
  // Only the server's own mount namespace has the disk.
  const [disk, root] = [mountPoint, site.workspace].map((path) => `/proc/${name.split(':').at(-1)}/root${path}`);
  const run = (folder: string, script: string) => bash(site.root, `cd -L ${folder}; ${script}`);
  run(root, SCENE);
  const fill = () => run(disk, '! cat /dev/zero > filler');
  return { server, root, fill, free: () => run(disk, 'rm filler'), ...sessionOn(server) };
}

test('an apply that does not fit in the workspace changes nothing, and works once there is room', async () => {
  const { server, root, fill, free, sh, propose, apply } = await withSmallDisk('workspace');
  await sh(`${CHANGE}; head -c 2000000 /dev/zero > large`);
  expect(await server.lead.approve((await propose()).id)).toMatchObject(
    refusal(/Nothing was applied: "large".*the disk is full/),
  );
  expect(treeOf(root)).toEqual(OLD_TREE);

  await sh('rm large');
  fill();
  expect(await server.lead.approve((await propose()).id)).toMatchObject(
    refusal(/Nothing was applied.*the disk is full/),
  );
  free();
  expect(treeOf(root)).toEqual(OLD_TREE);
  await apply();
  expect(treeOf(root)).toEqual(NEW_TREE);
});

test.for(['workspace', 'drafts'] as const)(
  'an apply that has begun to place files needs no more room for the %s',
  async (under) => {
    const atStep = ({ when, paths }: Step) => when === 'after' && paths[1]?.endsWith('.placing') && fill();
    const { root, fill, free, sh, apply, changes } = await withSmallDisk(under, atStep);
    await sh(CHANGE);
    await apply();
    free();
    expect([treeOf(root), await changes()]).toEqual([NEW_TREE, []]);
  },
);

test('a full data directory refuses writes and applies, and the draft keeps what it had', async () => {
  const { server, root, fill, free, call, sh, propose, apply } = await withSmallDisk('drafts');
  await sh(CHANGE);
  fill();
  const full = refusal('the disk is full');
  expect(await call('write_file', { path: 'changed', content: 'lost' })).toMatchObject(full);
  expect(await call('write_file', { path: 'more', content: 'lost' })).toMatchObject(full);
  expect(await sessionOn(server, 'other').call('write_file', { path: 'more', content: 'lost' })).toMatchObject(full);
  expect(await sh('cat changed')).toBe('new\n');
  expect(await server.lead.approve((await propose()).id)).toMatchObject(full);
  expect(treeOf(root)).toEqual(OLD_TREE);
  free();
  await sessionOn(server, 'other').sh('echo works > /tmp/again');
  await apply();
  expect(treeOf(root)).toEqual(NEW_TREE);
});

test('a draft that has filled the data directory can be discarded', async () => {
  const { root, call, ok, sh, apply } = await withSmallDisk('drafts');
  for (const args of [{}, { paths: ['large'] }]) {
    await sh(CHANGE);
    expect((await call('execute_shell', { command: 'cat /dev/zero > large' })).output).toContain('No space left');
    await ok('discard_draft', args);
  }
  await apply();
  expect(treeOf(root)).toEqual(NEW_TREE);
});
