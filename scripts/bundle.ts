// Node spends most of a start on finding and linking modules, so the code goes into a few files. They are not minified.
import { readdirSync, readFileSync } from 'node:fs';
import { build } from 'vite';

const ENTRIES = [
  'index',
  'sdk/index',
  'client/index',
  'client/ai-sdk',
  'client/langchain',
  'cli/main',
  'base/worker-process',
];
const workers = readdirSync('src/tools', { recursive: true, encoding: 'utf8' })
  .filter((file) => file.endsWith('worker.ts'))
  .map((file) => `tools/${file.replaceAll('\\', '/').replace(/\.ts$/, '')}`);
const { dependencies, peerDependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
// TypeBox is installed for its types. Its code is hundreds of modules, which every start needs.
const installed = Object.keys({ ...dependencies, ...peerDependencies }).filter((name) => name !== 'typebox');

await build({
  configFile: false,
  logLevel: 'warn',
  ssr: { noExternal: true, external: installed },
  build: {
    ssr: true,
    target: 'node20',
    license: { fileName: 'LICENSES.md' },
    rolldownOptions: {
      input: Object.fromEntries([...ENTRIES, ...workers].map((name) => [name, `src/${name}.ts`])),
      // PACKAGE_ROOT counts on this depth.
      output: { entryFileNames: '[name].js', chunkFileNames: 'parts/[name]-[hash].js' },
    },
  },
});
await build({ root: 'src/console' });
