import fc from 'fast-check';
import { expect, test } from 'vitest';
import { compileDenyList } from '../../src/guards/workspace/deny.ts';
import { ToolError } from '../../src/sdk/index.ts';
import { compileSelectors } from '../../src/sdk/selector.ts';
import { compileGlob, withSlashes } from '../../src/tools/files/glob.ts';
import { expectNone, mistyped, oneOf, runOf, seeded, template, UNHURRIED } from '../support/fuzz.ts';

/** A piece of a glob, with the regular expression that it stands for and some text that it takes. */
interface Piece {
  glob: string;
  source: string;
  example: string;
}

const joined = (pieces: Piece[]): Piece => ({
  glob: pieces.map(({ glob }) => glob).join(''),
  source: pieces.map(({ source }) => source).join(''),
  example: pieces.map(({ example }) => example).join(''),
});
const literal = (text: string): Piece => ({
  glob: text,
  source: text.replace(/[$()*+.?[\\\]^{|}]/g, '\\$&'),
  example: text,
});
const wildcard = (glob: string, source: string, examples: fc.Arbitrary<string>) =>
  examples.map((example): Piece => ({ glob, source, example }));

/** Globs for one name, made of the given characters and of wildcards. */
function namesOf(character: fc.Arbitrary<string>) {
  const simple = fc.oneof(
    { arbitrary: character.map(literal), weight: 4 },
    wildcard('*', '[^/]*', runOf(character, 2)),
    wildcard('?', '[^/]', character),
    wildcard('[ab]', '[ab]', oneOf('a b')),
    wildcard('[a-c]', '[a-c]', oneOf('a c')),
    wildcard('[^a]', '[^a/]', oneOf('b 1')),
  );
  const run = (piece, minLength: number) => fc.array(piece, { minLength, maxLength: 4 }).map(joined);
  const choice = fc.tuple(run(simple, 1), run(simple, 0)).map(([a, b]) => ({
    glob: `{${a.glob},${b.glob}}`,
    source: `(?:${a.source}|${b.source})`,
    example: a.example,
  }));
  return run(fc.oneof({ arbitrary: simple, weight: 6 }, choice), 1).filter(({ glob }) => !/\*\*|^\.+$/.test(glob));
}

const isPath = (path: string) => path.split('/').every((name) => !/^\.{0,2}$/.test(name));
const CHARACTERS = oneOf('a a b c 1 . - _ é 日 😀 $ ^ + @ ( ) " \' # ~ &', '\n');
const folders = fc.oneof(
  namesOf(CHARACTERS).map((name) => joined([name, literal('/')])),
  wildcard('**/', '(?:[^/]+/)*', oneOf('a/ .a/b/', '')),
);
const cases = fc
  .tuple(fc.array(folders, { maxLength: 2 }), namesOf(CHARACTERS))
  .map(([above, name]) => joined([...above, name]))
  .chain(({ glob, source, example }) =>
    mistyped(fc.constant(example), fc.oneof(CHARACTERS, oneOf('/ a/', '')), 1).map((path) => ({
      glob,
      path,
      fits: new RegExp(`${glob.includes('/') ? '^' : '(?:^|/)'}${source}$`, 'u').test(path),
    })),
  )
  .filter(({ path }) => isPath(path));

/** Returns undefined if the glob is refused. */
function takes(glob: string, path: string) {
  try {
    return compileGlob(withSlashes(glob))(path);
  } catch (error) {
    if (error instanceof ToolError) return undefined;
    throw error;
  }
}
const denies = (glob: string, path: string) => compileDenyList([glob])(path) === 'denied';

test('a glob takes the paths that its pieces stand for, and no others', UNHURRIED, () => {
  const all = fc.sample(cases, seeded(600));
  expectNone(all.filter(({ glob, path, fits }) => takes(glob, path) !== fits));
  for (const fits of [true, false])
    expect(all.filter((each) => each.fits === fits).length / all.length).toBeGreaterThan(0.1);
});

test('files.deny hides every path that its glob stands for', UNHURRIED, () => {
  expectNone(fc.sample(cases, seeded(80)).filter(({ glob, path, fits }) => fits && !denies(glob, path)));
});

const word = runOf(oneOf('a B 1 . ... - _ , = : ! @ + | $ ^ " \' é e\u0301 İ ß （ 😀', ' ', '\n'), 3, 1);
const { name } = fc.letrec((tie) => ({
  name: runOf(
    fc.oneof(
      { maxDepth: 2 },
      word,
      word,
      template`[${tie('name')}]`,
      template`(${tie('name')})`,
      template`{${tie('name')}}`,
    ),
    2,
    1,
  ),
}));
const paths = fc.oneof(name, template`${name}/${name}`).filter((path) => isPath(path) && !path.startsWith('!'));

test('a path finds itself, whatever brackets or letters it has', UNHURRIED, () => {
  const missed = fc.sample(paths, seeded(300)).flatMap((path) => {
    const escaped = path.replace(/[[\]{}(),]/g, '\\$&');
    const tries = [
      [path, path],
      [path, path.normalize('NFD')],
      [`**/${path}/*.ts`, `src/${path}/a.ts`],
      [`**/${escaped}`, path],
    ];
    return tries.filter(([glob, file]) => !takes(glob, file));
  });
  expectNone(missed);
});

test('a path in files.deny hides itself', UNHURRIED, () => {
  const missed = fc
    .sample(paths, seeded(40))
    .filter((path) => !denies(path, path) || !denies(`${path}/*`, `${path}/a`));
  expectNone(missed);
});

test('a selector takes the tools that it stands for, also before their server has listed them', UNHURRIED, () => {
  const character = oneOf('a b c _ -');
  const tools = fc.tuple(namesOf(character), namesOf(character), runOf(character, 1));
  const property = fc.property(tools, ([left, right, extra]) => {
    const { glob, source } = joined([left, literal('.'), right]);
    const category = left.example;
    const tool = { category, name: right.example + extra, aliases: [] };
    fc.pre(category !== '' && tool.name !== '');
    const fits = new RegExp(`^${source}$`).test(`${category}.${tool.name}`);
    expect([compileSelectors([glob])(tool), compileSelectors([`!${glob}`])(tool)]).toEqual([fits, !fits]);
    if (fits) expect(compileSelectors([glob])({ category, name: '', aliases: [], unlisted: true })).toBe(true);
  });
  fc.assert(property, seeded(150));
});

const SYNTAX = oneOf('* ** ? / [ ] [! [^ [:alpha:] { } , .. ( ) | @( !( +( ! \\ - . a z " \0 \ud800');

test('any text is a glob, or is refused with a reason', UNHURRIED, () => {
  const globs = fc.array(runOf(SYNTAX, 10, 1), { minLength: 10, maxLength: 10 });
  const property = fc.property(globs, paths, (all, path) => {
    for (const glob of all) takes(glob, path);
    compileDenyList(all)(path);
    compileSelectors(all)({ category: 'files', name: 'read_file', aliases: [] });
  });
  fc.assert(property, seeded(30));
});

// A matcher that backtracks would not finish this test.
test('a glob that nearly fits a long path in very many ways is still answered', UNHURRIED, () => {
  const ambiguous = oneOf('*a *? {a,a} {,a,?} {*,a*} {{a,a},a} [a]');
  const long = 'a'.repeat(250);
  const property = fc.property(runOf(ambiguous, 14, 1), runOf(ambiguous, 14, 1), (folder, file) => {
    expect(takes(`**/${folder}/${file}b`, `${long}/${long}/${long}`)).toBe(false);
    expect(compileSelectors([`${folder}${file}b`])({ category: 'a', name: long.slice(0, 64), aliases: [] })).toBe(
      false,
    );
  });
  fc.assert(property, seeded(20));
});
