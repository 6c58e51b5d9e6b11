import { hash } from 'node:crypto';
import { pathToFileURL } from 'node:url';
import type { Logger } from 'pino';
import { messageOf, refuseToStart } from '../../../contract/errors.ts';
import { head } from '../../../base/text/cut.ts';
import { digest } from '../../../base/text/json.ts';
import { Loop } from '../../../base/timing/loop.ts';
import { withTimeout } from '../../../base/timing/within.ts';
import type { DescribedService, Listing, Source } from '../upstream/listing.ts';
import type { UpstreamSettings } from '../upstream/settings.ts';
import type { Listed } from '../upstream/tool.ts';
import { type ClientParts, configuredIn, ServiceClient } from './client.ts';
import { Document } from './document.ts';
import { fetchDocument } from './fetch.ts';
import { type Operation, readOperations } from './operations.ts';
import { DocumentError } from './parse.ts';
import { DocumentRoutes } from './request.ts';
import { riskFaults } from './risks.ts';
import { operationEntry } from './tool.ts';

export interface ServiceParts extends ClientParts {
  log: Logger;
  /** Is told each list that differs from the last one that it took. It throws if it cannot take this one yet. */
  onListed: (source: Source, tools: readonly Listed[]) => Promise<void>;
}

/** One reading of a document. */
export interface Reading {
  operations: readonly Operation[];
  listed: readonly Listed[];
  /** Equal for two readings that give the same tools. */
  digest: string;
  /** The document's file, and the others that it refers to. */
  files: readonly string[];
}

const FETCH_SECONDS = 60;
const FIRST_PAUSE_MS = 100;

/** Throws what stops the start if the file is missing or broken. */
export function readFile(upstream: string, settings: UpstreamSettings, path: string): Reading {
  try {
    const reading = readingOf(upstream, settings, new Document(pathToFileURL(path)));
    return { ...reading, files: [path, ...reading.files] };
  } catch (error) {
    if (!(error instanceof DocumentError)) throw error;
    throw refuseToStart('The upstreams have faults', [`upstreams.${upstream}.openapi: ${path}: ${error.message}`]);
  }
}

function readingOf(upstream: string, settings: UpstreamSettings, document: Document): Reading {
  const url = settings.url === undefined ? undefined : new URL(settings.url);
  const operations = readOperations(document, {
    upstream,
    url,
    configured: configuredIn(settings),
    multiSegment: settings.multi_segment,
  });
  const listed = operations.flatMap(({ name, id, route, description, tags, usage }): Listed[] => {
    if (typeof usage === 'string') return [];
    const definition = { name: id || route, route, server: usage.plan.server, description, inputSchema: usage.schema };
    return [{ name, definition, exact: definition, digest: digest([id, description, tags, usage]) }];
  });
  const leftOut = operations.filter(({ usage }) => typeof usage === 'string');
  const all = digest([listed.map((each) => [each.name, each.digest]), leftOut]);
  return { operations, listed, digest: all, files: [...document.files] };
}

/** Keeps the operations of one HTTP service, from a file that has been read or from an address that it watches. */
export class Service implements DescribedService {
  readonly name: string;
  readonly settings: UpstreamSettings;
  /** Settles once the first try for the document has ended, either way. */
  readonly tried: Promise<void>;
  /** Why it has no operations yet. */
  fault: string | undefined;
  /** The last good document that was fetched. A service that replaces this one falls back on it. */
  fetched: Uint8Array | undefined;
  readonly #parts: ServiceParts;
  readonly #log: Logger;
  readonly #client: ServiceClient;
  readonly #closing = new AbortController();
  readonly #loop: Loop | undefined;
  #reading: Reading | undefined;
  /** What tells the last fetched document, and the last reading that was taken, from others. */
  #known: { etag?: string | undefined; bytes?: string; reading?: string } = {};
  #failures = 0;
  #retry: NodeJS.Timeout | undefined;

  constructor(name: string, settings: UpstreamSettings, from: Reading | URL, parts: ServiceParts, earlier?: Source) {
    if (earlier instanceof Service && earlier.settings.openapi === settings.openapi) this.fetched = earlier.fetched;
    this.name = name;
    this.settings = settings;
    this.fault = `the document of ${name} has not arrived yet`;
    this.#parts = parts;
    this.#log = parts.log.child({ upstream: name });
    this.#client = new ServiceClient(name, settings, parts);
    if (from instanceof URL) {
      this.#loop = new Loop(`Watching the upstream ${name}`, settings.refresh_seconds, this.#log, () =>
        this.#look(from),
      );
      this.#loop.wake();
    }
    this.tried = from instanceof URL ? (this.#loop?.idle() ?? Promise.resolve()) : this.#take(from);
  }

  toolsFor(settings: UpstreamSettings): Pick<Listing, 'tools' | 'faults'> {
    const operations = this.#reading?.operations ?? [];
    const routes = new DocumentRoutes(operations);
    const shared = { upstream: this.name, settings, client: this.#client, routes };
    return {
      tools: operations.map((operation) => operationEntry(operation, shared)),
      faults: [
        ...riskFaults(operations, settings).map((fault) => `risks: ${fault}`),
        ...settings.multi_segment
          .filter((name) => !operations.some(({ path }) => path.includes(`{${name}}`)))
          .map((name) => `multi_segment: no path has the parameter "${name}"`),
      ].map((fault) => `upstreams.${this.name}.${fault}`),
    };
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await this.#loop?.stop();
    clearTimeout(this.#retry);
    await this.#client.transport.close();
  }

  /** A document that is down or broken says nothing about the service, so the last good one stays in force. */
  async #look(address: URL): Promise<void> {
    const { url, refresh_seconds: refresh } = this.settings;
    clearTimeout(this.#retry);
    try {
      const signedIn = url === undefined || new URL(url).origin === address.origin ? this.#client : undefined;
      const fetched = await withTimeout(FETCH_SECONDS, this.#closing.signal, (signal) =>
        fetchDocument(address, { transport: this.#client.transport, signedIn, etag: this.#known.etag, signal }),
      );
      if (fetched !== undefined) {
        const bytes = hash('sha256', fetched.bytes);
        if (bytes !== this.#known.bytes)
          await this.#take(readingOf(this.name, this.settings, new Document(address, fetched.bytes)));
        this.fetched = fetched.bytes;
        this.#known = { ...this.#known, bytes, etag: fetched.etag };
      }
      if (this.#failures > 0) this.#log.info("An upstream's document is back");
      this.#failures = 0;
    } catch (error) {
      if (this.#closing.signal.aborted) return;
      const why = head(messageOf(error), 2000);
      if (this.#reading === undefined && this.fetched !== undefined) await this.#fallBack(address, this.fetched);
      const effect = this.#reading ? 'The last one stays in force' : 'Its tools are left out until it can';
      if (this.#failures === 0) this.#log.warn({ why }, `An upstream's document cannot be read. ${effect}`);
      if (this.#reading === undefined) this.fault = `the document of ${this.name} cannot be read: ${why}`;
      const pause = FIRST_PAUSE_MS * 2 ** this.#failures++;
      if (pause < refresh * 1000) this.#retry = setTimeout(() => this.#loop?.wake(), pause);
    }
  }

  async #fallBack(address: URL, bytes: Uint8Array): Promise<void> {
    try {
      await this.#take(readingOf(this.name, this.settings, new Document(address, bytes)));
    } catch (error) {
      this.#log.warn({ why: messageOf(error) }, "An upstream's last document does not fit its new settings");
      this.fetched = undefined;
    }
  }

  async #take(reading: Reading): Promise<void> {
    if (reading.digest === this.#known.reading) return;
    const faults = reading.operations.flatMap(({ name, usage }) =>
      typeof usage === 'string' ? `${name}: ${usage}` : [],
    );
    if (faults.length > 0) this.#log.warn({ faults: faults.slice(0, 100) }, 'Some upstream tools are left out');
    // If this one is not taken, whatever is fetched next must be offered, even if that is the one before.
    [this.#reading, this.#known] = [reading, {}];
    await this.#parts.onListed(this, reading.listed);
    [this.fault, this.#known] = [undefined, { reading: reading.digest }];
  }
}
