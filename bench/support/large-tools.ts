import { randomBytes } from 'node:crypto';
import { defineTool, Type } from '../../src/sdk/index.ts';

export default defineTool({
  name: 'large',
  description: 'Give this many characters, which do not compress.',
  risk: 'safe',
  inputSchema: Type.Object({ size: Type.Integer(), after: Type.Optional(Type.Integer()) }),
  run: ({ size }) => randomBytes((size * 3) / 4).toString('base64'),
});
