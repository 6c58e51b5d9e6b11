import { expect, test } from 'vitest';
import { startServer } from '../support/server.ts';
import { listed, scripted } from '../support/upstream.ts';

const properties = { archived: { type: 'boolean', default: true }, draft: { type: 'boolean', default: false } };
const RULES = [
  ['deny', 'args.archived', ['denied', 'pending']],
  ['deny', 'has(args.archived) && args.archived', ['denied', 'pending']],
  ['deny', 'has(args.draft) && args.draft', ['pending', 'pending']],
  ['allow', '!has(args.archived) || !args.archived', ['pending', 'succeeded']],
  ['allow', '!args.draft', ['pending', 'pending']],
];
const tools = RULES.map((_, at) => listed(`t${at}`, { inputSchema: { type: 'object', properties } }));
const rules = RULES.map(([decision, when], at) => ({ name: `r${at}`, tools: [`up_t${at}`], when, decision }));
const { upstreams } = scripted({ tools }, { risk: 'caution' });
const { bot } = await startServer({ config: { upstreams, policy: { rules } } });

test.for(RULES.map((rule, at) => [...rule, at]))(
  'a rule to %s when %s holds whether or not the upstream server applies its defaults',
  async ([, , statuses, at]) => {
    const calls = [await bot.call(`up_t${at}`), await bot.call(`up_t${at}`, { archived: false })];
    expect(calls.map(({ status }) => status)).toEqual(statuses);
  },
);
