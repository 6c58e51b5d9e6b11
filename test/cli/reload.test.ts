import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createClient } from '../../src/client/index.ts';
import { KEYS } from '../support/api.ts';
import { serving, toolbooth } from '../support/process.ts';
import { settingsFor } from '../support/server.ts';
import { newSite, postgresUrl, type Site } from '../support/storage.ts';

const PARANOID = { policy: { preset: 'paranoid' } };
const FAULTY = { polcy: {}, limts: {} };

function replica(site: Site, name: string, usual = {}) {
  const file = join(site.root, `${name}.yaml`);
  const server = { shutdown_seconds: 10, log_level: 'info' };
  const write = (config = {}) =>
    writeFileSync(file, JSON.stringify(settingsFor(site, { server, ...usual, ...config })));
  write();
  const run = (...args: string[]) => toolbooth([...args, '--config', file], site.root);
  return { write, run };
}

test('reload finds the local server, prints the version and what needs a restart, and fails with the whole fault', async () => {
  const { write, run } = replica(await newSite(), 'only');
  const { url } = await serving(run('serve'));
  const client = createClient({ url, key: KEYS.root });
  const before = await client.config();

  write({ ...PARANOID, mcp: { hold_seconds: 3 } });
  const { code, stdout } = await run('reload').exited;
  const { version } = await client.config();
  expect(version).not.toBe(before.version);
  expect([code, ...stdout.trimEnd().split('\n')]).toEqual([
    0,
    `Reloaded. The version is ${version}.`,
    expect.stringMatching(/^mcp\S* has changed, and needs a restart\.$/),
  ]);
  expect(JSON.parse((await run('reload', '--json', '--all').exited).stdout)).toMatchObject({ version, failures: [] });
  expect((await run('reload', '--key', KEYS.bot).exited).code).toBe(6);

  write(FAULTY);
  const failed = await run('reload', '--json').exited;
  expect(failed).toMatchObject({ code: 1, stderr: expect.stringMatching(/Nothing was changed.*\n.*polcy.*\n.*limts/) });
  expect(JSON.parse(failed.stdout).error_code).toBe('invalid_config');
  await expect(client.reload()).rejects.toMatchObject({ code: 'invalid_config', status: 422 });
});

test('serve --json --watch reloads when the file changes', async () => {
  const { write, run } = replica(await newSite(), 'only');
  const server = run('serve', '--json', '--watch');
  await server.prints(/"data_dir"/);
  write(PARANOID);
  await server.prints(/Reloaded the configuration/);
});

test.skipIf(!postgresUrl)('reload lists the replicas, and with --all fails if another fails or is silent', async () => {
  const site = await newSite();
  const [one, two] = ['one', 'two'].map((name) => replica(site, name, { calls: { lease_seconds: 6 } }));
  const [{ url }, other] = [await serving(one.run('serve')), await serving(two.run('serve'))];
  const reload = (...args: string[]) =>
    toolbooth(['reload', '--server', url, '--key', KEYS.root, ...args], site.root).exited;

  for (const each of [one, two]) each.write(PARANOID);
  expect(await reload()).toMatchObject({ code: 0, stdout: expect.stringMatching(/VERSION[^]*disagree.*--all/) });
  expect(await reload('--all')).toMatchObject({ code: 0, stdout: expect.stringContaining('All 2 replicas run') });

  two.write(FAULTY);
  const named = `:${other.child.pid} did not reload`;
  expect(await reload('--all')).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(`${named}.*\n.*polcy.*\n.*limts`),
  });
  expect((await reload()).code).toBe(0);

  await other.kill();
  expect(await reload('--all')).toMatchObject({ code: 1, stderr: expect.stringContaining(named) });
});
