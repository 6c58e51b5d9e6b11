import { setTimeout as sleep } from 'node:timers/promises';
import { defineTool, Type } from '../../src/sdk/index.ts';

export default [
  defineTool({
    name: 'add',
    description: 'Add two numbers.',
    risk: 'safe',
    inputSchema: Type.Object({ a: Type.Number(), b: Type.Number() }),
    run: ({ a, b }) => ({ sum: a + b }),
  }),
  defineTool({
    name: 'stamp',
    description: 'Say when it started.',
    risk: 'dangerous',
    inputSchema: Type.Object({}),
    run: () => performance.timeOrigin + performance.now(),
  }),
  defineTool({
    name: 'linger',
    description: 'Take a second.',
    risk: 'safe',
    inputSchema: Type.Object({}),
    run: () => sleep(1000),
  }),
];
