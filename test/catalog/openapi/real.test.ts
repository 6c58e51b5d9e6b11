import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { PACKAGE_ROOT } from '../../../src/base/package.ts';
import { Exporter, TOOL_FORMATS } from '../../../src/providers/export.ts';
import { toolboxOf } from '../../support/server.ts';

const EXAMPLES = join(PACKAGE_ROOT, 'node_modules/@readme/oas-examples');
const GITHUB = join(PACKAGE_ROOT, 'node_modules/@octokit/openapi/generated/api.github.com.json');
// These documents name real hosts.
const url = 'http://127.0.0.1:9';

function operationsIn(file: string) {
  const { paths = {} } = JSON.parse(readFileSync(file, 'utf8'));
  const isMethod = ([key]) => /^(?:get|put|post|delete|options|head|patch|trace)$/.test(key);
  return Object.values(paths).flatMap((item) =>
    Object.entries(item)
      .filter(isMethod)
      .map(([, operation]) => operation),
  );
}

function expectExported(selection) {
  for (const format of Object.keys(TOOL_FORMATS)) {
    const { json } = new Exporter().export(format, selection, { strict: format.startsWith('openai') });
    expect(JSON.parse(json).warnings.filter((warning) => warning.includes('is left out:'))).toEqual([]);
    expect(json).not.toMatch(/"\$ref":"(?!#(?:\/\$defs\/\w+)?")/);
  }
}

test('every example document imports whole, as JSON and as YAML, and exports to every provider', async () => {
  const files = readdirSync(EXAMPLES, { recursive: true, encoding: 'utf8' }).filter((file) =>
    /^\d.*\.(?:json|yaml)$/.test(file),
  );
  const upstreams = Object.fromEntries(files.map((file, at) => [`doc${at}`, { openapi: join(EXAMPLES, file), url }]));
  const { catalog } = await toolboxOf({ config: { upstreams, tools: ['doc*.*'] } });
  expect([files.length > 120, catalog.all.unavailable(), catalog.clashes]).toEqual([true, [], []]);
  for (const [at, file] of files.entries()) {
    const tools = catalog.all.list({ category: `doc${at}` });
    // A path may also be a reference to another, which this count does not follow.
    if (file.endsWith('.json'))
      expect(tools.length, file).toBeGreaterThanOrEqual(operationsIn(join(EXAMPLES, file)).length);
    // Reading arguments compiles the schema.
    if (file.endsWith('.json')) for (const tool of tools) expect(tool.arguments.read(5, 64).ok).toBe(false);
  }
  // Each YAML document has a twin in JSON.
  expectExported(
    catalog.selectionOf({ tools: files.flatMap((file, at) => (file.endsWith('.json') ? `doc${at}.*` : [])) }),
  );
});

test("GitHub's operations become tools, export to every provider and are found by search", async () => {
  const { catalog } = await toolboxOf({
    config: { upstreams: { github: { openapi: GITHUB, url } }, tools: ['github.*'] },
  });
  const [operations, tools] = [operationsIn(GITHUB), catalog.all.list({ category: 'github' })];
  expect(tools.length / operations.length).toBeGreaterThanOrEqual(0.99);
  expect(catalog.all.find('github_repos_get').arguments.exported.required).toEqual(['owner', 'repo']);
  expectExported(catalog.all);
  let found = 0;
  for (const tool of tools) {
    const [summary] = tool.definition.description.split('\n');
    if ((await catalog.all.search(summary)).slice(0, 10).includes(tool)) found++;
  }
  expect(found / operations.length).toBeGreaterThanOrEqual(0.99);
});
