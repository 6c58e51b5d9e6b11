import { join } from 'node:path';
import { expect, test } from 'vitest';
import { PACKAGE_ROOT } from '../../src/base/package.ts';
import { scriptedModel } from '../support/model.ts';
import { launch, serving, toolbooth } from '../support/process.ts';
import { userProject } from '../support/project.ts';

const FOLDER = join(PACKAGE_ROOT, 'examples/order-agent');

test('the agent browses, meets the gate, fills its cart, and stops at the terminal tool', async () => {
  const { workspace, env: project } = await userProject();
  const shop = (command_path?: string, args?: object, id = 'a') => ({
    id,
    name: 'shop',
    arguments: { command_path, arguments: args },
  });
  const model = await scriptedModel([
    [shop()],
    [shop('orders')],
    [shop('orders.add_to_cart'), shop('orders.place_order', {}, 'b')],
    [shop('orders.add_to_cart', { product: 'tea' }), shop('orders.add_to_cart', { product: 'jam', quantity: 2 }, 'b')],
    [shop('orders.place_order')],
    'This is never asked for.',
  ]);
  const env = { ...project, ...model.env };
  await serving(toolbooth(['serve', '--config', join(FOLDER, 'toolbooth.yaml')], workspace, env));
  const { stdout } = await launch(process.execPath, [join(FOLDER, 'agent.mjs'), 'Tea and jam.'], workspace, env).exited;
  expect(stdout.trim().split('\n')).toEqual([
    'shop: succeeded',
    'shop: succeeded',
    'add_to_cart: documentation_required',
    'place_order: documentation_required',
    'add_to_cart: succeeded',
    'add_to_cart: succeeded',
    'place_order: succeeded',
    'Ordered, for 1210 cents.',
  ]);
  expect([model.requests.length, model.requests[0].tools.map(({ name }) => name)]).toEqual([5, ['shop', 'toolbooth']]);
});
