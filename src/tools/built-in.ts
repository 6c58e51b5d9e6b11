import { child } from '../base/values.ts';
import type { Tool } from '../sdk/index.ts';
import { calculate } from './calculate/tool.ts';
import { codeTools } from './code/tools.ts';
import { fileTools } from './files/tools.ts';
import { textSearchTools } from './grep/tools.ts';
import { messageTools } from './messages/tools.ts';
import { modelTools } from './models/tools.ts';
import type { ToolParts, ToolSettings } from './parts.ts';
import { pdfTools } from './pdf/tools.ts';
import { executePython } from './shell/python.ts';
import { executeShell } from './shell/shell.ts';
import { adHocConnections, sqlTools } from './sql/tools.ts';
import { lookupTools } from './web-search/tools.ts';
import { webTools } from './web/tools.ts';

/** Built-in tools that are made together. They keep their caches and queues over a reload, unless `settings` change. */
export interface Family {
  /** The sections that it uses, of those that a reload can change. */
  settings: readonly (keyof ToolSettings)[];
  /** Whether its tools use this replica's disk. */
  usesDisk: (parts: ToolParts) => boolean;
  make: (parts: ToolParts) => Tool[];
}

const [always, never] = [(): boolean => true, (): boolean => false];

export const FAMILIES: readonly Family[] = [
  { settings: [], usesDisk: never, make: () => [calculate] },
  { settings: [], usesDisk: always, make: fileTools },
  { settings: [], usesDisk: always, make: ({ workspace }) => textSearchTools(workspace) },
  { settings: [], usesDisk: always, make: codeTools },
  { settings: [], usesDisk: always, make: (parts) => [executeShell(parts), executePython(parts)] },
  {
    settings: ['databases', 'queries'],
    usesDisk: (parts) => [...adHocConnections(parts).values()].some(({ dialect }) => dialect === 'SQLite'),
    make: sqlTools,
  },
  { settings: ['network'], usesDisk: never, make: webTools },
  { settings: ['search'], usesDisk: never, make: lookupTools },
  { settings: ['network'], usesDisk: always, make: pdfTools },
  { settings: ['network', 'models'], usesDisk: always, make: modelTools },
  { settings: ['email', 'slack', 'webhooks'], usesDisk: never, make: messageTools },
];

/** The built-in tools use these names for paths and URLs, and for nothing else. */
const PATH_ARGUMENTS = ['path', 'source', 'destination', 'cwd', 'url'];

export function withPaths(tool: Tool): Tool {
  const paths = PATH_ARGUMENTS.filter((name) => child(child(tool.inputSchema, 'properties'), name) !== undefined);
  return paths.length > 0 ? { ...tool, paths } : tool;
}
