import { documentationOf } from '../../catalog/documentation.ts';
import type { CatalogTool } from '../../catalog/entry.ts';
import { digest } from '../../base/text/json.ts';
import { type Ending, failure } from '../ending.ts';
import type { Replica } from '../replica.ts';
import type { Queryable } from '../../db/database.ts';
import type { Scrubber } from '../../base/text/scrubber.ts';

/** Who is shown documentation. All of a principal's calls without a session id count as one session. */
export interface Audience {
  principal: string;
  sessionId: string | null;
  turn: string | undefined;
}

export const scopeOf = (principal: string, sessionId: string | null): string => digest([principal, sessionId]);

/** The answer for a call whose tool's present documentation was not shown before its turn began. */
export async function whyUnread(
  db: Queryable,
  scrubber: Scrubber,
  audience: Audience,
  tool: CatalogTool,
): Promise<Ending | undefined> {
  const documentation = documentationOf(tool);
  const [read] = await db.query<{ digest: string; turn: string | null }>(
    'SELECT digest, turn FROM documents_read WHERE scope = $1 AND tool_name = $2',
    [scopeOf(audience.principal, audience.sessionId), tool.name],
  );
  if (read?.digest === documentation.digest && read.turn !== audience.turn) return undefined;
  const text = scrubber.text(documentation.text);
  const ending = failure(
    'documentation_required',
    `Nothing ran. Read the documentation of ${tool.name}, then make the call again.`,
  );
  Object.assign(ending.outcome, {
    output: `${ending.outcome.output}\n\n${text}`,
    data: { documentation: text, command_invoked: false },
  });
  return ending;
}

/** If this is lost, the documentation is only shown once more. */
export async function noteRead(
  { db, log }: Pick<Replica, 'db' | 'log'>,
  audience: Audience,
  tools: readonly CatalogTool[],
): Promise<void> {
  await db
    .query(
      `INSERT INTO documents_read AS old (scope, turn, tool_name, digest) SELECT $1, $2, * FROM unnest($3::text[], $4::text[]) ORDER BY 3
       ON CONFLICT (scope, tool_name) DO UPDATE SET digest = excluded.digest, turn = excluded.turn, updated_at = now()
       WHERE old.digest <> excluded.digest`,
      [
        scopeOf(audience.principal, audience.sessionId),
        audience.turn ?? null,
        tools.map(({ name }) => name),
        tools.map((tool) => documentationOf(tool).digest),
      ],
    )
    .catch((error: unknown) => log.warn({ err: error }, 'Could not note that documentation was shown'));
}
