import { randomUUID } from 'node:crypto';
import { beforeEach, describe, expect, test } from 'vitest';
import { sessionOn, withDrafts } from '../support/drafts.ts';
import { processesWith } from '../support/process.ts';
import { needsSandbox, plant, refusal } from '../support/workspace.ts';

beforeEach(needsSandbox);

const SERVER = `require('http').createServer((_, out) => out.end('served')).listen(4100, '127.0.0.1', () => console.log('ready'))`;
const FETCH = `node -e "fetch('http://127.0.0.1:4100').then((r) => r.text()).then(console.log, () => console.log('unreachable'))"`;

describe.for([
  ['in a draft', { drafts: { enabled: true } }],
  ['outside a draft', { drafts: { enabled: false }, policy: { preset: 'unrestricted' } }],
])('a background command %s', ([, config]) => {
  async function start(shell = {}) {
    const session = await withDrafts({ 'server.js': SERVER }, { ...config, shell });
    const begin = async (command: string) =>
      (await session.ok('execute_shell', { command, background: true })).data.process_id;
    const read = async (id: string, wait = 30) => (await session.ok('read_process', { process_id: id, wait })).data;
    return { ...session, begin, read };
  }

  test("serves its own session's commands and no other's, until it is stopped", async () => {
    const { server, ok, sh, begin, read } = await start();
    const id = await begin('node server.js');
    expect(await read(id)).toMatchObject({ status: 'running', stdout: 'ready\n', return_code: null });
    expect(await read(id, 0)).toMatchObject({ status: 'running', stdout: '' });
    expect(await sh(FETCH)).toBe('served\n');
    for (const other of [sessionOn(server, 'other'), sessionOn(server, 'task', server.rival)]) {
      expect(await other.sh(FETCH)).toBe('unreachable\n');
      for (const name of ['read_process', 'stop_process'])
        expect(await other.call(name, { process_id: id })).toMatchObject(refusal('has no background command'));
    }
    expect((await ok('stop_process', { process_id: id })).data.status).toBe('stopped');
    expect(await sh(FETCH)).toBe('unreachable\n');
  });

  test('gives its exit code and both streams, with no character cut in two', async () => {
    const { call, begin, read } = await start();
    const id = await begin(String.raw`printf '\xc3'; sleep 0.1; printf '\xa9'; echo no >&2; exit 4`);
    const reads = [await read(id)];
    while (reads.at(-1).status === 'running') reads.push(await read(id));
    expect(['stdout', 'stderr'].map((stream) => reads.map((each) => each[stream]).join(''))).toEqual(['é', 'no\n']);
    expect(reads.at(-1)).toMatchObject({ status: 'exited', return_code: 4 });
    expect(await call('execute_shell', { command: 'ls', cwd: 'absent', background: true })).toMatchObject(
      refusal('not a folder'),
    );
  });

  test('has limits on its number and its time', async () => {
    const { call, begin, read } = await start({ background_processes: 1, background_seconds: 2 });
    const id = await begin('sleep 600');
    expect(await call('execute_shell', { command: 'sleep 1', background: true })).toMatchObject(
      refusal('shell.background_processes'),
    );
    expect(await read(id)).toMatchObject({
      status: 'stopped',
      notes: [expect.stringContaining('shell.background_seconds')],
    });
  });

  test('is stopped when the workspace gains a secret that its sandbox does not cover, and not for an old one', async () => {
    const { root, begin, read } = await start();
    plant(root, { 'old.pem': 'covered', '.ssh/key': 'covered' });
    const id = await begin('echo ready; sleep 600');
    await read(id);
    plant(root, { 'zz.env': 'TOKEN=hunter2' });
    expect(await read(id)).toMatchObject({
      status: 'stopped',
      notes: [expect.stringContaining('"zz.env" has appeared')],
    });
  });

  test('ends with the server', async () => {
    const { server, begin, read } = await start();
    const mark = randomUUID();
    await read(await begin(`node server.js ${mark}`));
    expect(processesWith(mark)).not.toEqual([]);
    await server.stop();
    expect(processesWith(mark)).toEqual([]);
  });
});

test('outside a draft, starting one needs approval, and reading it does not', async () => {
  const { server, call, ok } = await withDrafts({}, { drafts: { enabled: false } });
  const held = await call('execute_shell', { command: 'echo hello', background: true });
  expect((await server.lead.get(`/approvals/${held.id}`)).body.preview.text).toContain('in the background');
  const { data } = await server.lead.approve(held.id);
  expect((await ok('read_process', { process_id: data.process_id, wait: 30 })).output).toContain('hello');
});
