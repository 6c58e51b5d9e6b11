import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { PACKAGE_ROOT } from '../../src/base/package.ts';
import { KEYS } from '../support/api.ts';
import { scriptedModel } from '../support/model.ts';
import { launch, serving, toolbooth } from '../support/process.ts';
import { userProject } from '../support/project.ts';

const FOLDER = join(PACKAGE_ROOT, 'examples/agent-loops');

const write = (id: string, path: string) => ({ id, name: 'write_file', arguments: { path, content: '42' } });

test.for([
  ['openai.mjs', '/v1/chat/completions'],
  ['anthropic.mjs', '/v1/messages'],
  ['ai-sdk.mjs', '/v1/responses'],
])('%s gets an allowed, a denied and an approved call answered', async ([file, path]) => {
  const { workspace, env: project } = await userProject();
  const model = await scriptedModel([
    [{ id: 'sum', name: 'calculate', arguments: { expression: '6 * 7' } }, write('script', 'answer.sh')],
    [write('note', 'answer.txt')],
    'It is saved.',
  ]);
  const env = { ...project, ...model.env, TOOLBOOTH_ADMIN_KEY: KEYS.root };
  const { root } = await serving(toolbooth(['serve', '--config', join(FOLDER, 'toolbooth.yaml')], workspace, env));
  const agent = launch(process.execPath, [join(FOLDER, file), 'Save 6 * 7.'], workspace, env);

  const held = async () => (await root.get('/approvals')).body.approvals;
  await expect.poll(held).toMatchObject([{ tool_call_id: 'note' }]);
  expect([existsSync(join(workspace, 'answer.txt')), model.requests.length]).toEqual([false, 2]);
  await root.approve((await held())[0].id);

  expect(await agent.exited).toMatchObject({ code: 0, stdout: 'It is saved.\n' });
  expect(readFileSync(join(workspace, 'answer.txt'), 'utf8')).toBe('42');
  expect(existsSync(join(workspace, 'answer.sh'))).toBe(false);
  expect(model.requests.at(-1)).toMatchObject({
    path,
    tools: expect.arrayContaining(['calculate', 'write_file'].map((name) => expect.objectContaining({ name }))),
    results: [
      { answers: 'sum', text: '42' },
      { answers: 'script', text: expect.stringContaining('writes only .txt files') },
      { answers: 'note', text: 'Wrote 2 bytes to answer.txt.' },
    ],
  });
});

test.for([
  ['/v1/chat/completions', { messages: [{ role: 'assistant', tool_calls: [{ id: 'a' }] }] }, 'No result follows'],
  ['/v1/responses', { input: [{ type: 'function_call_output', call_id: 'a' }] }, 'no such call'],
  ['/v1/messages', { messages: [{ content: [{ type: 'tool_use', id: 'a' }] }, { content: 'Well?' }] }, 'No result'],
  ['/v1/messages', { messages: [], tools: [{ name: 'a', parameters: { type: 'object' } }] }, 'tools[0]'],
])('the scripted model refuses what a provider would, so a wrong loop fails (%#)', async ([path, body, cause]) => {
  const { url } = await scriptedModel(['Hello.']);
  const response = await fetch(`${url}${path as string}`, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({ model: 'scripted', ...body }),
  });
  expect([response.status, (await response.json()).error.message]).toEqual([400, expect.stringContaining(cause)]);
});
