import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { compileMask, resultMask } from '../../src/options/mask/mask.ts';
import { defineWorkflow, ToolError, Type } from '../../src/sdk/index.ts';
import { CLIENTS, mcpClient } from '../support/mcp.ts';
import { reloading, toolSource } from '../support/reloading.ts';
import { startServer, toolboxOf } from '../support/server.ts';
import { echoTool, tool } from '../support/tools.ts';
import { listed, scripted } from '../support/upstream.ts';

const MASK = { fields: ['email', 'phone', 'address', '*_pin'], patterns: ['[0-9]{16}'] };
const [EMAIL, PHONE, CARD] = ['c1@example.com', '+1 202 555 0101', '4000000000000002'];
const CUSTOMER = { id: 7, email: EMAIL, phone: PHONE, note: `Write to ${EMAIL.toUpperCase()} about card ${CARD}.` };
const MASKED = { id: 7, email: '[masked]', phone: '[masked]', note: 'Write to [masked] about card [masked].' };
const LEAK = /example\.com|555 0101|4000000000000002/i;

const begin = (settings = MASK) => resultMask([compileMask(settings, expect.unreachable)]).begin();
const inData = (data: unknown) => JSON.parse(begin().json(JSON.stringify(data)));

describe('in data', () => {
  test('a field is hidden at any depth, in any spelling, whatever it holds', () => {
    const data = {
      a: [{ 'E-Mail': 'x', PHONE_2: 5_550_101, address: { city: 'Y' }, card_PIN: [1], email_verified: true }],
      email: null,
    };
    expect(inData(data)).toEqual({
      a: [
        { 'E-Mail': '[masked]', PHONE_2: '[masked]', address: '[masked]', card_PIN: '[masked]', email_verified: true },
      ],
      email: null,
    });
  });

  test('a name covers those that end with it', () => {
    const names = ['billing_email', 'customerEmail', 'Work E-mail', 'emailAddress', 'emails', 'home_phone_number_2'];
    for (const name of names) {
      expect(inData({ [name]: 'x' })).toEqual({ [name]: '[masked]' });
      expect(begin().text(`id,${name}\n7,x\n`)).toBe(`id,${name}\n7,[masked]\n`);
    }
    expect(begin().text('billing_email\nx\n')).toBe('billing_email\n[masked]\n');
    const others = { microphone: 'x', phone_kind: 'x' };
    expect(inData(others)).toEqual(others);
    for (const prose of ['Confirm your email\nWe sent a link.\n', 'Well, he asked for my phone\nNo, I said\n'])
      expect(begin().text(prose)).toBe(prose);
  });

  test('its value is hidden where it is repeated, unless it is short', () => {
    const data = {
      link: 'https://h.test/?to=c1%40example.com',
      by: { [EMAIL]: 1 },
      n: 1234,
      door_pin: 1234,
      ...CUSTOMER,
    };
    expect(inData(data)).toEqual({
      link: 'https://h.test/?to=[masked]',
      by: { '[masked]': 1 },
      n: 1234,
      door_pin: '[masked]',
      ...MASKED,
    });
  });

  test('a word in a hidden object is left alone elsewhere, and a long value is not', () => {
    const long = Array.from({ length: 90 }, (_, at) => `Line${at}`).join(' ');
    const { copy, ...rest } = inData({
      address: { type: 'shipping', long },
      shipping: { cost: 5 },
      copy: `To: ${long}.`,
    });
    expect([rest, copy]).toEqual([{ address: '[masked]', shipping: { cost: 5 } }, expect.not.stringContaining('Line')]);
  });

  test('a pair of a name and a value counts as a field, and a pattern holds for numbers', () => {
    expect(inData([{ name: 'Email', value: 'x' }, { name: 'size', value: 'L' }, Number(CARD)])).toEqual([
      { name: 'Email', value: '[masked]' },
      { name: 'size', value: 'L' },
      '[masked]',
    ]);
  });

  test('JSON within text stays valid and loses only its fields, however often it has been quoted', () => {
    const names = fc.constantFrom('email', 'Phone', 'id', 'items', 'a b');
    const leaves = fc.oneof(
      fc.integer({ min: 0, max: 999 }),
      fc.boolean(),
      fc.string({ unit: fc.constantFrom(...'é"\\\n ,}]x'.split('')), minLength: 1, maxLength: 5 }),
    );
    const { value } = fc.letrec((tie) => ({
      value: fc.oneof(
        { maxDepth: 3 },
        leaves,
        fc.array(tie('value'), { maxLength: 3 }),
        fc.dictionary(names, tie('value'), { noNullPrototype: true }),
      ),
    }));
    const hidden = (data) =>
      JSON.parse(JSON.stringify(data), (name, item) => (/email|phone/i.test(name) ? '[masked]' : item));
    fc.assert(
      fc.property(value, fc.integer({ min: 1, max: 3 }), fc.constantFrom(0, 2), (data, layers, indent) => {
        let text = JSON.stringify(data, null, indent);
        for (let layer = 1; layer < layers; layer++) text = JSON.stringify(text);
        let read = inData({ text }).text;
        for (let layer = 0; layer < layers; layer++) read = JSON.parse(read);
        expect(read).toEqual(hidden(data));
      }),
      { seed: 17, numRuns: 1000 },
    );
  });
});

test.for([
  [
    'Got {"id": 7, "email": "a@b", "phone": 5550101, "address": {"a": "}"}} back',
    'Got {"id": 7, "email": "[masked]", "phone": "[masked]", "address": "[masked]"} back',
  ],
  ['{"id":7,"email":"a@b.c and the text is cut', '{"id":7,"email":"[masked]'],
  ["{'email': 'a@b', 'phone': None, 'id': 7}", "{'email': '[masked]', 'phone': None, 'id': 7}"],
  [
    '[{"value":"a@b","name":"Email"},{"name":"size","value":"L"}]',
    '[{"value":"[masked]","name":"Email"},{"name":"size","value":"L"}]',
  ],
  ["Customer(email='a@b', id=7)", "Customer(email='[masked]', id=7)"],
  ['{ email: "a@b", id: 7 }', '{ email: "[masked]", id: 7 }'],
  ['/find?email=a%40b&id=7', '/find?email=[masked]&id=7'],
  ['Name: One, Phone: (202) 555-0101, Id: 7', 'Name: One, Phone: [masked], Id: 7'],
  ['**Address:** 1 High St, Town\r\nId: 7', '**Address:** [masked]\r\nId: 7'],
  ['id: 7\naddress:\n  street: 1 High St\n  town: T\nname: One', 'id: 7\naddress:[masked]\nname: One'],
  ['Key (email)=(a@b) already exists.', 'Key (email)=[masked] already exists.'],
  ['<c:Email kind="home">a@b</c:Email><id>7</id><phone/>', '<c:Email kind="home">[masked]</c:Email><id>7</id><phone/>'],
  [
    '\uFEFFid,Email,name\r\n7,a@b,One\r\n\r\n"8, or 9","c@d",Two\r\nDone.',
    '\uFEFFid,Email,name\r\n7,[masked],One\r\n\r\n"8, or 9",[masked],Two\r\nDone.',
  ],
  ['| id | phone |\n|---|---|\n| 7 | 555 0101 |', '| id | phone |\n|---|---|\n| 7 | [masked] |'],
  ['     1\tid;email\n     2\t7;a@b', '     1\tid;email\n     2\t7;[masked]'],
  ['{"card":"4000\\u003000000000002"}', '{"card":"[masked]"}'],
  ['{\n "required": [\n  "email",\n  "id",\n  "name"\n ]\n}'],
  ['{"label":"Email:","url":"/find?email=","id":7}'],
  ['{"a":[{"note":"call phone: [TBD"},{"id":2}]}', '{"a":[{"note":"call phone: [masked]"},{"id":2}]}'],
  ['{"note":"set email=\\"a@b\\" now","id":2}', '{"note":"set email=\\"[masked]\\" now","id":2}'],
  ['address: >-\n  1 High St\n  Town\nid: 7', 'address: [masked]\nid: 7'],
  ["address: '1 St John''s Road'\nid: 7", "address: '[masked]'\nid: 7"],
  ['Email: "Customer 1" <a@b>\nId: 7', 'Email: [masked]\nId: 7'],
  [`Address: ${'long '.repeat(1000)}\nId: 7`, 'Address: [masked]\nId: 7'],
  ['"Name, in full",email,Total ($),Opt-in?\nOne,a@b,5,y', '"Name, in full",email,Total ($),Opt-in?\nOne,[masked],5,y'],
  ['email\na@b\nc@d\n', 'email\n[masked]\n[masked]\n'],
  ['Please confirm your name, email, and order number.\nWe refunded 1,250.00 on May 3, 2026.'],
  ['Send an email to the address, or phone us at 9:30. See <email> above.'],
])('in text: %j', ([text, masked = text]) => {
  expect(begin().text(text)).toBe(masked);
});

test.for([
  [
    '{"body":"Hi\\nc1@example.com","from":"\\u003cc1@example.com\\u003e"}',
    '{"body":"Hi\\n[masked]","from":"\\u003c[masked]\\u003e"}',
  ],
  ['Write to c1@exam=\r\nple.com today', 'Write to [masked] today'],
  [`{"content":"${btoa(`${'x '.repeat(40)}<c1@example.com>`).replace(/.{60}/, '$&\\n')}"}`, '{"content":"[masked]"}'],
  [`{"content":"${btoa('Nothing to hide in this file.')}","sha":"3f2a9c4e1b773f2a9c4e1b773f2a9c4e1b77"}`],
])('a pattern sees through encodings, and leaves them whole: %j', ([text, masked = text]) => {
  expect(begin({ patterns: ['[\\w.]+@\\w+\\.com'] }).text(text)).toBe(masked);
});

test('a word of many megabytes is read to its end', () => {
  expect(
    begin()
      .text(`${'a'.repeat(2e7)} email=a@b`)
      .slice(-16),
  ).toBe('a email=[masked]');
});

async function masking(tools, config = {}, mask = MASK) {
  const server = await startServer({ tools, config: { tool_options: [{ tools: ['general.*'], mask }], ...config } });
  const stored = async () =>
    JSON.stringify([await server.db.query('SELECT * FROM calls'), await server.db.query('SELECT * FROM audit_events')]);
  return { ...server, stored };
}

test('nothing that a call stores or shows has it, at any door, and the result says so', async () => {
  const outputSchema = Type.Object({ id: Type.Integer(), email: Type.String({ format: 'email' }) });
  const tools = [
    tool('plain', { outputSchema, run: () => CUSTOMER }),
    tool('long', { run: () => Array.from({ length: 2000 }, () => CUSTOMER) }),
    tool('failing', { run: () => Promise.reject(new ToolError(`The service said ${JSON.stringify(CUSTOMER)}`)) }),
    tool('barred', { risk: () => ({ risk: 'blocked', reason: `Card ${CARD} is stolen.` }) }),
    tool('chatty', {
      run(_args, ctx) {
        ctx.step(`Charged ${CARD}`, CUSTOMER);
        ctx.progress(1, 2, `Found email=${EMAIL}`);
        ctx.metadata.email = EMAIL;
        return 'Done.';
      },
    }),
  ];
  const { bot, url, stored } = await masking(tools);
  const plain = await bot.call('plain');
  expect(plain).toMatchObject({
    data: MASKED,
    metadata: { masked: true },
    output: expect.stringMatching(/^\[Parts of this result are hidden/),
  });
  expect(await bot.call('failing')).toMatchObject({
    metadata: { masked: true },
    error: expect.stringContaining(JSON.stringify(MASKED)),
  });
  const shown = [await bot.call('read_result', { id: (await bot.call('long')).id, offset: 100_000 })];
  expect(shown[0].output).toContain('[masked]');
  const content = tools.map(({ name }) => ({ type: 'tool_use', id: name, name, input: {} }));
  shown.push((await bot.post('/turns', { role: 'assistant', content })).body);
  for (const kind of CLIENTS) {
    const mcp = await mcpClient(url, kind);
    await mcp.names();
    expect((await mcp.call('plain')).isError).toBeFalsy();
    for (const { name } of tools) shown.push(await mcp.call(name, {}, { onprogress: (each) => shown.push(each) }));
  }
  expect(JSON.stringify(shown)).toContain('Found email=[masked]');
  expect(JSON.stringify(shown) + (await stored())).not.toMatch(LEAK);
  expect((await bot.call('calculate', { expression: `${CARD} + 0` })).metadata).toEqual({});
});

test('a presentation is made of the masked data, with its other values as they were', async () => {
  const run = () => ({ since: new Date(0), door_pin: 12, phone: '2025550101' });
  const present = ({ since, door_pin: pin, phone }) =>
    `${since.getUTCFullYear()} ${pin} ${phone.replace(/(\d{3})/g, '$1-')}`;
  const { bot } = await masking([tool('card', { run, present })]);
  expect((await bot.call('card')).output.split('\n')[1]).toBe('1970 [masked] [masked]');
});

test('a result that is too large to keep is still masked', async () => {
  const { bot, stored } = await masking([tool('huge', { run: () => Array(200).fill(CUSTOMER) })], {
    limits: { data_bytes: 4096 },
  });
  expect(await bot.call('huge')).toMatchObject({ data: null, output: expect.stringContaining('[masked]') });
  expect(await stored()).not.toMatch(LEAK);
});

test('media are left out unless the mask keeps them, and the text of a resource is masked', async () => {
  const image = { type: 'image', mimeType: 'image/png', data: `${CARD}AAAA` };
  const present = () => [image, { type: 'resource', resource: { uri: `card://${CARD}`, text: `email: ${EMAIL}` } }];
  const resource = { type: 'resource', resource: { uri: 'card://[masked]', text: 'email: [masked]' } };
  const call = async (mask) => (await masking([tool('scan', { present })], {}, mask)).bot.call('scan');
  const [without, withMedia] = [await call(MASK), await call({ ...MASK, keeps_media: true })];
  expect([without.content.slice(1), withMedia.content.slice(1)]).toEqual([[resource], [image, resource]]);
  expect(without.output).toContain('Images, audio and files are left out');
});

test("an upstream server's text, structured content and errors are masked", async () => {
  const { upstreams } = scripted({ tools: [listed('echo')], isMirror: true });
  const { bot } = await startServer({ config: { upstreams, tool_options: [{ tools: ['up.*'], mask: MASK }] } });
  const result = { content: [{ type: 'text', text: `Reach them on ${PHONE}.` }], structuredContent: CUSTOMER };
  const answer = (json: string) => bot.call('up_echo', { answer: json });
  const [success, error] = [
    await answer(`"result":${JSON.stringify(result)}`),
    await answer(`"error":${JSON.stringify({ code: 1, message: 'No.', data: CUSTOMER })}`),
  ];
  expect([success.data, error.error_code]).toEqual([MASKED, 'tool_error']);
  expect(JSON.stringify([success, error])).not.toMatch(LEAK);
});

test("an approver's edit does not tell the model a masked value", async () => {
  const { bot, lead } = await masking([
    tool('invite', { risk: 'caution', inputSchema: Type.Object({ email: Type.String() }) }),
  ]);
  const { id } = await bot.call('invite', { email: 'unknown' });
  const { output } = await lead.approve(id, { arguments: { email: EMAIL } });
  expect(output).toContain(`arguments to {"email":"[masked]"}]`);
});

test('a model cannot write a mask back in the place of a value', async () => {
  const [save, find] = ['dangerous', 'safe'].map((risk) =>
    echoTool(risk, Type.Object({ text: Type.String() }), { risk }),
  );
  const { bot } = await masking([save.definition, find.definition]);
  expect((await bot.call('dangerous', { text: MASKED.note })).output).toContain(
    'only stands for a value that you were not shown',
  );
  expect([(await bot.call('safe', { text: MASKED.note })).success, save.runs]).toEqual([true, []]);
});

describe('in a workflow', () => {
  const text = Type.Object({ text: Type.Unknown() });
  const lookup = tool('lookup', {
    run: () => ({ ...CUSTOMER, door_pin: 4321 }),
    present: (data) => Object.values(data).join(' / '),
  });
  const flow = (name: string, ...steps) =>
    defineWorkflow({ name, description: 'A workflow.', mode: 'pipeline', steps: [{ tool: 'lookup' }, ...steps] });
  const step = (name: string, source: string, rest = {}) => ({ tool: name, inputMapping: { text: source }, ...rest });

  test('a step with effects takes no masked value, even by way of a safe step, unless it accepts that', async () => {
    const send = echoTool('send', text, { risk: 'caution' });
    const flows = [
      flow('direct', step('send', 'previous.email')),
      flow('laundered', step('shout', 'previous.email'), step('send', 'previous')),
      flow('unaffected', step('send', 'previous.id')),
      flow('accepting', step('send', 'previous.email', { acceptsTruncated: true })),
    ];
    const shout = tool('shout', { inputSchema: text, run: (args) => args.text.toUpperCase() });
    const { bot } = await masking([lookup, shout, send.definition, ...flows], { policy: { preset: 'trusting' } });
    const answers = [];
    for (const { name } of flows) answers.push(await bot.call(name));
    expect(answers.map(({ success }) => success)).toEqual([false, false, true, true]);
    expect(answers[0].output).toContain(
      'a value in "previous" is masked, and this step does not set accepts_truncated',
    );
    expect(send.runs).toEqual([{ text: 7 }, { text: '[masked]' }]);
  });

  test('its own mask leaves short values alone in a text that names its fields', async () => {
    const order = tool('lookup', { run: () => ({ count: 1, address: { floor: 1 } }) });
    const { bot } = await startServer({
      tools: [order, flow('find')],
      config: { tool_options: [{ tools: ['find'], mask: MASK }] },
    });
    expect((await bot.call('find')).output.split('\n')[1]).toBe('{"count":1,"address":"[masked]"}');
  });

  test('its own mask holds after a reload has changed its steps', async () => {
    const failing = toolSource('failing', `Promise.reject(new ToolError('email: ${EMAIL}'))`, "risk: 'caution'");
    const files = { 'failing.mjs': `import { ToolError } from 'toolbooth/tool'; export default ${failing}` };
    const config = (count: number) => ({
      modules: ['./failing.mjs'],
      workflows: [{ name: 'find', description: 'Find.', steps: Array(count).fill({ tool: 'failing' }) }],
      tool_options: [{ tools: ['find'], mask: MASK }],
    });
    const { bot, lead, reload } = await reloading(config(1), { files });
    const { id } = await bot.call('find');
    await reload(config(2));
    await lead.approve((await lead.get('/approvals')).body.approvals[0].id);
    expect((await bot.outcome(id)).error).toContain('email: [masked]');
  });

  test("its own mask hides its result, while its steps use the real values, and are out of the model's reach", async () => {
    const send = echoTool('send', text);
    const tools = [lookup, send.definition, flow('notify', step('send', 'previous.email'), { tool: 'lookup' })];
    const { bot, auditor } = await startServer({
      tools,
      config: { tool_options: [{ tools: ['notify'], mask: MASK }] },
    });
    const call = await bot.call('notify');
    expect([call.metadata.masked, call.data.email, send.runs]).toEqual([true, '[masked]', [{ text: EMAIL }]]);
    expect(call.output + JSON.stringify(call.data)).not.toMatch(/example\.com|555 0101|4000000000000002|4321/i);
    const [{ id }] = (await auditor.get(`/calls/${call.id}/trace`)).body.children;
    for (const name of ['read_result', 'wait_for_call']) expect((await bot.call(name, { id })).success).toBe(false);
  });
});

test('the reason for a denial or a resolution is masked for the model, and kept in the record', async () => {
  const lost = tool('lost', { run: () => Promise.reject(new ToolError('No answer.', { outcome: 'unknown' })) });
  const { bot, lead, root, events } = await startServer({
    tools: [tool('held', { risk: 'caution' }), lost],
    config: { tool_options: [{ tools: ['held', 'lost'], mask: MASK }] },
  });
  const [held, unknown, reason] = [await bot.call('held'), await bot.call('lost'), `It is card ${CARD}.`];
  await lead.post(`/approvals/${held.id}/deny`, { reason });
  await root.post(`/calls/${unknown.id}/resolve`, { status: 'succeeded', reason });
  for (const { id } of [held, unknown]) {
    const call = await bot.outcome(id);
    expect(call).toMatchObject({ output: expect.stringContaining('It is card [masked].'), metadata: { masked: true } });
    expect(JSON.stringify(call)).not.toMatch(LEAK);
    expect(JSON.stringify((await events(id)).at(-1))).toContain(reason);
  }
});

test('a mask that a reload adds holds for a call that was held before', async () => {
  const files = {
    'find.mjs': `export default ${toolSource('find', `(${JSON.stringify(CUSTOMER)})`, "risk: 'caution'")}`,
  };
  const { bot, lead, reload } = await reloading({ modules: ['./find.mjs'] }, { files });
  const { id } = await bot.call('find');
  await reload({ modules: ['./find.mjs'], tool_options: [{ tools: ['find'], mask: MASK }] });
  expect((await lead.approve(id)).data).toEqual(MASKED);
});

test.for([
  [{}, 'tool_options[0].mask: give fields or patterns'],
  [{ fields: [] }, 'tool_options[0].mask.fields: is empty'],
  [{ fields: ['customer.email'] }, 'mask.fields[0]: is a path'],
  [{ patterns: ['\\d+', '(?<=a)b'] }, 'tool_options[0].mask.patterns[1]:'],
  [{ patterns: ['\\d*'] }, 'mask.patterns[0]: it matches empty text'],
])('the start refuses the mask %j', async ([mask, fault]) => {
  await expect(toolboxOf({ config: { tool_options: [{ tools: ['calculate'], mask }] } })).rejects.toThrow(fault);
});
