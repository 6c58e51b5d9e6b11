import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import sharp from 'sharp';
import { beforeAll, beforeEach, expect, test } from 'vitest';
import { partsOf } from '../../src/tools/models/parts.ts';
import { apiError, completion, MEDIA_FILES, MODEL_KEY, modelService } from '../support/model-service.ts';
import { startServer, type TestServer } from '../support/server.ts';
import { service } from '../support/services.ts';
import { plant, refusal } from '../support/workspace.ts';

let server: TestServer;
let api: Awaited<ReturnType<typeof modelService>>;
let answer: (request) => unknown;

async function serverWith(models = {}, rest = {}) {
  const started = await startServer({ config: { models: { ...api.config.models, ...models }, ...rest } });
  plant(started.site.workspace, {
    ...MEDIA_FILES,
    'scan.pdf': readFileSync(new URL('../fixtures/pdf/scan.pdf', import.meta.url)),
    'chart.gif': await sharp(MEDIA_FILES['chart.png']).gif().toBuffer(),
    'notes.png': 'Not an image.',
    'picture.txt': MEDIA_FILES['chart.png'],
    'picture.key': MEDIA_FILES['chart.png'],
  });
  return started;
}

beforeAll(async () => {
  api = await modelService((request) => answer(request));
  server = await serverWith({ part_bytes: 200, text_bytes: 5000 });
});
beforeEach(() => {
  api.requests.length = 0;
  answer = () => {};
});

const sent = (at = 1) => api.requests.map(({ body }) => body.messages[at].content);

test('a tool with no model is unavailable, and names the settings', async () => {
  const { bot } = await startServer({ config: { models: { vision: 'looker' } } });
  expect(await bot.call('summarize', { text: 'a' })).toMatchObject(refusal('models.url and models.text'));
  expect(await bot.call('summarize_pdf', { path: 'a' })).toMatchObject(refusal('models.text'));
  expect(await bot.call('analyze_image', { source: 'a' })).toMatchObject(refusal('needs models.url in'));
  expect(await bot.call('transcribe', { path: 'a' })).toMatchObject(refusal('models.transcription'));
});

test.for([
  ['Flour is dearer.', 'Flour is dearer.'],
  ['{ "kept": "as text" }', '{ "kept": "as text" }'],
  [{ loaves: [412] }, '{"loaves":[412]}'],
  [12, '12'],
])('summarize sends %j in one request', async ([text, expected]) => {
  const { data, output } = await server.bot.call('summarize', { text, prompt: 'In French.' });
  expect([data, output]).toEqual([{ summary: 'An answer from writer.', model: 'writer' }, 'An answer from writer.']);
  expect([sent(0), sent()]).toEqual([[expect.stringContaining('In French.')], [expected]]);
});

test('all of a long text reaches the model, and so do all the notes on it', async () => {
  const text = Array.from({ length: 150 }, (_, n) => `Fact number ${n} is here. `).join('');
  answer = () => completion(`The note numbered ${api.requests.length}.`);
  const { data, metadata } = await server.bot.call('summarize', { text });
  const [all, count] = [sent(), api.requests.length];
  expect(all.filter((part) => part.startsWith('Fact')).join('')).toBe(text);
  expect(Math.max(...all.map((part) => part.length))).toBeLessThanOrEqual(200);
  expect(
    all
      .join()
      .match(/(?<=numbered )\d+/g)
      .map(Number),
  ).toEqual(Array.from({ length: count - 1 }, (_, n) => n + 1));
  expect([data.summary, metadata.requests, metadata.truncated]).toEqual([
    `The note numbered ${count}.`,
    count,
    undefined,
  ]);
});

test('parts fit their limit and lose nothing, in any script', () => {
  fc.assert(
    fc.property(fc.string({ unit: 'grapheme', size: 'large' }), fc.integer({ min: 8, max: 60 }), (text, most) => {
      const parts = partsOf(text, most);
      expect(parts.join('')).toBe(text);
      expect(parts.filter((part) => Buffer.byteLength(part) > most)).toEqual([]);
    }),
  );
});

test('a model that repeats its input is not asked for ever', async () => {
  answer = ({ body }) => completion(body.messages[1].content);
  expect(await server.bot.call('summarize', { text: 'word '.repeat(200) })).toMatchObject(refusal('nearly as long'));
  expect(api.requests).toHaveLength(5);
});

test.for([
  [apiError(429, 'rate_limit_exceeded', 'Too fast.', { 'retry-after': '20' }), /429.*Retry-After: 20.*\nToo fast/],
  [apiError(429, 'insufficient_quota', 'No credit.'), 'waiting will not help'],
  [apiError(400, 'context_length_exceeded', 'Too many tokens.'), 'Too many tokens.'],
  [{ status: 500, body: { error: 'The runner has stopped.' } }, /later\.\nThe runner has stopped/],
  [{ status: 502, body: '<h1>Bad Gateway</h1>' }, /502[^]*Bad Gateway/],
  [{ status: 307, headers: { location: '/v1/chat/completions' } }, 'answered 307'],
  [{ body: { error: { message: 'No provider.' } } }, 'No provider.'],
  [{ body: '<h1>Welcome</h1>' }, 'not that of an OpenAI-compatible API'],
  [{ body: { choices: [] } }, 'empty reply'],
  [completion(' '), 'empty reply'],
  [completion(null, 'stop', 'I cannot do that.'), 'refused: I cannot do that.'],
  [completion('Half', 'content_filter'), 'content filter'],
  [completion('<think>Let me see', 'length'), 'before it wrote an answer'],
])('the reply %j is explained, and not asked for again', async ([reply, cause]) => {
  answer = () => reply;
  expect(await server.bot.call('summarize', { text: 'Flour.' })).toMatchObject(refusal(cause));
  expect(api.requests).toHaveLength(1);
});

test.for([
  ['summarize', { text: 'Flour.' }],
  ['summarize_pdf', { path: 'report.pdf' }],
  ['analyze_image', { source: 'chart.png' }],
])('%s says when its reply is cut', async ([name, args]) => {
  answer = () => completion('<think>Hm.</think>\nIt is', 'length');
  expect(await server.bot.call(name, args)).toMatchObject({
    success: true,
    output: expect.stringMatching(/^It is\n\n\[Truncated: the model reached/),
    metadata: { truncated: true },
  });
});

test.for([
  ['summarize', { text: 'é'.repeat(2501) }, 'models.text_bytes is 5000'],
  ['summarize', { text: ' ' }, 'empty'],
  ['summarize_pdf', { path: 'scan.pdf' }, 'may be a scan'],
  ['summarize_pdf', { path: 'report.pdf', model: 'dearest' }, /writer.*larger/],
  ['analyze_image', { source: 'chart.png', model: 'dearest' }, /looker.*larger/],
  ['analyze_image', { source: 'notes.png' }, 'of no known format'],
  ['analyze_image', { source: 'report.pdf' }, 'is application/pdf'],
  ['analyze_image', { source: 'picture.key' }, 'files.deny'],
  ['transcribe', { path: 'chart.png' }, 'is image/png'],
  ['transcribe', { path: '../meeting.wav' }, 'outside'],
])('%s sends nothing for bad input %#', async ([name, args, cause]) => {
  expect(await server.bot.call(name, args)).toMatchObject(refusal(cause));
  expect(api.requests).toEqual([]);
});

test('summarize_pdf uses a listed model, and says which pages it does not cover', async () => {
  const { data, output, metadata } = await server.bot.call('summarize_pdf', {
    path: 'report.pdf',
    max_pages: 2,
    model: 'larger',
  });
  expect(data).toEqual({
    summary: 'An answer from larger.',
    model: 'larger',
    page_count: 3,
    pages_processed: 2,
    source: 'report.pdf',
  });
  expect(sent()).toEqual(['[Page 1 of 3]\n# Stock report\n\nThe café sold 412 loaves.\n']);
  expect(output).toMatch(/first 2 of 3 pages \(max_pages\)[^]*no text.*: 2\./);
  expect(metadata.truncated).toBe(true);
});

const imagePart = {
  type: 'image_url',
  image_url: { url: `data:image/png;base64,${MEDIA_FILES['chart.png'].toString('base64')}` },
};

test('analyze_image sends a GIF as a PNG, since Ollama takes none, and says so', async () => {
  expect((await server.bot.call('analyze_image', { source: 'chart.gif' })).output).toContain('converted to image/png');
  const [[, { image_url: image }]] = sent(0);
  const [type, data] = image.url.split(';base64,');
  expect([type, (await sharp(Buffer.from(data, 'base64')).metadata()).format]).toEqual(['data:image/png', 'png']);
});

test('analyze_image knows an image by its bytes', async () => {
  const { data } = await server.bot.call('analyze_image', { source: 'picture.txt', prompt: 'How many?' });
  expect(data).toEqual({
    description: 'An answer from looker.',
    model: 'looker',
    source: 'picture.txt',
    prompt: 'How many?',
  });
  expect(sent(0)).toEqual([[{ type: 'text', text: 'How many?' }, imagePart]]);
});

test("an image's URL goes through the network guard, and the model gets its bytes", async () => {
  const site = await service(() => ({ body: MEDIA_FILES['chart.png'] }));
  const source = `${site.url}/chart`;
  expect(await server.bot.call('analyze_image', { source })).toMatchObject(refusal('network.allow_private'));
  const { bot, lead } = await serverWith({}, { network: { allow_private: [new URL(site.url).host] } });
  const held = await bot.call('analyze_image', { source });
  expect([site.requests, api.requests]).toEqual([[], []]);
  expect((await lead.approve(held.id)).data.source).toBe(source);
  expect(sent(0)[0][1]).toEqual(imagePart);
  expect(site.requests[0].headers.authorization).toBeUndefined();
});

test('transcribe uploads the recording, and says when it has no speech', async () => {
  const { data } = await server.bot.call('transcribe', { path: 'meeting.wav', language: 'en' });
  expect(data).toEqual({ text: 'Good morning.', model: 'listener', source: 'meeting.wav' });
  expect(api.requests[0].form).toMatchObject({ model: 'listener', language: 'en' });
  expect(await api.requests[0].form.file.text()).toBe(MEDIA_FILES['meeting.wav'].toString());
  answer = () => ({ body: { text: '' } });
  expect((await server.bot.call('transcribe', { path: 'meeting.wav' })).output).toContain('no speech');
});

test("a separate transcription service never gets the other one's key", async () => {
  const other = await service(() => ({ body: { text: 'Hello.' } }));
  const { bot } = await serverWith({ transcription_url: `${other.url}/v1/` });
  expect((await bot.call('transcribe', { path: 'meeting.wav' })).output).toBe('Hello.');
  expect(other.requests[0].path).toBe('/v1/audio/transcriptions');
  expect(JSON.stringify(other.requests)).not.toContain(MODEL_KEY);
});

test('a wrong key is not repeated, and a file over its limit is refused', async () => {
  const { bot } = await serverWith({ api_key: 'wrong-key', image_bytes: 10, audio_bytes: 10 });
  const { output } = await bot.call('summarize', { text: 'Flour.' });
  expect(output).toContain('check the API key');
  expect(output).not.toContain('wrong-key');
  expect(await bot.call('analyze_image', { source: 'chart.png' })).toMatchObject(refusal('models.image_bytes is 10'));
  expect(await bot.call('transcribe', { path: 'meeting.wav' })).toMatchObject(refusal('models.audio_bytes is 10'));
});

test('a silent model is given up on after models.timeout_seconds', async () => {
  answer = () => new Promise(() => {});
  const { bot } = await serverWith({ timeout_seconds: 0.2 });
  expect(await bot.call('summarize', { text: 'Flour.' })).toMatchObject(refusal('0.2 seconds'));
});

test('a service that does not speak the protocol is reported', async () => {
  const { bot } = await serverWith(
    { url: `${api.url.replace('http', 'https')}/v1` },
    { limits: { max_tool_seconds: 300 } },
  );
  expect(await bot.call('summarize', { text: 'Flour.' })).toMatchObject(refusal('check that it is running'));
});

test('figures go in smaller parts than prose does, since each digit can take a token', () => {
  const figures = '20481,77310,00952\n'.repeat(440);
  const parts = partsOf(figures, 8000);
  expect([parts.join(''), parts.map(({ length }) => length < 3000)]).toEqual([figures, [true, true, true]]);
  expect(partsOf('plain words '.repeat(660), 8000)).toHaveLength(1);
});
