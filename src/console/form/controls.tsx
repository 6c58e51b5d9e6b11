import { type ClipboardEvent, type KeyboardEvent, type ReactNode, useState } from 'react';
import { visible } from '../../contract/visible.ts';
import { VERBATIM } from '../ui/fields.tsx';
import { type Entry, UNSET } from './entries.ts';
import { hasHidden } from './field-text.ts';
import type { Slot, Variant } from './slots.ts';

// The controls for single values.

export interface ControlProps {
  name: string;
  entry: Entry;
  slot: Slot;
  variant: Variant;
  isRequired: boolean;
  /** The request that is being edited has a secret here. */
  isOverSecret: boolean;
  onChange: (entry: Entry) => void;
  /** What ties the control to its label, its hint and its fault. */
  aria: { id: string; 'aria-describedby': string; 'aria-invalid': boolean };
}

/** No schema says whether a text has several lines, so these names are taken to. */
const LONG =
  /(?:^|[_-])(?:content|body|text|sql|script|prompt|patch|diff|html|markdown)$|^(?:code|command|message)$|[a-z](?:Text|Body|Content)$/;

const shown = (value: unknown): string => visible(typeof value === 'string' ? value : JSON.stringify(value));
export const rowsFor = (text: string): number => Math.min(16, text.split('\n', 16).length + 1);

function placeholderOf({ entry, slot: { fallback } }: ControlProps): string | undefined {
  if (entry.kind === 'kept') return 'Unchanged';
  if (entry.kind === 'null') return 'null';
  if (entry.kind === 'text') return undefined;
  return fallback === undefined ? undefined : `Default: ${shown(fallback)}`;
}

/** What a person could not tell by looking at the field. */
export function notesOn({ entry, isRequired }: Pick<ControlProps, 'entry' | 'isRequired'>): string[] {
  if (entry.kind !== 'text') return [];
  return [
    entry.text === '' && !isRequired && 'It is sent as empty text.',
    entry.isCrlf && 'Its lines end in CRLF, and so will new ones.',
    entry.isSpelt && 'Invisible characters are spelt out, such as <U+200B>, and go back as they were.',
    hasHidden(entry.text) && 'It holds an invisible character.',
    /^[^\n]*\n$/.test(entry.text) && 'It ends with a line break.',
  ].filter((note) => typeof note === 'string');
}

function TypedControl(props: ControlProps): ReactNode {
  const { name, entry, slot, variant, isRequired, isOverSecret, onChange, aria } = props;
  const [hasGrown, setGrown] = useState(false);
  const text = 'text' in entry ? entry.text : '';
  const isSecret = slot.isSecret || ('isSecret' in entry && entry.isSecret === true);
  const isHidden = isSecret || slot.isPassword;
  const isText = variant.kind === 'text';
  const { format, pattern, maxLength } = variant.node;
  const looksLong = LONG.test(name) && !isHidden && (format ?? pattern) === undefined && Number(maxLength ?? 999) > 200;
  const isLong = isText && (hasGrown || looksLong || (entry.kind === 'text' && entry.isLong === true));

  function type(typed: string): void {
    // Emptying the field of a secret that the server has must not erase it.
    if (typed === '' && isOverSecret) onChange({ kind: 'kept' });
    else if (typed === '' && !isRequired && slot.variants.length === 1) onChange(UNSET);
    else if (!isText) onChange({ kind: 'number', text: typed, isSecret });
    else
      onChange({
        ...(entry.kind === 'text' && entry),
        kind: 'text',
        text: typed,
        isSecret,
        isLong: isLong || typed.includes('\n'),
      });
  }

  /** A one-line field would drop line breaks in silence, so it grows to take them. */
  function grow(event: ClipboardEvent<HTMLInputElement> | KeyboardEvent<HTMLInputElement>, added: string): void {
    const { selectionStart: start, selectionEnd: end } = event.currentTarget;
    event.preventDefault();
    setGrown(true);
    type(text.slice(0, start ?? text.length) + added.replace(/\r\n?/g, '\n') + text.slice(end ?? text.length));
  }

  const shared = { ...aria, ...VERBATIM, value: text, placeholder: placeholderOf(props), dir: 'auto' };
  if (isLong) {
    return (
      <textarea
        {...shared}
        className={isHidden ? 'mono masked' : 'mono'}
        rows={rowsFor(text)}
        autoFocus={hasGrown}
        onFocus={({ target }) =>
          hasGrown && target.selectionEnd === 0 && target.setSelectionRange(text.length, text.length)
        }
        onChange={({ target }) => type(target.value)}
      />
    );
  }
  return (
    <input
      {...shared}
      className="mono"
      type={isHidden ? 'password' : 'text'}
      // A browser would otherwise fill in the key that the person signs in with.
      autoComplete={isHidden ? 'new-password' : 'off'}
      onChange={({ target }) => type(target.value)}
      onKeyDown={(event) => isText && event.key === 'Enter' && event.shiftKey && grow(event, '\n')}
      onPaste={(event) => {
        const pasted = event.clipboardData.getData('text');
        if (isText && /[\r\n]/.test(pasted)) grow(event, pasted);
      }}
    />
  );
}

function ChoiceControl(props: ControlProps): ReactNode {
  const { entry, slot, variant, isRequired, onChange, aria } = props;
  const value = entry.kind === 'null' ? null : entry.kind === 'choice' ? entry.value : undefined;
  const listed = variant.choices.length > 0 || typeof value !== 'boolean' ? variant.choices : [true, false];
  const choices = [
    ...new Set([...listed, ...(slot.isNullable ? [null] : []), ...(value === undefined ? [] : [value])]),
  ];
  const none =
    entry.kind === 'kept' || slot.fallback !== undefined
      ? placeholderOf({ ...props, entry: value === undefined ? entry : UNSET })
      : undefined;
  function choose(at: number): void {
    const choice = choices[at];
    onChange(choice === null ? { kind: 'null' } : { kind: 'choice', value: choice });
  }
  return (
    <select {...aria} value={choices.indexOf(value)} onChange={({ target }) => choose(Number(target.value))}>
      <option value={-1}>{none ?? (isRequired ? 'Choose one' : 'Not set')}</option>
      {choices.map((choice, at) => (
        <option key={at} value={at}>
          {shown(choice)}
        </option>
      ))}
    </select>
  );
}

export function Control(props: ControlProps): ReactNode {
  const { entry, variant, onChange, aria } = props;
  if (entry.kind !== 'json')
    return variant.kind === 'choice' ? <ChoiceControl {...props} /> : <TypedControl {...props} />;
  return (
    <textarea
      {...aria}
      {...VERBATIM}
      className="mono"
      rows={rowsFor(entry.text)}
      value={entry.text}
      onChange={({ target }) => onChange({ ...entry, text: target.value })}
    />
  );
}
