import { suggest } from '../base/text/suggest.ts';
import type { CatalogTool } from '../catalog/entry.ts';
import type { ResultMask, ToolOptions } from '../catalog/options.ts';
import { messageOf, refuseToStart } from '../contract/errors.ts';
import { compileExpression } from '../policy/expression.ts';
import { compileSelectors, selectorFaults, type UnlistedTools } from '../sdk/selector.ts';
import { BIND_VARIABLES, type Bind, bindingOf, namesOf, placesOf } from './bind.ts';
import { compileMask, type MaskRules, resultMask } from './mask/mask.ts';
import type { ToolOption } from './settings.ts';

interface Compiled {
  selects: (tool: CatalogTool) => boolean;
  binds: Bind[];
  onlyIfBound: boolean;
  mask: MaskRules | undefined;
}

/** The tools, with their bound arguments and their masks. It throws unless every entry fits the tools that it selects. */
export async function applyToolOptions(
  options: readonly ToolOption[],
  tools: readonly CatalogTool[],
  absent: readonly UnlistedTools[],
): Promise<CatalogTool[]> {
  const faults: string[] = [];
  const compiled: Compiled[] = [];
  for (const [at, option] of options.entries())
    compiled.push(await compile(`tool_options[${at}]`, option, tools, absent, faults));
  const masks = new Map<string, ResultMask>();
  const applied = tools.map((tool) => {
    const own = compiled.filter(({ selects }) => selects(tool));
    if (own.length === 0) return tool;
    const [rules, key] = [own.flatMap(({ mask }) => mask ?? []), own.map((each) => compiled.indexOf(each)).join()];
    if (rules.length > 0 && !masks.has(key)) masks.set(key, resultMask(rules));
    const binds = own.flatMap((each) => each.binds);
    const lacking = binds.filter(({ name }) => placesOf(tool, name).length === 0);
    const needed = lacking.find((bind) => own.some((each) => each.onlyIfBound && each.binds.includes(bind)));
    return withOptions(tool, {
      binding: binds.length > 0 ? bindingOf(tool, binds, faults) : undefined,
      mask: masks.get(key),
      unbound: lacking.map(({ name }) => name),
      whyWithdrawn: needed && `it lacks the argument of ${needed.where}, and only_if_bound is set`,
    });
  });
  if (faults.length > 0) throw refuseToStart('The tool options have faults', [...new Set(faults)]);
  return applied;
}

/** The same tool, with the same fingerprint. Admission checks the binding of a held call by itself. */
function withOptions(tool: CatalogTool, options: ToolOptions): CatalogTool {
  const { definition, executor, name, category, aliases, usualRisk, origin, reach, follows, isCompanion } = tool;
  return {
    definition,
    executor,
    name,
    category,
    aliases,
    usualRisk,
    origin,
    reach,
    follows,
    isCompanion,
    ...options,
    arguments: options.binding?.schema ?? tool.arguments,
    fingerprintsFor: tool.fingerprintsFor,
    get fingerprints(): readonly string[] {
      return tool.fingerprints;
    },
    get fingerprint(): string {
      return tool.fingerprint;
    },
  };
}

async function compile(
  where: string,
  { tools: selectors, bind = {}, only_if_bound: onlyIfBound, mask }: ToolOption,
  tools: readonly CatalogTool[],
  absent: readonly UnlistedTools[],
  faults: string[],
): Promise<Compiled> {
  const matches = compileSelectors(selectors);
  // These two only fetch what another call gave, which has been masked already.
  const selects = (tool: CatalogTool): boolean => matches(tool) && !tool.isCompanion;
  const selected = tools.filter(selects);
  const own = selectorFaults(`${where}.tools`, selectors, [...tools, ...absent]);
  // The names are checked again when an upstream server lists its tools.
  const isKnown = !absent.some(matches);
  if (own.length === 0 && isKnown && selected.length === 0) own.push(`${where}.tools: together they select no tool`);
  const checksNames = isKnown && own.length === 0;
  if (Object.keys(bind).length === 0 && mask === undefined) own.push(`${where}: give bind or mask`);
  if (Object.keys(bind).length === 0 && onlyIfBound) own.push(`${where}.only_if_bound: needs bind`);

  const binds: Bind[] = [];
  for (const [name, source] of Object.entries(bind)) {
    const place = `${where}.bind.${name}`;
    if (checksNames && !selected.some((tool) => placesOf(tool, name).length > 0))
      own.push(`${place}: none of the selected tools has this argument${suggest(name, selected.flatMap(namesOf))}`);
    await compileExpression(source, undefined, BIND_VARIABLES).then(
      (expression) => binds.push({ name, source, expression, where: place }),
      (error: unknown) => {
        const hint = /^[\w./@ -]+$/.test(source) ? `. A fixed text needs quotes of its own, as in "'${source}'"` : '';
        own.push(`${place}: ${messageOf(error)}${hint}`);
      },
    );
  }
  const rules = mask && compileMask(mask, (fault) => own.push(`${where}.mask${fault}`));
  faults.push(...own);
  return { selects, binds, onlyIfBound, mask: rules };
}
