import fc from 'fast-check';
import { expect, test } from 'vitest';
import { functionEntry } from '../../src/catalog/entry.ts';
import { PolicySchema } from '../../src/contract/policy.ts';
import { compileCondition, Facts } from '../../src/policy/condition.ts';
import { createPolicy } from '../../src/policy/policy.ts';
import { indexByGuards } from '../../src/policy/rule-index.ts';
import { orRefuse, validatorFor } from '../../src/schema/validator.ts';
import { plain } from '../../src/sdk/declaration.ts';
import { Type } from '../../src/sdk/index.ts';
import { tool } from '../support/tools.ts';

const schema = Type.Object({
  amount: Type.Number(),
  currency: Type.Optional(Type.Enum(['EUR', 'USD'])),
  items: Type.Optional(Type.Array(Type.Object({ sku: Type.String() }))),
  extra: Type.Optional(Type.Record(Type.String(), Type.Unknown())),
});
const TOOLS = [
  functionEntry(tool('refund', { category: 'billing', tags: ['money'] }), plain(schema)),
  functionEntry(tool('ping'), plain(Type.Object({}))),
];

function policyOf(rules: object[], rest = {}) {
  const named = rules.map((rule, at) => ({ name: `r${at}`, tools: ['refund'], decision: 'allow', ...rule }));
  const settings = orRefuse(validatorFor(PolicySchema).normalise({ rules: named, ...rest }), 'policy');
  return createPolicy(settings, TOOLS, (faults) => new Error(faults.join('\n')));
}

const question = (args: object, rest = {}) => ({
  tool: TOOLS[0],
  args,
  attributes: { tier: 'gold' },
  principal: { name: 'bot', roles: ['agent'], groups: ['support'] },
  risk: 'dangerous',
  now: new Date('2030-01-31T23:30:00Z'),
  ...rest,
});

test.for([
  'args.amount > 10',
  'args.amount * 2 < 100 && 100 - args.amount == 80 && args.amount % 3 == 2 && args.amount / 8 == 2.5',
  'args.amount == 20 && args.amount in [10, 20] && args["currency"] != "USD"',
  'args.items.exists(item, item.sku.startsWith("A")) && size(args.items) == 1 && args.items[0].sku.matches("^A\\\\d$")',
  'args.extra.constructor == 1 && has(args.extra) && !has(args.extra.n) && !has(attributes.absent)',
  'attributes.tier.upperAscii() == "GOLD" && risk == "dangerous"',
  'tool == "refund" && tool.category == "billing" && "money" in tool.tags && tool.startsWith("ref")',
  'principal == "bot" && principal.name == "bot" && "support" in principal.groups',
  'now.getHours("Asia/Tokyo") == 8 && now > timestamp("2030-01-01T00:00:00Z")',
])('%s is true of the call', async (when) => {
  const args = {
    amount: 20,
    currency: 'EUR',
    items: [{ sku: 'A1' }],
    extra: { constructor: 1, $typeName: 'google.protobuf.BoolValue', n: null },
  };
  expect((await policyOf([{ when }])).decide(question(args))).toMatchObject({
    outcome: 'allow',
    via: 'rule',
    rule: 'r0',
  });
});

test('the strictest match wins in any order, every match is named, and blocked beats them all', async () => {
  const rules = [
    { name: 'allow' },
    { name: 'one', decision: 'ask', when: 'args.amount > 1', expires_seconds: 50 },
    { name: 'two', decision: 'ask', when: 'args.amount > 1', quorum: 2, approvers: ['finance'], expires_seconds: 90 },
    { name: 'deny', decision: 'deny', when: 'args.amount > 2' },
  ];
  for (const order of [rules, rules.toReversed()]) {
    const policy = await policyOf(order);
    const [low, middle, high] = [1, 2, 3].map((amount) => policy.decide(question({ amount })));
    expect([low.rule, middle.rule, high.rule, high.rules.toSorted()]).toEqual([
      'allow',
      'two',
      'deny',
      ['allow', 'deny', 'one', 'two'],
    ]);
    expect(middle).toMatchObject({
      expiresSeconds: 50,
      requirements: [
        { rule: 'two', quorum: 2 },
        { rule: 'one', quorum: 1 },
      ],
    });
    expect(policy.decide(question({ amount: 1 }, { risk: 'blocked' })).outcome).toBe('deny');
    expect(policy.decide(question({}, { tool: TOOLS[1] }))).toMatchObject({
      via: 'preset',
      rule: 'balanced',
      rules: [],
    });
  }
});

test.for(['attributes.absent > 1', 'attributes.tier', 'args.currency == "EUR"'])(
  '%s cannot be evaluated, so it never allows, and always asks or denies',
  async (when) => {
    const outcomes = [];
    for (const [decision, risk] of [
      ['allow', 'dangerous'],
      ['ask', 'safe'],
      ['deny', 'safe'],
    ]) {
      outcomes.push((await policyOf([{ when, decision }])).decide(question({ amount: 1 }, { risk })));
    }
    expect(outcomes).toMatchObject([
      { outcome: 'ask', via: 'preset' },
      { outcome: 'ask' },
      { outcome: 'deny', reason: expect.stringContaining('could not be evaluated') },
    ]);
  },
);

test.for([
  [{ tools: ['refnud'] }, 'tools[0]: "refnud" matches no tool; did you mean "refund"?'],
  [{ tools: ['refund', '!billing.*'] }, 'select no tool'],
  [{ when: 'arg.amount > 1' }, 'when: unknown name "arg"; did you mean "args"?'],
  [{ when: 'args.amuont > 1' }, 'args has no "amuont"; did you mean "amount"?'],
  [{ when: 'has(args.curency)' }, 'args has no "curency"'],
  [{ when: 'args.items[0]["sk"] == "a"' }, 'args.items[0] has no "sk"'],
  [{ when: 'args.items.exists(i, i.skew == "a")' }, 'has no "skew"'],
  [{ when: 'args.currency in ["EUR", "usd"]' }, 'cannot be compared with "usd"'],
  [{ when: 'args.amount > "10"' }, 'args.amount is a number'],
  [{ when: 'tool == "refunds"' }, 'cannot be compared with "refunds"'],
  [{ when: 'risk == "dangerus"' }, 'cannot be compared'],
  [{ when: 'principal.group == "a"' }, 'did you mean "groups"'],
  [{ when: 'tool.startswith("a")' }, 'did you mean "startsWith"'],
  [{ when: 'args.amount > 1 and true' }, 'is not valid CEL'],
  [{ when: '"aprover" in principal.roles' }, 'can never hold "aprover"'],
  [{ when: 'args.amount' }, 'not true or false'],
  [{ when: 'tool.matches("(")' }, 'matches() cannot take'],
  [{ when: 'now.getHours("Europe/Pariss") > 1' }, 'getHours() cannot take'],
  [{ quorum: 2 }, 'quorum: needs "decision: ask"'],
  [
    { when: 'args.amount < 50', examples: [{ arguments: { amount: '49' } }, { arguments: { amount: 50 } }] },
    'examples[1]: the rule does not match it',
  ],
  [{ examples: [{ arguments: { amount: 1 }, matches: false }] }, 'matches it, and should not'],
  [{ examples: [{ arguments: {} }] }, 'amount: is required'],
])('the rule %j is refused, by its name', async ([rule, cause]) => {
  const { message } = await policyOf([{}, { name: 'mine', ...rule }]).catch((error) => error);
  expect(message).toMatch(/^policy\.rules\[1\] \("mine"\)\./);
  expect(message).toContain(cause);
});

test('the index rules out only conditions that would be false', async () => {
  const values = [0, 1, 1.5, 'a', '1', true, null];
  const path = fc.constantFrom('args.a', 'args.b.c', 'args.b[0]', 'args.b["0"]', 'args.b.length', 'attributes.tier');
  const literal = fc.constantFrom(...values).map((value) => JSON.stringify(value));
  const operator = fc.constantFrom('==', '!=', '<', '<=', '>', '>=');
  const part = fc.oneof(
    fc.tuple(path, operator, literal),
    fc.tuple(literal, operator, path),
    fc.tuple(
      path,
      fc.constant('in'),
      fc.array(literal, { maxLength: 3 }).map((each) => `[${each.join()}]`),
    ),
    fc.tuple(fc.constant('has(args.a) =='), literal),
  );
  const source = fc
    .tuple(fc.array(part, { minLength: 1, maxLength: 3 }), fc.constantFrom(' && ', ' && ', ' || '))
    .map(([parts, join]) => parts.map((each) => each.join(' ')).join(join));
  const scalar = fc.constantFrom(...values);
  const args = fc.record(
    { a: scalar, b: fc.oneof(scalar, fc.array(scalar, { maxLength: 1 }), fc.record({ c: scalar, 0: scalar })) },
    { requiredKeys: [] },
  );
  let ruledOut = 0;
  await fc.assert(
    fc.asyncProperty(fc.array(source, { minLength: 1, maxLength: 8 }), args, async (texts, given) => {
      const conditions = await Promise.all(texts.map((text) => compileCondition(text)));
      const facts = new Facts(question(given));
      const candidates = indexByGuards(conditions, ({ guards }) => guards)(facts);
      const notFalse = (each) =>
        each.filter((condition) => condition.test(facts) !== false).map((condition) => conditions.indexOf(condition));
      expect(notFalse(candidates)).toEqual(notFalse(conditions));
      ruledOut += conditions.length - candidates.length;
    }),
    { seed: 4, numRuns: 1000 },
  );
  expect(ruledOut).toBeGreaterThan(200);
});
