import { digest } from '../base/text/json.ts';
import { type CatalogTool, examplesOf, instructionsFor } from './entry.ts';

export interface Documentation {
  text: string;
  digest: string;
}

const written = new WeakMap<CatalogTool, Documentation>();

/** All that a model should know before it calls the tool. */
export function documentationOf(tool: CatalogTool): Documentation {
  let documentation = written.get(tool);
  if (documentation === undefined) {
    const { description, documents = [] } = tool.definition;
    const text = [
      `# ${tool.name}`,
      description,
      `Arguments, as JSON Schema: ${JSON.stringify(tool.arguments.exported)}`,
      ...[documents, instructionsFor([tool]) ?? []].flat(),
      ...examplesOf(tool).map((example) => `${example.description ?? 'Example'}: ${JSON.stringify(example.arguments)}`),
    ].join('\n\n');
    documentation = { text, digest: digest(text) };
    written.set(tool, documentation);
  }
  return documentation;
}
