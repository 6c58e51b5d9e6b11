import { defineTool, defineWorkflow, Type } from '../src/sdk/index.ts';

const inputSchema = Type.Object({ memo: Type.String() });

const tip = defineTool({
  name: 'tip',
  description: 'Have an effect.',
  risk: 'safe',
  inputSchema,
  run: async ({ memo }, ctx) => (await ctx.fetch(`${process.env.WITNESS_URL}/${memo}`, { method: 'POST' })).text(),
});

export default [
  tip,
  { ...tip, name: 'pay', risk: 'dangerous' },
  defineWorkflow({
    name: 'errand',
    description: 'Have three effects, of which the second needs approval.',
    inputSchema,
    steps: ['tip', 'pay', 'tip'].map((tool, at) => ({ tool, inputMapping: { memo: `memo + '.${at + 1}'` } })),
  }),
];
