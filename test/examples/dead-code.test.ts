import { expect, test } from 'vitest';
import { PACKAGE_ROOT } from '../../src/base/package.ts';
import { KEYS } from '../support/api.ts';
import { launch } from '../support/process.ts';
import { startServer } from '../support/server.ts';
import { plant } from '../support/workspace.ts';

test('the example names the functions that only comments, strings and prototypes mention', async () => {
  const { url, site } = await startServer();
  plant(site.workspace, {
    'cart.py': 'def total(): pass\ndef legacy(): pass\n',
    'main.py': 'import cart\nprint(cart.total(), "legacy")  # legacy()\n',
    'ui.ts': 'const render = () => 1;\nfunction unused() {}\nsetTimeout(render);\n',
    'io.h': 'void flush(void);\n',
    'io.c': 'void flush(void) {}\n',
  });
  const env = { TOOLBOOTH_URL: url, TOOLBOOTH_KEY: KEYS.bot };
  expect(
    await launch(process.execPath, ['examples/coding-agent/dead-code.mjs'], PACKAGE_ROOT, env).exited,
  ).toMatchObject({
    code: 0,
    stdout: 'cart.py:2: legacy\nio.c:1: flush\nui.ts:2: unused\n',
  });
});
