// Checks drafts on a running server: it makes a file in a draft and applies it, and then deletes it in the same way.
//
//   TOOLBOOTH_AGENT_KEY=… TOOLBOOTH_ADMIN_KEY=… node scripts/check-draft.ts URL PREFIX...
//
// PREFIX runs a program in the real workspace, so that the server is not the only witness. It may be "env -C FOLDER", or
// "docker compose exec -T --workdir /workspace toolbooth". On a Node that cannot run TypeScript, use "npx jiti".
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import type { Envelope } from '../src/contract/call.ts';
import type { FileChange, ShownPreview } from '../src/contract/preview.ts';

const [url, program, ...prefix] = process.argv.slice(2);
const { TOOLBOOTH_AGENT_KEY: agentKey, TOOLBOOTH_ADMIN_KEY: adminKey } = process.env;
if (!url || !program || !agentKey || !adminKey) {
  console.error('Usage: check-draft.ts URL PREFIX..., with TOOLBOOTH_AGENT_KEY and TOOLBOOTH_ADMIN_KEY set.');
  process.exit(2);
}

const session = `check-draft-${randomUUID()}`;
const file = `${session}.txt`;
const TEXT = 'from a tool\nfrom a command\n';

const send = async <Answer>(key: string, path: string, body?: object): Promise<Answer> => {
  const response = await fetch(url.replace(/\/$/, '') + path, {
    headers: { authorization: `Bearer ${key}`, 'content-type': 'application/json' },
    signal: AbortSignal.timeout(90_000),
    ...(body && { method: 'POST', body: JSON.stringify(body) }),
  });
  const text = await response.text();
  assert.ok(response.ok, `${path} answered ${response.status}: ${text}`);
  return JSON.parse(text);
};

const call = async (name: string, args: object, status: Envelope['status'] = 'succeeded'): Promise<Envelope> => {
  const answer = await send<Envelope>(agentKey, '/execute', { name, arguments: args, session_id: session });
  assert.ok(
    answer.status === status,
    `${name} should have the status ${status}, not ${answer.status}: ${answer.output}`,
  );
  return answer;
};

/** The file in the real workspace, or undefined if it is not there. */
const realFile = (): string | undefined => {
  const run = (...argv: string[]): string => execFileSync(program, [...prefix, ...argv], { encoding: 'utf8' });
  return run('ls').split('\n').includes(file) ? run('cat', file) : undefined;
};

const apply = async (change: FileChange['change']): Promise<void> => {
  const before = realFile();
  const { id } = await call('apply_draft', { message: 'Check that drafts work' }, 'pending');
  const { preview } = await send<{ preview: ShownPreview | null }>(adminKey, `/approvals/${id}`);
  const shown = preview?.draft?.files.map((each) => `${each.change} ${each.path}`);
  assert.deepEqual(
    shown,
    [`${change} ${file}`],
    `The preview should show one ${change} file, not ${JSON.stringify(shown)}.`,
  );
  assert.equal(realFile(), before, 'The workspace changed before the approval.');
  const { status, output } = await send<Envelope>(adminKey, `/approvals/${id}/approve?wait=60`, {});
  assert.ok(status === 'succeeded', `The approved apply_draft has the status ${status}: ${output}`);
};

// This comes first, so that a server without drafts is left with no call to approve.
await call('draft_status', {});
await call('write_file', { path: file, content: 'from a tool\n' });
await call('execute_shell', { command: `echo 'from a command' >> ${file}` });
assert.match((await call('read_file', { path: file })).output, /from a tool[^]*from a command/);
assert.ok((await call('draft_status', {})).output.includes(file), 'draft_status does not list the new file.');
assert.equal(realFile(), undefined, "The draft's file is in the real workspace.");
console.log('A tool and a command changed the draft without asking, and the workspace is unchanged.');

await apply('new');
assert.equal(realFile(), TEXT, 'The workspace does not have what the draft had.');
console.log('The approved draft is in the workspace.');

await call('execute_shell', { command: `rm ${file}` });
assert.equal(realFile(), TEXT, 'A deletion in the draft reached the real workspace.');
await apply('deleted');
assert.equal(realFile(), undefined, 'The deletion was not applied.');
console.log('The approved deletion left the workspace as it was found.');
