import type { Config } from '../config/schema.ts';
import type { NetworkGuard } from '../guards/network/guard.ts';
import type { ProcessGuard } from '../guards/process/guard.ts';
import type { WorkspaceGuard } from '../guards/workspace/guard.ts';
import { child } from '../schema/walk.ts';
import type { Tool } from '../tool/index.ts';
import type { WorkerPool } from '../workers/pool.ts';
import { searchTools } from './agent/search.ts';
import { calculate } from './calculate/tool.ts';
import { codeTools } from './code/tools.ts';
import { fileTools } from './files/tools.ts';
import { lookupTools } from './lookup/tools.ts';
import { messageTools } from './messages/tools.ts';
import { modelTools } from './models/tools.ts';
import { pdfTools } from './pdf/tools.ts';
import { executePython } from './run/python.ts';
import { executeShell } from './run/shell.ts';
import { textSearchTools } from './search/tools.ts';
import { sqlTools } from './sql/tools.ts';
import { webTools } from './web/tools.ts';

export interface Guards {
  workspace: WorkspaceGuard;
  processes: ProcessGuard;
  network: NetworkGuard;
}

/** What the built-in tools stand on. */
export interface ToolParts
  extends Guards,
    Pick<
      Config,
      'files' | 'shell' | 'limits' | 'databases' | 'models' | 'search' | 'email' | 'slack' | 'webhooks' | 'sinks'
    > {
  workers: WorkerPool;
  /** Runs `stop` at shutdown, after the last call has ended. */
  atClose: (stop: () => Promise<unknown>) => void;
}

export function builtInTools(parts: ToolParts): Tool[] {
  return [
    calculate,
    searchTools(parts.limits),
    ...fileTools(parts),
    ...textSearchTools(parts.workspace),
    ...codeTools(parts),
    executeShell(parts),
    executePython(parts),
    ...sqlTools(parts),
    ...webTools(parts),
    ...lookupTools(parts),
    ...pdfTools(parts),
    ...modelTools(parts),
    ...messageTools(parts),
  ].map(withPaths);
}

/** The built-in tools use these names for paths and URLs, and for nothing else. */
const PATH_ARGUMENTS = ['path', 'source', 'destination', 'cwd', 'url'];

function withPaths(tool: Tool): Tool {
  const paths = PATH_ARGUMENTS.filter((name) => child(child(tool.inputSchema, 'properties'), name) !== undefined);
  return paths.length > 0 ? { ...tool, paths } : tool;
}
