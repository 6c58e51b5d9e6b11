import type { Tool } from '../../sdk/index.ts';
import type { ToolParts } from '../parts.ts';
import { webSearch } from './web-search.ts';
import { wikipediaSearch } from './wikipedia.ts';

export function lookupTools({ search, limits }: ToolParts): Tool[] {
  const timeoutSeconds = Math.min(search.timeout_seconds, limits.max_tool_seconds);
  return [webSearch(search), wikipediaSearch(search.wikipedia)].map((tool) => ({ ...tool, timeoutSeconds }));
}
