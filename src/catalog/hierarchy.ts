import type { JsonObject } from '../contract/fields.ts';
import { Validator } from '../schema/validator.ts';
import { counted } from '../base/text/counted.ts';
import { head, quote } from '../base/text/cut.ts';
import { nearest } from '../base/text/suggest.ts';
import { type CatalogTool, groupEntry, isAlwaysSafe } from './entry.ts';
import type { Selection } from './selection.ts';

const GROUP_SCHEMA: JsonObject = {
  type: 'object',
  properties: {
    command_path: {
      type: 'string',
      maxLength: 1000,
      description: 'A dotted path to a group or a tool. Leave it out to list the top.',
    },
    arguments: { type: 'object', additionalProperties: true, description: "The tool's arguments." },
  },
};

export const GROUP_ARGUMENTS = new Validator<JsonObject>(GROUP_SCHEMA);

const [MAX_NAMED, MAX_SUMMARY] = [700, 200];

export interface Child {
  name: string;
  type: 'group' | 'tool';
  command_path: string;
  description: string;
}

/** Where a path leads. */
export type Destination = { tool: CatalogTool } | { children: Child[] } | { fault: string };

export const topOf = ({ category }: CatalogTool): string => category.split('.', 1).join();

/** The tool's path within its top category. */
export const pathOf = ({ category, name }: CatalogTool): string => [...category.split('.').slice(1), name].join('.');

/** `tools` are those at or under `category`. Groups come first. */
function childrenOf(category: string, tools: readonly CatalogTool[]): Child[] {
  const counts = new Map<string, number>();
  const leaves: Child[] = [];
  for (const tool of tools) {
    const [group] = tool.category.slice(category.length + 1).split('.', 1);
    if (group) counts.set(group, (counts.get(group) ?? 0) + 1);
    else leaves.push({ name: tool.name, type: 'tool', command_path: pathOf(tool), description: summaryOf(tool) });
  }
  const above = category.split('.').slice(1);
  const groups = [...counts.keys()].sort().map(
    (name): Child => ({
      name,
      type: 'group',
      command_path: [...above, name].join('.'),
      description: `${counted(counts.get(name) ?? 0, 'tool')}.`,
    }),
  );
  return [...groups, ...leaves];
}

function summaryOf({ definition: { description } }: CatalogTool): string {
  return head(
    description
      .slice(0, MAX_SUMMARY + 1)
      .split(/(?<=\.)\s|\n/, 1)
      .join(),
    MAX_SUMMARY,
  );
}

/** `top` is one of the selection's own categories. */
export function follow(selection: Selection, top: string, path: string): Destination {
  const segments = path
    .split('.')
    .map((each) => each.trim())
    .filter(Boolean);
  let category = top;
  for (const [at, segment] of segments.entries()) {
    const tool = selection.find(segment);
    if (at === segments.length - 1 && tool?.category === category) return { tool };
    if (selection.hasGroup(`${category}.${segment}`)) category = `${category}.${segment}`;
    // Models often begin the path with the name of the tool that they are calling.
    else if (at > 0 || segment !== top) {
      const children = childrenOf(category, selection.list({ category }));
      const near = nearest(
        segment,
        children.map(({ name }) => name),
        10,
      );
      const elsewhere =
        tool && tool.category !== category ? ` ${tool.name} is in the tool ${topOf(tool)}, at ${pathOf(tool)}.` : '';
      return {
        fault: `${category} has no ${at < segments.length - 1 ? 'group' : 'group or tool'} ${quote(segment)}. The nearest are: ${near.join(', ')}.${elsewhere}`,
      };
    }
  }
  return { children: childrenOf(category, selection.list({ category })) };
}

/** One tool for each top category. A group whose name a real tool has is offered as its tools. */
export function groupsOf(selection: Selection, tools: readonly CatalogTool[], warnings: string[]): CatalogTool[] {
  const byTop = new Map<string, CatalogTool[]>();
  for (const tool of tools) {
    const members = byTop.get(topOf(tool)) ?? [];
    if (members.push(tool) === 1) byTop.set(topOf(tool), members);
  }
  return [...byTop]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .flatMap(([name, members]) => {
      if (selection.find(name) === undefined) return groupTool(name, members);
      warnings.push(`The category ${name} has the name of a tool, so its tools are offered one by one.`);
      return members;
    });
}

function groupTool(name: string, members: readonly CatalogTool[]): CatalogTool {
  const names = childrenOf(name, members)
    .map((child) => child.name + (child.type === 'group' ? '.*' : ''))
    .join(', ');
  const listed = names.length > MAX_NAMED ? `${names.slice(0, names.lastIndexOf(', ', MAX_NAMED))} and more` : names;
  const definition = {
    name,
    description:
      `The ${name} tools: ${listed}. A group's command_path lists what is in it. A tool's calls it with arguments, ` +
      'but your first call to a tool only gives its documentation.',
    risk: members.every(isAlwaysSafe) ? ('safe' as const) : ('caution' as const),
    inputSchema: GROUP_SCHEMA,
  };
  return groupEntry(definition, GROUP_SCHEMA);
}
