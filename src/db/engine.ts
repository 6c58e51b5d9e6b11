// PGlite, mended where it falls short of a server. The package is pinned exactly, and test/db/embedded.test.ts covers
// each use of its insides.
import { closeSync, fstatSync, fsyncSync } from 'node:fs';
import { type Extension, PGlite } from '@electric-sql/pglite';
import { codeOf } from '../contract/errors.ts';

/** What PGlite's main loop throws for an ordinary SQL error. */
const SQL_ERROR = 100;
/** Emscripten's number for EIO. */
const IO_ERROR = 29;

// PGlite's `-F` turns fsync off. Of the ways to flush the write-ahead log, only `fsync` reaches the file system's hook.
const DURABLE = [...PGlite.defaultStartParams.filter((each) => each !== '-F'), '-c', 'wal_sync_method=fsync'];

type Module = PGlite['Module'];

const flushing: Extension = {
  name: 'flushing',
  async setup(_, options: { preRun: unknown[] }) {
    const hook = ({ NODEFS }: Module): unknown => Object.assign(Reflect.get(NODEFS, 'stream_ops'), { fsync });
    return { emscriptenOpts: { ...options, preRun: [...options.preRun, hook] } };
  },
};

function fsync({ nfd }: { nfd: number }): number {
  try {
    flush(nfd);
    return 0;
  } catch {
    return IO_ERROR;
  }
}

/** Windows and some network file systems cannot flush a folder, and Postgres itself passes over that. */
export function flush(descriptor: number): void {
  try {
    fsyncSync(descriptor);
  } catch (error) {
    if (codeOf(error) === 'EIO' || !fstatSync(descriptor).isDirectory()) throw error;
  }
}

/** Postgres stopped itself, as it does when it cannot write its log. It recovers only by being started again. */
export class Crash extends Error {}

/** Starts Postgres in a folder, or in memory. After `onCrash`, every statement fails and it must not be closed. */
export async function startEngine(folder: string | undefined, onCrash: (crash: Crash) => void): Promise<PGlite> {
  let lastWords = 'it gave no reason';
  const pglite = new PGlite({
    ...(folder !== undefined && { dataDir: folder, startParams: DURABLE, extensions: { flushing } }),
    onStderr(line): boolean {
      lastWords = /(?:PANIC|FATAL): +(.*)/.exec(line)?.[1] ?? lastWords;
      return true;
    },
  });
  try {
    await pglite.waitReady;
  } catch (error) {
    closeFiles(pglite.Module);
    throw error instanceof Error && codeOf(error) !== undefined ? error : new Crash(lastWords, { cause: error });
  }
  const module = pglite.Module;
  const step = module._PostgresMainLoopOnce;
  module._PostgresMainLoopOnce = (): void => {
    try {
      step();
    } catch (error) {
      if (error instanceof Object && Reflect.get(error, 'status') === SQL_ERROR) throw error;
      // PGlite would swallow this and go round for ever. Whatever it calls next now throws, which ends its loop.
      const crash = new Crash(lastWords, { cause: error });
      const fail = (): never => {
        throw crash;
      };
      Object.assign(module, { stackRestore: fail, stackSave: fail, _PostgresSendReadyForQueryIfNecessary: fail });
      closeFiles(module);
      onCrash(crash);
      fail();
    }
  };
  return pglite;
}

function closeFiles(module: Module | undefined): void {
  const streams: ({ nfd?: number } | null)[] = Reflect.get(module?.FS ?? {}, 'streams') ?? [];
  for (const descriptor of new Set(streams.map((stream) => stream?.nfd))) if (descriptor) closeSync(descriptor);
}
