import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PACKAGE_ROOT } from '../../src/base/package.ts';

/** The benchmarks' own tools, and this many more, each with a schema of its own, in 20 groups of 10 subgroups. */
export function modulesWith(count: number, folder: string): string[] {
  const file = join(folder, 'many.mjs');
  writeFileSync(
    file,
    `export default Array.from({ length: ${count} }, (_, n) => ({
      name: 'find_record_' + n,
      category: 'area' + (n % 20) + '.team' + (Math.floor(n / 20) % 10),
      description: 'Find the records of kind ' + n + ' that match a query, newest first.',
      risk: 'safe',
      inputSchema: {
        type: 'object',
        required: ['query'],
        properties: {
          query: { type: 'string', description: 'Words to look for.' },
          ['limit_' + n]: { type: 'integer', minimum: 1, default: 10 },
        },
      },
      run: () => [],
    }));`,
  );
  return [join(PACKAGE_ROOT, 'bench/support/tools.ts'), file];
}
