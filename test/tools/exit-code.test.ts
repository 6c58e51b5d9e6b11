import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { mayHideFailure } from '../../src/tools/shell/exit-code.ts';

const LINES = [
  'false',
  'false 2>&1 >/dev/null',
  'NODE_ENV=test false "a; b | c"',
  'cd / && false && true',
  '(cd / && false) && true',
  '{ false; } >/dev/null',
  'time false',
  'false <<EOF\none; two | three\nEOF',
  '# Run the tests\nfalse\n',
  'false;',
  'false | tail',
  'false |& tail',
  'true && false 2>&1 | tail -n 5',
  'false; true',
  'false\ntrue',
  'false || true',
  '(false; true) && true',
  'false &',
  '! false',
  'if false; then true; fi',
  'for a in false true; do $a; done',
  'for ((i = 0; i < 2; i++)); do test $i = 1; done',
  'while false; do true; done',
  'until ! false; do true; done',
  'echo "$(false)"',
  'echo `false`',
  'cat <(false)',
];

test.each(LINES)('%j is marked if bash exits with 0 after its failure, and not otherwise', (line) => {
  expect(mayHideFailure(line)).toBe(spawnSync('bash', ['--norc', '-c', line]).status === 0);
});

test('a line that is too long or too deep to read is marked', () => {
  expect(mayHideFailure(`echo ${'a'.repeat(5000)}`)).toBe(true);
  expect(mayHideFailure(`echo ${'$('.repeat(1900)}`)).toBe(true);
});
