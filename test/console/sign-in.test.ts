import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { AxeBuilder } from '@axe-core/playwright';
import type { Page } from 'playwright-core';
import { beforeAll, expect, test } from 'vitest';
import { client } from '../support/api.ts';
import { launchBrowser } from '../support/browser.ts';
import { scratchFolder } from '../support/cleanup.ts';
import { OWNER_RULE, startCompany } from '../support/company.ts';
import { openConsole, PHONE, shows } from '../support/console.ts';
import { toolbooth } from '../support/process.ts';
import { service } from '../support/services.ts';

let browser;
beforeAll(async () => {
  browser = await launchBrowser();
});

const proceed = (page: Page) => page.getByRole('button', { name: /^Continue with localhost/ }).click();
const signedIn = (page: Page) => page.getByRole('navigation', { name: 'Pages' }).waitFor();

async function logIn(page: Page, account: string) {
  await proceed(page);
  await page.getByLabel('Account').fill(account);
  await page.getByRole('button', { name: 'Log in' }).click();
}

const violations = async (page: Page) => (await new AxeBuilder({ page }).analyze()).violations.map(({ id }) => id);

test("a person signs in across two replicas, makes and rotates a key, and decides their agent's request from its link", async (context) => {
  const company = await startCompany({ config: { policy: { rules: [OWNER_RULE] } } });
  const { page, main, dialog, button, errors } = await openConsole(context, browser, {
    url: company.url,
    at: 'keys',
  });
  await page.getByLabel('Key', { exact: true }).waitFor();
  expect(await violations(page)).toEqual([]);
  await logIn(page, 'dev-1');
  await button('New key').click();
  const steps = company.front.served.filter(({ path }) => path.startsWith('/auth/'));
  expect(new Set(steps.map(({ target }) => target)).size).toBe(company.desks.length);
  expect(await page.evaluate('document.cookie + JSON.stringify([localStorage, sessionStorage])')).toBe('[{},{}]');

  await dialog.getByLabel('Name').fill('laptop');
  await button('Make the key').click();
  const first = await dialog.getByLabel('Secret').inputValue();
  await button('Close').click();
  await shows(main, `dev-1/laptop\n${first.slice(0, 13)}…`);
  expect(await violations(page)).toEqual([]);
  const [older, held] = [
    await client(company.url, first).call('refund', { order: 'older', amount: 1 }),
    await client(company.url, first).call('refund', { order: 'linked', amount: 2 }),
  ];
  await button('Rotate').click();
  await dialog.getByLabel('The old secret goes on working').selectOption('Not at all');
  await dialog.getByRole('button', { name: 'Rotate' }).click();
  const agent = client(company.url, await dialog.getByLabel('Secret', { exact: true }).inputValue());

  const phone = await openConsole(context, browser, { url: company.url, at: `inbox/${held.id}`, ...PHONE });
  await logIn(phone.page, 'dev-1');
  await shows(phone.request, 'Refund 2 for linked');
  await shows(phone.request, "0 of 1 approval from the agent's owner");
  await phone.ready();
  await phone.request
    .getByRole('button', { name: /^Approve/ })
    .first()
    .click();
  expect([(await agent.outcome(held.id)).status, (await agent.get(`/calls/${older.id}`)).body.status]).toEqual([
    'succeeded',
    'pending',
  ]);
  expect([...errors, ...phone.errors]).toEqual([]);

  const other = await openConsole(context, browser, { url: company.url, at: `inbox/${older.id}` });
  await logIn(other.page, 'dev-2');
  await shows(other.main, 'It may be one that you cannot decide.');
});

test('a wrong state, a reused code, a provider that is down and an account with no role each say so, and sign nobody in', async (context) => {
  const company = await startCompany();
  const { page, main, requests } = await openConsole(context, browser, { url: company.url });
  await page.goto((await company.attempt('dev-2')).callback);
  await shows(main, 'was not started in this browser');

  company.state.isDown = true;
  await proceed(page);
  await shows(main, 'The identity provider cannot be reached.');
  company.state.isDown = false;
  await logIn(page, 'visitor');
  await shows(main, 'Your account has no role here.');
  expect((await company.root.get('/sign-ins')).body.sign_ins).toEqual([]);

  company.accounts.visitor = { roles: ['agent'] };
  await proceed(page);
  await signedIn(page);
  await page.goto(requests.findLast((address) => address.includes('/auth/callback')));
  await shows(main, 'has been used');
  expect((await company.root.get('/sign-ins')).body.sign_ins).toHaveLength(1);
});

test('a person is signed out by expiry, by an admin and by their own click in another tab, and loses a role while they work', async (context) => {
  const company = await startCompany();
  const { page, main, button, request, decide } = await openConsole(context, browser, { url: company.url });
  const comeBack = (why = /Your sign-in has ended/) =>
    main
      .getByText(why)
      .waitFor()
      .then(() => proceed(page))
      .then(() => signedIn(page));
  await logIn(page, 'manager');
  await signedIn(page);
  await company.db.query('UPDATE sign_ins SET expires_at = now()');
  await comeBack();

  const admin = await openConsole(context, browser, { url: company.url, at: 'admin/sign-ins' });
  await logIn(admin.page, 'chief');
  await admin.page
    .getByRole('row', { name: /manager/ })
    .getByRole('button', { name: 'End' })
    .click();
  await admin.dialog.getByRole('button', { name: 'End' }).click();
  await comeBack();

  const tab = await page.context().newPage();
  await tab.goto(`${company.url}/console/`);
  await tab.getByRole('button', { name: 'Sign out' }).click();
  await comeBack(/You signed out in another tab|Your sign-in has ended/);

  const held = await company.bot.call('refund', { order: 'a', amount: 100 });
  await page.goto(`${company.url}/console/#/inbox/${held.id}`);
  await shows(request, 'Refund 100');
  company.accounts.manager = { roles: ['auditor'], groups: [] };
  await company.age(301);
  await decide('a');
  await shows(main, 'This needs the role approver');
  await page.reload();
  await shows(request, 'Deciding it takes the approver role.');
  expect([company.runs(), await button('Sign out').count()]).toEqual([[], 1]);
});

test('a page of another origin cannot act with the cookie, even one that may call the server with a key', async (context) => {
  const html = { headers: { 'content-type': 'text/html' }, body: '<title>Other</title>' };
  const [stranger, listed] = [await service(() => html), await service(() => html)];
  const company = await startCompany({ config: { server: { cors_origins: [listed.url] } } });
  const { page } = await openConsole(context, browser, { url: company.url });
  await logIn(page, 'manager');
  await signedIn(page);
  const { id } = await company.bot.call('refund', { order: 'a', amount: 100 });
  const acts = [`POST /approvals/${id}/approve`, 'POST /auth/sign-out', `GET /approvals/${id}`];
  // Another port is the same site, so the browser does add the cookie.
  for (const [{ url }, act] of [stranger, listed].flatMap((site) => acts.map((each) => [site, each]))) {
    await page.goto(url);
    const [method, path] = act.split(' ');
    company.front.answered.length = 0;
    await page.evaluate(
      ([address, how]) =>
        fetch(address, { method: how, mode: 'no-cors', credentials: 'include' }).then(
          () => {},
          () => {},
        ),
      [company.url + path, method],
    );
    expect(company.front.answered.filter((each) => each.path === path)).toEqual([
      { path, status: 403, hasCookie: true },
    ]);
  }
  expect([
    (await company.bot.get(`/calls/${id}`)).body.status,
    (await company.root.get('/sign-ins')).body.sign_ins.length,
  ]).toEqual(['pending', 1]);
});

test('the command line signs in through the browser, acts as that person, and signs out', async (context) => {
  const company = await startCompany({ config: { policy: { rules: [OWNER_RULE] } } });
  const home = scratchFolder();
  const start = (...args: string[]) => toolbooth(args, home, { TOOLBOOTH_URL: company.url });
  const run = (...args: string[]) => start(...args).exited;
  const login = start('login', '--no-browser');
  const { page, main } = await openConsole(context, browser, { url: company.url });
  await page.goto((await login.prints(/http\S+\n/))[0]);
  await shows(main, 'Continue only if you have just run');
  await logIn(page, 'dev-1');
  expect(await login.exited).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('as dev-1 (agent, developers)'),
  });
  await shows(page.locator('body'), 'You are signed in.');
  const folder = join(home, 'state/toolbooth/sign-ins');
  expect(readdirSync(folder).map((name) => statSync(join(folder, name)).mode & 0o777)).toEqual([0o600]);
  // What the browser's history keeps is not enough.
  const seen = new URL(page.url()).searchParams;
  expect((await client(company.url, `tb_login_${seen.get('challenge')}${seen.get('code')}`).get('/me')).status).toBe(
    401,
  );

  expect((await run('run', 'calculate', '--expression', '1')).stderr).toContain('needs a key');
  const made = JSON.parse((await run('keys', 'create', 'laptop', '--expires', '7d', '--json')).stdout);
  const held = await client(company.url, made.key).call('refund', { order: 'a', amount: 1 });
  const rotated = await run('keys', 'rotate', made.id, '--grace', '1h');
  expect(rotated.stderr.replace(/\s+/g, ' ')).toContain('The earlier one works until');
  expect((await run('approvals', 'approve', held.id)).code).toBe(0);
  await expect.poll(async () => (await company.root.get('/keys')).body.keys[0].last_used_at).not.toBeNull();
  expect((await run('keys', 'list')).stdout).toMatch(
    new RegExp(
      `${made.id} +dev-1/laptop +agent +developers +dev-1 +${rotated.stdout.slice(0, 13)} +\\S+Z +${made.expires_at}`,
    ),
  );
  const [{ id }] = JSON.parse((await run('sign-ins', 'list', '--json')).stdout).sign_ins;
  expect((await run('logout')).stdout).toContain('Signed out');
  expect([readdirSync(folder), await company.eventsOf('signed_out')]).toMatchObject([
    [],
    [{ metadata: { sign_in_id: id } }],
  ]);
});
