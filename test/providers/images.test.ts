import { randomBytes } from 'node:crypto';
import sharp from 'sharp';
import { expect, test } from 'vitest';
import { Type } from '../../src/sdk/index.ts';
import { startServer } from '../support/server.ts';
import { tool } from '../support/tools.ts';

const plain = (width: number, height: number, background = 'white') =>
  sharp({ create: { width, height, channels: 3, background } });
const small = await plain(40, 30).png().toBuffer();
const foot = await plain(1280, 100, 'red').png().toBuffer();
const frames = await Promise.all(['red', 'blue'].map((colour) => plain(8, 8, colour).png().toBuffer()));
const noise = sharp(randomBytes(1500 * 1500 * 3), { raw: { width: 1500, height: 1500, channels: 3 } });
const BYTES = {
  small,
  page: await plain(1280, 9000)
    .composite([{ input: foot, gravity: 'south' }])
    .png()
    .toBuffer(),
  wide: await plain(3000, 2000).jpeg().toBuffer(),
  heavy: await noise.png({ compressionLevel: 0 }).toBuffer(),
  gif: await plain(8, 8).gif().toBuffer(),
  moving: await sharp(frames, { join: { animated: true } })
    .gif()
    .toBuffer(),
  jpeg: await plain(8, 8).jpeg().toBuffer(),
  cut: small.subarray(0, -30),
  svg: Buffer.from('<svg xmlns="http://www.w3.org/2000/svg" width="8" height="8"/>'),
};
const shot = tool('shot', {
  inputSchema: Type.Object({ name: Type.String(), times: Type.Integer({ default: 1 }) }),
  present: (_data, { name, times }) =>
    Array(times).fill({ type: 'image', mimeType: 'image/png', data: BYTES[name].toString('base64') }),
});
const { bot } = await startServer({ tools: [shot], config: { limits: { data_bytes: 16e6 } } });

const ofUrl = (url: string) => /^data:(?<type>.+?);base64,(?<data>.*)/.exec(url).groups;
const gemini = (args, modelVersion?: string) => ({
  modelVersion,
  candidates: [{ content: { parts: [{ functionCall: { name: 'shot', args } }] } }],
});
const FORMATS = {
  anthropic: {
    reply: (input) => [{ type: 'tool_use', id: 'a', name: 'shot', input }],
    images: ([{ content }]) =>
      [content[0].content]
        .flat()
        .slice(1)
        .map(({ source }) => ({ type: source.media_type, data: source.data })),
  },
  'openai-responses': {
    reply: (args) => [{ type: 'function_call', call_id: 'a', name: 'shot', arguments: JSON.stringify(args) }],
    images: ([{ output }]) =>
      [output]
        .flat()
        .slice(1)
        .map((part) => ofUrl(part.image_url)),
  },
  gemini: {
    reply: gemini,
    images: ([{ parts }]) =>
      (parts[0].functionResponse.parts ?? []).map(({ inlineData }) => ({
        type: inlineData.mimeType,
        data: inlineData.data,
      })),
  },
  'gemini-interactions': {
    reply: (args) => ({ steps: [{ type: 'function_call', id: 'a', name: 'shot', arguments: args }] }),
    images: ([{ result }]) =>
      [result]
        .flat()
        .slice(1)
        .map((part) => ({ type: part.mime_type, data: part.data })),
  },
};

async function shown(format: string, name: string, times?: number) {
  const { messages, calls } = (await bot.post('/turns', FORMATS[format].reply({ name, times }))).body;
  const images = FORMATS[format]
    .images(messages)
    .map(({ type, data }) => ({ type, bytes: Buffer.from(data, 'base64') }));
  const described = images.map(async ({ type, bytes }) => {
    const { format: real, width, height } = await sharp(bytes).metadata();
    expect(type).toBe(`image/${real}`);
    return `${real} ${width}x${height}`;
  });
  return {
    images,
    kinds: await Promise.all(described),
    notes:
      JSON.stringify(messages)
        .match(/\[The image.*?\]/g)
        ?.join() ?? '',
    call: calls[0],
  };
}

test.for(Object.keys(FORMATS))(
  '%s gets an image that it takes as it is, and none that it would refuse',
  async (format) => {
    expect(await shown(format, 'small')).toMatchObject({ images: [{ bytes: small }], notes: '' });
    expect(await shown(format, 'jpeg')).toMatchObject({ kinds: ['jpeg 8x8'], notes: '' });
    expect(await shown(format, 'moving')).toMatchObject({
      kinds: ['png 8x8'],
      notes: expect.stringContaining('2 frames'),
    });
    expect(await shown(format, 'cut')).toMatchObject({ kinds: [], notes: expect.stringContaining('damaged') });
    expect(await shown(format, 'svg')).toMatchObject({ kinds: [], notes: expect.stringContaining('is left out') });
    expect((await shown(format, 'gif')).kinds).toEqual([format.startsWith('gemini') ? 'png 8x8' : 'gif 8x8']);
  },
);

test("a whole page's screenshot is split for Anthropic at its full size, and the call keeps the original", async () => {
  const { kinds, notes, images, call } = await shown('anthropic', 'page');
  expect([kinds, notes]).toEqual([
    Array(5).fill('png 1280x1800'),
    '[The image is split into 5 parts, from top to bottom.]',
  ]);
  const corners = images.map(({ bytes }) =>
    sharp(bytes).extract({ left: 0, top: 1799, width: 1, height: 1 }).removeAlpha().raw().toBuffer(),
  );
  expect((await Promise.all(corners)).map((pixel) => pixel.toString('hex'))).toEqual([
    ...Array(4).fill('ffffff'),
    'ff0000',
  ]);
  expect(call.content[1].data).toBe(BYTES.page.toString('base64'));
  expect((await shown('openai-responses', 'page')).kinds).toEqual(['png 1280x9000']);
  const fitted = (await bot.get(`/calls/${call.id}?fit_images=true`)).body;
  expect([fitted.content.length, fitted.output]).toEqual([6, expect.stringContaining(notes)]);
});

test('one with too many pixels or bytes is made smaller, and a turn has no more than a request takes', async () => {
  expect(await shown('anthropic', 'wide')).toMatchObject({
    kinds: ['jpeg 2000x1333'],
    notes: expect.stringContaining('scaled from 3000 × 2000'),
  });
  const { images } = await shown('anthropic', 'heavy');
  expect([BYTES.heavy.length > 5e6, images[0].bytes.toString('base64').length < 5e6]).toEqual([true, true]);
  expect(await shown('anthropic', 'small', 101)).toMatchObject({
    images: { length: 100 },
    notes: '[The image (101 of 101) is left out, because this turn has too many images.]',
  });
});

test('before Gemini 3 an image goes beside the result, also when the turn is read again', async () => {
  const { id, messages } = (await bot.post('/turns', gemini({ name: 'small' }, 'gemini-2.5-flash'))).body;
  expect(messages[0].parts).toEqual([
    { functionResponse: { name: 'shot', response: { output: '[image image/png]' } } },
    { inlineData: { mimeType: 'image/png', data: small.toString('base64') } },
  ]);
  expect((await bot.get(`/turns/${id}`)).body.messages).toEqual(messages);
});

test('a Chat Completions model is told that it does not see the image', async () => {
  const reply = {
    role: 'assistant',
    tool_calls: [{ id: 'a', function: { name: 'shot', arguments: '{"name":"small"}' } }],
  };
  expect((await bot.post('/turns', reply)).body.messages[0].content).toContain('you cannot be shown it');
});
