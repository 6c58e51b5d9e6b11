import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { defineTool, ToolError, Type } from 'toolbooth/tool';

const memo = Type.String();

/** Adds a line to the ledger, so that effects can be counted across releases. */
function enter(args, { callId, workspace }) {
  appendFileSync(join(workspace.root, 'ledger'), `${JSON.stringify({ id: callId, ...args })}\n`);
  return args;
}

const entry = {
  description: 'Add a line to the ledger.',
  risk: 'safe',
  inputSchema: Type.Object({ memo }),
  run: enter,
};
const payment = {
  ...entry,
  risk: 'dangerous',
  inputSchema: Type.Object({ memo, amount: Type.Number(), pin: Type.Optional(Type.String({ secret: true })) }),
};

export default [
  defineTool({ ...entry, name: 'note' }),
  defineTool({ ...entry, name: 'tip' }),
  defineTool({ ...entry, name: 'file_return', documents: 'A return is filed once a year.' }),
  defineTool({ ...entry, name: 'quote', run: (args, ctx) => ({ ...enter(args, ctx), price: 19.99 }) }),
  defineTool({
    ...entry,
    name: 'wire',
    run(args, ctx) {
      enter(args, ctx);
      throw new ToolError('The bank did not answer.', { outcome: 'unknown' });
    },
  }),
  defineTool({
    ...entry,
    name: 'add_to_cart',
    state: () => ({ cart: [] }),
    run(args, { state }) {
      state.cart.push(args.memo);
      return state.cart;
    },
  }),
  defineTool({
    ...payment,
    name: 'pay',
    preview: (args) => ({ text: `Pay ${args.amount} for ${args.memo}`, fingerprint: String(args.amount) }),
  }),
  // Its preview has no fingerprint.
  defineTool({ ...payment, name: 'refund', preview: (args) => ({ text: `Refund ${args.amount} for ${args.memo}` }) }),
  defineTool({ ...payment, name: 'transfer' }),
];
