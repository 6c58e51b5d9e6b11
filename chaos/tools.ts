import { defineTool, defineWorkflow, ToolError, Type } from '../src/sdk/index.ts';

const inputSchema = Type.Object({ memo: Type.String(), amount: Type.Number() });

const tip = defineTool({
  name: 'tip',
  description: 'Have an effect.',
  risk: 'safe',
  inputSchema,
  async run({ memo, amount }, ctx) {
    const body = JSON.stringify({ memo, amount, customer: ctx.attributes.customer });
    const answer = await ctx.fetch(`${process.env.WITNESS_URL}/payments`, { method: 'POST', body });
    if (!answer.ok) throw new ToolError(await answer.text());
    return answer.text();
  },
});

export default [
  tip,
  { ...tip, name: 'pay', risk: 'dangerous' },
  { ...tip, name: 'lend', risk: 'dangerous' },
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
