import type { LogReader } from './follower.ts';
import type { AuditEvent } from '../contract/audit.ts';
import { refuseToStart } from '../contract/errors.ts';
import { webhookTo } from './webhook.ts';
import { Queue } from '../base/timing/queue.ts';
import { withTimeout } from '../base/timing/within.ts';
import { appendLines, prepareFileSink } from './file-sink.ts';
import type { SinkSettings } from './sink-settings.ts';

/** Gets every event, in order and at least once. If `write` throws or takes too long, it gets the same ones again. */
export interface AuditSink {
  name: string;
  /** 30 if absent. */
  timeoutSeconds?: number;
  write: (events: AuditEvent[], options: { signal: AbortSignal }) => unknown;
}

const BATCH = 500;

const jsonLines = (events: readonly AuditEvent[]): string =>
  events.map((event) => `${JSON.stringify(event)}\n`).join('');

export function sinkReaders(configured: readonly SinkSettings[], inCode: readonly AuditSink[]): LogReader[] {
  const faults: string[] = [];
  const sinks = [
    ...configured.map((settings, at) => ({
      where: `sinks[${at}]`,
      types: settings.events,
      sink: sinkOf(settings, `sinks[${at}]`, faults),
    })),
    ...inCode.map((sink, at) => ({ where: `auditSinks[${at}]`, types: undefined, sink })),
  ];
  for (const [at, { where, sink }] of sinks.entries()) {
    if (typeof sink.name !== 'string' || typeof sink.write !== 'function')
      faults.push(`${where}: expected { name, write(events) }`);
    else if (sinks.findIndex((other) => other.sink.name === sink.name) < at)
      faults.push(`${where}: another sink is named "${sink.name}". Give each a name`);
  }
  if (faults.length > 0) throw refuseToStart('The audit sinks have faults', faults);
  return sinks.map(({ sink, types }) => ({
    name: `sink:${sink.name}`,
    from: 'start',
    where: types === undefined ? 'true' : `event_type = ANY ('{${types.join()}}')`,
    batch: BATCH,
    async deliver(events, signal): Promise<void> {
      await withTimeout(sink.timeoutSeconds ?? 30, signal, (limited) => sink.write(events, { signal: limited }));
    },
  }));
}

function sinkOf(settings: SinkSettings, where: string, faults: string[]): AuditSink {
  const { type, name = type, path, url, secret } = settings;
  if (type === 'file' && path !== undefined) {
    prepareFileSink(path);
    // Even after a timeout, two writes never overlap.
    const writes = new Queue();
    return {
      name,
      write: (events) =>
        writes.add(() => appendLines({ ...settings, path }, jsonLines(events), events[0]?.position ?? 0)),
    };
  }
  if (type === 'webhook' && url !== undefined && secret !== undefined) {
    const send = webhookTo({ url, secret }, where);
    return {
      name,
      write(events, { signal }): Promise<unknown> {
        const [first, last] = [events[0], events.at(-1)];
        return send(
          `audit_${first?.position}_${last?.position}`,
          { type: 'audit.events', timestamp: last?.timestamp, data: { events } },
          signal,
        );
      },
    };
  }
  if (type !== 'stdout') faults.push(`${where}: a ${type} needs ${type === 'file' ? 'path' : 'url and secret'}`);
  return {
    name,
    write: (events) =>
      new Promise((resolve, reject) =>
        process.stdout.write(jsonLines(events), (error) => (error ? reject(error) : resolve(undefined))),
      ),
  };
}
