import type { Logger } from 'pino';
import { suggest } from '../../../base/text/suggest.ts';
import { messageOf } from '../../../contract/errors.ts';
import type { DeclarationChecker } from '../../../sdk/declaration.ts';
import type { AbsentServer } from '../../catalog.ts';
import { type CatalogTool, upstreamEntry } from '../../entry.ts';
import type { UpstreamSettings } from './settings.ts';
import { fingerprinted, type Host, type Listed, upstreamTool } from './tool.ts';

/** What one upstream server adds to a catalog. */
export interface Listing {
  name: string;
  /** Undefined if the server has never listed its tools. */
  listed: readonly Listed[] | undefined;
  tools: readonly CatalogTool[];
  /** Set if its tools are not known, or cannot be used. */
  absent: AbsentServer | undefined;
  /** What is wrong with its settings, given these tools. */
  faults: string[];
}

/** An upstream that makes its own tools, so that the code for them is loaded only where there is one. */
export interface DescribedService {
  readonly name: string;
  /** Why its tools are not known yet. */
  readonly fault: string | undefined;
  /** The tools of the last list that it gave. */
  toolsFor(settings: UpstreamSettings): Pick<Listing, 'tools' | 'faults'>;
}

/** An upstream of either kind: an MCP server, or a service that an OpenAPI document describes. */
export type Source = (Host | DescribedService) & { readonly settings: UpstreamSettings };

/** `host` has the server's last list, and `settings` say how its tools are rated and timed. */
export function listingOf(
  host: Source,
  settings: UpstreamSettings,
  listed: readonly Listed[] | undefined,
  { check, log }: { check: DeclarationChecker; log: Logger },
): Listing {
  const { name } = host;
  if (listed === undefined)
    return absentListing(name, undefined, () => host.fault ?? `the server ${name} has only just answered`);
  if ('toolsFor' in host) return { name, listed, absent: undefined, ...host.toolsFor(settings) };
  const tools = listed.flatMap((each) => {
    try {
      const checked = check(upstreamTool(host, settings, each));
      if (!checked.ok) throw new Error(checked.faults.join('; '));
      return upstreamEntry(checked.tool, checked.inputSchema, `upstreams.${name}`, {
        instructions: host.instructions,
        fingerprinted: () => fingerprinted(each.definition.inputSchema),
      });
    } catch (error) {
      log.warn({ upstream: name, faults: [`${each.name}: ${messageOf(error)}`] }, 'Some upstream tools are left out');
      return [];
    }
  });
  const names = listed.flatMap((each) => [each.definition.name, each.name]);
  const faults = Object.keys(settings.risks)
    .filter((key) => !names.includes(key))
    .map((key) => `upstreams.${name}.risks: the server has no tool "${key}"${suggest(key, names)}`);
  return { name, listed, tools, absent: undefined, faults };
}

export function absentListing(name: string, listed: Listing['listed'], why: () => string): Listing {
  const absent = { name: `${name}_`, category: name, aliases: [], unlisted: true, why } as const;
  return { name, listed, tools: [], absent, faults: [] };
}
