import { documentationOf } from '../../catalog/documentation.ts';
import type { CatalogTool } from '../../catalog/entry.ts';
import { digest } from '../../base/text/json.ts';
import { type Ending, failure } from '../ending.ts';
import type { Services } from '../services.ts';

/** Who is shown documentation. With no session, the principal is the session. */
export interface Reader {
  principal: string;
  sessionId: string | null;
  turn: string | undefined;
}

export const scopeOf = (principal: string, sessionId: string | null): string => digest([principal, sessionId]);

/** The answer for a call whose tool's present documentation was not shown before its turn began. */
export async function whyUnread(
  { db, scrubber }: Services,
  reader: Reader,
  tool: CatalogTool,
): Promise<Ending | undefined> {
  const documentation = documentationOf(tool);
  const [read] = await db.query<{ digest: string; turn: string | null }>(
    'SELECT digest, turn FROM documents_read WHERE scope = $1 AND tool_name = $2',
    [scopeOf(reader.principal, reader.sessionId), tool.name],
  );
  if (read?.digest === documentation.digest && read.turn !== reader.turn) return undefined;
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
export async function noteRead({ db, log }: Services, reader: Reader, tools: readonly CatalogTool[]): Promise<void> {
  await db
    .query(
      `INSERT INTO documents_read AS old (scope, turn, tool_name, digest) SELECT $1, $2, * FROM unnest($3::text[], $4::text[]) ORDER BY 3
       ON CONFLICT (scope, tool_name) DO UPDATE SET digest = excluded.digest, turn = excluded.turn, updated_at = now()
       WHERE old.digest <> excluded.digest`,
      [
        scopeOf(reader.principal, reader.sessionId),
        reader.turn ?? null,
        tools.map(({ name }) => name),
        tools.map((tool) => documentationOf(tool).digest),
      ],
    )
    .catch((error: unknown) => log.warn({ err: error }, 'Could not note that documentation was shown'));
}
