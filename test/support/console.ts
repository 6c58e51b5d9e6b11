import type { Browser, Locator, Page } from 'playwright-core';
import { expect, type TestContext } from 'vitest';
import { openPage } from './browser.ts';
import { signal } from './tools.ts';

export const PHONE = { viewport: { width: 375, height: 740 }, hasTouch: true, isMobile: true };

/** Waits until the element's text holds this. */
export const shows = (element: Locator, text: string) =>
  expect.poll(() => element.allInnerTexts().then((texts) => texts.join('\n'))).toContain(text);

export async function signIn(page: Page, key: string) {
  await page.getByLabel('Key', { exact: true }).fill(key);
  await page.getByRole('button', { name: 'Sign in' }).click();
  await page.getByRole('navigation', { name: 'Pages' }).waitFor();
}

/** Opens the console in a profile of its own, and signs in if there is a key. */
export async function openConsole(
  context: TestContext,
  browser: Browser | undefined,
  { url, key, at = '', ...options }: { url: string; key?: string; at?: string },
) {
  const { page, requests, errors } = await openPage(context, browser, options);
  page.setDefaultTimeout(20_000);
  await page.goto(`${url}/console/#/${at}`);
  if (key) await signIn(page, key);
  const request = page.getByRole('article', { name: 'Request' });
  /** Waits until the request on the screen takes decisions. */
  const ready = () => request.locator('.decide [aria-disabled=false]').first().waitFor();
  return {
    page,
    requests,
    errors,
    request,
    ready,
    main: page.getByRole('main'),
    dialog: page.getByRole('dialog'),
    rows: page.getByRole('list', { name: 'Requests' }).getByRole('listitem'),
    banners: page.getByRole('region', { name: 'Notices' }),
    link: (name: string) => page.getByRole('link', { name, exact: true }),
    section: (name: string) => page.getByRole('navigation', { name: 'Pages' }).getByRole('link', { name }),
    /** Several requests can be approved only once their dialog has been scrolled to its end. */
    readAll: () =>
      page
        .locator('.several')
        .focus()
        .then(() => page.keyboard.press('End')),
    button: (name: string) => page.getByRole('button', { name, exact: true }),
    go: (path: string) => page.goto(`${url}/console/#/${path}`),
    /** A dialog is hidden a frame before the page hears of that, so this waits until the page has removed it. */
    escape: () => page.keyboard.press('Escape').then(() => page.locator('dialog').waitFor({ state: 'detached' })),
    decide: (shortcut: string) => ready().then(() => page.keyboard.press(shortcut)),
  };
}

/** Lets these requests reach the server, and drops their answers. Gives a way to mend the network. */
export async function loseAnswers(page: Page, address: RegExp) {
  let isBroken = true;
  await page.route(address, (route) =>
    isBroken ? route.fetch().then(() => route.abort('connectionreset')) : route.fallback(),
  );
  return async () => void (isBroken = false);
}

/** Keeps these requests from the server. Gives a way to let them go on. */
export async function holdRequests(page: Page, address: RegExp) {
  const { fire, fired } = signal();
  await page.route(address, (route) => fired.then(() => route.fallback()));
  return fire;
}

/** The text of each cell of a row. */
export const cellsOf = async (row: Locator) =>
  (await row.getByRole('cell').allInnerTexts()).map((cell) => cell.replace(/\s+/g, ' ').trim());
