import type { Client } from '../../client/client.ts';
import type { Schemas, ToolFilter } from '../../contract/catalog.ts';
import { type ConnectFlags, connect, NoServer } from '../connect.ts';
import { hanging, table } from '../terminal/layout.ts';
import { Output } from '../terminal/output.ts';
import { bold, dim, styled } from '../terminal/text.ts';
import { coloured, counted } from '../terminal/words.ts';

export type FormatName = keyof Schemas;

export interface ToolListFlags extends ConnectFlags, ToolFilter {}

export interface SchemaFlags extends ToolListFlags {
  tools?: string;
  strict?: boolean;
  hierarchical?: boolean;
}

/** What reading the catalog may do. It cannot call a tool, so it is safe on a server that keeps no record. */
type CatalogClient = Pick<Client, 'tools' | 'getTool' | 'schemas'>;

/** Asks the server, or with none running, a throwaway one on the local configuration. */
export async function fromCatalog<Result>(
  flags: ConnectFlags,
  out: Output,
  read: (catalog: CatalogClient) => Promise<Result>,
): Promise<Result> {
  try {
    return await read((await connect(flags, 'agent')).client);
  } catch (error) {
    if (!(error instanceof NoServer)) throw error;
    out.tell([dim('No server is running, so this is what "toolbooth serve" would offer here.')]);
    out.stderr.progress('Loading the tools');
    const { withThrowaway } = await import('../throwaway.ts');
    return withThrowaway(error.config, ({ agent }) => read(agent));
  }
}

const HEAD = [{ title: 'TOOL' }, { title: 'RISK' }, { title: 'DESCRIPTION', least: 12 }];

export async function listTools(words: readonly string[], flags: ToolListFlags): Promise<void> {
  const [out, { category, tag }, q] = [new Output(flags), flags, words.join(' ') || undefined];
  const list = await fromCatalog(flags, out, (catalog) => catalog.tools({ category, tag, q }));
  if (out.isJson) return out.json(list);
  if (list.count === 0) return out.tell([dim('No tool matches. "toolbooth tools" lists them all.')]);

  const isGrouped = out.stdout.isTerminal && q === undefined;
  const tools = isGrouped
    ? list.tools.toSorted((one, other) => one.category.localeCompare(other.category))
    : list.tools;
  const rows = tools.map(({ name, risk, description }) => [name, coloured(risk), description.replace(/\s+/g, ' ')]);
  if (!isGrouped) return out.print(table(HEAD, rows, out.columns));
  const lines = table(HEAD, rows, out.columns - 2).slice(1);
  const isWhole = (category ?? tag) === undefined;
  const lacking = isWhole ? list.unavailable : [];
  out.print([
    ...tools.flatMap((tool, at) => [
      ...(tool.category === tools[at - 1]?.category ? [] : [[bold(tool.category)]]),
      ['  ', ...(lines[at] ?? [])],
    ]),
    ...(lacking.length > 0 ? [[], [bold('Not set up')]] : []),
    ...lacking.flatMap(({ name, reason }) => {
      const lead = `  ${name.padEnd(16)}  `;
      return hanging(lead, ' '.repeat(lead.length), [dim(reason)], out.columns);
    }),
    [],
    [dim(`${counted(list.count, 'tool')}. "toolbooth run TOOL --help" shows how to call one.`)],
  ]);
}

export async function printSchemas(format: FormatName, flags: SchemaFlags): Promise<void> {
  const [out, { category, tag, strict }] = [new Output(flags), flags];
  const view = flags.hierarchical ? 'hierarchical' : undefined;
  const schemas = await fromCatalog(flags, out, (catalog) =>
    catalog.schemas(format, { category, tag, strict, view, tools: flags.tools?.split(',') }),
  );
  if (out.isJson) return out.json(schemas);
  out.json(schemas.tools, 2);
  out.tell(...schemas.warnings.map((warning) => [styled('yellow', 'Warning: '), warning]));
}
