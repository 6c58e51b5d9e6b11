import { expect, test } from 'vitest';
import { breaches, budgetBreaches, outageBreaches } from '../chaos/checks.ts';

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
  expect(Object.values(outageBreaches([outage], [{ memo: 'ran' }], 10)).map(({ length }) => length)).toEqual(expected);
});

test.for([
  ['a sound one', {}, 100, [0, 0]],
  ['one cent too many', { cents: 101, charged: 101, owed: 101 }, 101, [1, 0]],
  ['an effect that was not charged', { cents: 0, charged: 0, owed: 0 }, 100, [0, 1]],
  ['a charge that was not given back', { owed: 50 }, 50, [0, 1]],
  ['a sum that differs from its charges', { charged: 50 }, 100, [0, 1]],
])('of budgets, the chaos run judges %s', ([, changes, paid, expected]) => {
  const account = Object.assign({ customer: 'c', cents: 100, charged: 100, owed: 100 }, changes);
  expect(
    Object.values(budgetBreaches([account], [{ customer: 'c', cents: paid }], 1)).map(({ length }) => length),
  ).toEqual(expected);
});
