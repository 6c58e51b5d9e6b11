import type { ReactNode } from 'react';
import { isJsonObject, type JsonObject } from '../../contract/fields.ts';
import { LongText, Text } from './text.tsx';

/** Names a value's type. Strings are shown without quotes, so "5" could otherwise be mistaken for 5. */
function typeOf(value: unknown): string {
  if (typeof value === 'string') return value === '' ? 'empty text' : 'text';
  return Array.isArray(value) ? 'list' : value === null ? 'null' : typeof value;
}

const written = (value: unknown): string =>
  typeof value === 'string' ? value : JSON.stringify(value ?? null, null, 2);

/** Shows arguments, attributes or a result as named values. */
export function Values({ of }: { of: unknown }): ReactNode {
  if (!isJsonObject(of)) {
    return (
      <div className="code">
        <LongText>{written(of)}</LongText>
      </div>
    );
  }
  if (Object.keys(of).length === 0) return <p className="muted">None</p>;
  return (
    <dl className="values">
      {Object.entries(of).map(([name, value]) => (
        <div key={name}>
          <dt>
            <Text>{name}</Text> <small>{typeOf(value)}</small>
          </dt>
          <dd>
            <LongText>{written(value)}</LongText>
          </dd>
        </div>
      ))}
    </dl>
  );
}

/** Shows labelled facts, and leaves out those that have no value. */
export function Facts({ of }: { of: Record<string, ReactNode> }): ReactNode {
  return (
    <dl className="facts">
      {Object.entries(of)
        .filter(([, value]) => Boolean(value))
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{typeof value === 'string' ? <Text>{value}</Text> : value}</dd>
          </div>
        ))}
    </dl>
  );
}

/** Shows a figure together with a bar for the same amount. */
export function Meter({ look, fraction, children }: { look: string; fraction: number; children: string }): ReactNode {
  return (
    <span className="meter">
      <span>{children}</span>
      <svg aria-hidden="true">
        <rect className={`fill-${look}`} width={`${fraction > 0 ? Math.max(2, 100 * fraction) : 0}%`} height="100%" />
      </svg>
    </span>
  );
}

const TELLING = ['command', 'path', 'sql', 'url', 'subject', 'code'];

const start = (text: string, most: number): string =>
  text.length > most ? `${text.slice(0, most - 1).replace(/\p{Cs}$/u, '')}…` : text;

/** `order: 7, amount: 60`, with the start of each value. */
export const pairsOf = (given: JsonObject, most: number): string =>
  Object.entries(given)
    .map(([name, value]) => `${name}: ${start(typeof value === 'string' ? value : JSON.stringify(value), most)}`)
    .join(', ');

/** A line that tells one call from another. Nothing is decided from it. */
export function gistOf(given: unknown, otherwise?: string, most = 200): string {
  if (!isJsonObject(given)) return start(written(given), most);
  const telling = TELLING.map((name) => given[name]).find((value) => typeof value === 'string');
  return start(telling ?? otherwise ?? pairsOf(given, 80), most);
}
