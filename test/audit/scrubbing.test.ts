import { generateKeyPairSync } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { credentialsOf } from '../../src/config/credentials.ts';
import { loadConfig } from '../../src/config/load.ts';
import { Scrubber } from '../../src/base/text/scrubber.ts';
import { Type } from '../../src/sdk/index.ts';
import { startServer } from '../support/server.ts';
import { echoTool } from '../support/tools.ts';

// These are made of pieces, so that no scanner takes this file for a leak.
const DRAWN = ['q7Zk2', 'Vx9Lm4', 'Tb8Rw1Ny6', 'Hc3Jd5Fg0'].join('');
const ODD = `shop_${DRAWN.slice(0, 9)}/+"<&é${DRAWN.slice(9)}`;

const scrubberOf = (inCode: Record<string, unknown>) =>
  new Scrubber(credentialsOf(loadConfig({ cwd: '/', env: {}, inCode }), []));
const placesFor = (name: string, value: string) => [
  { network: { credentials: { 'api.example.com': { [name]: value } } } },
  { upstreams: { a: { url: 'https://example.com', headers: { [name]: value } } } },
  { upstreams: { a: { command: 'a', env: { [name.toUpperCase().replaceAll('-', '_')]: value } } } },
];
const base64 = (text: string) => Buffer.from(text).toString('base64');

describe('of the headers and variables in the settings', () => {
  test.for([
    ['X-Account-Id', '2024'],
    ['X-Environment', 'production'],
    ['X-Tenant-Id', '3f2b8c1e-9d4a-4c6b-8e7f-1a2b3c4d5e6f'],
    ['X-Target', 'staging-europe-west1'],
    ['X-Shard', '1048576000'],
    ['X-Since', '2024-01-31T12:00:00Z'],
    ['X-Engine', 'gpt-4o-mini-2024-07-18'],
    ['X-Auth-Email', 'ops@example.com'],
    ['Auth-Mode', 'service-account'],
    ['Auth-Flow', 'device-code'],
    ['Project-Key', 'OPS2'],
    ['Git-Author', 'documentation'],
    ['Token-Url', 'https://example.com/oauth/token'],
    ['Application-Credentials', '/etc/app/credentials.json'],
  ])('%s: %s is no secret', ([name, value]) => {
    const text = `touch ${value}; password: ${value}`;
    for (const settings of placesFor(name, value)) expect(scrubberOf(settings).text(text)).toBe(text);
  });

  test.for([
    ['X-Shop', DRAWN, DRAWN],
    ['X-Gate', '3f2b8c1e-9d4a-4c6b-8e7f-1a2b3c4d5e6f'],
    ['X-Gate', '9f86d081884c7d65'],
    ['X-Gate', 'correct-horse-battery-staple'],
    ['X-Account-Id', `Bearer ${DRAWN}`, DRAWN],
    ['X-Api-Key', 'sesame-7'],
    ['Authorization', `Custom id=7,proof=${DRAWN}`, DRAWN],
    ['Authorization', `Basic ${base64('ops:sesame-77')}`, 'sesame-77'],
    ['Authorization', `Basic ${base64('ops:sunshine')}`, 'ops:sunshine'],
    ['Authorization', `Basic ${base64(`${DRAWN}:`)}`, DRAWN],
    ['Cookie', `theme=dark; sid=${DRAWN}`, DRAWN],
    ['Extra-Headers', `{"Authorization": "Bearer ${DRAWN}"}`, DRAWN],
    ['Hook', `https://example.com/services/T1/${DRAWN}`, DRAWN],
  ])('%s: %s is one', ([name, value, secret = value]) => {
    for (const settings of placesFor(name, value))
      expect(scrubberOf(settings).text(`${secret} is not valid`)).toBe('[redacted] is not valid');
  });
});

test("secrets in an upstream's arguments and address, and a signing key's text, are known too", () => {
  const pem = generateKeyPairSync('ed25519').privateKey.export({ type: 'pkcs8', format: 'pem' }).toString();
  for (const a of [
    { command: 'a', args: ['--api-key', DRAWN] },
    { command: 'a', args: ['--header', `Authorization: Bearer ${DRAWN}`] },
    { command: 'a', args: [`postgres://app:${DRAWN}@db/app`] },
    { url: `https://example.com/mcp?api_key=${DRAWN}` },
    { url: `https://example.com/${DRAWN}/mcp` },
  ])
    expect(scrubberOf({ upstreams: { a } }).text(DRAWN)).toBe('[redacted]');
  expect(scrubberOf({ audit: { signing_key: pem } }).text(pem)).not.toContain(pem.split('\n')[1].slice(-20));
});

test.for(['postgres', 'sunshine', 'administrator', 'shop_app_staging', '2024'])(
  'the database password %s is scrubbed where it stands as one, and nowhere else',
  (word) => {
    const scrubber = scrubberOf({ database: `postgres://shop_app_staging:${word}@db/app` });
    for (const place of ['pg://app:§@db', 'PGPASSWORD=§ psql', 'password: "§"', '{"db_pass":"§"}', '--password §'])
      expect(scrubber.text(place.replace('§', word))).toBe(place.replace('§', '[redacted]'));
    expect(scrubber.json(`{"password":"${word}","user":"${word}"}`)).toBe(`{"password":"[redacted]","user":"${word}"}`);
    const prose = `${word}: the ${word} role, mkdir -p ${word}, user=${word}, password=${word}x`;
    expect([scrubber.text(prose), scrubber.forLog().text(prose)]).toEqual([prose, prose]);
  },
);

test('a password that is "password" leaves source code alone', () => {
  const text = scrubberOf({ database: 'postgres://a:password@db/a' }).text('f(password=password) pg://a:password@db');
  expect(text).toBe('f(password=password) pg://a:[redacted]@db');
});

test('a short key is scrubbed, and one that is a word is scrubbed from the log', () => {
  const keys = ['hunter2', 'swordfish', 'bot'].map((key) => ({ name: 'bot', key }));
  const scrubber = scrubberOf({ auth: { keys } });
  expect(scrubber.text('hunter2 hunter22 swordfish, Bearer bot')).toBe(
    '[redacted] hunter22 swordfish, Bearer [redacted]',
  );
  expect(scrubber.forLog().text('bot sent swordfish')).toBe('bot sent [redacted]');
});

const each = (text: string, spell: (code: number) => string) => text.replace(/./gs, (one) => spell(one.charCodeAt(0)));
const SPELLINGS: Record<string, (text: string) => string> = {
  base64,
  base64url: (text) => Buffer.from(text).toString('base64url').slice(0, -1),
  hex: (text) => Buffer.from(text).toString('hex'),
  'upper-case hex': (text) => Buffer.from(text).toString('hex').toUpperCase(),
  'a URL': (text) => encodeURIComponent(text).replace(/%../g, (escape) => escape.toLowerCase()),
  'a URL in a URL': (text) => encodeURIComponent(encodeURIComponent(text)),
  HTML: (text) => text.replace('&', '&amp;').replace('"', '&quot;').replace('<', '&lt;').replace('/', '&#x2F;'),
  'HTML throughout': (text) => each(text, (code) => `&#${code};`),
  JSON: (text) => JSON.stringify(text).slice(1, -1).replace('/', '\\/').replace('+', '\\u002B').replace('é', '\\u00e9'),
  'JSON throughout': (text) => each(text, (code) => `\\u${code.toString(16).padStart(4, '0')}`),
  Markdown: (text) => text.replace(/[_<+]/g, '\\$&'),
  'two lines': (text) => `${text.slice(0, 20)}\r\n  ${text.slice(20)}`,
};

test.for(Object.entries(SPELLINGS))('a secret is scrubbed in %s', ([, spell]) => {
  const [scrubber, text] = [new Scrubber([ODD]), `a%20\\n: ${spell(ODD)}\n&amp; b`];
  expect(scrubber.text(text)).toBe('a%20\\n: [redacted]\n&amp; b');
  expect(JSON.parse(scrubber.json(JSON.stringify([text])))).toEqual(['a%20\\n: [redacted]\n&amp; b']);
});

test.for([0, 1, 2, 40, 50])('a secret is scrubbed from wrapped base64, after %i other bytes', (before) => {
  const wrapped = base64(`${'-'.repeat(before)}${DRAWN} and more`).replace(/.{76}/g, '$&\n');
  const [start, end] = new Scrubber([DRAWN]).text(wrapped).split('[redacted]');
  expect(`${start}${end}`.length).toBeLessThanOrEqual(wrapped.length - Math.floor((DRAWN.length * 4) / 3) + 1);
});

test('what is left of a secret that was cut in two is scrubbed', () => {
  const secret = `shop_live_${DRAWN}`;
  const scrubber = new Scrubber([secret]);
  expect(scrubber.text(`"${secret.slice(0, -1)}..."`)).toBe('"shop_live_[redacted]..."');
  expect(scrubber.text(`[Truncated.]\n${secret.slice(-14)} more`)).toBe('[Truncated.]\n[redacted] more');
  expect(scrubber.text(`${secret.slice(0, 24)}\nnext line`)).toBe('shop_live_[redacted]\nnext line');
  expect(scrubber.text('shop_live_ keys')).toBe('shop_live_ keys');
});

test('what is scrubbed does not tell whether a guess at the next character was right', () => {
  const scrubber = new Scrubber([DRAWN]);
  for (let known = 12; known < DRAWN.length - 1; known++)
    expect(scrubber.text(`${DRAWN.slice(0, known)}X`)).toBe(scrubber.text(DRAWN.slice(0, known + 1)));
});

test('JSON in which nothing is scrubbed is given back as it is', () => {
  const json = '{ "role": "postgres", "id": 12345678901234567890, "text": "\\u0041\\u0042" }';
  expect(new Scrubber(['postgres', DRAWN]).with(['role']).json(json)).toBe(json);
});

test("a call's short secret is scrubbed as a whole word, and not out of longer ones", () => {
  const scrubber = new Scrubber([]).with(['2024', 'pass']);
  expect(scrubber.text('PIN 2024, pass. Order 120245 of 2024-01-31 passed, at 0.2024')).toBe(
    'PIN [redacted], [redacted]. Order 120245 of 2024-01-31 passed, at 0.2024',
  );
});

test('a header that is no secret spoils no result, and a secret argument hides no other', async () => {
  const schema = Type.Object({ command: Type.String(), pin: Type.String({ secret: true }) });
  const run = echoTool('run', schema, { risk: 'caution', preview: ({ command }) => ({ text: command }) });
  const credentials = { 'api.example.com': { 'X-Account-Id': '2024', 'X-Environment': 'production' } };
  const server = await startServer({ tools: [run.definition], config: { network: { credentials } } });
  expect((await server.bot.call('calculate', { expression: '2000+24' })).output).toContain('2024');
  for (const [command, pin] of [
    ['touch production', 'other'],
    ['pay 1000', '1000'],
    ['wipe /srv now', 'wipe /srv'],
  ]) {
    const { id } = await server.bot.call('run', { command, pin });
    expect((await server.lead.get(`/approvals/${id}`)).body.preview.text).toBe(command);
    expect((await server.events(id))[0].arguments).toEqual({ command, pin: '[redacted]' });
  }
});
