import { compileMask, resultMask } from '../src/options/mask/mask.ts';
import { table, target } from './support/report.ts';
import { interleave, median, ratio } from './support/statistics.ts';

const [SMALL, LARGE] = [2 ** 18, 2 ** 22];
const SETTINGS = {
  fields: ['email', 'phone'],
  patterns: ['[0-9]{16}', '[\\w.+-]+@[\\w-]+\\.[\\w.]+'],
  keeps_media: false,
};

function customer(n: number): object {
  const email = `customer${n}@example.com`;
  return { id: n, email, phone: `+1 202 555 ${n}`, note: `Asked that "${email}" be told when order ${n} is sent.` };
}

/** Each gives one part of a result, and puts the parts together. The last eight are made to be slow. */
const RESULTS: Record<string, [part: (n: number) => unknown, whole: (parts: unknown[]) => unknown]> = {
  Records: [customer, (parts) => parts],
  'JSON within text': [customer, (parts) => JSON.stringify(parts)],
  CSV: [(n) => `${n},customer${n}@example.com,Town`, (parts) => `id,email,town\n${parts.join('\n')}`],
  'Prose with nothing to hide': [(n) => `Order ${n} was sent on time. `, (parts) => parts.join('')],
  'Brackets that never close': [() => '"email": [{', (parts) => parts.join('')],
  'Elements that never close': [() => '<email></a>', (parts) => parts.join('')],
  'Labels on one line': [() => 'email: a, ', (parts) => parts.join('')],
  'Indented lines': [() => `${' '.repeat(3000)}$1,2\n`, (parts) => parts.join('')],
  'Labels in a string that never closes': [() => ':"email=a ', (parts) => parts.join('')],
  'Wrapped base64': [(n) => btoa(`Line ${n} of a file for c@example.com`.padEnd(45)), (parts) => parts.join('\n')],
  'One long word': [() => 'a'.repeat(64), (parts) => `${parts.join('')} a@b.c`],
  'Values that start alike': [(n) => ({ phone: 'a '.repeat(3 + (n % 20)), note: 'a '.repeat(40) }), (parts) => parts],
};

export async function run(): Promise<void> {
  const mask = resultMask([compileMask(SETTINGS, console.error)]);
  const rows: [string, number, number, number][] = [];
  for (const [name, [part, whole]] of Object.entries(RESULTS)) {
    const sized = (bytes: number): string =>
      JSON.stringify(
        whole(Array.from({ length: bytes / JSON.stringify(part(10_000)).length }, (_, n) => part(10_000 + n))),
      );
    const [small = [], large = []] = await interleave([sized(SMALL), sized(LARGE)], 3, async (json) => {
      const start = performance.now();
      mask.begin().json(json);
      return ((performance.now() - start) * 2 ** 20) / json.length;
    });
    rows.push([name, median(small), median(large), ratio(large, small)]);
  }
  table(
    'Masking with two fields and two patterns, in ms for each MiB: medians of 3 interleaved rounds',
    ['Result', '256 KiB', '4 MiB', 'Ratio'],
    rows,
  );
  // A cost that grew with the square of the size would give 16.
  target('The worst time for each MiB at 4 MiB, against 256 KiB', Math.max(...rows.map((row) => row[3])), 'at most', 2);
}
