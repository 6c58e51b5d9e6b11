import type { Static, TSchema } from 'typebox';
import { child, mapValues, objectOf } from '../base/values.ts';
import type { Envelope } from '../contract/call.ts';
import { mapSchema } from '../schema/walk.ts';
import type { RunContext } from '../sdk/context.ts';
import { plain } from '../sdk/declaration.ts';
import type { Selection } from './selection.ts';
import type { ToolEntry } from '../contract/catalog.ts';
import type { JsonObject } from '../contract/fields.ts';
import type { Risk } from '../contract/risk.ts';
import { keywordOf, memberShapes, type Shape, shapesOf } from '../schema/shapes.ts';
import { digest } from '../base/text/json.ts';
import type { ToolOptions } from './options.ts';
import { ArgumentSchema } from '../sdk/arguments.ts';
import type { Definition, Tool } from '../sdk/define-tool.ts';
import type { Workflow } from '../sdk/define-workflow.ts';

export type Outline = Required<Pick<Workflow, 'mode' | 'steps'>>;

/** What a meta tool can reach beyond its context: the tools and the earlier calls of its own conversation. */
export interface OwnCalls {
  selection: Selection;
  /** The whole output of a call. Null while that call is open, and undefined unless it is of this conversation. */
  outputOf(id: string): Promise<string | null | undefined>;
  /** Undefined unless the call is of this conversation. */
  waitFor(id: string, wait: { seconds: number; signal: AbortSignal }): Promise<Envelope | undefined>;
  /** Notes that the model has been shown the documentation of these tools. */
  noteShown(tools: readonly CatalogTool[]): Promise<void>;
}

/** A built-in tool that is about the server's own tools and calls. */
export interface MetaTool<Args = JsonObject, Data = unknown> extends Definition<Args, Data> {
  run(args: Args, ctx: RunContext<unknown, object>, own: OwnCalls): Promise<Data>;
}

export function defineMetaTool<const Schema extends TSchema, Data>(
  tool: MetaTool<Static<Schema>, Data> & { inputSchema: Schema },
): MetaTool<Static<Schema>, Data> {
  return tool;
}

/** The kind of a tool, and what carries out its calls. */
export type Executor =
  /** A built-in tool, or one from a module or the host application. */
  | { kind: 'function'; run: Tool['run'] }
  /** Its arguments go to another server as they were given, with no defaults filled in and no number rounded. */
  | { kind: 'upstream'; run: Tool['run']; instructions: string | undefined }
  /** It takes no slot and no lease. Any replica makes its steps. */
  | { kind: 'workflow'; outline: Outline }
  /** It is only ever exported. A call to it is routed to one of its tools. */
  | { kind: 'group' }
  | { kind: 'meta'; run: MetaTool['run'] }
  /** It waits for another call, so it must not take a slot that that call needs. */
  | { kind: 'wait'; run: MetaTool['run'] };

/** What a tool uses that only some replicas have. */
export type Reach =
  /** Files of the server's own, such as a SQLite database. */
  | 'disk'
  /** The caller's workspace, or its draft. */
  | 'files'
  /** The same, and the session's background commands with their loopback. */
  | 'commands'
  /** The draft itself. Only a caller that has drafts is offered such a tool. */
  | 'draft'
  /** It may use `ctx.workspace`, and declares no `paths`. It runs where the caller's draft is, and otherwise anywhere. */
  | 'context';

/** Where a tool runs, and who gets it. */
export interface Placing {
  /** Undefined if any replica can run it. */
  readonly reach?: Reach | undefined;
  /** A caller that has a tool which passes this test gets this one too, unless it excludes it. */
  readonly follows?: ((tool: CatalogTool) => boolean) | undefined;
}

/** A checked tool, with its defaults filled in. */
export interface CatalogTool extends ToolOptions, Placing {
  readonly definition: Definition;
  readonly executor: Executor;
  readonly name: string;
  readonly category: string;
  readonly aliases: readonly string[];
  readonly usualRisk: Risk;
  readonly arguments: ArgumentSchema;
  /** A parked call or a grant is stored with a fingerprint, and holds only for a tool that has it among its `fingerprints`. */
  readonly fingerprint: string;
  /**
   * The first is `fingerprint`. A second takes in the schema's descriptions, as the fingerprints that release 0.1.0 stored did.
   * A tool with `targets` also has one for each of those.
   */
  readonly fingerprints: readonly string[];
  /** Those that a call with these arguments answers to. It is stored with the first. */
  readonly fingerprintsFor: (args: unknown) => readonly [string, ...string[]];
  /** Where it was declared, for messages. */
  readonly origin: string;
  /** It only fetches what another call of its caller gave. So a caller has it without naming it, and it is never held. */
  readonly isCompanion: boolean;
}

/** The tool's examples, as a model would have to write them. */
export function examplesOf({
  definition: { examples = [] },
  binding,
}: CatalogTool): NonNullable<Tool['examples']>[number][] {
  return examples.map((each) =>
    binding ? { ...each, arguments: objectOf(binding.split(each.arguments, 64).rest) } : each,
  );
}

/** `added` are optional arguments that the tool has gained. They stay out of its fingerprint, so that held calls and grants still hold. */
export function functionEntry(
  tool: Tool,
  inputSchema: JsonObject,
  origin: string,
  more: Placing & { added?: readonly string[] | undefined } = {},
): CatalogTool {
  const { added = [], ...placing } = more;
  const properties = Object.entries(objectOf(inputSchema.properties)).filter(([name]) => !added.includes(name));
  const first = added.length > 0 ? { ...inputSchema, properties: Object.fromEntries(properties) } : inputSchema;
  const schemas = (): JsonObject[] => [withoutDescriptions(first), first];
  return entry(tool, { kind: 'function', run: (args, ctx) => tool.run(args, ctx) }, inputSchema, {
    origin,
    schemas,
    ...placing,
  });
}

export function workflowEntry(
  definition: Definition,
  inputSchema: JsonObject,
  origin: string,
  outline: Outline,
): CatalogTool {
  return entry(definition, { kind: 'workflow', outline }, inputSchema, { origin });
}

export function groupEntry(definition: Definition, inputSchema: JsonObject): CatalogTool {
  return entry(definition, { kind: 'group' }, inputSchema, { origin: 'the hierarchy' });
}

export function metaEntry(tool: MetaTool, origin: string, kind: 'meta' | 'wait', isCompanion: boolean): CatalogTool {
  const run: MetaTool['run'] = (args, ctx, own) => tool.run(args, ctx, own);
  return entry(tool, { kind, run }, plain(tool.inputSchema), { origin, isCompanion });
}

/** `fingerprinted` gives what stands for the schema in the fingerprint. There, a description counts: it steers the model. */
export function upstreamEntry(
  tool: Tool,
  inputSchema: JsonObject,
  origin: string,
  { instructions, fingerprinted, reach }: { instructions?: string; fingerprinted: () => JsonObject } & Placing,
): CatalogTool {
  const executor: Executor = { kind: 'upstream', run: (args, ctx) => tool.run(args, ctx), instructions };
  return entry(tool, executor, inputSchema, { origin, reach, schemas: () => [fingerprinted()] });
}

interface Particulars extends Placing {
  origin: string;
  isCompanion?: boolean;
  /** The schema as it enters each fingerprint. */
  schemas?: () => JsonObject[];
}

function entry(
  definition: Definition,
  executor: Executor,
  inputSchema: JsonObject,
  particulars: Particulars,
): CatalogTool {
  const {
    origin,
    reach,
    follows,
    isCompanion = false,
    schemas = () => [withoutDescriptions(inputSchema), inputSchema],
  } = particulars;
  const {
    name,
    category = 'general',
    aliases = [],
    risk,
    usualRisk = 'caution',
    version,
    target,
    targets,
  } = definition;
  // Of a large catalog, few tools are ever held.
  let made: { whole: string[]; byTarget: Map<unknown, string>; all: string[] } | undefined;
  function fingerprints(): NonNullable<typeof made> {
    if (made !== undefined) return made;
    const whole = [...new Set(schemas().map((each) => digest({ name, inputSchema: each, version, target })))];
    const byTarget = fingerprintsByTarget(definition, inputSchema);
    return (made = { whole, byTarget, all: [...whole, ...byTarget.values()] });
  }
  return {
    definition,
    executor,
    origin,
    reach,
    follows,
    isCompanion,
    name,
    category,
    aliases,
    usualRisk: typeof risk === 'string' ? risk : usualRisk,
    arguments: new ArgumentSchema(inputSchema, definition.hidden, executor.kind === 'upstream'),
    get fingerprints(): string[] {
      return fingerprints().all;
    },
    fingerprintsFor(args): [string, ...string[]] {
      const { whole, byTarget } = fingerprints();
      const [first = '', ...others] = whole;
      const own = targets && byTarget.get(child(args, targets.argument));
      // What release 0.1.0 stored for all the targets together still holds, as long as none of them has changed.
      return own === undefined ? [first, ...others] : [own, others[0] ?? first];
    },
    get fingerprint(): string {
      return this.fingerprints[0] ?? '';
    },
  };
}

/** Held calls and grants are stored with these, so they must never change. */
function fingerprintsByTarget({ name, version, targets }: Definition, schema: JsonObject): Map<unknown, string> {
  if (targets === undefined) return new Map();
  const { properties, ...rest } = withoutDescriptions(schema);
  // The argument's own schema may list all the names.
  const inputSchema = { ...rest, properties: { ...objectOf(properties), [targets.argument]: true } };
  return new Map(
    Object.entries(targets.byName).map((target) => [target[0], digest({ name, inputSchema, version, target })]),
  );
}

/** Held calls and grants are stored with a digest of this, so it must never change. */
function withoutDescriptions(schema: JsonObject): JsonObject {
  return mapSchema(schema, ({ description: _description, definitions, ...node }) => ({
    ...node,
    definitions: definitions && mapValues(objectOf(definitions), (each) => withoutDescriptions(objectOf(each))),
  }));
}

/** A tool that rates each call apart promises nothing about the next one, and a workflow nothing about its steps. */
export function isAlwaysSafe({ definition, executor }: CatalogTool): boolean {
  return definition.risk === 'safe' && executor.kind !== 'workflow';
}

/** What a model is told about these tools, for its system prompt. Undefined if there is nothing to tell. */
export function instructionsFor(tools: readonly CatalogTool[]): string | undefined {
  const byServer = new Map(
    tools.flatMap(({ category, executor }) =>
      executor.kind === 'upstream' && executor.instructions ? [[category, executor.instructions]] : [],
    ),
  );
  const parts = [...byServer].map(
    ([server, text]) => `The server ${server}, whose tools' names start with ${server}_ here, says:\n${text}`,
  );
  return [...(tools.some(({ reach }) => reach === 'draft') ? [ABOUT_DRAFTS] : []), ...parts].join('\n\n') || undefined;
}

const ABOUT_DRAFTS = [
  'You work in a private draft of the workspace. Every file tool and command sees and changes only that draft, so edit, run',
  'and test freely: nobody is asked, unless a command needs the network. /tmp and your home last between calls. Start a server',
  'with execute_shell and background: true. Only your other commands can reach it, as with curl on localhost. Move a folder with',
  'mv or move_path, since git mv cannot. The user may be working too, so git status can list their changes beside yours:',
  'leave those alone, and go by draft_status. The user sees none of your work until you call apply_draft. So when the task is',
  'done, delete your scratch files, check draft_status, and call apply_draft once, with a message. A person then reviews the',
  'diff, and wait_for_call gives the outcome. Files that git ignores, and commits, are never applied. If a file is reported as',
  'stale, call discard_draft with its path, and redo that change.',
].join(' ');

/** Why the tool cannot be used now, or undefined if it can. */
export function whyUnavailable({ definition, whyWithdrawn }: CatalogTool): string | undefined {
  if (whyWithdrawn !== undefined) return whyWithdrawn;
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

/** The tools among these that a `bind` selects and cannot confine, each with the names that it lacks. */
export function unconfinedIn(tools: readonly CatalogTool[]): string[] {
  return tools.flatMap(({ name, unbound = [] }) => (unbound.length > 0 ? `${name} (${unbound.join(', ')})` : []));
}
