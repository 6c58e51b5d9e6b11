import { delimiter, dirname } from 'node:path';
import type { TestContext } from 'vitest';
import { ownedDatabase } from './databases.ts';
import { needsPostgres, postgresUrl } from './storage.ts';

const PYTHON = process.env.TEST_PYTHON;

export const canRunShop = Boolean(PYTHON) && postgresUrl !== undefined;

export function needsShop(context: TestContext) {
  needsPostgres(context);
  context.skip(!PYTHON, 'needs the Python of examples/shop/environment.yml in TEST_PYTHON');
}

/** What the reader of the shop's README starts with: its Python first on the path, and an empty database. */
export async function shopEnvironment(path = process.env.PATH) {
  return { PATH: [dirname(PYTHON), path].join(delimiter), SHOP_DATABASE_URL: (await ownedDatabase()).url };
}
