import { type Logger, pino, stdSerializers } from 'pino';
import { stringify } from 'safe-stable-stringify';
import type { Masker } from '../text/masker.ts';
import type { Scrubber } from '../text/scrubber.ts';

export const LOG_LEVELS = ['debug', 'info', 'warn', 'error', 'silent'] as const;

/** JSON lines on stderr, which leaves stdout to whoever embeds or scripts the server. A reload adds to what `known` gives. */
export function createLogger(level: string, known: () => Scrubber, masker: Masker): Logger {
  let [base, scrubber] = [known(), known().forLog()];
  function streamWrite(line: string): string {
    if (base !== known()) [base, scrubber] = [known(), known().forLog()];
    return `${masker.json(scrubber.json(line.trimEnd()))}\n`;
  }
  return pino({ level, timestamp: pino.stdTimeFunctions.isoTime, hooks: { streamWrite } }, process.stderr);
}

type Level = 'debug' | 'info' | 'warn' | 'error';

/** A log that also scrubs secrets which its parent does not know. */
export function scrubbedLog(
  log: Logger,
  scrubber: Scrubber,
): Record<Level, (fields: object | string, message?: string) => void> {
  const at = (level: Level) => (first: object | string, message?: string) => {
    if (!log.isLevelEnabled(level)) return;
    if (typeof first === 'string') return log[level](scrubber.text(first));
    const fields = mapErrors(first instanceof Error ? { err: first } : first);
    log[level](JSON.parse(scrubber.json(stringify(fields) ?? '{}')), message && scrubber.text(message));
  };
  return { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };
}

function mapErrors(fields: object): object {
  const plain = (value: unknown): unknown => (value instanceof Error ? stdSerializers.err(value) : value);
  return Object.fromEntries(Object.entries(fields).map(([name, value]) => [name, plain(value)]));
}
