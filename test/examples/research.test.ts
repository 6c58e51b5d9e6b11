import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { PACKAGE_ROOT } from '../../src/base/package.ts';
import { KEYS } from '../support/api.ts';
import { fakeSearxng } from '../support/lookup.ts';
import { MODEL_KEY, modelService } from '../support/model-service.ts';
import { serving, toolbooth } from '../support/process.ts';
import { userProject } from '../support/project.ts';

async function research(pages?) {
  const [{ workspace, env }, search, model] = [await userProject(), await fakeSearxng({ pages }), await modelService()];
  const services = { SEARXNG_URL: search.url, MODEL_URL: `${model.url}/v1`, MODEL_KEY, MODEL: 'writer' };
  const args = ['serve', '--config', join(PACKAGE_ROOT, 'examples/research/toolbooth.yaml')];
  const server = await serving(toolbooth(args, workspace, { ...env, ...services, TOOLBOOTH_ADMIN_KEY: KEYS.root }));
  return {
    ...server,
    model,
    file: join(workspace, 'brief.md'),
    call: await server.nobody.call('research', { topic: 'locks' }),
  };
}

test('it searches and summarises at once, and saves when a person agrees', async () => {
  const { root, model, call, file } = await research();
  expect([call.status, existsSync(file)]).toEqual(['pending', false]);
  expect(JSON.stringify(model.requests[0].body)).toContain('What part 1 says.');
  const [approval] = (await root.get('/approvals')).body.approvals;
  expect(approval).toMatchObject({ parent_id: call.id, preview: { text: expect.stringContaining('+An answer from') } });
  await root.approve(approval.id);
  expect([(await root.outcome(call.id)).success, readFileSync(file, 'utf8')]).toEqual([true, 'An answer from writer.']);
});

test('a search that finds nothing asks neither the model nor a person', async () => {
  const { model, call } = await research([]);
  expect([call.status, call.data, model.requests]).toEqual(['succeeded', [], []]);
});
