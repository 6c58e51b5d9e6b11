import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { type Browser, type BrowserContextOptions, chromium } from 'playwright-core';
import type { TestContext } from 'vitest';
import { later } from './cleanup.ts';

// The headless shell is Chromium without its own windows and services, and takes half the CPU.
const executablePath = ['chromium-headless-shell', 'chromium', 'chromium-browser', 'google-chrome']
  .flatMap((name) => (process.env.PATH ?? '').split(delimiter).map((folder) => join(folder, name)))
  .find(existsSync);

/** Undefined if there is no Chromium. */
export async function launchBrowser() {
  if (executablePath === undefined) return undefined;
  const browser = await chromium.launch({ executablePath, args: ['--disable-quic', '--disable-gpu'] });
  later(() => browser.close());
  return browser;
}

/** A page in a real browser, with the addresses that it asked for and the errors that it met. */
export async function openPage(context: TestContext, shared?: Browser, options: BrowserContextOptions = {}) {
  const browser = shared ?? (await launchBrowser());
  context.skip(browser === undefined, 'needs Chromium on the PATH');
  const profile = await browser.newContext(options);
  later(() => profile.close());
  const page = await profile.newPage();
  const [requests, errors]: string[][] = [[], []];
  page.on('request', (request) => requests.push(request.url()));
  page.on('pageerror', (error) => errors.push(error.message));
  page.on('console', (message) => message.type() === 'error' && errors.push(message.text()));
  return { page, requests, errors };
}
