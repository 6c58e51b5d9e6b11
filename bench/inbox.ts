import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { type Browser, chromium } from 'playwright-core';
import { Connection, expectAnswer } from './support/load.ts';
import { table, target } from './support/report.ts';
import { KEYS, type Stage } from './support/stage.ts';
import { interleave, median, ratio } from './support/statistics.ts';

const SIZES = [100, 10_000];
const ROUNDS = 5;
const CONNECTIONS = 16;

const MEASURES = ['Opening the page, to the first row', '`J`, to the next request', '`A`, to the next request'];

// These run in the page, so that the time to drive the browser is not counted. They are text because this program is
// compiled without the DOM's types. A timer set in a frame's callback fires once that frame has been painted.
const WATCH = `
  const painted = (then) => requestAnimationFrame(() => setTimeout(then));
  const shown = () => document.querySelector('.request');
  let [last, pressedAt] = [null, 0];
  window.times = [];
  addEventListener('keydown', (event) => (pressedAt = event.timeStamp), true);
  new MutationObserver(() => {
    if (shown() === last) return;
    last = shown();
    painted(() => times.push(performance.now() - pressedAt));
  }).observe(document, { childList: true, subtree: true });`;

async function hold(url: string, from: number, count: number): Promise<void> {
  let next = from;
  const lanes = Array.from({ length: CONNECTIONS }, async () => {
    const connection = new Connection(url);
    while (next < from + count) {
      const args = { path: `note-${next++}.txt`, content: 'A line of the note.\n'.repeat(20) };
      const answer = await connection.send('/execute', { name: 'write_file', arguments: args });
      expectAnswer(answer.status === 202, answer);
    }
    await connection.close();
  });
  await Promise.all(lanes);
}

/** Gives the time of each of `MEASURES`, with an empty cache. */
async function visit(browser: Browser, url: string): Promise<number[]> {
  const page = await browser.newPage();
  const storage = [`toolbooth key ${url}/`, KEYS.admin].map((text) => JSON.stringify(text)).join();
  await page.addInitScript(`sessionStorage.setItem(${storage}); ${WATCH}`);
  await page.goto(`${url}/console/`);
  const ready = (): Promise<void> => page.locator('.decide [aria-disabled=false]').first().waitFor();
  await ready();
  for (const [key, row] of [
    ['j', 2],
    ['a', 3],
  ] as const) {
    await page.keyboard.press(key);
    await page.locator(`.queue li:nth-child(${row})[aria-current=true]`).waitFor();
    await ready();
  }
  const times = await page.evaluate<number[]>('times');
  await page.close();
  return times;
}

export async function run(stage: Stage): Promise<void> {
  const executablePath = (process.env.PATH ?? '')
    .split(delimiter)
    .flatMap((folder) =>
      ['chromium-headless-shell', 'chromium', 'chromium-browser', 'google-chrome'].map((name) => join(folder, name)),
    )
    .find(existsSync);
  if (executablePath === undefined) throw new Error('This benchmark needs Chromium on the PATH.');

  const servers: { url: string; held: number }[] = [];
  for (const size of SIZES) {
    const { url } = await stage.toolbooth(await stage.database());
    await hold(url, 0, size);
    servers.push({ url, held: size });
  }
  const browser = await chromium.launch({ executablePath });
  const [few = [], many = []] = await interleave(servers, ROUNDS, async (server) => {
    const times = await visit(browser, server.url);
    await hold(server.url, server.held++, 1);
    return times;
  }).finally(() => browser.close());

  const column = (visits: number[][], at: number): number[] => visits.map((times) => times[at] ?? Number.NaN);
  table(
    `The console's inbox, median of ${ROUNDS} visits, in ms`,
    ['From', ...SIZES.map((size) => `${size.toLocaleString('en-US')} pending`), 'Ratio'],
    MEASURES.map((name, at) => {
      const [small, large] = [column(few, at), column(many, at)];
      return [name, median(small), median(large), ratio(large, small)];
    }),
  );
  target('First row with 10,000 pending, against 100', ratio(column(many, 0), column(few, 0)), 'at most', 2);
  target('From approving to the next request with 10,000 pending, ms', median(column(many, 2)), 'at most', 200);
}
