/** What a statement does to a table that it need not name. */
export interface Effect {
  table: string;
  action: 'INSERT' | 'UPDATE' | 'DELETE' | 'TRUNCATE';
  /** What brings it about, such as `ON DELETE CASCADE` or `trigger audit`. */
  cause: string;
}

const MAX_LINES = 100;
const OUTCOMES: Record<Effect['action'], string> = {
  TRUNCATE: 'loses all its rows',
  DELETE: 'can lose rows',
  UPDATE: 'can have rows changed',
  INSERT: 'can gain rows',
};

/** For an approver, with the losses first. Empty if there are no effects. */
export function describeEffects(effects: readonly Effect[]): string {
  const lines = Object.entries(OUTCOMES).flatMap(([action, outcome]) =>
    effects.filter((effect) => effect.action === action).map(({ table, cause }) => `${table} ${outcome} (${cause})`),
  );
  return listed('Beyond what it says:', lines);
}

export function listed(heading: string, all: readonly string[]): string {
  const lines = [...new Set(all)].map((line) => `- ${line.replaceAll('\n', '\\n')}`);
  const rest = lines.length > MAX_LINES ? [`- and ${lines.length - MAX_LINES} more`] : [];
  return lines.length > 0 ? [heading, ...lines.slice(0, MAX_LINES), ...rest].join('\n') : '';
}
