import type { Catalog } from '../catalog/catalog.ts';
import { isDeepStrictEqual } from 'node:util';
import { type CatalogTool, isAlwaysSafe, type Outline } from '../catalog/entry.ts';
import { messageOf, refuseToStart } from '../contract/errors.ts';
import type { JsonObject } from '../contract/fields.ts';
import { MASK, MASKED } from '../contract/masks.ts';
import { standardise } from '../schema/dialects.ts';
import { memberShapes, type Shape, shapesOf } from '../schema/shapes.ts';
import { suggest } from '../base/text/suggest.ts';
import { plain } from '../sdk/declaration.ts';
import type { WorkflowStep } from '../sdk/define-workflow.ts';
import { holdsSecret, isSecret, namesIn, readPaths, type Scope } from './expression.ts';

type Cel = typeof import('../policy/cel/cel.ts');

/** Gives JSON, or an Error. */
export type Expression = (values: Values) => unknown;
/** A value is undefined if it was too large to keep. */
export type Values = ReadonlyMap<string, Value | undefined>;

export interface Value {
  data: unknown;
  /** Its tool cut it short. */
  isPartial?: boolean | undefined;
  /** A secret in it is masked. */
  isScrubbed?: boolean | undefined;
  /** Its tool's mask hides a part of it. */
  isMasked?: boolean | undefined;
}

export interface PlannedStep {
  tool: string;
  fixed: JsonObject;
  mapping: [name: string, value: Expression][];
  when: Expression | undefined;
  outputKey: string | undefined;
  /** The names that its expressions read. */
  uses: string[];
  /** Those that it may be given cut short without accepting that, so that its own result is no more whole. */
  carries: string[];
}

/** A workflow, checked against the tools and ready to follow. */
export interface Plan {
  mode: Outline['mode'];
  inputs: string[];
  steps: PlannedStep[];
}

const IDENTIFIER = /^(?!(?:true|false|null|in|previous)$)[a-zA-Z_]\w*$/;

/** Throws unless every workflow fits the tools that the server offers. */
export async function planWorkflows({ declared: tools, all }: Catalog): Promise<Map<CatalogTool, Plan>> {
  const find = (name: string): CatalogTool | undefined => all.find(name);
  const plans = new Map<CatalogTool, Plan>();
  const faults: string[] = [];
  for (const tool of tools) {
    if (tool.executor.kind !== 'workflow' || find(tool.name) !== tool) continue;
    const cel = await import('../policy/cel/cel.ts');
    const { mode, steps } = tool.executor.outline;
    const report = (fault: string): number => faults.push(`${tool.origin}, workflow "${tool.name}": ${fault}`);
    const { shapes } = tool.arguments;
    const inputs = namesIn(shapes);
    const scope: Scope = new Map(inputs.map((name) => [name, memberShapes(shapes, name)]));
    const taken = new Set(inputs);
    if (mode === 'pipeline' && taken.has('previous')) report('a pipeline cannot have an argument named "previous"');
    const planned = steps.map((step, at) => {
      const say = (fault: string): number => report(`steps[${at}].${fault}`);
      const target = find(step.tool);
      if (target === undefined && all.explainAbsent(step.tool) === undefined)
        say(
          `tool: this server offers no tool "${step.tool}"${suggest(
            step.tool,
            tools.filter(({ name }) => find(name)).map(({ name }) => name),
          )}`,
        );
      if (target?.definition.mcp === false && tool.definition.mcp !== false)
        say(`tool: ${step.tool} has mcp: false, so the workflow must have that too`);
      const own = planStep(cel, step, target, { scope, inputs }, say);
      const { outputKey } = step;
      const { outputSchema } = target?.definition ?? {};
      const output = outputSchema && shapesOf(standardise(plain(outputSchema)).schema);
      if (outputKey !== undefined) {
        if (!IDENTIFIER.test(outputKey) || taken.has(outputKey))
          say(`output_key: "${outputKey}" is taken, or is not a plain name`);
        taken.add(outputKey);
        if (mode !== 'parallel') scope.set(outputKey, output);
      }
      if (mode === 'pipeline') scope.set('previous', undefined);
      return own;
    });
    const cycle = cycleFrom([tool], find, new Set());
    if (cycle !== undefined) report(`it would call itself: ${cycle.map(({ name }) => name).join(' → ')}`);
    plans.set(tool, { mode, inputs, steps: planned });
  }
  if (faults.length > 0) throw refuseToStart('The workflows have faults', faults);
  return plans;
}

function planStep(
  cel: Cel,
  step: WorkflowStep,
  target: CatalogTool | undefined,
  { scope, inputs }: { scope: Scope; inputs: readonly string[] },
  say: (fault: string) => unknown,
): PlannedStep {
  const { arguments: fixed = {}, inputMapping = {} } = step;
  // An upstream server that has not answered has no schemas yet. Its steps are checked when they are made.
  const known = target?.arguments;
  const uses: string[] = [];
  const carries: string[] = [];

  /** `into` has the shapes of the argument that it gives. A condition gives none. */
  function compile(source: string, where: string, into?: readonly Shape[]): Expression {
    try {
      const expr = cel.parseExpression(source, [...scope.keys()]);
      const { used, secret } = readPaths(expr, scope);
      if (into && secret !== undefined && !holdsSecret(into))
        throw new Error(`"${secret}" is secret, and would be shown here`);
      const open = used.find((name) => inputs.includes(name) && (isSecret(into) || name === source.trim()));
      if (open !== undefined && secret === undefined && holdsSecret(into))
        throw new Error(`this is secret, so "${open}" must be marked secret too`);
      const evaluate = cel.evaluatorOf(expr);
      uses.push(...used);
      if (into !== undefined && !step.acceptsTruncated) carries.push(...used);
      const needsWhole = into !== undefined && !step.acceptsTruncated && !(target && isAlwaysSafe(target));
      return (values) => {
        const missing = used.find((name) => values.get(name) === undefined);
        if (missing !== undefined) return new Error(`the data of "${missing}" was too large to keep`);
        const cut = needsWhole && used.find((name) => values.get(name)?.isPartial);
        if (cut) return new Error(`"${cut}" was cut short, and this step does not set accepts_truncated`);
        const over = (own: Values): unknown =>
          evaluate(Object.fromEntries(used.map((name) => [name, cel.toCel(own.get(name)?.data)])));
        const value = over(values);
        const masked = needsWhole && used.find((name) => values.get(name)?.isScrubbed || values.get(name)?.isMasked);
        // The value has nothing of a mask in it if another mask would give the same.
        if (!masked || isDeepStrictEqual(value, over(withOtherMasks(values)))) return value;
        const what = values.get(masked)?.isScrubbed ? 'a secret' : 'a value';
        return new Error(`${what} in "${masked}" is masked, and this step does not set accepts_truncated`);
      };
    } catch (error) {
      const isText = into !== undefined && /^[\w./ -]+$/.test(source) && messageOf(error).startsWith('unknown name');
      const hint = inputs.includes(source)
        ? '. An expression can use only names of letters, digits and _'
        : '. A fixed text goes under arguments';
      say(`${where}: ${messageOf(error)}${isText ? hint : ''}`);
      return () => error;
    }
  }

  const given = [...Object.keys(fixed), ...Object.keys(inputMapping)];
  for (const name of Object.keys(inputMapping))
    if (Object.hasOwn(fixed, name)) say(`input_mapping.${name}: it is under arguments too`);
  const read = known?.read(
    { ...fixed, ...Object.fromEntries(Object.keys(inputMapping).map((name) => [name, MAPPED])) },
    64,
  );
  const unknown = known && given.filter((name) => known.ownName(name) === undefined);
  for (const name of unknown ?? [])
    say(
      `${name in fixed ? 'arguments' : 'input_mapping'}.${name}: ${
        known?.bound.atTop.includes(name)
          ? `tool_options binds this argument of ${step.tool}, so leave it out`
          : `${step.tool} has no such argument${suggest(name, namesIn(known?.shapes ?? []))}`
      }`,
    );
  const mapped = Object.keys(inputMapping).flatMap((name) => [name, known?.ownName(name)]);
  const filled = [...mapped, ...(known?.bound.atTop ?? []), ...(known?.bound.inside.keys() ?? [])];
  // Of a union, which branch is meant may depend on the mapped values.
  if (read?.ok === false && unknown?.length === 0 && (known?.shapes.length === 1 || filled.length === 0)) {
    for (const [at, fault] of read.faults.entries()) if (!filled.includes(read.names[at])) say(`arguments: ${fault}`);
  }
  return {
    tool: step.tool,
    fixed,
    mapping: Object.entries(inputMapping).map(([name, source]) => [
      name,
      compile(
        source,
        `input_mapping.${name}`,
        (known && memberShapes(known.shapes, known.ownName(name) ?? name)) ?? [],
      ),
    ]),
    when: step.when === undefined ? undefined : compile(step.when, 'when'),
    outputKey: step.outputKey,
    uses: [...new Set(uses)],
    carries,
  };
}

export function withOtherMasks(values: Values): Values {
  const other = ({ data }: Value): unknown =>
    JSON.parse(JSON.stringify(data).replaceAll(MASK, '<another mask>').replaceAll(MASKED, '<another mask>'));
  return new Map(
    [...values].map(([name, value]) => [
      name,
      value?.isScrubbed || value?.isMasked ? { ...value, data: other(value) } : value,
    ]),
  );
}

/** Stands for a value that is not known yet. Faults about it are ignored. */
const MAPPED = 'mapped';

function cycleFrom(
  path: CatalogTool[],
  find: (name: string) => CatalogTool | undefined,
  seen: Set<CatalogTool>,
): CatalogTool[] | undefined {
  const executor = path.at(-1)?.executor;
  for (const step of executor?.kind === 'workflow' ? executor.outline.steps : []) {
    const next = find(step.tool);
    if (next === undefined || seen.has(next)) continue;
    if (next === path[0]) return [...path, next];
    const cycle = cycleFrom([...path, next], find, seen.add(next));
    if (cycle !== undefined) return cycle;
  }
  return undefined;
}
