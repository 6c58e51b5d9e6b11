import type { ToolEntry } from '../contract/catalog.ts';
import type { JsonObject } from '../contract/fields.ts';
import type { Risk } from '../contract/risk.ts';
import { keywordOf, memberShapes, type Shape, shapesOf } from '../schema/shapes.ts';
import { digest } from '../base/text/json.ts';
import { ArgumentSchema } from '../sdk/arguments.ts';
import type { Tool } from '../sdk/define-tool.ts';
import type { Workflow } from '../sdk/define-workflow.ts';

export type Outline = Required<Pick<Workflow, 'mode' | 'steps'>>;

/** A checked tool, with its defaults filled in. */
export interface CatalogTool {
  readonly definition: Tool;
  readonly name: string;
  readonly category: string;
  readonly aliases: readonly string[];
  readonly usualRisk: Risk;
  readonly arguments: ArgumentSchema;
  /** A held call runs only on a tool with the fingerprint that it was held under. */
  readonly fingerprint: string;
  /** Where it was declared, for messages. */
  readonly origin: string;
  /** It is an upstream server's. */
  readonly isForeign?: boolean;
  /** What that server tells a model about using its tools. */
  readonly instructions?: string | undefined;
  /** It stands for all the tools of an upstream server that has not listed them. */
  readonly unlisted?: boolean;
  /** It stands for one such tool, by the name that was asked for. */
  readonly isStandIn?: boolean;
  /** It only fetches what another call of its caller gave. So a caller has it without naming it, and it is never held. */
  readonly isCompanion?: boolean;
  /** It waits for that call, so it takes no slot from it. */
  readonly waits?: boolean;
  readonly workflow?: Outline | undefined;
}

/** What only an upstream server's tool has. */
interface Foreign {
  instructions?: string | undefined;
  /** Gives what stands for the schema in the fingerprint. */
  fingerprinted?: () => JsonObject;
}

export function catalogTool(definition: Tool, inputSchema: JsonObject, origin: string, foreign?: Foreign): CatalogTool {
  const isForeign = foreign !== undefined;
  const { name, category = 'general', aliases = [], risk, usualRisk = 'caution', version, target } = definition;
  let fingerprint: string | undefined;
  return {
    definition,
    origin,
    isForeign,
    instructions: foreign?.instructions,
    name,
    category,
    aliases,
    usualRisk: typeof risk === 'string' ? risk : usualRisk,
    arguments: new ArgumentSchema(inputSchema, definition.hidden, isForeign),
    // Of a large catalog, few tools are ever held.
    get fingerprint(): string {
      return (fingerprint ??= digest({
        name,
        inputSchema: foreign?.fingerprinted?.() ?? inputSchema,
        version,
        target,
      }));
    },
  };
}

/** A tool that rates each call apart promises nothing about the next one, and a workflow nothing about its steps. */
export function isAlwaysSafe({ definition, workflow }: CatalogTool): boolean {
  return definition.risk === 'safe' && workflow === undefined;
}

/** What the servers of these tools tell a model, for its system prompt. Undefined if none of them says anything. */
export function instructionsFor(tools: readonly CatalogTool[]): string | undefined {
  const byServer = new Map(
    tools.flatMap(({ category, instructions }) => (instructions ? [[category, instructions]] : [])),
  );
  const parts = [...byServer].map(
    ([server, text]) => `The server ${server}, whose tools' names start with ${server}_ here, says:\n${text}`,
  );
  return parts.join('\n\n') || undefined;
}

/** Why the tool cannot be used now, or undefined if it can. */
export function whyUnavailable({ definition }: CatalogTool): string | undefined {
  let answer: unknown = definition.available ?? true;
  try {
    if (typeof definition.available === 'function') answer = definition.available();
  } catch {
    // One tool's fault must not break the list of all of them.
    return 'its availability check failed';
  }
  if (answer === true) return undefined;
  return typeof answer === 'string' && answer !== '' ? answer : 'it is not set up on this server';
}

export function describeTool(tool: CatalogTool): ToolEntry {
  const shapes = shapesOf(tool.arguments.exported);
  const names = new Set(shapes.flatMap((shape) => [...shape.names]));
  return {
    name: tool.name,
    description: tool.definition.description,
    category: tool.category,
    tags: [...(tool.definition.tags ?? [])],
    risk: tool.usualRisk,
    mcp_enabled: tool.definition.mcp !== false,
    parameters: [...names].map((name) => {
      const member = memberShapes(shapes, name) ?? [];
      const description = keywordOf(member, 'description');
      const given = member.filter((shape) => shape.types.size > 1 || !shape.types.has('null'));
      return {
        name,
        type: typeName(given),
        description: typeof description === 'string' ? description : '',
        required: shapes.every((shape) => shape.required.includes(name)),
        default: keywordOf(member, 'default') ?? null,
        enum: given.every((shape) => shape.values) ? given.flatMap((shape) => shape.values ?? []) : null,
      };
    }),
  };
}

function typeName(shapes: readonly Shape[]): string {
  const types = new Set(shapes.flatMap((shape) => [...shape.types]));
  types.delete('null');
  if (types.has('number')) types.delete('integer');
  return types.size === 1 ? [...types].join() : 'any';
}
