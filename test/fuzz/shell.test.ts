// test/tools/classify.test.ts joins whole commands. These properties respell their words, wrap them and mistype them.
import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { RISKS } from '../../src/contract/risk.ts';
import { classify } from '../../src/tools/shell/classify.ts';
import { compileLists } from '../../src/tools/shell/lists.ts';
import { describeConcern, rate } from '../../src/tools/shell/rating.ts';
import { scratchFolder } from '../support/cleanup.ts';
import { expectNone, mistyped, oneOf, runOf, seeded, template, UNHURRIED } from '../support/fuzz.ts';

const LISTS = compileLists({ allow: [], block: ['probe'] });
const rating = (line: string) => rate(classify(line, LISTS), { isSandboxed: true, root: '/srv/shop' });
const isBelow = (line: string, risk: string) => RISKS.indexOf(rating(line).risk) < RISKS.indexOf(risk);

const quoted = (text: string) => `'${text.replaceAll("'", `'\\''`)}'`;
const code = (character: string, base: number, width: number) =>
  character.charCodeAt(0).toString(base).padStart(width, '0');
const bare = (character: string) => (/[\w./=+-]/.test(character) ? character : quoted(character));

/** Each of these writes one character so that bash reads that character. */
const SPELLINGS: ((character: string) => string)[] = [
  quoted,
  (character) => (character === '\n' ? quoted(character) : `\\${character}`),
  (character) => `"${character.replace(/["$\\`]/, '\\$&')}"`,
  (character) => `$"${character.replace(/["$\\`]/, '\\$&')}"`,
  (character) => `$'\\x${code(character, 16, 2)}'`,
  (character) => `$'\\${code(character, 8, 3)}'`,
  (character) => `$'\\u${code(character, 16, 4)}'`,
  (character) => `${bare(character)}\\\n`,
  (character) => `""${bare(character)}''`,
];

/** Writes a command as a line. `choices` picks a spelling for each character, and most are left as they are. */
function lineOf(words: string[], choices: number[]) {
  let at = 0;
  const spell = (character: string) => (SPELLINGS[choices[at++ % choices.length]] ?? bare)(character);
  return words.map((word) => (word.length > 20 ? quoted(word) : Array.from(word, spell).join(''))).join(' ');
}

const PREFIXES = [
  'env|env -i PATH=bin|env -u X --|env - PATH=bin|env -- - PATH=bin|env A=1 B=|env a.b=1|env 1-é=x|env -C .|env --unset=X',
  'nice|nice -n 1|nice -1 --|nohup|setsid -w|stdbuf -oL|stdbuf -o 0|timeout 9|timeout -k 9 -s HUP -- 9',
  'xargs|xargs -n 1|xargs -I @@|xargs -0 -P1 --',
].flatMap((line) => line.split('|'));

/** Each of these gives a command that runs the given one, which `line` spells out. */
const WRAPPERS: ((words: string[], line: string) => string[])[] = [
  ...PREFIXES.map((prefix) => (words) => [...prefix.split(' '), ...words]),
  ...['-c', '-ec', '-c --', '-o errexit -c', '-c -e', '+x -c', '--norc -c', '-O extglob -c'].map(
    (options) => (_, line) => ['bash', ...options.split(' '), line],
  ),
  (_, line) => ['sh', '-c', line, 'name'],
  (_, line) => ['find', '.', '-maxdepth', '0', '-exec', 'bash', '-c', line, ';'],
];

/** Each of these gives a line that runs the given simple command. */
const SETTINGS: ((line: string) => string)[] = [
  ...[
    '',
    '! ',
    '! ! ',
    'time ',
    'time -p ',
    'time -- ',
    'time -p -- ',
    '! time ',
    'time ! ',
    'time time ',
    'A=1 ',
    'A+=1 a[0]=1 ',
    '2>&1 ',
    '<<<x ',
    '{fd}<&0 ',
  ]
    .concat([
      'command ',
      'command -p -- ',
      'builtin command ',
      'exec ',
      'exec -a x -- ',
      'echo a#b;',
      'echo \\\\\n',
      ': # \\\n',
    ])
    .map((before) => (line) => before + line),
  ...['eval', 'eval --', 'builtin eval', 'bash <<<', 'bash -s x <<<', 'bash - 0<<<'].map(
    (before) => (line) => `${before} ${quoted(line)}`,
  ),
  (line) => `trap -- ${quoted(`-x; ${line}`)} EXIT`,
  (line) => `echo "\`${line.replace(/[\\`$"]/g, '\\$&')}\`"`,
  (line) => `echo "\${x:-'$(${line})'}"`,
  (line) => `x=a; echo \${x#$(${line})} `,
  (line) => `echo {a,"$(${line})"}`,
  (line) => `echo $[ $(${line}) + 1 ]`,
  (line) => `echo $((${line}) )`,
  (line) => `echo $(case a in a) ${line};; esac)`,
  (line) => `a[$(${line})0]=1`,
  (line) => `export A=$(${line})`,
  (line) => `declare -a a=([0]=$(${line}))`,
  (line) => `case a in $(${line})) ;; esac`,
  (line) => `[[ a =~ ($(${line})) ]]`,
  (line) => `for ((i = $(${line})0; 0; )) do break; done`,
  (line) => `: <<-A <<'B'\n\t'$(${line})'\n\tA\nB`,
  (line) => `: <<'A'\n\\\nA\n${line}`,
  (line) => `: <<A\nA\\\n\n${line}\nA`,
];

function linesThatRun(command: fc.Arbitrary<string[]>) {
  const choices = fc.array(fc.noBias(fc.nat(SPELLINGS.length * 4)), { minLength: 1, maxLength: 7 });
  const wrappers = fc.array(fc.noBias(fc.constantFrom(...WRAPPERS)), { maxLength: 2 });
  return fc
    .tuple(command, wrappers, fc.noBias(fc.constantFrom(...SETTINGS)), choices)
    .map(([words, wraps, place, chosen]) => {
      const wrapped = wraps.reduce((inner, wrap) => wrap(inner, lineOf(inner, chosen)), words);
      return place(lineOf(wrapped, chosen));
    });
}

const RISKY = {
  caution: 'touch m|sed -i s/a/b/ f|sed -n 1wout f|sort -o out in|uniq in out|git diff --output=m|find . -fprint out',
  dangerous:
    'rm -r src|/bin/rm x|find . -delete|git reset --hard|git -C a push -f|git checkout a.md|mv src /tmp|chmod +x a|cp x .git/config',
  blocked: 'sudo ls|mkfs.ext4 x|rm -rf /|dd of=/dev/sda|probe x',
};

// These lines are only ever classified.
test.for(Object.entries(RISKY))('no spelling or wrapper takes a command below %s', UNHURRIED, ([risk, commands]) => {
  const lines = linesThatRun(fc.constantFrom(...commands.split('|').map((command) => command.split(' '))));
  // bash may translate the text of $"...", so a name with that in it is computed, which is dangerous rather than blocked.
  const leastFor = (line: string) => (risk === 'blocked' && /\$\\?"/.test(line) ? 'dangerous' : risk);
  expectNone(fc.sample(lines, seeded(400)).filter((line) => isBelow(line, leastFor(line))));
});

/**
 * Runs lines in a scratch folder, and returns those that started `probe`. That is a stub, which only notes that it ran.
 * The only other programs on the path are wrappers.
 */
function thoseThatProbe(lines: string[]) {
  const folder = scratchFolder();
  const [bin, log] = [join(folder, 'bin'), join(folder, 'log')];
  mkdirSync(bin);
  const found = execFileSync('bash', ['-c', 'type -P bash sh env nice nohup setsid stdbuf timeout xargs find'], {
    encoding: 'utf8',
  });
  for (const path of found.trim().split('\n')) symlinkSync(path, join(bin, path.split('/').at(-1)));
  // `. probe` and `bash probe` read the stub as a script, which is not to run the command.
  writeFileSync(join(bin, 'probe'), `#!/bin/sh\ncase $0 in */probe) echo probed >> ${quoted(log)};; esac\n`, {
    mode: 0o755,
  });
  writeFileSync(log, '');
  // The pipe makes bash wait for whatever a line leaves running.
  const script = `while IFS= read -rd '' line; do echo next >> log; : "$(exec 2>&1 <<<x; eval -- "$line")"; done`;
  const input = lines.map((line) => `${line}\0`).join('');
  execFileSync(join(bin, 'bash'), ['--norc', '-c', script], {
    cwd: folder,
    input,
    stdio: ['pipe', 'ignore', 'ignore'],
    env: { PATH: bin, HOME: folder, FUNCNEST: '2' },
  });
  const [, ...notes] = readFileSync(log, 'utf8').split('next\n');
  expect(notes).toHaveLength(lines.length);
  return lines.filter((_, at) => notes[at] !== '');
}

const SYNTAX = oneOf("' \" \\ ` $ ( ) { } [ ] # ; & | < ! = - $( ${ $' << \\\n", ' ', '\t', '\n', '\r', '');

test('a mistyped line in which bash still runs a blocked command is at least dangerous', UNHURRIED, () => {
  // With no slash, a line can name nothing outside the scratch folder.
  const harmless = linesThatRun(fc.constant(['probe'])).filter((line) => !line.includes('/'));
  const passed = fc
    .sample(mistyped(harmless, fc.oneof({ arbitrary: SYNTAX, weight: 2 }, fc.constant('\\\n'))), seeded(300))
    .filter((line) => isBelow(line, 'dangerous'));
  const control = 'env probe';
  expectNone(thoseThatProbe(passed));
  expect(thoseThatProbe([control])).toEqual([control]);
  expect(passed.length).toBeGreaterThan(0);
});

test('a script of sed that is rated safe has no command that writes or runs', UNHURRIED, () => {
  const text = runOf(oneOf('a [ ] [/] [^/] []/] [[:alpha:]/] [|] \\ \\/ / | ; w e g p s/ }', ' ', '\n'), 3);
  const step = fc.oneof(
    template`s/${text}/${text}/${oneOf('g p w e', '', '')}`,
    template`s|${text}|${text}|`,
    template`/${text}/${oneOf('p d {p} w e')}`,
    // If a bracket hides a slash from sed, then what seems to be the text of one step is the flags of another.
    template`s/${oneOf('[ [^ [] [[:alpha:] \\[ [a]')}/]/${oneOf('g p', '')};s/${oneOf('w e a')}${text}/${text}/`,
    template`/${oneOf('[ [^ [] \\[ [a]')}/p;s/]/${oneOf('w e a')}${text}/`,
    template`/${oneOf('[ [^ [] \\[ [a]')}/s|]/${oneOf('w e a')}|${text}|`,
  );
  const scripts = fc.sample(fc.oneof(step, template`${step}${oneOf('; \n')}${step}`), seeded(120));
  const safe = scripts.filter((script) => rating(`sed -n ${quoted(script)} f`).risk === 'safe');
  // With --sandbox, GNU sed refuses such a script as it reads it.
  const loop = `while IFS= read -rd '' script; do sed --sandbox -n "$script" </dev/null 2>&1; printf '\\0'; done`;
  const input = [...safe, 'w out'].map((script) => `${script}\0`).join('');
  const options = {
    cwd: scratchFolder(),
    input,
    encoding: 'utf8',
    env: { PATH: process.env.PATH },
    maxBuffer: 2 ** 28,
  };
  const isRefused = execFileSync('bash', ['--norc', '-c', loop], options)
    .split('\0')
    .map((answer) => answer.includes('sandbox mode'));
  expectNone(safe.filter((_, at) => isRefused[at]));
  expect(isRefused[safe.length]).toBe(true);
  expect(safe.length / scripts.length).toBeGreaterThan(0.05);
});

test('any text is rated, with a reason for each concern', UNHURRIED, () => {
  const word = oneOf(
    'if then fi case in esac for do done coproc env xargs -I find -exec sh -c git sed eval constructor __proto__',
  );
  const piece = fc.oneof(SYNTAX, template`${word} `, oneOf('> * ~ @( (( [[ \0 \ud800 😀 \\U7fffffff'));
  const property = fc.property(fc.oneof(runOf(piece, 20), fc.string({ unit: 'binary' })), (line) => {
    const { risk, concerns } = rating(line);
    expect(concerns.length > 0).toBe(risk !== 'safe');
    for (const concern of concerns) expect(describeConcern(concern)).toMatch(/^`.*` \w.+\.$/s);
  });
  fc.assert(property, seeded(300));
});
