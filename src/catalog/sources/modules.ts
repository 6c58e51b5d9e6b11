import { existsSync } from 'node:fs';
import { register } from 'node:module';
import { pathToFileURL } from 'node:url';
import { MessageChannel, type MessagePort } from 'node:worker_threads';
import type { Jiti } from 'jiti';
import { requireLibrary } from '../../base/package.ts';
import { owning, type StrayHandler } from '../../base/strays.ts';
import type { Declaration } from '../declare.ts';
import { messageOf, refuseToStart } from '../../contract/errors.ts';
import { child } from '../../base/values.ts';
import * as toolApi from '../../sdk/index.ts';

export async function createLoader(): Promise<Jiti> {
  const { createJiti } = await import('jiti');
  // With no cache on disk, which a tool could write to. A module need not have this package installed beside it.
  return createJiti(import.meta.url, {
    fsCache: false,
    moduleCache: true,
    interopDefault: false,
    virtualModules: { 'toolbooth/tool': toolApi, toolbooth: toolApi },
  });
}

/** Loads users' TypeScript or JavaScript modules. The catalog checks what they export. */
export async function loadModules(paths: readonly string[]): Promise<Declaration[]> {
  if (paths.length === 0) return [];
  const loader = await createLoader();
  const declarations: Declaration[] = [];
  const faults: string[] = [];
  for (const [at, path] of paths.entries()) {
    try {
      if (!existsSync(path)) throw new Error('there is no such file');
      // What a module starts for itself, such as a pool of connections, must not take the server down either.
      const onStray: StrayHandler = (err, _isThrown, log) =>
        log.error({ err, module: path }, 'A module let an error escape');
      const tools = [defaultExport(await owning(onStray, () => loader.import(path)))].flat();
      declarations.push(...tools.map((tool) => ({ origin: path, tool })));
    } catch (error) {
      faults.push(
        `modules[${at}] (${path}): ${messageOf(error)
          .split('\nRequire stack')[0]
          ?.replace(/\s*\n\s*/g, ' ')}`,
      );
    }
  }
  if (faults.length > 0) throw refuseToStart('These modules could not be loaded', faults);
  return declarations;
}

function defaultExport(module: unknown): unknown {
  const exported = child(module, 'default');
  if (exported !== undefined) return child(exported, 'default') ?? exported;
  // In CommonJS, `module.exports` is the default export.
  if (Array.isArray(module) || child(module, 'run') !== undefined) return module;
  throw new Error('it has no default export. Export a tool, or an array of tools, as its default');
}

// Node never forgets an ES module. This hook gives a file a new URL, under which Node reads and runs it again.
const RENAMING_HOOK = `
  import { receiveMessageOnPort } from 'node:worker_threads';
  const rounds = new Map();
  let port;
  export const initialize = (given) => void (port = given);
  export async function resolve(specifier, context, next) {
    for (let got; (got = receiveMessageOnPort(port)); ) for (const url of got.message) rounds.set(url, (rounds.get(url) ?? 0) + 1);
    const found = await next(specifier, context);
    return rounds.has(found.url) ? { ...found, url: found.url + '?reload=' + rounds.get(found.url) } : found;
  }`;

let toHook: MessagePort | undefined;

/** Makes the next import of each of these files run it again. The paths must be real ones. */
export function forgetModules(files: readonly string[]): void {
  if (files.length === 0) return;
  if (toHook === undefined) {
    const { port1, port2 } = new MessageChannel();
    register(`data:text/javascript,${encodeURIComponent(RENAMING_HOOK)}`, { data: port2, transferList: [port2] });
    toHook = port1;
  }
  toHook.postMessage(
    files.map((file) => pathToFileURL(file).href),
    [],
  );
  for (const file of files) Reflect.deleteProperty(requireLibrary.cache, file);
}
