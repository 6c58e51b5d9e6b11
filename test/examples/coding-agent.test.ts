import { cpSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, expect, test } from 'vitest';
import { PACKAGE_ROOT } from '../../src/base/package.ts';
import { createClient } from '../../src/client/index.ts';
import { KEYS } from '../support/api.ts';
import { treeOf } from '../support/drafts.ts';
import { launch, serving, toolbooth } from '../support/process.ts';
import { userProject } from '../support/project.ts';
import { git, needsSandbox } from '../support/workspace.ts';

beforeEach(needsSandbox);

const FOLDER = join(PACKAGE_ROOT, 'examples/coding-agent');
const CHANGED = ' M README.md\n M index.js\n?? test/port.test.js\n';

/** The package in a workspace, a pristine copy of it, and the programs that work on it. */
async function project() {
  const { root, workspace, env: usual } = await userProject();
  const env = { ...usual, TOOLBOOTH_AGENT_KEY: KEYS.bot, TOOLBOOTH_ADMIN_KEY: KEYS.root };
  // With no address, `toolbooth mcp` looks for the workspace's server, and starts one if there is none.
  const example = (file: string, ...args: string[]) =>
    launch(process.execPath, [join(FOLDER, file), ...args], root, {
      ...env,
      ...(args[0] === 'mcp' && { TOOLBOOTH_URL: '' }),
    });
  expect(await example('prepare.mjs', workspace).exited).toMatchObject({ code: 0 });
  const pristine = join(root, 'pristine');
  cpSync(workspace, pristine, { recursive: true });
  const person = createClient({ url: env.TOOLBOOTH_URL, key: KEYS.root });
  const serve = (...flags: string[]) => serving(toolbooth(['serve', '--workspace', workspace, ...flags], root, env));

  /** Gives the event of each call that is held, until the agent ends. */
  async function* heldCalls(agent: ReturnType<typeof launch>) {
    await agent.prints(/^Instructions: /m);
    const ended = new AbortController();
    void agent.exited.then(() => ended.abort());
    try {
      for await (const event of person.followEvents({ after: 0, signal: ended.signal }))
        if (event.event_type === 'held') yield event;
    } catch (error) {
      if (!ended.signal.aborted) throw error;
    }
  }
  /** The audit log's tool names: of every call, of those that were held, and of those that a person approved. */
  async function audit() {
    const { events } = await person.events({ limit: 500 });
    const toolsWith = (type: string, among = events) =>
      among.filter((event) => event.event_type === type).map((event) => event.tool_name);
    const votes = events.filter(({ decision }) => decision?.via === 'vote');
    return { calls: toolsWith('request'), held: toolsWith('held'), approved: toolsWith('approval', votes) };
  }
  return { root, workspace, pristine, env, example, person, serve, heldCalls, audit };
}

const filesOf = (folder: string) => Object.entries(treeOf(folder)).filter(([path]) => !/^\.git(\/|$)/.test(path));

test.for(['http', 'mcp'])('over %s, the task takes one approval, and its diff is what lands', async (protocol) => {
  const { root, workspace, pristine, example, person, serve, heldCalls, audit } = await project();
  const untouched = () => ({ top: statSync(workspace).ctimeMs, tree: treeOf(workspace, { times: true }) });
  const before = untouched();
  if (protocol === 'http') await serve('--drafts');
  const config = join(root, 'impatient.yaml');
  writeFileSync(config, 'mcp: { hold_seconds: 1 }');
  const flags = protocol === 'mcp' ? ['--drafts', '--workspace', workspace, '--config', config] : [];
  const agent = example('agent.mjs', protocol, ...flags);

  const previews: string[] = [];
  for await (const { call_id: id, position: after } of heldCalls(agent)) {
    // A person usually takes longer than one MCP request lasts. This one answers when the agent is in its second wait.
    if (protocol === 'mcp') {
      let waits = 0;
      for await (const _ of person.followEvents({ after, tool_name: 'wait_for_call', event_type: 'request' }))
        if (++waits === 2) break;
    }
    previews.push((await person.getApproval(id)).preview.text);
    expect(untouched()).toEqual(before);
    await person.approve(id);
  }
  const { code, stdout, stderr } = await agent.exited;
  expect(code, stdout + stderr).toBe(0);
  expect(stdout).toMatch(/^Instructions: You work in a private draft.*background: true.*call apply_draft once/);
  // The new test fails before the change. After it, that test and the package's own all pass.
  expect(stdout.match(/^# (pass|fail) \d+/gm)).toEqual(['# pass 14', '# fail 3', '# pass 17', '# fail 0']);

  // The server that `toolbooth mcp` started has ended with it, so another one reads the audit log.
  if (protocol === 'mcp') await serve();
  expect(await audit()).toMatchObject({ held: ['apply_draft'], approved: ['apply_draft'] });

  writeFileSync(join(root, 'preview.patch'), previews[0]);
  git(pristine, 'apply', join(root, 'preview.patch'));
  expect(filesOf(workspace)).toEqual(filesOf(pristine));
  const repository = ({ tree }: typeof before) => Object.entries(tree).filter(([path]) => path.startsWith('.git/'));
  expect(repository(untouched())).toEqual(repository(before));
  expect(git(workspace, 'status', '--short')).toBe(CHANGED);
  expect(await launch(process.execPath, ['--test'], workspace).exited).toMatchObject({ code: 0 });
});

test('with no drafts, the same script takes an approval for each change and each program', async ({ annotate }) => {
  const { workspace, example, person, serve, heldCalls, audit } = await project();
  await serve();
  const agent = example('agent.mjs', 'http');
  for await (const { call_id: id } of heldCalls(agent)) await person.approve(id);
  const { code, stdout, stderr } = await agent.exited;
  expect(code, stdout + stderr).toBe(0);
  expect(git(workspace, 'status', '--short')).toBe(CHANGED);

  const { approved, calls } = await audit();
  const finding = `Without drafts, ${approved.length} of its ${calls.length} calls need an approval`;
  await annotate(finding);
  expect(readFileSync(join(FOLDER, 'README.md'), 'utf8')).toContain(finding);
});

test('mcp --drafts refuses a running server that has no drafts', async () => {
  const { root, workspace, env, serve } = await project();
  await serve();
  const refused = toolbooth(['mcp', '--drafts', '--workspace', workspace], root, { ...env, TOOLBOOTH_URL: '' });
  const { code, stdout, stderr } = await refused.exited;
  expect([code === 0, stdout]).toEqual([false, '']);
  expect(stderr).toContain('gives this caller no drafts');
});

test('the set-up leaves alone a folder that has files', async () => {
  const { workspace, example } = await project();
  const before = treeOf(workspace, { times: true });
  expect(await example('prepare.mjs', workspace).exited).toMatchObject({ code: 2 });
  expect(treeOf(workspace, { times: true })).toEqual(before);
});
