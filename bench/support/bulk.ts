import { defineTool, Type } from '../../src/sdk/index.ts';

const bulk = {
  description: 'Give this many bytes.',
  inputSchema: Type.Object({ bytes: Type.Integer(), padding: Type.Optional(Type.String()) }),
  outputSchema: Type.Object({ text: Type.String() }),
  run: ({ bytes }: { bytes: number }) => ({ text: 'lorem ipsum '.repeat(bytes / 12) }),
};

export default [
  defineTool({ ...bulk, name: 'bulk', risk: 'safe' }),
  defineTool({ ...bulk, name: 'held_bulk', risk: 'dangerous' }),
];
