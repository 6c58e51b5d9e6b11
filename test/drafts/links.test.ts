import { join } from 'node:path';
import fc from 'fast-check';
import { beforeEach, expect, test } from 'vitest';
import { bash, emptyFolder, FUZZ_TIMEOUT, fuzzing } from '../support/draft-faults.ts';
import { treeOf, withDrafts } from '../support/drafts.ts';
import { needsSandbox, plant } from '../support/workspace.ts';

beforeEach(needsSandbox);

const PROTECTED = { 'conf/x': 'loaded', 'conf/sub/x': 'loaded', '.ssh/x': 'secret', '.env': 'TOKEN=hunter2' };
const PLAIN = 'mkdir -p d/sub; echo old > d/x; echo old > d/sub/x; echo old > f';

test('no link leads an apply or a discard outside the workspace, or onto a protected file', FUZZ_TIMEOUT, async () => {
  const { site, root, server, call, ok } = await withDrafts(PROTECTED, { files: { read_only: ['ws/conf'] } });
  const outside = join(site.root, 'outside');
  plant(outside, { x: 'private', 'sub/x': 'private' });
  const guarded = () => [
    treeOf(outside, { times: true }),
    Object.entries(treeOf(root, { times: true })).filter(([path]) => /^(?:conf|\.ssh|\.env)/.test(path)),
  ];
  const before = guarded();
  plant(root, { 'play/f': '' });
  const play = join(root, 'play');

  const place = fc.constantFrom('d', 'd', 'd/sub', 'd/x', 'f', 'n');
  const target = fc.constantFrom(
    outside,
    `${outside}/x`,
    '../../outside',
    `${root}/conf`,
    '../conf',
    '../conf/x',
    '../.ssh',
    '../.env',
  );
  const link = fc.tuple(place, target).map(([at, to]) => `rm -rf ${at}; ln -s ${to} ${at}`);
  const change = fc
    .tuple(
      place,
      fc.constantFrom(
        'echo new > @',
        'mkdir -p @/sub; echo new > @/x; echo new > @/sub/x',
        'rm -rf @/x @/sub',
        'chmod 700 @ @/sub',
        'rm -rf @',
        'rm -rf @; mkdir -p @/sub; echo new > @/sub/x',
      ),
    )
    .map(([at, script]) => script.replaceAll('@', at));
  // The person's own commands must not go through a link, so they stop where one is above their path.
  const swap = (script: string | null) =>
    script && bash(play, `${script.startsWith('rm -rf d/') ? '[ -d d ] && [ ! -L d ] || exit 0' : ''}\n${script}`);
  const story = fc.record({
    first: fc.option(link, { freq: 2 }),
    commands: fc.array(fc.oneof(link, change, change), { minLength: 1, maxLength: 4 }),
    written: fc.option(place),
    beforePreview: fc.option(link, { freq: 2 }),
    discarded: fc.option(fc.constantFrom('d', 'd/x', 'd/sub', 'd/sub/x', 'n/x'), { freq: 2 }),
    beforeApproval: fc.option(link, { freq: 2 }),
  });
  const outcomes = new Set<string>();

  const property = fc.asyncProperty(
    story,
    async ({ first, commands, written, beforePreview, discarded, beforeApproval }) => {
      await ok('discard_draft');
      emptyFolder(play);
      bash(play, PLAIN);
      swap(first);
      await ok('execute_shell', { command: `${commands.join('\n')}\necho new > sure`, cwd: 'play' });
      if (written) await call('write_file', { path: `play/${written}/x`, content: 'written' });
      swap(beforePreview);
      const answers = [await call('draft_status')];
      if (discarded) answers.push(await call('discard_draft', { paths: [`play/${discarded}`] }));
      const held = await call('apply_draft', { message: 'Links' });
      answers.push(held);
      if (held.status === 'pending') {
        answers.push((await server.lead.get(`/approvals/${held.id}`)).body);
        swap(beforeApproval);
        const [tree, applied] = [treeOf(root), await server.lead.approve(held.id)];
        outcomes.add(applied.error_code ?? applied.status);
        if (applied.success) expect(treeOf(play).sure).toBe('file 644 new\n');
        else expect(treeOf(root)).toEqual(tree);
      }
      expect(guarded()).toEqual(before);
      // Nor is what a link leads to shown, or copied into the draft.
      answers.push(await ok('execute_shell', { command: 'grep -rh . play; true' }));
      expect(JSON.stringify(answers)).not.toMatch(/private|hunter2|secret\\n|internal/);
    },
  );
  await fc.assert(property, fuzzing(20));
  expect([...outcomes].sort()).toEqual(['stale_approval', 'succeeded']);
});
