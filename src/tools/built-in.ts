import type { ToolParts } from './parts.ts';
import { child } from '../base/values.ts';
import type { Tool } from '../sdk/index.ts';
import { searchTools } from './meta/search.ts';
import { calculate } from './calculate/tool.ts';
import { codeTools } from './code/tools.ts';
import { fileTools } from './files/tools.ts';
import { lookupTools } from './web-search/tools.ts';
import { messageTools } from './messages/tools.ts';
import { modelTools } from './models/tools.ts';
import { pdfTools } from './pdf/tools.ts';
import { executePython } from './shell/python.ts';
import { executeShell } from './shell/shell.ts';
import { textSearchTools } from './grep/tools.ts';
import { sqlTools } from './sql/tools.ts';
import { webTools } from './web/tools.ts';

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
