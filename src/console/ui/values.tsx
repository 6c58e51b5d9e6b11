import type { ReactNode } from 'react';
import { isJsonObject } from '../../contract/fields.ts';
import { LongText, Text } from './text.tsx';

/** Text is shown without quotes, so its type is named: "5" must not pass for 5. */
function typeOf(value: unknown): string {
  if (typeof value === 'string') return value === '' ? 'empty text' : 'text';
  return Array.isArray(value) ? 'list' : value === null ? 'null' : typeof value;
}

const written = (value: unknown): string =>
  typeof value === 'string' ? value : JSON.stringify(value ?? null, null, 2);

/** Arguments, attributes or a result, by name. */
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

/** Labelled facts. One with no value is left out. */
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

/** A figure, and a bar that repeats it. */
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
