import { expect, test } from 'vitest';
import { success } from '../../src/calls/ending.ts';
import { Type } from '../../src/sdk/index.ts';
import { nextOf } from '../../src/workflows/progress.ts';
import { toolboxOf } from '../support/server.ts';
import { tool } from '../support/tools.ts';

test('a workflow reads each result a fixed number of times, however many steps it has', async () => {
  const steps = Array.from({ length: 100 }, (_, at) => ({ tool: 'next', input_mapping: { n: at ? 'previous' : '0' } }));
  const { plans } = await toolboxOf({
    tools: [tool('next', { inputSchema: Type.Object({ n: Type.Number() }) })],
    config: { workflows: [{ name: 'count', description: 'Count.', mode: 'pipeline', steps }] },
  });
  const [plan] = plans.values();
  const made = [];
  let reads = 0;
  const read = async (row) => {
    reads++;
    return { ...row, created_at: new Date(), outcome: { ...success('').outcome, data: row.n + 1 } };
  };
  for (;;) {
    const { due, ending } = await nextOf(plan, {}, made, read, 1000);
    if (ending) {
      expect([ending.outcome.data, reads]).toEqual([100, 199]);
      return;
    }
    made.push({ step: due[0].step, status: 'succeeded', error_code: null, tool_name: 'next', n: due[0].arguments.n });
  }
});
