import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { PACKAGE_ROOT } from '../../src/base/package.ts';
import { KEYS } from '../support/api.ts';
import { auditKey } from '../support/audit.ts';
import { scratchFolder } from '../support/cleanup.ts';
import { launch, serving, toolbooth } from '../support/process.ts';
import {
  ADDED_CALLS,
  filteredSite,
  launchFiltered,
  ordinaryUserIn,
  PROFILE,
  profileWithout,
} from '../support/seccomp.ts';
import { startServer } from '../support/server.ts';
import { newSite } from '../support/storage.ts';
import { needsSandbox } from '../support/workspace.ts';

const text = (name: string) => readFileSync(join(PACKAGE_ROOT, name), 'utf8');
const read = (name: string) => parse(text(name));
const overlay = read('docker-compose.drafts.yml').services.toolbooth;

function runOverlaySteps(profile = PROFILE) {
  const folder = scratchFolder();
  const argv = [...ordinaryUserIn(folder), 'sh', '-c', text('test/fixtures/overlay-steps.sh')];
  return launchFiltered(argv, folder, { profile }).exited;
}

async function sandboxFinding(doctor: ReturnType<typeof launch>) {
  return JSON.parse((await doctor.exited).stdout).checks.find(({ name }) => name === 'Sandbox');
}

test("under the profile's filter, a server has its sandbox, so ls runs without asking and drafts work", async (context) => {
  needsSandbox(context);
  const { workspace, run } = await filteredSite();
  writeFileSync(join(workspace, 'notes.txt'), 'text');
  const { bot, url, child } = await serving(run(['serve'], { env: overlay.environment }));
  expect(readFileSync(`/proc/${child.pid}/status`, 'utf8')).toMatch(/^Seccomp:\s+2$/m);

  const listed = await bot.call('execute_shell', { command: 'ls' });
  expect(listed).toMatchObject({ status: 'succeeded', data: { stdout: 'notes.txt\n' } });
  expect((await bot.get(`/calls/${listed.id}`)).body.risk).toBe('safe');

  const command = `git init -q && git add . && git ls-files && cat <(node -p '1 + 1') && python3 -c 'print(3)'`;
  expect((await bot.call('execute_shell', { command })).data.stdout).toBe('notes.txt\n2\n3\n');

  // This is the check that the workflow runs against the image.
  const keys = { TOOLBOOTH_AGENT_KEY: KEYS.bot, TOOLBOOTH_ADMIN_KEY: KEYS.root };
  const check = ['scripts/check-draft.ts', url, 'env', '-C', workspace];
  expect(await launch(join(PACKAGE_ROOT, 'node_modules/.bin/jiti'), check, PACKAGE_ROOT, keys).exited).toMatchObject({
    code: 0,
    stderr: '',
  });
});

test("under the profile's filter, an overlay can be mounted and joined, and the folder under it does not change", async (context) => {
  needsSandbox(context);
  expect(await runOverlaySteps()).toEqual({
    code: 0,
    stdout: 'draft: real server command\nworkspace: real\n',
    stderr: '',
  });
});

test.for(ADDED_CALLS)('the profile cannot do without %s', async (call, context) => {
  needsSandbox(context);
  const { code, stderr } = await runOverlaySteps(profileWithout([call]));
  expect(stderr).toMatch(/not permitted|No permissions/);
  expect(code).not.toBe(0);
});

test('the filter refuses what it does not list, and makes a program fall back from clone3 and the new mount API', async (context) => {
  needsSandbox(context);
  const script = `
import ctypes, errno, socket
libc, names = ctypes.CDLL(None, use_errno=True), ctypes.CDLL('libseccomp.so.2')
def outcome(result): return errno.errorcode[ctypes.get_errno()] if result < 0 else 'allowed'
for name in 'bpf keyctl io_uring_setup perf_event_open clone3 fsopen open_tree'.split():
    print(name, outcome(libc.syscall(names.seccomp_syscall_resolve_name(name.encode()), 0, 0, 0, 0, 0)))
for name, protocol in ('route', 0), ('netfilter', 12):
    print(name, outcome(libc.socket(socket.AF_NETLINK, socket.SOCK_RAW, protocol)))
for name in 'AF_ALG', 'AF_VSOCK', 'AF_PACKET':
    print(name, outcome(libc.socket(getattr(socket, name), socket.SOCK_DGRAM, 0)))`;
  const { stdout } = await launchFiltered(['python3', '-c', script], scratchFolder()).exited;
  const refused = 'bpf keyctl io_uring_setup perf_event_open netfilter AF_ALG AF_VSOCK AF_PACKET'.split(' ');
  const outcomes = stdout.trim().split('\n');
  expect(Object.fromEntries(outcomes.map((line) => line.split(' ')))).toEqual({
    ...Object.fromEntries(refused.map((name) => [name, 'EPERM'])),
    clone3: 'ENOSYS',
    fsopen: 'ENOSYS',
    open_tree: 'ENOSYS',
    route: 'allowed',
  });
});

test("without the added calls ls asks, the overlay's server refuses to start, and doctor names the profile", async (context) => {
  needsSandbox(context);
  const { run } = await filteredSite();
  const profile = profileWithout(ADDED_CALLS);
  const server = await serving(run(['serve'], { profile }));
  expect((await server.bot.call('execute_shell', { command: 'ls' })).status).toBe('pending');
  await server.kill('SIGTERM');

  const required = { profile, env: overlay.environment };
  const { code, stderr } = await run(['serve'], required).exited;
  expect(stderr).toContain('shell.sandbox is required');
  expect(code).not.toBe(0);
  expect(await sandboxFinding(run(['doctor', '--json'], required))).toMatchObject({
    status: 'fault',
    fix: expect.stringMatching(/^A seccomp filter forbids.*deploy\/seccomp\/toolbooth\.json/),
  });
});

test('with no setns the sandbox works, and doctor names the profile as the cure for drafts', async (context) => {
  needsSandbox(context);
  const { run } = await filteredSite();
  const findings = async (profile) =>
    JSON.parse((await run(['doctor', '--json', '--drafts'], { profile }).exited).stdout).checks;
  expect(await findings(PROFILE)).toContainEqual(expect.objectContaining({ name: 'Drafts', status: 'ok' }));
  expect(await findings(profileWithout(['setns']))).toEqual(
    expect.arrayContaining([
      expect.objectContaining({ name: 'Sandbox', status: 'ok' }),
      expect.objectContaining({ name: 'Drafts', status: 'fault', fix: expect.stringContaining('seccomp') }),
    ]),
  );
});

test('with a part of /proc covered, doctor names that, and does not blame the filter', async (context) => {
  needsSandbox(context);
  const { run } = await filteredSite();
  const within = 'bwrap --dev-bind / / --ro-bind /dev/null /proc/version --'.split(' ');
  expect(await sandboxFinding(run(['doctor', '--json'], { within }))).toMatchObject({
    status: 'warning',
    fix: expect.stringMatching(/^Parts of \/proc are masked/),
  });
});

test("the Kubernetes variant's configuration serves commands only in the sandbox, away from the pod's secrets", async (context) => {
  needsSandbox(context);
  const site = await newSite();
  const env = {
    DATABASE_URL: site.url,
    TOOLBOOTH_DATA_DIR: site.dataDir,
    AUDIT_KEY: readFileSync(auditKey().pem, 'utf8'),
    METRICS_KEY: KEYS.auditor,
    TOOLBOOTH_ADMIN_KEY: KEYS.root,
    TOOLBOOTH_AGENT_KEY: KEYS.bot,
    TOOLBOOTH_DRAFTS: 'true',
    PORT: '0',
  };
  const config = 'deploy/kubernetes-drafts/toolbooth.yaml';
  expect(read(config).shell.sandbox).toBe('required');
  const { bot } = await serving(toolbooth(['serve', '--config', join(PACKAGE_ROOT, config)], site.workspace, env));
  const { data } = await bot.call('execute_shell', {
    command: 'cat /proc/*/environ > seen; grep -ac METRICS_KEY seen',
  });
  expect(data.stdout).toBe('0\n');
});

test('compose and the pod name the shipped profile, where the installer puts it', () => {
  expect(overlay.security_opt).toContain('seccomp=./deploy/seccomp/toolbooth.json');
  const [server] = read('deploy/kubernetes-drafts/deployment.yaml').spec.template.spec.containers;
  const { volumes } = read('deploy/seccomp/installer.yaml').spec.template.spec;
  const [file] = read('deploy/seccomp/kustomization.yaml').configMapGenerator[0].files;
  expect(join('/var/lib/kubelet/seccomp', server.securityContext.seccompProfile.localhostProfile)).toBe(
    join(volumes.find(({ hostPath }) => hostPath).hostPath.path, file),
  );
});

test('the check of a draft fails on a server without drafts, and leaves nothing to approve', async () => {
  const { url, site, lead } = await startServer();
  const argv = [join(PACKAGE_ROOT, 'scripts/check-draft.ts'), url, 'env', '-C', site.workspace];
  const keys = { TOOLBOOTH_AGENT_KEY: KEYS.bot, TOOLBOOTH_ADMIN_KEY: KEYS.root };
  const { code, stderr } = await launch(join(PACKAGE_ROOT, 'node_modules/.bin/jiti'), argv, site.root, keys).exited;
  expect(stderr).toContain('draft_status should have the status succeeded');
  expect(code).toBe(1);
  expect((await lead.get('/approvals')).body.approvals).toEqual([]);
});
