import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { emptyLimits } from '../../src/config/empty-limits.ts';
import { loadConfig } from '../../src/config/load.ts';
import { formatPath } from '../../src/schema/faults.ts';
import { client } from '../support/api.ts';
import { scratchFolder } from '../support/cleanup.ts';
import { startDesk } from '../support/desk.ts';
import { startServer, toolboxOf } from '../support/server.ts';

function load(content: string, env = {}) {
  const cwd = scratchFolder();
  writeFileSync(join(cwd, 'toolbooth.yaml'), content);
  return loadConfig({ cwd, env });
}

const ruleWith = (line: string) => `policy:\n  rules:\n    - name: a\n      decision: allow\n      ${line}\n`;

test.for(['when:', 'when: # args.amount < 5', 'when: ~', 'When: ""', 'when: " "', 'when: |', 'when: "${COND:-}"'])(
  'a rule with %j stops the start, and says what to do',
  (line) => {
    expect(() => load(ruleWith(line))).toThrow(
      /policy\.rules\[0\]\.when: .*is empty\. Give it a value, or remove it\. Always true if absent\.$/i,
    );
  },
);

test('a condition that is only a comment stops the start', async () => {
  const rules = [{ name: 'a', decision: 'allow', when: '// args.amount < 5' }];
  await expect(toolboxOf({ config: { policy: { rules } } })).rejects.toThrow('policy.rules[0] ("a").when');
});

const NARROWING = [
  'workspace',
  'tools',
  ...['when', 'tools', 'quorum', 'approvers', 'approvers.0', 'expires_seconds'].map((key) => `policy.rules.0.${key}`),
  'policy.preset',
  'policy.rate_limits.0.tools',
  'approvals.on_ask',
  ...['tools', 'preset', 'roles', 'groups.0'].map((key) => `auth.keys.0.${key}`),
  'auth.jwt',
  ...['audience', 'issuer', 'preset', 'tools', 'roles', 'roles.admin.0', 'groups_claim'].map(
    (key) => `auth.jwt.${key}`,
  ),
  'email.recipients',
  'email.notify.0.groups',
  'slack.channels',
  'webhooks.ops.tools',
  'webhooks.ops.events',
  'sinks.0.events',
  'upstreams.notes.risk',
  'upstreams.notes.risks.erase',
  ...['steps.0.when', 'risk', 'documents', 'mcp'].map((key) => `workflows.0.${key}`),
  'files.extensions',
  'shell.sandbox',
  'shell.block.0',
];

const settingsWith = (path: string, value: unknown) =>
  path.split('.').reduceRight((inner, step) => (step === '0' ? [inner] : { [step]: inner }), value);
const emptyIn = (settings: unknown) => emptyLimits(settings).map(({ path }) => path.join('.'));

test.for(NARROWING)('%s may not be empty, in the settings or in a profile', (path) => {
  for (const value of [null, '', ' \n']) {
    expect(emptyIn(settingsWith(path, value))).toEqual([path]);
    expect(emptyIn({ profiles: { live: settingsWith(path, value) } })).toEqual([`profiles.live.${path}`]);
  }
});

test.for(['policy.rules.0.approvers', 'policy.rules.0.tools', 'email.recipients', 'slack.channels'])(
  '%s may not be an empty list, which could mean all or none',
  (path) => expect(emptyIn(settingsWith(path, []))).toEqual([path]),
);

test("a profile's empty key neither keeps nor wipes what is under it", () => {
  const file = (line: string) => `shell: { allow: [make], block: [make deploy] }\nprofiles:\n  live:\n    ${line}`;
  const env = { TOOLBOOTH_PROFILE: 'live' };
  expect(() => load(file('shell: { allow: }'), env)).toThrow('profiles.live.shell.allow: is empty');
  expect(() => load(file('shell: { block: "${BLOCK:-}" }'), env)).toThrow(/shell\.block: .*write \[\] for none/);
  expect(() => load(file('shell: "${SHELL_SETTINGS:-}"'), env)).toThrow(/shell: .*is empty/);
  expect(load(file('shell:'), env).shell.block).toEqual(['make deploy']);
});

test('settings in code, and JSON in a variable, are held to the same rule', () => {
  const rules = [{ name: 'a', decision: 'allow', when: null }];
  expect(() => loadConfig({ cwd: '/', env: {}, inCode: { policy: { rules } } })).toThrow('rules[0].when: is empty');
  expect(() => load('policy: { rules: "${RULES}" }', { RULES: JSON.stringify(rules) })).toThrow('rules[0].when');
});

test('an empty key that widens nothing still counts as absent', () => {
  const config = load(`
    database: "\${DATABASE:-}"
    server: { port: "\${PORT:-}", public_url: }
    models: { url: "\${MODELS:-}", api_key: "\${KEY:-}" }
    limits: { tool_seconds: }
    shell: { allow: , env: { PAGER: "" } }
    auth:
    policy: { rules: [{ name: a, decision: deny, reason: , examples: }] }
    workflows: [{ name: w, description: d, steps: [{ tool: t, arguments: { tools: null, when: "" } }] }]`);
  expect([config.models.api_key, config.shell.env, config.workflows[0].steps[0].arguments]).toEqual([
    undefined,
    { PAGER: '' },
    { tools: null, when: '' },
  ]);
});

test('an empty key is refused in a new key, a pause, a grant and a draft', async () => {
  const desk = await startDesk();
  const { id } = await desk.refund(100);
  const remembering = (when: unknown) => ({ remember: { scope: 'tool', expires_seconds: 60, when } });
  const drafting = (rule: object) => ({ policy: { rules: [{ name: 'a', decision: 'ask', ...rule }] } });
  for (const [route, body, path] of [
    ['/keys', { name: 'a', tools: null }, ['tools']],
    ['/keys', { name: 'a', preset: '' }, ['preset']],
    ['/keys', { name: 'a', groups: [' '] }, ['groups', 0]],
    ['/pauses', { principal: ' ' }, ['principal']],
    ['/pauses', { tool_name: '' }, ['tool_name']],
    ['/policy/replay', drafting({ when: null }), ['policy', 'rules', 0, 'when']],
    ['/policy/replay', drafting({ approvers: '' }), ['policy', 'rules', 0, 'approvers']],
  ] as const) {
    const { status, body: problem } = await desk.root.post(route, body);
    expect([status, problem.detail]).toEqual([422, expect.stringContaining(`${formatPath(path)}: is empty`)]);
  }
  for (const when of [null, '', ' ', '// soon']) {
    const { status, body } = await desk.lead.post(`/approvals/${id}/approve`, remembering(when));
    expect([status, body.detail]).toEqual([422, expect.stringContaining('remember.when')]);
  }
  expect([(await desk.root.get('/grants')).body.grants, (await desk.root.get('/pauses')).body.pauses]).toEqual([
    [],
    [],
  ]);
});

test("an empty key in a host's principal is refused, and not read as every right", async () => {
  const stated = { all: { tools: undefined }, tools: { tools: null }, preset: { preset: '' }, roles: { roles: null } };
  const authenticate = ({ headers }) => ({ name: 'user', ...stated[headers.authorization.replace('Bearer ', '')] });
  const { url } = await startServer({ app: { authenticate } });
  const answers = await Promise.all(Object.keys(stated).map((name) => client(url, name).get('/tools')));
  expect(answers.map(({ status }) => status)).toEqual([200, 401, 401, 401]);
});
