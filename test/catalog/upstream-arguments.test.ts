import { describe, expect, test } from 'vitest';
import { ArgumentSchema } from '../../src/sdk/arguments.ts';
import { startServer } from '../support/server.ts';
import { listed, scripted } from '../support/upstream.ts';

const object = (properties: object, rest = {}) => ({ type: 'object', properties, ...rest });
const TEXT = { type: 'string' };
const ARCHIVED = { type: 'boolean', default: true };
const PAGE = object({
  title: TEXT,
  archived: ARCHIVED,
  due: { ...TEXT, format: 'date', default: '2030-01-01' },
  style: object({ bold: { type: 'boolean', default: false }, colour: TEXT }, { default: {} }),
  blocks: { type: 'array', items: object({ text: TEXT, checked: { type: 'boolean', default: false } }) },
  labels: { type: 'object', additionalProperties: TEXT },
});

const { upstreams } = scripted(
  {
    tools: [
      listed('edit', { inputSchema: PAGE }),
      listed('held', { inputSchema: PAGE }),
      listed('assign', {
        inputSchema: object({ issue: object({ owner: { type: ['string', 'null'], default: null } }) }),
      }),
      listed('archive', { inputSchema: object({ archived: ARCHIVED }, { required: ['archived'] }) }),
    ],
  },
  { risks: { held: 'caution' } },
);
const server = await startServer({ config: { upstreams } });

const received = ({ data }) => JSON.parse(data.slice(data.indexOf(' ')));
const strictOffer = async (name: string) =>
  (await server.bot.get(`/schemas/openai-responses?strict=true&tools=${name}`)).body;

describe('an upstream server gets only what was given', () => {
  test.for([
    {},
    { title: '' },
    { due: '' },
    { style: { colour: 'red' }, blocks: [{ text: 'a' }] },
    { archived: false },
  ])('%j arrives as it is, and is recorded so', async (args) => {
    const call = await server.bot.call('up_edit', args);
    expect([received(call), (await server.bot.outcome(call.id)).arguments]).toEqual([args, args]);
  });

  test('the nulls of a strict model are left out at every depth', async () => {
    expect((await strictOffer('up_edit')).tools[0].strict).toBe(true);
    const written = {
      title: 'New',
      archived: null,
      due: null,
      style: { bold: null, colour: 'red' },
      blocks: [{ text: 'a', checked: null }],
      labels: null,
    };
    expect(received(await server.bot.call('up_edit', written))).toEqual({
      title: 'New',
      style: { colour: 'red' },
      blocks: [{ text: 'a' }],
    });
  });

  test('a null that the tool takes arrives, and no model is forced to write one', async () => {
    for (const args of [{ issue: { owner: null } }, { issue: {} }])
      expect(received(await server.bot.call('up_assign', args))).toEqual(args);
    expect(await strictOffer('up_assign')).toMatchObject({
      tools: [{ strict: false }],
      warnings: [expect.stringContaining('takes null as issue.owner')],
    });
  });

  test.for([
    ['up_edit', { archived: '' }, 'archived: got ""'],
    ['up_edit', { labels: { stale: null } }, 'labels.stale: got null'],
    ['up_archive', {}, 'archived: is required'],
    ['up_archive', { archived: null }, 'archived: got null'],
  ])('%s with %j is refused rather than changed', async ([name, args, fault]) => {
    expect(await server.bot.call(name, args)).toMatchObject({
      error_code: 'invalid_arguments',
      output: expect.stringContaining(fault),
    });
  });

  test('a required argument with a default is offered as required', async () => {
    const [offered] = (await server.bot.get('/schemas/mcp?tools=up_archive')).body.tools;
    expect(offered.inputSchema).toMatchObject({ required: ['archived'], properties: { archived: ARCHIVED } });
  });

  test('an argument that an approver removes stays out', async () => {
    const { id } = await server.bot.call('up_held', { title: 'New', archived: true });
    expect(received(await server.lead.approve(id, { arguments: { title: 'New' } }))).toEqual({ title: 'New' });
  });
});

test("policy can learn what the other server's defaults would make of a call, even in a recursive schema", () => {
  expect(new ArgumentSchema(PAGE, [], true).assumed({ archived: false, blocks: [{}] })).toEqual({
    archived: false,
    due: '2030-01-01',
    style: { bold: false },
    blocks: [{ checked: false }],
  });
  const endless = object({ left: { $ref: '#', default: {} }, right: { $ref: '#', default: {} } });
  expect(new ArgumentSchema(endless, [], true).assumed({})).toMatchObject({ left: { left: {} }, right: {} });
});
