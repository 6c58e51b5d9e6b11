import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { PACKAGE_ROOT } from '../../src/base/package.ts';
import { ToolError } from '../../src/sdk/index.ts';
import { launch } from '../support/process.ts';
import { startServer } from '../support/server.ts';
import { tool } from '../support/tools.ts';

const SUITE = join(PACKAGE_ROOT, 'node_modules/@modelcontextprotocol/conformance/dist/index.js');
const NODE = process.env.TEST_NEWER_NODE || (Number.parseInt(process.versions.node) >= 22 && process.execPath);

const image = { type: 'image', mimeType: 'image/png', data: 'iVBORw0KGgo=' };
const resource = { type: 'resource', resource: { uri: 'test://note', mimeType: 'text/plain', text: 'A note.' } };
const showing = (...blocks: object[]) => ({ present: () => blocks });

const FIXTURES = {
  'simple-text': tool('test_simple_text'),
  image: tool('test_image_content', showing(image)),
  audio: tool('test_audio_content', showing({ type: 'audio', mimeType: 'audio/wav', data: 'UklGRg==' })),
  'embedded-resource': tool('test_embedded_resource', showing(resource)),
  'mixed-content': tool(
    'test_multiple_content_types',
    showing({ type: 'text', text: 'Three kinds.' }, image, resource),
  ),
  error: tool('test_error_handling', { run: () => Promise.reject(new ToolError('It failed, as it should.')) }),
  'with-progress': tool('test_tool_with_progress', {
    run: (_args, ctx) => [0, 50, 100].forEach((done) => void ctx.progress(done, 100)),
  }),
};

let server;
beforeAll(async () => {
  // The suite sends no key.
  server = await startServer({ tools: Object.values(FIXTURES), config: { auth: { keys: [] } } });
});

const scenarios = [
  'tools-list',
  'dns-rebinding-protection',
  ...Object.keys(FIXTURES).map((name) => `tools-call-${name}`),
];

test.for(['2025-11-25', '2026-07-28'].flatMap((revision) => scenarios.map((scenario) => [scenario, revision])))(
  'the official scenario %s passes on %s',
  async ([scenario, revision], { skip }) => {
    if (!NODE) skip('The suite needs Node 22. Set TEST_NEWER_NODE to one.');
    const calls = async () => (await server.nobody.get('/calls')).body.calls.map((call) => call.tool_name);
    const before = await calls();
    const args = ['server', '--url', `${server.url}/mcp`, '--scenario', scenario, '--spec-version', revision];
    const { code, stdout } = await launch(NODE, [SUITE, ...args], server.site.root).exited;
    expect(stdout).toMatch(/Passed: ([1-9]\d*)\/\1, 0 failed/);
    expect(code).toBe(0);
    expect(await calls()).toEqual([FIXTURES[scenario.replace('tools-call-', '')]?.name ?? [], before].flat());
  },
);
