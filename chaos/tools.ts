import { defineTool, defineWorkflow, ToolError, Type } from '../src/sdk/index.ts';

const inputSchema = Type.Object({ memo: Type.String(), amount: Type.Number() });

const tip = defineTool({
  name: 'tip',
  description: 'Have an effect.',
  risk: 'safe',
  inputSchema,
  async run({ memo, amount }, ctx) {
    // One in ten gives its charge back.
    if (memo.endsWith('4')) throw new ToolError('It was declined.');
    const headers = { customer: String(ctx.attributes.customer), amount: String(amount) };
    return (await ctx.fetch(`${process.env.WITNESS_URL}/${memo}`, { method: 'POST', headers })).text();
  },
});

export default [
  tip,
  { ...tip, name: 'pay', risk: 'dangerous' },
  defineWorkflow({
    name: 'errand',
    description: 'Have three effects, of which the second needs approval.',
    inputSchema,
    steps: ['tip', 'pay', 'tip'].map((tool, at) => ({
      tool,
      inputMapping: { memo: `memo + '.${at + 1}'`, amount: 'amount' },
    })),
  }),
];
