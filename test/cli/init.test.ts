import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { startFromDocument } from '../../src/cli/init-openapi.ts';
import { scratchFolder } from '../support/cleanup.ts';
import { documentOf, json, save } from '../support/openapi.ts';
import { serving, toolbooth } from '../support/process.ts';
import { toolboxOf } from '../support/server.ts';
import { webSite } from '../support/site.ts';
import { newSite } from '../support/storage.ts';

const PATHS = { '/orders': { get: { operationId: 'orders' }, trace: { operationId: 'echo' } } };

async function startOf(more: object) {
  const folder = scratchFolder();
  const file = save(folder, 'shop.json', documentOf(PATHS, { servers: [{ url: 'https://shop.test/v1' }], ...more }));
  const { files, steps } = await startFromDocument(file, join(folder, 'booth'));
  return { upstreams: parse(files['toolbooth.yaml']).upstreams, steps };
}

test('what init writes from a document at a URL serves its operations', async () => {
  const securitySchemes = { token: { type: 'http', scheme: 'bearer' } };
  const service = await webSite(
    { '/openapi.json': json(documentOf(PATHS, { components: { securitySchemes } })) },
    json([1]),
  );
  const { workspace, dataDir, url } = await newSite();
  const env = { PORT: '0', TOOLBOOTH_DATA_DIR: dataDir, DATABASE_URL: url, SHOP_TOKEN: 'the-token-of-the-shop' };
  const start = (...words: string[]) => toolbooth(words, workspace, env);

  const failed = await start('init', '--openapi', `${service.url}/orders`).exited;
  expect([failed.code, failed.stderr, readdirSync(workspace)]).toEqual([
    1,
    expect.stringMatching(/no OpenAPI document/),
    [],
  ]);
  const { stdout } = await start('init', '--openapi', `${service.url}/openapi.json`).exited;
  expect(stdout).toMatch(/1 tool, whose requests go to http[^]*leaves out 1[^]*export SHOP_TOKEN=[^]*run shop_orders/);
  expect(readdirSync(workspace)).toEqual(['toolbooth.yaml']);
  const written = readFileSync(join(workspace, 'toolbooth.yaml'), 'utf8');
  expect(parse(written)).not.toHaveProperty('modules');
  const schema = new URL(/^# yaml-language-server: \$schema=(.+)/.exec(written)[1]);
  expect(JSON.parse(readFileSync(schema, 'utf8')).title).toBe('toolbooth.yaml');
  await serving(start('serve'));
  expect(JSON.parse((await start('run', 'shop_orders', '--json').exited).stdout)).toMatchObject({ data: [1] });
  expect(service.requests.at(-1).headers.authorization).toBe('Bearer the-token-of-the-shop');
  expect((await start('doctor').exited).stdout).toMatch(/upstreams.shop +1 tool[^]*shop_echo is left out: a TRACE/);
});

test.for([
  [{ type: 'http', scheme: 'basic' }, { headers: { Authorization: 'Basic ${SHOP_TOKEN}' } }],
  [{ type: 'apiKey', in: 'header', name: 'X-API-Key' }, { headers: { 'X-API-Key': '${SHOP_KEY}' } }],
  [{ type: 'apiKey', in: 'cookie', name: '${HOME}' }, { headers: { Cookie: '$${HOME}=${SHOP_KEY}' } }],
  [{ type: 'apiKey', in: 'query', name: 'key' }, { url: 'https://shop.test/v1?key=${SHOP_KEY}' }],
  [
    { type: 'oauth2', flows: { password: { tokenUrl: 'token' } } },
    { headers: { Authorization: 'Bearer ${SHOP_TOKEN}' } },
  ],
  [
    { type: 'oauth2', flows: { clientCredentials: { tokenUrl: '/token' } } },
    {
      oauth: {
        token_url: 'https://shop.test/token',
        client_id: '${SHOP_CLIENT_ID}',
        client_secret: '${SHOP_CLIENT_SECRET}',
        scopes: ['read'],
      },
    },
  ],
])('init writes the credential for %j', async ([used, settings]) => {
  const securitySchemes = { unused: { type: 'apiKey', in: 'header', name: 'X-Old' }, used };
  const { upstreams } = await startOf({ components: { securitySchemes }, security: [{ used: ['read'] }] });
  expect(upstreams).toEqual({ shop: { openapi: '../shop.json', risks: { GET: 'safe' }, ...settings } });
});

test('init asks for an address that the document does not have', async () => {
  const { upstreams, steps } = await startOf({ servers: [{ url: '/v1' }] });
  expect([upstreams.shop.url, steps[0]]).toEqual([
    '${SHOP_URL}',
    ['export SHOP_URL=...', expect.stringMatching(/\/v1$/)],
  ]);
});

test('the name that init chooses is never the category of a built-in tool', async () => {
  const categories = new Set((await toolboxOf({})).catalog.declared.map(({ category }) => category.split('.')[0]));
  const { upstreams } = await startOf({ info: { title: `The ${[...categories].join(' ')} Café API` } });
  expect(Object.keys(upstreams)).toEqual(['cafe']);
});
