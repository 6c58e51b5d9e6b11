import { expect, test } from 'vitest';
import { breaches, outageBreaches } from '../chaos/checks.ts';
import { budgetBreaches, loanBreaches, reloadBreaches } from '../chaos/policy-checks.ts';

const counts = (found: object) => Object.values(found).map(({ length }) => length);

const PROMISE = 'Every success had its effect, and only an unknown call may have had one too';

/** Judges calls that share one memo. `author` is the place of the one that had the effect. */
function blamed(statuses: string[], author?: number) {
  const calls = statuses.map((status, at) => ({
    id: `call ${at}`,
    tool_name: 'tip',
    memo: 'm1',
    status,
    executions: [new Date(0)],
    ending: 'result',
  }));
  const effects = author === undefined ? [] : [{ memo: 'm1', callId: `call ${author}`, at: 1 }];
  return breaches([], effects, calls, { ok: true, signed: true })[PROMISE].length;
}

test.for([
  ['a withdrawn call whose retry had the effect', ['cancelled', 'succeeded'], 1, 0],
  ['a withdrawn call that had the effect in place of its retry', ['cancelled', 'succeeded'], 0, 2],
  ['a failed call with an effect', ['failed'], 0, 1],
  ['a success with none', ['succeeded'], undefined, 1],
  ['an unknown call with an effect', ['unknown'], 0, 0],
  ['an unknown call with none', ['unknown'], undefined, 0],
])('the chaos run judges %s', ([, statuses, author, expected]) => {
  expect(blamed(statuses, author)).toBe(expected);
});

test.for([
  ['a sound one', {}, [0, 0, 0]],
  ['one session too many', { mostSessions: 11 }, [1, 0, 0]],
  ['no session counted', { mostSessions: 0 }, [1, 0, 0]],
  ['a refused call that ran', { refused: ['ran'] }, [0, 1, 0]],
  ['no refused call', { refused: [] }, [0, 1, 0]],
  ['a replica that stayed ready', { during: [503, 200] }, [0, 0, 1]],
  ['a replica that did not recover', { after: [200, 503] }, [0, 0, 1]],
])('of outages, the chaos run judges %s', ([, changes, expected]) => {
  const sound = { name: 'a lock', mostSessions: 10, refused: ['m1'], during: [503, 503], after: [200, 200] };
  const outage = Object.assign(sound, changes);
  expect(counts(outageBreaches([outage], [{ memo: 'ran' }], 10))).toEqual(expected);
});

test.for([
  ['a sound one', {}, 100, [0, 0]],
  ['one cent too many', { cents: 101, charged: 101, owed: 101 }, 101, [1, 0]],
  ['an effect that was not charged', { cents: 0, charged: 0, owed: 0 }, 100, [0, 1]],
  ['a charge that was not given back', { owed: 50 }, 50, [0, 1]],
  ['a sum that differs from its charges', { charged: 50 }, 100, [0, 1]],
])('of budgets, the chaos run judges %s', ([, changes, paid, expected]) => {
  const account = Object.assign({ customer: 'c', cents: 100, charged: 100, owed: 100 }, changes);
  expect(counts(budgetBreaches([account], [{ customer: 'c', cents: paid }], 1))).toEqual(expected);
});

test.for([
  ['a sound one', 'clerk escalated manager execution', 1.2, [0, 0, 0]],
  ['two escalations', 'clerk escalated escalated manager execution', 1.2, [1, 0, 1]],
  ['an early escalation', 'clerk escalated manager execution', 0.9, [1, 0, 0]],
  ['a manager who came first', 'clerk manager escalated execution', 1.2, [0, 1, 0]],
  ['one voter twice', 'clerk escalated clerk execution', 1.2, [0, 0, 1]],
  ['a start before the last vote', 'clerk escalated execution manager', 1.2, [0, 0, 1]],
  ['a run in which none ran', 'clerk', null, [0, 0, 1]],
])('of loans, the chaos run judges %s', ([, story, age, expected]) => {
  expect(counts(loanBreaches([{ memo: 'm1', story: story.split(' '), escalated_at: age }]))).toEqual(expected);
});

test.for([
  ['sound ones', true, true, [0, 0]],
  ['a rule that was ignored', false, true, [1, 1]],
  ['a rule that outlasted its removal', true, false, [1, 0]],
  ['a configuration that was not recorded', true, null, [1, 0]],
])('of reloads, the chaos run judges %s', ([, isDenied, hasRule, expected]) => {
  const allowed = { memo: 'm9', is_denied: false, has_rule: false };
  expect(counts(reloadBreaches([allowed, { memo: 'm19', is_denied: isDenied, has_rule: hasRule }]))).toEqual(expected);
});
