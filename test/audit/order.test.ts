import fc from 'fast-check';
import { expect, test } from 'vitest';
import { startDesk } from '../support/desk.ts';

test('newest first gives the same events as oldest first, for any filter and page size, and the count agrees', async () => {
  const desk = await startDesk();
  const deeds = fc.tuple(fc.constantFrom(10, 60, 61, 2_000_000), fc.constantFrom('a', 'b'), fc.boolean());
  let last;
  for (const [amount, session, isPlaced] of fc.sample(deeds, { seed: 20, numRuns: 40 })) {
    last = await desk.refund(amount, {}, { 'toolbooth-session': session });
    if (amount === 60) await desk.lead.approve(last.id);
    if (amount === 61) await desk.deputy.post(`/approvals/${last.id}/deny`);
    // Reading ends a batch of the index.
    if (isPlaced) await desk.events(last.id);
  }
  async function positions(query: string, limit: number) {
    const found = [];
    for (let after = ''; after !== undefined; ) {
      const { events, next } = (await desk.auditor.get(`/audit?${query}&limit=${limit}${after}`)).body;
      found.push(...events.map(({ position }) => position));
      after = next === null ? undefined : `&after=${next}`;
    }
    return found;
  }
  const all = (await desk.auditor.get('/audit?limit=1000')).body.events;
  const middle = all[all.length >> 1].timestamp;
  const isDecision = ({ event_type: type, actor }) => actor !== null && ['approval', 'denial'].includes(type);
  for (const [query, fits] of Object.entries({
    '': () => true,
    'event_type=denial': (event) => event.event_type === 'denial',
    'session_id=a&event_type=held': (event) => event.session_id === 'a' && event.event_type === 'held',
    'decisions=true': isDecision,
    'decisions=true&session_id=b': (event) => isDecision(event) && event.session_id === 'b',
    'decisions=true&event_type=denial': (event) => isDecision(event) && event.event_type === 'denial',
    [`call_id=${last.id}`]: (event) => event.call_id === last.id,
    [`until=${middle}&tool_name=refund`]: (event) => event.timestamp < middle && event.tool_name === 'refund',
    [`since=${middle}`]: (event) => event.timestamp >= middle,
  })) {
    const expected = all.filter(fits).map(({ position }) => position);
    expect(expected.length, query).toBeGreaterThan(1);
    expect(await positions(query, 7), query).toEqual(expected);
    for (const limit of [3, 50])
      expect(await positions(`${query}&order=newest`, limit), query).toEqual(expected.toReversed());
    expect((await desk.auditor.get(`/audit/count?${query}`)).body, query).toEqual({
      count: expected.length,
      more: false,
    });
  }
});
