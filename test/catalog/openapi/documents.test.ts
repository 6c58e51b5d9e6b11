import { expect, test } from 'vitest';
import { whyUnavailable } from '../../../src/catalog/entry.ts';
import { namerOf } from '../../../src/catalog/sources/openapi/names.ts';
import { scratchFolder } from '../../support/cleanup.ts';
import { bodyOf, documentOf, object, parameter, ref, save, toolsOf } from '../../support/openapi.ts';
import { webSite } from '../../support/site.ts';

const STRING = { type: 'string' };

function namesOf(...operations: [id: string, route: string][]) {
  const all = operations.map(([id, route]) => ({ id, route }));
  return all.map(namerOf('up', all));
}

test('a name is plain unless it is too long, loses letters or would be shared', () => {
  const hashed = (start: string) => expect.stringMatching(new RegExp(`^up_${start}_[\\da-f]{8}$`));
  const ids = ['repos/get', 'repos/list-for-org', 'refund__id__post', 'Pets.List (v2)', '', 'x'.repeat(62), 'größe'];
  expect(namesOf(...ids.map((id) => [id, 'GET /pets/{id}']))).toEqual([
    'up_repos_get',
    'up_repos_list-for-org',
    'up_refund__id__post',
    'up_Pets_List_v2',
    'up_get_pets_id',
    hashed('x{52}'),
    hashed('gr_e'),
  ]);
  // Neither keeps the name, so a rule that has it cannot pass from one to the other.
  const [first, second] = namesOf(['a/b', 'GET /a'], ['a_b', 'DELETE /a']);
  expect([first, second, first === second]).toEqual([hashed('a_b'), hashed('a_b'), false]);
  expect(namesOf(['a_b', 'PUT /a'], ['a_b', 'DELETE /a'], ['a/b', 'GET /a']).slice(1)).toEqual([second, first]);
});

const THINGS = documentOf({
  '/things': { get: { operationId: 'things/list' }, post: { operationId: 'add' }, delete: { operationId: 'clear' } },
  '/things/{id}': { get: { operationId: 'get' }, put: { operationId: 'twice' }, delete: { operationId: 'twice' } },
});

test('risk goes by operation, then by method, and a DELETE is at least dangerous', async () => {
  async function risksWith(settings: object) {
    const tools = await toolsOf(THINGS, settings);
    return ['things_list', 'get', 'add', 'clear'].map((name) => tools[`shop_${name}`].usualRisk).join(' ');
  }
  expect(await risksWith({})).toBe('caution caution caution dangerous');
  expect(await risksWith({ risk: 'safe' })).toBe('safe safe safe dangerous');
  expect(await risksWith({ risk: 'blocked', risks: { Get: 'safe' } })).toBe('safe safe blocked blocked');
  const risks = { GET: 'safe', 'things/list': 'dangerous', shop_add: 'safe', delete: 'caution' };
  expect(await risksWith({ risks })).toBe('dangerous safe safe caution');
  await expect(toolsOf(THINGS, { risks: { ad: 'safe', get: 'safe', twice: 'safe' } })).rejects.toThrow(
    /"ad" is no method.*"add"[^]*"get" could mean the method or shop_get[^]*"twice" could mean shop_twice_\w+ or shop_twice_/,
  );
});

const YAML = `openapi: 3.0
info: { title: Café, version: 1.0 }
x-shared: &id { name: id, in: path, required: true, schema: { type: integer, enum: [12345678901234567891] } }
paths:
  /things/{id}:
    get:
      operationId: 404
      summary: Café
      parameters:
        - <<: *id
      responses:
        200: { description: Fine }
`;

test.for([
  ['plain', YAML],
  ['with a BOM and CRLF', `\ufeff${YAML.replaceAll('\n', '\r\n')}`],
  ['in UTF-16', Buffer.from(`\ufeff${YAML}`, 'utf16le')],
  ['as Swagger', YAML.replace('openapi: 3.0', 'swagger: 2.0')],
  ['with a location in capitals', YAML.replace('in: path', 'in: Path')],
  ['as 3.1', YAML.replace('3.0', '3.1')],
  [
    'as JSON with a BOM',
    `\ufeff{"openapi":"3.0.3","paths":{"/things/{id}":{"get":{"operationId":"404","summary":"Café","parameters":[
      {"name":"id","in":"path","schema":{"type":"integer","enum":[12345678901234567891]}}]}}}}`,
  ],
])('a document is read %s', async ([, text]) => {
  const { shop_404: tool } = await toolsOf(text);
  expect([tool.definition.description, tool.arguments.exported.properties]).toEqual([
    'Café\n\nGET /things/{id}',
    { id: { type: 'integer', description: '(enum: [12345678901234567891])' } },
  ]);
});

test.for([
  ['openapi: 3.0.0\npaths:\n  /a: {}\n  /a: {}\n', /shop.yaml: line 4, column 3 is not valid YAML/],
  ['openapi: 3.0.0\npaths:\n  /a:\n    $ref: #/x\n', /line 4 has an empty \$ref/],
  ['{"openapi": "3.0.0",\n "paths": {},}', /line 2, column 14 is not valid JSON/],
  ['{"openapi": "3.0.0",\n "tags": [1, 2,], "paths": {}, "more": 1}', /line 2, column 16 is not valid JSON/],
  ['{"openapi": "3.0.0",\n "paths": {', /line 2, column 12 is not valid JSON/],
  ['{"openapi": "3.0.0", "paths": []}', /#\/paths must be an object/],
  ['```yaml\nopenapi: 3.0.0\n```', /line 1.*Markdown fence/],
  ['openapi:\u00a03.0.0\npaths: {}', /line 1.*no-break/],
  ['name: shop', /no OpenAPI document/],
  ['', /no OpenAPI document/],
  ['openapi: 4.0.0', /its version is "4.0.0"/],
])('a broken document stops the start, and says where: %j', async ([text, message]) => {
  await expect(toolsOf(text)).rejects.toThrow(message);
});

test('a missing file, or settings that do not go together, stop the start', async () => {
  await expect(toolsOf(THINGS, { openapi: 'absent.yaml' })).rejects.toThrow(/absent.yaml: there is no such file/);
  await expect(toolsOf(THINGS, { command: 'node' })).rejects.toThrow(/either command or url/);
  await expect(toolsOf(THINGS, { url: 'http://ann:pw@127.0.0.1:9' })).rejects.toThrow(/Authorization header/);
  await expect(toolsOf(THINGS, { headers: { 'X-Key': 'a\nb' } })).rejects.toThrow(/X-Key/);
  await expect(toolsOf(THINGS, { headers: { 'Content-Length': '1' } })).rejects.toThrow(/Content-Length/);
});

test('with no url, requests go to the server that the document names', async () => {
  const targetsOf = async (document: object) =>
    Object.values(await toolsOf(document, { url: undefined })).map(({ definition }) => definition.target);
  const paths = { '/a': { get: {}, put: { servers: [{ url: 'https://files.shop.test' }] } } };
  const servers = [{ url: 'https://{region}.shop.test/v1/', variables: { region: { default: 'eu' } } }];
  expect(await targetsOf(documentOf(paths, { servers }))).toEqual([
    'https://eu.shop.test/v1',
    'https://files.shop.test',
  ]);
  const swagger = { swagger: '2.0', paths: { '/a': { get: {} } }, host: 'shop.test', basePath: '/v2' };
  expect(await targetsOf({ ...swagger, schemes: ['http', 'https'] })).toEqual(['https://shop.test/v2']);
  await expect(targetsOf(documentOf(paths))).rejects.toThrow(/names no server. Set url/);
  await expect(targetsOf({ ...swagger, host: undefined })).rejects.toThrow(/"\/v2", is no whole address/);
});

test('an operation that cannot be served costs only itself, and nothing is fetched for it', async () => {
  const remote = await webSite();
  const tools = await toolsOf(
    documentOf({
      '/a': {
        get: { operationId: 'fine', responses: { 200: { $ref: `${remote.url}/answer.json` } } },
        post: { operationId: 'remote', requestBody: bodyOf({ $ref: `${remote.url}/pet.json` }) },
        put: { operationId: 'dangling', requestBody: bodyOf(object({ a: ref('Gone') })) },
        patch: { operationId: 'xml', requestBody: bodyOf(object({ a: STRING }), 'application/xml') },
        delete: { operationId: 'style', parameters: [parameter('a', 'header', STRING, { style: 'matrix' })] },
        head: { operationId: 'circle', parameters: [{ $ref: '#/paths/~1a/head/parameters/0' }] },
        trace: { operationId: 'trace' },
      },
      '/../b': { get: { operationId: 'climbs' } },
    }),
    {},
    { policy: { rules: [{ name: 'still-named', tools: ['shop_xml'], decision: 'deny' }] } },
  );
  expect(Object.values(tools).map(whyUnavailable)).toEqual([
    undefined,
    expect.stringMatching(/is never fetched.*\(at #\/paths\/~1a\/post\)$/),
    expect.stringMatching(/"#\/components\/schemas\/Gone" names nothing/),
    expect.stringMatching(/its body is application\/xml/),
    expect.stringMatching(/style "matrix"/),
    expect.stringMatching(/leads back to itself/),
    expect.stringMatching(/TRACE/),
    expect.stringMatching(/\.\. in it/),
  ]);
  expect(remote.requests).toEqual([]);
});

test('a reference may name another file, whose own references are relative to it', async () => {
  const folder = scratchFolder();
  const openapi = save(folder, 'api.json', documentOf({ '/pets': { $ref: 'paths/pets.yaml' } }, { name: STRING }));
  save(folder, 'paths/pets.yaml', {
    post: { operationId: 'add', requestBody: bodyOf({ $ref: '../my pet.yaml#/Pet' }) },
  });
  save(
    folder,
    'my pet.yaml',
    'Pet: { properties: { name: { $ref: "api.json#/name" }, age: { $ref: "#/Age" } } }\nAge: { type: integer }',
  );
  const { shop_add: tool } = await toolsOf('', { openapi });
  expect(tool.arguments.exported.properties).toEqual({ name: STRING, age: { type: 'integer' } });
});

async function schemaOf(operation: object, schemas = {}, openapi = '3.1.0') {
  const document = documentOf(
    { '/a': { post: { operationId: 'a', ...operation } } },
    { openapi, components: { schemas } },
  );
  return (await toolsOf(document)).shop_a.arguments.exported;
}

test('a schema has only what a request needs', async () => {
  const schemas = {
    Id: { ...STRING, readOnly: true },
    Owner: object({ id: ref('Id'), name: { ...STRING, xml: { name: 'n' }, 'x-go-name': 'Name' } }),
    Pet: object(
      { id: { allOf: [ref('Id')] }, owner: { allOf: [ref('Owner'), { required: ['id', 'name'] }] } },
      { required: ['id'] },
    ),
    Unused: object({}),
  };
  expect(await schemaOf({ requestBody: bodyOf(ref('Pet')) }, schemas, '3.0.3')).toEqual({
    ...object({ owner: { allOf: [object({ name: STRING }), { required: ['name'] }] } }),
    additionalProperties: false,
  });
});

test('a parameter is offered though its schema is that of a read-only property', async () => {
  const parameters = [parameter('id', 'query', ref('Id'), { required: true })];
  expect(await schemaOf({ parameters }, { Id: { ...STRING, readOnly: true } })).toMatchObject({
    properties: { id: STRING },
    required: ['id'],
  });
});

test('references that multiply cost one operation, and not the start', async () => {
  const fork = (at: number) => [`S${at}`, { allOf: [ref(`S${at + 1}`), ref(`S${at + 1}`)] }];
  const schemas = Object.fromEntries([...Array.from({ length: 40 }, (_, at) => fork(at)), ['S40', STRING]]);
  const paths = { '/a': { post: { requestBody: bodyOf(ref('S0')) }, put: { requestBody: bodyOf(ref('S39')) } } };
  const tools = await toolsOf(documentOf(paths, { components: { schemas } }));
  expect(Object.values(tools).map(whyUnavailable)).toEqual([expect.stringMatching(/too many to follow/), undefined]);
});

test("FastAPI's optional parameters and bodies are plain arguments", async () => {
  const orNull = (schema: object) => ({ anyOf: [schema, { type: 'null' }] });
  const schema = await schemaOf(
    {
      parameters: [parameter('limit', 'query', { ...orNull({ type: 'integer' }), title: 'Limit' })],
      requestBody: { content: { 'application/json': { schema: orNull(ref('Note')) } } },
    },
    { Note: object({ text: STRING, tag: orNull(STRING) }, { required: ['text'] }) },
  );
  expect(schema).toEqual({
    ...object({
      limit: { type: 'integer', title: 'Limit' },
      text: { ...STRING, description: '(required, unless the request is to carry no data at all)' },
      tag: orNull(STRING),
    }),
    additionalProperties: false,
  });
});

test('variants with different properties are one argument, and a variant of a base is not', async () => {
  const schemas = {
    Pet: object({ kind: STRING }, { oneOf: [ref('Cat'), ref('Dog')] }),
    Cat: { allOf: [ref('Pet'), object({ lives: STRING })] },
    Dog: { allOf: [ref('Pet'), object({ tricks: STRING })] },
  };
  const namesFor = async (name: string) =>
    Object.keys((await schemaOf({ requestBody: bodyOf(ref(name)) }, schemas)).properties);
  expect([await namesFor('Pet'), await namesFor('Cat')]).toEqual([['body'], ['kind', 'lives']]);
});

test('where every schema leads to the next, the farthest are left open, and say so', async () => {
  const link = (at: number) => [
    `S${at}`,
    object({ a: ref(`S${at + 1}`), b: ref(`S${at + 1}`) }, { description: 'x'.repeat(999) }),
  ];
  const schemas = Object.fromEntries([...Array.from({ length: 500 }, (_, at) => link(at)), ['S500', STRING]]);
  const text = JSON.stringify(await schemaOf({ requestBody: bodyOf(ref('S0')) }, schemas));
  expect([text.length < 60_000, text]).toEqual([true, expect.stringContaining('left out for its size')]);
});
