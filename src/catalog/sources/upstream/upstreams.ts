import type { Logger } from 'pino';
import { type CatalogTool, catalogTool } from '../../entry.ts';
import { messageOf, refuseToStart } from '../../../contract/errors.ts';
import type { LimitSettings } from '../../../contract/settings.ts';
import { suggest } from '../../../base/text/suggest.ts';
import { within } from '../../../base/timing/within.ts';
import type { Declared } from '../../../sdk/declaration.ts';
import { type UpstreamSettings, upstreamFaults } from './settings.ts';
import { fingerprinted, type Listed, upstreamTool } from './tool.ts';
import type { Upstream } from './upstream.ts';

export interface UpstreamsParts {
  log: Logger;
  limits: LimitSettings;
  check: (candidate: unknown) => Declared;
}

/** What a new list of tools goes through while the server runs. */
export interface Reception {
  /** What is wrong with the configuration, if these were all the upstream tools. */
  faultsWith(tools: readonly CatalogTool[]): Promise<string[]>;
  record(upstream: string, tools: readonly Listed[]): Promise<void>;
  /** Gives the names that clash. */
  adopt(tools: readonly CatalogTool[]): string[];
}

interface Listing {
  listed: readonly Listed[];
  tools: readonly CatalogTool[];
}

/** All the upstream servers, and their way into the catalog. */
export class Upstreams {
  readonly #parts: UpstreamsParts;
  readonly #listings = new Map<Upstream, Listing>();
  /** Undefined until start-up has stopped waiting for lists. */
  #reception: Promise<Reception> | undefined;
  #open: ((reception: Reception) => void) | undefined;
  #abandon: ((reason: Error) => void) | undefined;

  constructor(parts: UpstreamsParts) {
    this.#parts = parts;
  }

  /** Gives the tools of those that answer in time, and a stand-in for each of the others. */
  async start(all: Readonly<Record<string, UpstreamSettings>>): Promise<readonly CatalogTool[]> {
    const { log, limits } = this.#parts;
    // The longest name first, so that `git` cannot take a name from `git_work`.
    const entries = Object.entries(all).sort(([a], [b]) => b.length - a.length);
    const faults = entries.flatMap(([name, settings]) => upstreamFaults(name, settings, limits.max_tool_seconds));
    if (faults.length > 0) throw refuseToStart('The upstreams have faults', faults);
    if (entries.length === 0) return [];
    const { Upstream } = await import('./upstream.ts');
    // A result comes as text and as structured content, and media grow as base64.
    const parts = {
      log,
      maxBytes: 4 * Math.max(limits.data_bytes, 4 * 1024 * 1024),
      onListed: this.#onListed.bind(this),
    };
    const upstreams = entries.map(([name, settings]) => new Upstream(name, settings, parts));
    for (const each of upstreams) this.#listings.set(each, { listed: [], tools: [standIn(each, () => each.fault)] });
    await Promise.all(upstreams.map(({ tried, settings }) => within(settings.start_seconds, tried)));
    this.#reception = new Promise((resolve, reject) => ([this.#open, this.#abandon] = [resolve, reject]));
    this.#reception.catch(() => {});
    faults.push(...[...this.#listings].flatMap(([upstream, listing]) => riskFaults(upstream, listing)));
    if (faults.length > 0) throw refuseToStart('The upstreams have faults', faults);
    return this.#tools();
  }

  /** Records the first lists, and lets later ones in. */
  async attach(reception: Reception): Promise<void> {
    for (const [{ name }, { listed, tools }] of this.#listings)
      if (!tools[0]?.unlisted) await reception.record(name, listed);
    this.#adopt(reception);
    this.#open?.(reception);
  }

  async close(): Promise<void> {
    this.#abandon?.(new Error('the server is not starting'));
    await Promise.all([...this.#listings.keys()].map((upstream) => upstream.close()));
  }

  #tools(changed?: [Upstream, Listing]): CatalogTool[] {
    return [...this.#listings].flatMap(
      ([upstream, listing]) => (upstream === changed?.[0] ? changed[1] : listing).tools,
    );
  }

  #adopt(reception: Reception): void {
    const faults = reception.adopt(this.#tools());
    if (faults.length > 0) this.#parts.log.warn({ faults }, 'Some upstream tools are left out');
  }

  async #onListed(upstream: Upstream, listed: readonly Listed[]): Promise<void> {
    let listing = { listed, tools: this.#declare(upstream, listed) };
    if (this.#reception === undefined) return void this.#listings.set(upstream, listing);
    const reception = await this.#reception;
    await reception.record(upstream.name, listed);
    // A rule for a tool that has been renamed would no longer guard it.
    const faults = [
      ...riskFaults(upstream, listing),
      ...(await reception.faultsWith(this.#tools([upstream, listing]))),
    ];
    if (faults.length > 0) {
      this.#parts.log.error(
        { upstream: upstream.name, faults },
        "An upstream server's tools no longer fit the configuration, so all are left out",
      );
      listing = {
        listed,
        tools: [standIn(upstream, () => `the tools of ${upstream.name} no longer fit this server's configuration`)],
      };
    }
    this.#listings.set(upstream, listing);
    this.#adopt(reception);
  }

  #declare(upstream: Upstream, all: readonly Listed[]): CatalogTool[] {
    const { check, log } = this.#parts;
    return all.flatMap((listed) => {
      try {
        const checked = check(upstreamTool(upstream, listed));
        if (!checked.ok) throw new Error(checked.faults.join('; '));
        return catalogTool(checked.tool, checked.inputSchema, `upstreams.${upstream.name}`, {
          instructions: upstream.instructions,
          fingerprinted: () => fingerprinted(listed.definition.inputSchema),
        });
      } catch (error) {
        log.warn(
          { upstream: upstream.name, faults: [`${listed.name}: ${messageOf(error)}`] },
          'Some upstream tools are left out',
        );
        return [];
      }
    });
  }
}

/** Stands for whatever tools the server has, and says why none can be called. */
function standIn({ name }: Upstream, why: () => string | undefined): CatalogTool {
  const inputSchema = { type: 'object', additionalProperties: true };
  const available = (): string => why() ?? `the server ${name} has only just answered`;
  const run = (): never => {
    throw new Error(available());
  };
  const definition = { name: `${name}_`, category: name, description: name, inputSchema, available, run };
  return { ...catalogTool(definition, inputSchema, `upstreams.${name}`, {}), unlisted: true };
}

function riskFaults({ name, settings }: Upstream, { listed, tools }: Listing): string[] {
  if (tools[0]?.unlisted) return [];
  const names = listed.flatMap((each) => [each.definition.name, each.name]);
  return Object.keys(settings.risks)
    .filter((key) => !names.includes(key))
    .map((key) => `upstreams.${name}.risks: the server has no tool "${key}"${suggest(key, names)}`);
}
