import { once } from 'node:events';
import { createServer } from 'node:net';
import { type CatalogTool, unconfinedIn, whyUnavailable } from '../../catalog/entry.ts';
import type { Config } from '../../config/schema.ts';
import { messageOf } from '../../contract/errors.ts';
import { findAnnounced } from '../local.ts';
import { counted } from '../terminal/words.ts';
import { withThrowaway } from '../throwaway.ts';
import { examine, type Finding, fault, fine, warning } from './finding.ts';

export function checkPort(config: Config): Promise<Finding> {
  return examine('Server', 'Stop what uses that address, or choose another with --port and --host.', async () => {
    const running = findAnnounced(config);
    if (running !== undefined) return `running at ${running.url}`;
    const { host, port } = config.server;
    const trial = createServer().listen(port, host);
    await once(trial, 'listening').finally(() => trial.close());
    return `not running, and ${host}:${port} is free`;
  });
}

export function checkSigning({ database, audit }: Config): Finding {
  if (audit.signing_key !== undefined) return fine('Audit', 'signed with audit.signing_key');
  if (database.url === undefined || database.url === 'memory') return fine('Audit', 'signed with a generated key');
  return warning(
    'Audit',
    'new seals are not signed',
    'Set audit.signing_key. For a new log, "toolbooth audit keygen" makes one.',
  );
}

const MAX_LEFT_OUT = 10;

function findingsOf(upstream: string, tools: readonly CatalogTool[]): Finding[] {
  const leftOut = tools.filter((tool) => whyUnavailable(tool) !== undefined);
  const more = leftOut.length - MAX_LEFT_OUT;
  const fix = 'Mend the document, or do without this operation.';
  return [
    fine(upstream, counted(tools.length - leftOut.length, 'tool')),
    ...leftOut
      .slice(0, MAX_LEFT_OUT)
      .map((tool) => warning(upstream, `${tool.name} is left out: ${whyUnavailable(tool)}`, fix)),
    ...(more > 0 ? [warning(upstream, `${more} more are left out`, '"toolbooth tools" lists them all.')] : []),
  ];
}

function bindFindings(tools: readonly CatalogTool[]): Finding[] {
  const unconfined = unconfinedIn(tools);
  if (unconfined.length === 0) return [];
  const names = unconfined.slice(0, MAX_LEFT_OUT).join(', ') + (unconfined.length > MAX_LEFT_OUT ? ' and more' : '');
  const fix = 'Set only_if_bound to withdraw them, or take those that need no binding out of that entry.';
  return [
    warning(
      'tool_options',
      `A bound argument is missing from ${counted(unconfined.length, 'tool')}, which it cannot confine: ${names}`,
      fix,
    ),
  ];
}

/** Starts as `serve` would, but on a database in memory, which tries the modules, policy, workflows, keys and upstreams. */
export async function checkStart(config: Config): Promise<Finding[]> {
  try {
    return await withThrowaway(config, async ({ app }) => {
      const { declared, absent, all } = app.replica.runtimes.current.catalog;
      const parts = [counted(config.modules.length, 'module'), counted(config.policy.rules.length, 'rule')];
      const upstreams = Object.entries(config.upstreams).flatMap(([name, { openapi }]) => {
        const tools = declared.filter(({ origin, whyWithdrawn }) => origin === `upstreams.${name}` && !whyWithdrawn);
        const down = absent.find(({ category }) => category === name);
        if (down === undefined) return findingsOf(`upstreams.${name}`, tools);
        const fix = `Check its ${openapi ? 'openapi' : 'command'} or url. If it is only slow, raise its start_seconds.`;
        return fault(`upstreams.${name}`, down.why(), fix);
      });
      return [
        fine('Tools', `${all.list().length} on offer, with ${parts.join(' and ')}`),
        ...upstreams,
        ...bindFindings(all.list()),
      ];
    });
  } catch (error) {
    return [fault('Tools', messageOf(error), 'Correct what this names. The server will not start until then.')];
  }
}
