import { child } from '../base/values.ts';
import { type CatalogTool, functionEntry, type Placing, type Reach } from '../catalog/entry.ts';
import type { Site } from '../guards/sites.ts';
import { plain } from '../sdk/declaration.ts';
import type { Tool } from '../sdk/index.ts';
import { atTheirSites } from './at-site.ts';
import { calculate } from './calculate/tool.ts';
import { codeTools } from './code/tools.ts';
import { DRAFT_TOOLS } from './drafts/tools.ts';
import { fileTools } from './files/tools.ts';
import { textSearchTools } from './grep/tools.ts';
import { messageTools } from './messages/tools.ts';
import { modelTools } from './models/tools.ts';
import type { ToolParts, ToolSettings } from './parts.ts';
import { pdfTools } from './pdf/tools.ts';
import { processTools } from './shell/processes.ts';
import { executePython } from './shell/python.ts';
import { executeShell } from './shell/shell.ts';
import { adHocConnections, sqlTools } from './sql/tools.ts';
import { lookupTools } from './web-search/tools.ts';
import { webTools } from './web/tools.ts';

/** Built-in tools that are made together. They keep their caches and queues over a reload, unless `settings` change. */
export interface Family {
  /** The sections that it uses, of those that a reload can change. */
  settings: readonly (keyof ToolSettings)[];
  reach?: Reach | ((parts: ToolParts) => Reach | undefined);
  follows?: Placing['follows'];
  /** For tools that work at a call's site, this gives what makes them for each site. */
  make: (parts: ToolParts) => Tool[] | ((site: Site) => Tool[]);
}

/** For a family whose tools share nothing between sites. */
const apart =
  (make: (parts: ToolParts) => Tool[]): Family['make'] =>
  (parts) =>
  (site) =>
    make({ ...parts, ...site });

export const FAMILIES: readonly Family[] = [
  { settings: [], make: () => [calculate] },
  { settings: [], reach: 'files', make: apart(fileTools) },
  { settings: [], reach: 'files', make: apart(({ workspace }) => textSearchTools(workspace)) },
  { settings: [], reach: 'files', make: codeTools },
  { settings: [], reach: 'commands', make: apart((parts) => [executeShell(parts), executePython(parts)]) },
  {
    settings: [],
    reach: 'commands',
    follows: ({ name, reach }) => name === 'execute_shell' && reach === 'commands',
    make: processTools,
  },
  {
    settings: [],
    reach: 'draft',
    // Without these, what a caller changes in its draft could never leave it.
    follows: ({ reach, definition, follows }) =>
      !follows && reach !== undefined && reach !== 'disk' && definition.risk !== 'safe',
    make: () => DRAFT_TOOLS,
  },
  {
    settings: ['databases', 'queries'],
    reach: (parts) =>
      [...adHocConnections(parts).values()].some(({ dialect }) => dialect === 'SQLite') ? 'disk' : undefined,
    make: sqlTools,
  },
  { settings: ['network'], make: webTools },
  { settings: ['search'], make: lookupTools },
  { settings: ['network'], reach: 'files', make: apart(pdfTools) },
  { settings: ['network', 'models'], reach: 'files', make: modelTools },
  { settings: ['email', 'slack', 'webhooks'], make: messageTools },
];

/** The optional arguments that tools have gained since calls and grants were first stored for them. */
const ADDED: Record<string, readonly string[]> = { execute_shell: ['background'] };

/** A test checks the built-in tools. Compiling the checker for them would be a tenth of every start. */
export function entriesOf(
  { make, follows, ...family }: Family,
  parts: ToolParts,
  main: Site,
  origin: string,
): CatalogTool[] {
  const [made, reach] = [make(parts), typeof family.reach === 'function' ? family.reach(parts) : family.reach];
  return (Array.isArray(made) ? made : atTheirSites(main, made)).map((tool) =>
    functionEntry(withPaths(tool), plain(tool.inputSchema), origin, { reach, follows, added: ADDED[tool.name] }),
  );
}

/** The built-in tools use these names for paths and URLs, and for nothing else. */
const PATH_ARGUMENTS = ['path', 'source', 'destination', 'cwd', 'url'];

function withPaths(tool: Tool): Tool {
  const paths = PATH_ARGUMENTS.filter((name) => child(child(tool.inputSchema, 'properties'), name) !== undefined);
  return paths.length > 0 ? { ...tool, paths } : tool;
}
