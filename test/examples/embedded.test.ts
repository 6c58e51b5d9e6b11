import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { PACKAGE_ROOT } from '../../src/base/package.ts';
import { scratchFolder } from '../support/cleanup.ts';
import { launch } from '../support/process.ts';

test("each user's credits are allowed, approved or denied by the shop's own rules, and reach its journal", async () => {
  const folder = scratchFolder();
  const shop = launch(process.execPath, [join(PACKAGE_ROOT, 'examples/embedded/server.mjs')], folder, { PORT: '0' });
  const [, url] = await shop.prints(/listening on (\S+)\n/);
  async function as(user: string, path: string, body?: object) {
    const headers = { 'x-user': user, 'content-type': 'application/json' };
    const response = await fetch(url + path, { headers, ...(body && { method: 'POST', body: JSON.stringify(body) }) });
    return { http: response.status, ...(await response.json()) };
  }
  const credit = (user: string, customer: string, amount: number) => as(user, '/credits', { customer, amount });
  const outcome = ({ id }) => as('trainee', `/booth/calls/${id}?wait=60`);

  expect(await credit('clerk', 'allowed', 600)).toMatchObject({ status: 'succeeded' });
  expect(await credit('trainee', 'small', 20).then(outcome)).toMatchObject({ status: 'succeeded' });
  expect((await credit('trainee', 'large', 600).then(outcome)).output).toContain('No credit may be over 500.');
  expect([(await credit('stranger', 'x', 1)).http, (await credit('manager', 'x', 1)).http]).toEqual([401, 403]);

  const held = await credit('trainee', 'middling', 50);
  const approve = (user: string) => as(user, `/booth/approvals/${held.id}/approve?wait=60`, {});
  expect([held.status, (await approve('clerk')).http]).toEqual(['pending', 403]);
  expect(await as('clerk', '/balances')).toEqual({ http: 200, allowed: 600, small: 20 });
  await approve('manager');
  expect(await as('clerk', '/balances')).toEqual({ http: 200, allowed: 600, small: 20, middling: 50 });

  const journal = () => readFileSync(join(folder, 'journal.jsonl'), 'utf8').split('\n');
  await expect.poll(() => journal().find((line) => line.includes(held.id) && line.includes('"manager"'))).toBeDefined();
  expect((await shop.kill('SIGTERM')).code).toBe(0);
});
