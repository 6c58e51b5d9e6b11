export const SYMBOL_TYPES = ['function', 'class', 'method', 'variable'] as const;
export type SymbolType = (typeof SYMBOL_TYPES)[number];

export interface Definition {
  name: string;
  type: SymbolType;
  line: number;
  column: number;
  parent: string | null;
}

/** How a name is used in one place. The first five define it. */
const USES = [...SYMBOL_TYPES, 'declaration', 'call', 'import', 'reference'] as const;
export type Use = (typeof USES)[number];

export interface Mention {
  line: number;
  /** Zero for any place near the start of the line, which an excerpt shows in any case. */
  column: number;
  use: Use;
}

/** What the index keeps of one file. */
export interface FileOutline {
  source: string;
  definitions: Definition[];
  /** Every name with its mentions, as one string, which crosses processes and sits in memory far more cheaply than a map. */
  mentions: string;
}

export function isDefinition(use: Use): boolean {
  return USES.indexOf(use) <= SYMBOL_TYPES.length;
}

const NEAR_THE_START = 100;

export function packMentions(mentions: ReadonlyMap<string, readonly Mention[]>): string {
  const rows = [...mentions].map(([name, each]) => {
    const codes = new Map<number, string>();
    for (const { line, column, use } of each) {
      const code = line * USES.length + USES.indexOf(use);
      if (!codes.has(code)) codes.set(code, column < NEAR_THE_START ? `${code}` : `${code}:${column}`);
    }
    return `\n${name}\t${[...codes]
      .sort(([a], [b]) => a - b)
      .map(([, packed]) => packed)
      .join()}`;
  });
  return `${rows.join('')}\n`;
}

export function mentionsOf({ mentions }: FileOutline, name: string): Mention[] {
  const at = mentions.indexOf(`\n${name}\t`);
  if (at === -1) return [];
  const codes = mentions.slice(at + name.length + 2, mentions.indexOf('\n', at + 1)).split(',');
  return codes.map((packed) => {
    const [code = 0, column = 0] = packed.split(':').map(Number);
    return { line: Math.floor(code / USES.length), column, use: USES[code % USES.length] ?? 'reference' };
  });
}
