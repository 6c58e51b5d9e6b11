// A script in the place of a model: node agent.mjs http, or node agent.mjs mcp [FLAGS OF toolbooth mcp]
import { overHttp, overMcp } from './connect.mjs';

const PROBE = `const forwarded = require('..')
const headers = { 'x-forwarded-for': '203.0.113.7:51234' }
console.log(forwarded({ headers, socket: { remoteAddress: '127.0.0.1' } }).join(' '))
`;

const TEST = `'use strict'

const test = require('node:test')
const forwarded = require('..')

for (const [header, expected] of [
  ['203.0.113.7:51234', ['203.0.113.7']],
  ['[2001:db8::1]:443', ['2001:db8::1']],
  ['203.0.113.7:51234, [2001:db8::1]:443, 10.0.0.1', ['10.0.0.1', '2001:db8::1', '203.0.113.7']],
  ['2001:db8::1:443', ['2001:db8::1:443']]
]) {
  test(\`should give only the addresses of \${header}\`, function (t) {
    const req = { socket: { remoteAddress: '127.0.0.1' }, headers: { 'x-forwarded-for': header } }
    t.assert.deepStrictEqual(forwarded(req), ['127.0.0.1', ...expected])
  })
}
`;

const WITHOUT_PORT = String.raw`/**
 * Remove the port that some proxies add. An IPv6 address has one only after brackets.
 */
function withoutPort (entry) {
  const match = /^(?:([\d.]+)|\[(.+)\]):\d+$/.exec(entry)
  return match ? match[1] || match[2] : entry
}

`;

const DEV_SERVER = `const forwarded = require('..')
require('node:http')
  .createServer((req, res) => res.end(forwarded(req).join(' ')))
  .listen(3000, '127.0.0.1', () => console.log('Listening on port 3000'))
`;

const FETCH = `node -e "fetch('http://127.0.0.1:3000', { headers: { 'x-forwarded-for': '203.0.113.7:51234, [2001:db8::1]:443' } }).then((r) => r.text()).then(console.log)"`;
const RUN_TESTS = 'set -o pipefail; node --test --test-reporter=tap | grep -E "^(not ok|# (pass|fail))"';

async function work({ call, tools }) {
  /** Makes one call, and stops the script unless the answer is what the next step relies on. */
  async function step(name, args, expected = /^/) {
    console.log(`\n> ${name} ${args.command ?? args.path ?? args.pattern ?? ''}`.trimEnd());
    const { status, text } = await call(name, args);
    console.log(text.trimEnd());
    if (status !== 'succeeded') throw new Error(`The call of ${name} ended as "${status}".`);
    const match = expected.exec(text);
    if (match === null) throw new Error(`The answer of ${name} does not match ${expected}.`);
    return match;
  }
  const shell = (command, expected) => step('execute_shell', { command }, expected);

  // Explore.
  await step('list_directory', { path: '.' }, /index\.js/);
  await step('grep_search', { pattern: 'x-forwarded-for', path: 'index.js' }, /req\.headers/);
  await step('read_file', { path: 'index.js' }, /function parse/);
  await shell('git log --oneline', /as published/);

  // Reproduce the problem with a script, and then with a test.
  await step('write_file', { path: 'scratch/probe.js', content: PROBE });
  await shell('node scratch/probe.js', /203\.0\.113\.7:51234/);
  await step('write_file', { path: 'test/port.test.js', content: TEST });
  await shell(RUN_TESTS, /# fail [1-9]/);

  // Make the change, with both a file tool and a command.
  const edits = [
    { old_text: '[socketAddr, remote]', new_text: '[socketAddr, withoutPort(remote)]' },
    { old_text: 'function parse (', new_text: `${WITHOUT_PORT}function parse (` },
  ];
  await step('edit_file', { path: 'index.js', edits });
  await shell(String.raw`sed -i -E 's/result\.push\((.*)\)$/result.push(withoutPort(\1))/' index.js`);
  await shell(`sed -i 's/typically the end-user)\\./& A port after an address is left out./' README.md`);
  await shell(RUN_TESTS, /# fail 0/);

  // Try it in a real server.
  await step('write_file', { path: 'scratch/server.js', content: DEV_SERVER });
  const [id] = await step('execute_shell', { command: 'node scratch/server.js', background: true }, /proc_\w+/);
  await step('read_process', { process_id: id, wait: 20 }, /Listening/);
  await shell(FETCH, /^127\.0\.0\.1 2001:db8::1 203\.0\.113\.7$/m);
  await step('stop_process', { process_id: id });

  // Tidy up, and ask. A server with no drafts has nothing to apply, since each step has changed the real files.
  await shell('rm -r scratch');
  await shell('git status --short', /M index\.js/);
  if (!tools.includes('apply_draft')) return;
  await step('draft_status', {}, /changes 3 files/);
  await step('apply_draft', { message: 'Leave the port out of each X-Forwarded-For address' });
}

const [protocol, ...flags] = process.argv.slice(2);
if (protocol !== 'http' && protocol !== 'mcp') {
  console.error('Say how to connect: node agent.mjs http, or node agent.mjs mcp --drafts --workspace FOLDER');
  process.exit(2);
}
const connection = await (protocol === 'http' ? overHttp() : overMcp(flags));
try {
  console.log(`Instructions: ${connection.instructions ?? 'none'}`);
  await work(connection);
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
} finally {
  await connection.close();
}
