import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import { expect } from 'vitest';

/** The settings of a property. FUZZ_SEED and FUZZ_RUNS take it further. */
export function seeded(numRuns: number) {
  const { FUZZ_SEED: seed = 1, FUZZ_RUNS: runs = numRuns } = process.env;
  return { seed: Number(seed), numRuns: Number(runs) };
}

/** A longer run than usual has no time limit. */
export const UNHURRIED = process.env.FUZZ_RUNS ? { timeout: 0 } : {};

/** Text with a generated piece in each gap. The text between the gaps is raw, so a backslash stands for itself. */
export const template = (strings: TemplateStringsArray, ...parts: fc.Arbitrary<unknown>[]) =>
  fc.tuple(...parts).map((values) => String.raw(strings, ...values));

/** One of the words of `list`, which are separated by spaces, or one of `more`. */
export const oneOf = (list: string, ...more: string[]) => fc.constantFrom(...list.split(' '), ...more);

export const runOf = (unit: fc.Arbitrary<string>, maxLength: number, minLength = 0) =>
  fc.array(unit, { minLength, maxLength, size: 'max' }).map((parts) => parts.join(''));

/** Text that is nearly right: in up to `most` places, a piece is added, or takes the place of a character. */
export function mistyped(text: fc.Arbitrary<string>, piece: fc.Arbitrary<string>, most = 2) {
  const slips = fc.array(fc.tuple(fc.noBias(fc.nat(9999)), fc.nat(1), piece), { maxLength: most });
  return fc.tuple(text, slips).map(([right, all]) => {
    const characters = Array.from(right);
    for (const [at, removed, added] of all) characters.splice(at % (characters.length + 1), removed, added);
    return characters.join('');
  });
}

/** Gives what the function `answer` of a Python script returns for each case. One process does them all. */
export function askPython(script: string, cases: unknown[]) {
  const main = `import json, sys\n${script}\njson.dump([answer(case) for case in json.load(sys.stdin)], sys.stdout)`;
  const options = { input: JSON.stringify(cases), encoding: 'utf8', maxBuffer: 2 ** 28 } as const;
  return JSON.parse(execFileSync('python3', ['-I', '-X', 'utf8', '-W', 'ignore', '-c', main], options));
}

/** A batch of cases is not shrunk, so this shows the shortest of those that failed. */
export function expectNone(failures: unknown[]) {
  const shown = new Set(failures.map((failure) => JSON.stringify(failure)));
  expect([...shown].sort((a, b) => a.length - b.length).slice(0, 20)).toEqual([]);
}
