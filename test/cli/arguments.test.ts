import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { objectFrom } from '../../src/cli/tools/arguments.ts';
import { scratchFolder } from '../support/cleanup.ts';

test('a file of arguments is read as UTF-8, with or without a mark, and any other encoding is refused', async () => {
  const file = join(scratchFolder(), 'args.json');
  writeFileSync(file, '\ufeff{"name":"café"}');
  expect(await objectFrom('--args', `@${file}`)).toEqual({ name: 'café' });
  writeFileSync(file, '{"name":"café"}', 'latin1');
  await expect(objectFrom('--args', `@${file}`)).rejects.toThrow('is not UTF-8 text');
});
