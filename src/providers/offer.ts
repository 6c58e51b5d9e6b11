import type { CatalogTool } from '../catalog/entry.ts';
import type { JsonObject } from '../contract/fields.ts';
import { type Changes, portable, renamed } from './portable.ts';
import { NotStrict, refuseAmbiguousNull, type StrictRules, strictSchema } from './strict.ts';

/** A tool as every model provider takes it. */
export interface Offer {
  name: string;
  description: string;
  schema: JsonObject;
  isStrict: boolean;
}

/** With `rules` it is strict if it can be, and otherwise says why not. */
export function offerOf(tool: CatalogTool, changes: Changes, rules?: StrictRules): Offer {
  const [{ name }, { description }] = [tool, tool.definition];
  const schema = renamed(portable(tool.arguments.exported, changes), tool.arguments.portableNames, changes);
  try {
    const more: Changes = new Set();
    const strict = rules && strictSchema(schema, rules, more);
    if (rules?.requiresAll) refuseAmbiguousNull(tool.arguments.exported, tool.executor.kind !== 'upstream');
    for (const change of more) changes.add(change);
    return { name, description, schema: strict ?? schema, isStrict: strict !== undefined };
  } catch (error) {
    if (!(error instanceof NotStrict)) throw error;
    changes.add(`is not strict, because it ${error.message}`);
    return { name, description, schema, isStrict: false };
  }
}
