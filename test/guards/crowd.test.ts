import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, beforeEach, expect, test } from 'vitest';
import { startServer, type TestServer } from '../support/server.ts';
import { needsSandbox, plant } from '../support/workspace.ts';

const SECRET = 'hunter2';
const COUNT = 3001;

let server: TestServer;
beforeEach(needsSandbox);
beforeAll(async () => {
  server = await startServer({ config: { policy: { preset: 'unrestricted' }, files: { deny: ['app/private/*'] } } });
  const keys = Array.from({ length: COUNT }, (_, at) => [`node_modules/p${at}/test.pem`, SECRET]);
  plant(server.site.workspace, {
    ...Object.fromEntries(keys),
    'node_modules/p7/index.js': 'module.exports = 7',
    'app/private/plan': SECRET,
    'app/.ssh/known': SECRET,
  });
});
const run = (command: string) => server.bot.call('execute_shell', { command });

test('with thousands of denied files, a reader runs and can open none of them', async () => {
  const { data } = await run('grep -r hunter . 2>&1 | grep -c "Permission denied"; cat node_modules/p7/index.js');
  expect(data.stdout).toBe(`${COUNT + 1}\nmodule.exports = 7`);
});

test('a command that may write uses the files beside them, and cannot move or uncover them', async () => {
  const { data } = await run(`node -p 'require("p7")'; touch node_modules/p7/new
    mv app/private open; mv app moved; mv node_modules/p8 p8; rm node_modules/p9/test.pem; touch app/.ssh/new
    umount app/private/plan; grep -rs hunter . /.cover /proc/1/cwd/ /proc/1/root$PWD; ls`);
  expect(data.stdout).toBe('7\napp\nnode_modules\n');
  const paths = ['node_modules/p7/new', 'node_modules/p9/test.pem', 'app/.ssh/new'];
  expect(paths.map((path) => existsSync(join(server.site.workspace, path)))).toEqual([true, true, false]);
});
