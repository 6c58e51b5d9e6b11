import { mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, describe, expect, test } from 'vitest';
import { bash, CHANGE, isLastStep, launchWithDrafts, NEW_TREE, OLD_TREE, SCENE } from '../support/draft-faults.ts';
import { sessionOn, treeOf } from '../support/drafts.ts';
import { needsPostgres, newSite, type Site } from '../support/storage.ts';
import { contents, needsSandbox, refusal } from '../support/workspace.ts';

beforeEach(needsSandbox);
beforeEach(needsPostgres);

const QUICK = { calls: { lease_seconds: 2, queue_seconds: 1 } };
const withOwnData = (site: Site) => ({ ...site, dataDir: join(site.root, 'other-data') });

async function scene() {
  const site = await newSite();
  bash(site.workspace, SCENE);
  return site;
}

async function replica(site: Site, options: Parameters<typeof launchWithDrafts>[1] = {}) {
  const server = await launchWithDrafts(site, options).ready;
  return { ...server, ...sessionOn(server) };
}

const statusAt = async ({ auditor }) => (await auditor.get('/drafts')).body.drafts.map(({ status }) => status);

test.for(['the same data directory', 'another data directory', 'another disk for the workspace'])(
  'calls, previews and approvals that reach a replica with %s find the draft',
  async (layout) => {
    const site = await scene();
    const disk = join(site.root, 'disk');
    mkdirSync(disk);
    const config = { limits: { preview_characters: 500 } };
    const holder = await replica(site, { config });
    const mounts = layout.includes('disk') ? ['--bind', disk, site.workspace] : undefined;
    const other = await replica(layout.includes('same') ? site : withOwnData(site), { config, mounts });
    await (mounts ? other : holder).sh(`${CHANGE}; mkfifo /tmp/go`);
    expect((await other.ok('read_file', { path: 'changed' })).data).toBe('new\n');

    const { data } = await other.ok('execute_shell', { command: 'cat /tmp/go; sleep 600', background: true });
    await holder.sh('echo heard > /tmp/go');
    expect((await other.ok('read_process', { process_id: data.process_id, wait: 30 })).data.stdout).toBe('heard\n');
    expect((await other.ok('stop_process', { process_id: data.process_id })).data.status).toBe('stopped');

    await other.sh('seq 1000 > long');
    const { id, preview, arguments: args } = await other.propose();
    const whole = (await other.lead.get(`/approvals/${id}/preview`)).body;
    expect([preview.truncated, whole.text]).toEqual([true, expect.stringContaining('+1000\n')]);
    expect(treeOf(site.workspace)).toEqual(OLD_TREE);
    expect(await other.lead.approve(id, { arguments: { ...args, except: ['long'] } })).toMatchObject({
      status: 'succeeded',
    });
    expect([treeOf(site.workspace), await holder.changes(), readdirSync(disk)]).toEqual([NEW_TREE, ['new long'], []]);

    const stale = await holder.propose();
    await other.sh('echo more >> long');
    expect(await other.lead.approve(stale.id)).toMatchObject({ error_code: 'stale_approval' });
    expect(await statusAt(other)).toEqual(['open']);
  },
);

test('of two drafts on one file that two replicas apply at once, the one that is overtaken changes nothing', async () => {
  const site = await scene();
  const two = await replica(withOwnData(site));
  const rival = sessionOn(two, 'rival');
  await rival.sh('echo rival > changed');
  const held = await rival.propose();
  // The rival's apply runs whole when this one has checked every file, and is about to move the one that they share.
  let overtaking: Promise<unknown> | undefined;
  const one = await replica(site, {
    atStep: ({ paths }) => paths[0].endsWith('/changed') && (overtaking ??= two.lead.approve(held.id)),
  });
  await one.sh(CHANGE);
  expect(await one.lead.approve((await one.propose()).id)).toMatchObject(refusal('first did: changed.'));
  expect(await overtaking).toMatchObject({ status: 'succeeded' });
  expect(treeOf(site.workspace)).toEqual({ ...OLD_TREE, changed: 'file 644 rival\n' });
  expect(await one.sh('cat changed')).toBe('new\n');
});

describe('with one data directory, the other replica', () => {
  test.for(['SIGKILL', 'SIGTERM'] as const)('applies what was asked for before the holder got %s', async (signal) => {
    const site = await scene();
    const [holder, other] = await Promise.all([replica(site, { config: QUICK }), replica(site, { config: QUICK })]);
    await holder.sh(CHANGE);
    const { data } = await holder.ok('execute_shell', { command: 'sleep 600', background: true });
    const { id } = await holder.propose();
    await holder.kill(signal);
    expect(await other.lead.approve(id)).toMatchObject({ status: 'succeeded' });
    expect(treeOf(site.workspace)).toEqual(NEW_TREE);
    expect(await other.call('read_process', { process_id: data.process_id })).toMatchObject(
      refusal('has no background command'),
    );
  });

  test('undoes the apply in which the holder was killed, before it uses the draft', async () => {
    const site = await scene();
    // With leases this long, nothing but the call makes it look at the journals.
    const other = await replica(site, { config: { calls: { lease_seconds: 3600 } } });
    const holder = await replica(site, { atStep: (step) => isLastStep(step) && 'kill' });
    await holder.sh(CHANGE);
    await expect(holder.apply()).rejects.toThrow('fetch failed');
    await holder.exited;
    expect(await other.changes()).toContain('changed changed');
    expect(treeOf(site.workspace)).toEqual(OLD_TREE);
    await other.apply();
    expect(treeOf(site.workspace)).toEqual(NEW_TREE);
  });

  test('leaves the draft and the apply of a frozen holder alone', async () => {
    const site = await scene();
    const other = await replica(site, { config: QUICK });
    let waiting: Promise<string> | undefined;
    const holder = await replica(site, {
      config: QUICK,
      async atStep(step) {
        if (!isLastStep(step)) return;
        await expect.poll(() => statusAt(other)).toEqual(['away']);
        waiting = other.sh('cat changed');
      },
    });
    await holder.sh(CHANGE);
    await holder.lead.approve((await holder.propose()).id);
    await expect.poll(() => treeOf(site.workspace)).toEqual(NEW_TREE);
    expect([await waiting, await other.changes()]).toEqual(['new\n', []]);
  });
});

describe('with another data directory, the other replica', () => {
  async function pair() {
    const site = await scene();
    const [holder, other] = await Promise.all(
      [site, withOwnData(site)].map((each) => replica(each, { config: QUICK })),
    );
    await holder.sh(CHANGE);
    return { site, holder, other };
  }

  test.for(['SIGKILL', 'SIGTERM'] as const)(
    'says where the draft is after %s, until its holder is back',
    async (signal) => {
      const { site, holder, other } = await pair();
      const { id } = await other.propose();
      await holder.kill(signal);
      // A holder that was killed still has its lease when this call arrives.
      expect(await other.call('write_file', { path: 'changed', content: 'lost' })).toMatchObject(
        refusal('which is not running'),
      );
      expect(await statusAt(other)).toEqual(['away']);
      expect(treeOf(site.workspace)).toEqual(OLD_TREE);
      await replica(site, { config: QUICK });
      expect(await other.lead.approve(id)).toMatchObject({ status: 'succeeded' });
      expect(treeOf(site.workspace)).toEqual(NEW_TREE);
    },
  );

  test.for(['SIGKILL', 'SIGSTOP'] as const)(
    'starts anew when told to after %s, and the old files are set aside',
    async (signal) => {
      const { site, holder, other } = await pair();
      const { id } = await other.propose();
      holder.child.kill(signal);
      await expect.poll(() => statusAt(other)).toEqual(['away']);
      await other.ok('discard_draft');
      await other.sh('echo second > changed');
      if (signal === 'SIGSTOP') holder.child.kill('SIGCONT');
      const back = signal === 'SIGSTOP' ? holder : await replica(site, { config: QUICK });
      const expired = async () => (await other.auditor.get('/audit?event_type=draft_expired')).body.events;
      await expect.poll(expired).toHaveLength(1);
      const [{ metadata }] = await expired();
      await expect.poll(() => contents(join(metadata.set_aside_in, 'turns'))).toEqual({ link: '-> ../changed' });
      expect(await back.lead.approve(id)).toMatchObject({ error_code: 'stale_approval' });
      await back.apply();
      expect(treeOf(site.workspace)).toEqual({ ...OLD_TREE, changed: 'file 644 second\n' });
    },
  );
});
