import { createRequire } from 'node:module';
import { readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';

/** The folder that holds this package's `package.json`, whether the code runs from `src/` or `dist/`. */
export const PACKAGE_ROOT: string = resolve(import.meta.dirname, '../..');

export const VERSION: string = JSON.parse(readFileSync(join(PACKAGE_ROOT, 'package.json'), 'utf8')).version;

/** For a large library that synchronous code needs, and that most starts never do. */
export const requireLibrary: NodeJS.Require = createRequire(import.meta.url);
