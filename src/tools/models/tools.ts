import type { Site } from '../../guards/sites.ts';
import type { Tool } from '../../sdk/index.ts';
import type { ToolParts } from '../parts.ts';
import { analyzeImage } from './analyze-image.ts';
import { ModelClient } from './client.ts';
import { summarize, summarizePdf } from './summarize.ts';
import { transcribe } from './transcribe.ts';

export function modelTools(parts: ToolParts): (site: Site) => Tool[] {
  const client = new ModelClient(parts.models.concurrency);
  parts.atClose(() => client.close());
  return (site) =>
    [summarize, summarizePdf, analyzeImage, transcribe].map((make) => make({ ...parts, ...site }, client));
}
