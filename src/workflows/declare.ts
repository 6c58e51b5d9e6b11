import { Type } from 'typebox';
import type { Declaration } from '../catalog/declare.ts';
import { refuseToStart } from '../contract/errors.ts';
import { anyObject, closed, isJsonObject, oneOf } from '../contract/fields.ts';
import { formatFault } from '../schema/faults.ts';
import { validatorFor } from '../schema/validator.ts';
import { digest } from '../base/text/json.ts';
import { plain } from '../sdk/declaration.ts';
import type { Outline } from '../catalog/entry.ts';
import { MAX_STEPS, MODES, type WorkflowSettings } from './settings.ts';

const outlines = validatorFor(
  closed({
    mode: oneOf(MODES),
    steps: Type.Array(
      closed({
        tool: Type.String(),
        arguments: Type.Optional(anyObject()),
        inputMapping: Type.Optional(Type.Record(Type.String(), Type.String())),
        outputKey: Type.Optional(Type.String()),
        when: Type.Optional(Type.String()),
        acceptsTruncated: Type.Optional(Type.Boolean()),
      }),
      { minItems: 1, maxItems: MAX_STEPS },
    ),
  }),
);

export function declaredInSettings(workflows: readonly WorkflowSettings[]): Declaration[] {
  return workflows.map(({ input_schema: inputSchema, ends_turn: endsTurn, steps, ...rest }, at) => ({
    origin: `workflows[${at}]`,
    tool: {
      ...rest,
      inputSchema,
      endsTurn,
      steps: steps.map(
        ({ input_mapping: inputMapping, output_key: outputKey, accepts_truncated: acceptsTruncated, ...step }) => ({
          ...step,
          inputMapping,
          outputKey,
          acceptsTruncated,
        }),
      ),
    },
  }));
}

/** Whatever has `steps` is a workflow. This gives each its outline, and the defaults of a workflow. */
export function withWorkflows(declarations: readonly Declaration[]): Declaration[] {
  const faults: string[] = [];
  const all = declarations.map((declaration) => {
    const { origin, tool } = declaration;
    if (!isJsonObject(tool) || tool.steps === undefined) return declaration;
    const {
      mode = 'sequential',
      steps,
      inputSchema = { type: 'object', properties: {} },
      risk = 'safe',
      category = 'workflows',
      version,
      ...rest
    } = tool;
    const checked = outlines.check(plain({ mode, steps }));
    const own = checked.ok ? [] : checked.faults.map((fault) => formatFault(fault));
    const unfit = ['run', 'present', 'resource', 'state', 'timeoutSeconds'].filter((name) => rest[name] !== undefined);
    faults.push(
      ...[...own, ...unfit.map((name) => `${name}: a workflow has none`)].map(
        (fault) => `${origin}, workflow "${String(tool.name)}": ${fault}`,
      ),
    );
    if (!checked.ok) return declaration;
    const workflow = checked.value;
    const preview = (): object => ({ text: describe(workflow) });
    return {
      origin,
      workflow,
      tool: { preview, ...rest, inputSchema, risk, category, version: digest([version, workflow]) },
    };
  });
  if (faults.length > 0) throw refuseToStart('These workflows are not well formed', faults);
  return all;
}

function describe({ mode, steps }: Outline): string {
  const lines = steps.map(({ tool, when }, at) => `${at + 1}. ${tool}${when ? `, if ${when}` : ''}`);
  return [`Starts these steps${mode === 'parallel' ? ' at once' : ''}. Policy judges each by itself.`, ...lines].join(
    '\n',
  );
}
