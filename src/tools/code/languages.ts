import { extname } from 'node:path';

/** Each grammar, and the endings of its files. A `.h` may be either language, and C++ reads both. */
const ENDINGS = {
  python: 'py pyi pyw',
  javascript: 'js jsx mjs cjs',
  typescript: 'ts mts cts',
  tsx: 'tsx',
  go: 'go',
  kotlin: 'kt kts',
  rust: 'rs',
  java: 'java',
  c: 'c',
  cpp: 'cc cpp cxx c++ h hh hpp hxx h++ inl ipp tpp tcc cppm ixx',
};

export type Grammar = keyof typeof ENDINGS;

export const LANGUAGES = 'Python, JavaScript, TypeScript, Go, Kotlin, Rust, Java, C and C++';

const isGrammar = (name: string): name is Grammar => Object.hasOwn(ENDINGS, name);
const GRAMMARS = new Map<string, Grammar>(
  Object.keys(ENDINGS)
    .filter(isGrammar)
    .flatMap((grammar) => ENDINGS[grammar].split(' ').map((ending) => [`.${ending}`, grammar] as const)),
);

export function grammarOf(path: string): Grammar | undefined {
  return GRAMMARS.get(extname(path).toLowerCase());
}

/** Code that can define or use a name, and has no grammar here. */
const OTHERS = new Set(
  [
    'vue svelte astro mdx coffee elm cs fs vb razor cshtml rb rake erb php swift m mm scala groovy gradle clj cljs dart',
    'lua pl pm r jl ex exs erl hs ml zig nim sol cu cuh pyx ipynb f f90 sh bash zsh ps1',
  ].flatMap((line) => line.split(' ').map((ending) => `.${ending}`)),
);

export function isOtherLanguage(path: string): boolean {
  return OTHERS.has(extname(path).toLowerCase());
}
