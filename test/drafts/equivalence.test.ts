import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { beforeEach, expect, test } from 'vitest';
import { nameOf } from '../../src/tools/drafts/names.ts';
import { keySettings } from '../support/api.ts';
import { bash, emptyFolder, FUZZ_TIMEOUT, fuzzing } from '../support/draft-faults.ts';
import { sessionOn, treeOf } from '../support/drafts.ts';
import { startServer } from '../support/server.ts';
import { newSite } from '../support/storage.ts';
import { needsSandbox } from '../support/workspace.ts';

beforeEach(needsSandbox);

// A path has one character for each byte, as in `treeOf`. There are few names, so that the operations meet each other.
const ODD = ['-\xc3\xa9 "*\n\\', '\xff\xfe'];
const quoted = (path: string) =>
  `$'${Buffer.from(path, 'latin1')
    .toString('hex')
    .replace(/../g, '\\x$&')
    .replace(/\\x(6.|2f)/g, (_, code) => Buffer.from(code, 'hex').toString())}'`;
const word = (path: string) => `./${quoted(path)}`;
const text = (path: string) => Buffer.from(path, 'latin1').toString();

const START = `
  mkdir -p a/a b/b ${word(ODD[1])}; echo 1 > a/a/a; echo 2 > a/b; printf '\\0\\377' > a/c; echo 3 > b/a; echo 4 > c; chmod 755 c
  ln -s a ${word(ODD[0])}; ln -s absent b/c; echo 5 > ${word(`${ODD[1]}/${ODD[0]}`)}; echo 6 > b/b/c; chmod 555 b/b`;

const name = fc.oneof(
  { weight: 6, arbitrary: fc.constantFrom('a', 'b', 'c') },
  { weight: 1, arbitrary: fc.constantFrom(...ODD) },
);
const path = fc.oneof(
  fc.constantFrom('a', 'a/a', 'a/a/a', 'a/b', 'b', 'b/a', 'b/b', 'b/b/c', 'c'),
  fc.tuple(fc.constantFrom(1, 2, 2, 3), name, name, name).map(([depth, ...names]) => names.slice(0, depth).join('/')),
);
const toolPath = path.filter((each) => !each.includes('\xff')).map(text);
const content = fc.constantFrom('1\n', '2\n', 'other', '', '\0\xff\r\n');
const mode = fc.constantFrom('644', '755', '555', '700', '444', '1777');

// Moving a real folder is a copy and a removal in a draft, which needs the right to write in it.
const unlock = (at: string) => `find ${word(at)} -type d -exec chmod u+rwx {} +`;
const print = (bytes: string) => `printf '${Buffer.from(bytes, 'latin1').toString('hex').replace(/../g, '\\x$&')}'`;

const command = fc.oneof(
  fc.tuple(content, fc.constantFrom('>', '>>'), path).map(([bytes, how, at]) => `${print(bytes)} ${how} ${word(at)}`),
  fc
    .tuple(fc.constantFrom('mkdir -p', 'rm -rf', 'rm -f', 'touch', 'sed -i s/1/2/'), path)
    .map(([verb, at]) => `${verb} ${word(at)}`),
  fc.tuple(path, path).map(([from, to]) => `${unlock(from)}; mv -T ${word(from)} ${word(to)}`),
  fc
    .tuple(path, path)
    .filter(([from, to]) => !to.startsWith(from) && !to.startsWith(ODD[0]))
    .map(([from, to]) => `cp -PRT ${word(from)} ${word(to)}`),
  fc.tuple(path, path).map(([target, at]) => `ln -sfT -- ${quoted(target)} ${word(at)}`),
  // A folder keeps the right to be entered, since the server does not apply what it cannot read.
  fc.tuple(mode, path).map(([bits, at]) => `chmod ${bits} ${word(at)} && chmod u+X ${word(at)}`),
  fc
    .tuple(path, fc.constantFrom('mkdir $p', 'echo 1 > $p', 'mkdir $p; echo 2 > $p/b', 'ln -s b $p'))
    .map(([at, making]) => `p=${word(at)}; ${unlock(at)}; rm -rf $p; ${making}`.replaceAll('$p', '"$p"')),
);

const toolCall = fc.oneof(
  fc.tuple(
    fc.constant('write_file'),
    fc.record({ path: toolPath, content: fc.constantFrom('1\n', 'é'), append: fc.boolean() }),
  ),
  fc.tuple(
    fc.constant('edit_file'),
    fc.record({ path: toolPath, edits: fc.constant([{ old_text: '1', new_text: '2' }]) }),
  ),
  fc.tuple(fc.constant('create_directory'), fc.record({ path: toolPath })),
  fc.tuple(fc.constant('delete_path'), fc.record({ path: toolPath, recursive: fc.boolean() })),
  fc.tuple(fc.constantFrom('move_path', 'copy_path'), fc.record({ source: toolPath, destination: toolPath })),
);

/** A `person` runs a command on the real workspace, just after an apply. `pick` chooses among the paths at which the draft differs by then. */
type Move = { shell: string } | { person: string } | { tool: [string, object] } | { review: string; pick: number };

const move: fc.Arbitrary<Move> = fc.oneof(
  { weight: 6, arbitrary: fc.record({ shell: command }) },
  { weight: 1, arbitrary: fc.record({ person: command }) },
  { weight: 3, arbitrary: fc.record({ tool: toolCall }) },
  {
    weight: 3,
    arbitrary: fc.record({ review: fc.constantFrom('all', 'paths', 'except', 'discard'), pick: fc.nat(20) }),
  },
);

type Tree = Record<string, string>;
const isUnder = (at: string, folder: string) => at === folder || at.startsWith(`${folder}/`);
const differences = (one: Tree, other: Tree) =>
  Object.keys({ ...one, ...other })
    .filter((at) => one[at] !== other[at])
    .sort();

/** Cases that few generated sequences reach. */
const EXAMPLES: Move[][] = [
  [{ shell: 'echo 7 >> b/b/c' }, { review: 'discard', pick: 0 }],
  [{ shell: 'chmod u+w b/b; rm -r b' }, { review: 'discard', pick: 3 }],
  [{ person: 'chmod 1777 a/a' }, { shell: 'rm -r a' }, { review: 'discard', pick: 2 }],
  [{ shell: 'echo 7 >> b/b/c' }, { person: 'echo 8 >> b/b/c' }, { shell: 'echo 9 >> b/b/c' }],
  [{ shell: 'echo 7 >> a/b' }, { review: 'all', pick: 0 }, { shell: 'rm -r a' }],
  [{ shell: 'rm -r a; mkdir a; echo 7 > a/b' }, { person: 'echo 8 >> a/b; mkdir a/c' }, { shell: 'cp a/b a/c' }],
  [{ shell: 'rm -r a; mkdir -m 700 a' }, { review: 'except', pick: 1 }],
  [{ shell: 'rm a/a/a' }, { person: 'rmdir a/a' }, { shell: 'mkdir a/a' }],
  [{ shell: 'touch b/b/c' }, { person: 'chmod 755 b/b' }, { shell: 'rm b/b/c' }],
];

test(
  'applying a draft gives the tree that the same calls give directly, and nothing changes before',
  FUZZ_TIMEOUT,
  async () => {
    const site = await newSite();
    const twin = join(site.root, 'twin');
    mkdirSync(twin);
    const free = { drafts: false, preset: 'unrestricted', roles: ['agent'] };
    const own = { bot: { drafts: true }, rival: { ...free, workspace: twin }, deputy: free };
    const server = await startServer({
      site,
      config: { auth: { keys: keySettings.map((key) => ({ ...key, ...own[key.name] })) } },
    });
    const [draft, direct, person] = [server.bot, server.rival, server.deputy].map((agent) =>
      sessionOn(server, 'task', agent),
    );
    const seen = new Set<string>();

    async function both(tool: string, args: object) {
      const before = treeOf(site.workspace, { times: true });
      const [drafted, done] = await Promise.all([draft.call(tool, args), direct.call(tool, args)]);
      const outcome = ({ status, data }) => [status, data?.success];
      expect(outcome(drafted), `${drafted.output}\n${done.output}`).toEqual(outcome(done));
      expect(treeOf(site.workspace, { times: true })).toEqual(before);
    }

    async function discard(at: string) {
      const [before, wanted] = [treeOf(site.workspace, { times: true }), treeOf(twin)];
      const answer = await draft.call('discard_draft', { paths: [nameOf(at)] });
      expect(treeOf(site.workspace, { times: true })).toEqual(before);
      const above = at
        .split('/')
        .map((_, depth, names) => names.slice(0, depth).join('/'))
        .slice(1);
      if (above.some((folder) => wanted[folder] && !wanted[folder].startsWith('folder')))
        return expect(answer.output).toContain('Discard that instead');
      expect(answer.status, answer.output).toBe('succeeded');
      // The same by hand: the real entry replaces the twin's, in the folders that it needs.
      const real = treeOf(site.workspace);
      const folders = above.filter((folder) => wanted[folder] || real[at]);
      const script = [
        ...folders.map((folder) => `mkdir -p ${word(folder)}; chmod u+w ${word(folder)}`),
        wanted[at] ? `${unlock(at)}; rm -r ${word(at)}` : '',
        real[at] ? `cp -aT ${site.workspace}/${word(at)} ${word(at)}` : '',
        ...folders.map((folder) => `chmod ${(wanted[folder] ?? real[folder]).split(' ')[1]} ${word(folder)}`),
      ];
      bash(twin, script.join('\n'));
      seen.add('discard');
    }

    async function applyPart(how: string, at: string) {
      const [before, wanted] = [treeOf(site.workspace), treeOf(twin)];
      const held = await draft.call('apply_draft', { message: 'A part', [how]: [nameOf(at)] });
      expect(treeOf(site.workspace)).toEqual(before);
      if (held.status !== 'pending') return expect(held.output).toMatch(/only be taken whole|nothing to apply/);
      const applied = await server.lead.approve(held.id);
      expect(applied.status, applied.output).toBe('succeeded');
      const after = treeOf(site.workspace);
      for (const each of Object.keys({ ...before, ...wanted, ...after })) {
        const chosen = isUnder(each, at) === (how === 'paths') ? wanted : before;
        // A folder above the path comes along, or stays, as its content needs.
        const allowed = each !== at && isUnder(at, each) ? [before[each], wanted[each]] : [chosen[each]];
        expect(allowed, each).toContain(after[each]);
      }
      seen.add(how);
    }

    async function applyAll() {
      if (differences(treeOf(site.workspace), treeOf(twin)).length > 0) await draft.apply();
      expect(treeOf(site.workspace)).toEqual(treeOf(twin));
      expect(await draft.changes()).toEqual([]);
    }

    const property = fc.asyncProperty(fc.array(move, { minLength: 1, maxLength: 16, size: 'max' }), async (moves) => {
      await draft.ok('discard_draft');
      for (const workspace of [site.workspace, twin]) {
        emptyFolder(workspace);
        bash(workspace, START);
      }
      for (const each of moves) {
        if ('shell' in each) await both('execute_shell', { command: each.shell });
        else if ('tool' in each) await both(...each.tool);
        else if ('person' in each) {
          await applyAll();
          await Promise.all([person, direct].map(({ call }) => call('execute_shell', { command: each.person })));
        } else {
          const changed = differences(treeOf(site.workspace), treeOf(twin));
          const at = changed[each.pick % changed.length];
          if (each.review === 'all' || at === undefined) await applyAll();
          else await (each.review === 'discard' ? discard(at) : applyPart(each.review, at));
        }
      }
      await applyAll();
    });
    await fc.assert(property, { ...fuzzing(12), examples: EXAMPLES.map((moves) => [moves]) });
    expect([...seen].sort()).toEqual(['discard', 'except', 'paths']);
  },
);
