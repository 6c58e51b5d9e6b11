import { useNavigate } from '@tanstack/react-router';
import { type ReactNode, useEffect, useEffectEvent, useState } from 'react';
import { type Search, usePageSearch } from '../address.ts';
import { Field, Form, VERBATIM } from './fields.tsx';
import { Icon } from './icon.tsx';
import { useNarrow } from './use-narrow.ts';

export interface Filter {
  /** In the address, and mostly in the API too. */
  name: string;
  label: string;
  /** Its choices, by their values. `words` is applied as it is typed, and other text when its field is left. */
  takes?: Readonly<Record<string, string>> | 'time' | 'words';
  placeholder?: string;
}

export const anyOf = (words: readonly string[]): Record<string, string> => ({
  '': 'Any',
  ...Object.fromEntries(words.map((word) => [word, word])),
});

export const TOOL: Filter = { name: 'tool_name', label: 'Tool' };
export const CALLER: Filter = { name: 'principal', label: 'Caller' };
export const SESSION: Filter = { name: 'session_id', label: 'Session' };
export const ATTRIBUTE: Filter = { name: 'attribute', label: 'Attribute', placeholder: 'name=value' };
export const PERIOD: readonly Filter[] = [
  { name: 'since', label: 'From', takes: 'time' },
  { name: 'until', label: 'Until', takes: 'time' },
];

/** The values that the address has for these filters. */
export function useFilters(filters: readonly Filter[]): Search {
  const search = usePageSearch();
  return Object.fromEntries(filters.flatMap(({ name }) => (search[name] ? [[name, search[name]]] : [])));
}

/** The same as the API takes them. A value that is wrong goes as it is, and the server says what is wrong with it. */
export function asQuery({ attribute, ...rest }: Search): object {
  if (attribute === undefined) return rest;
  const [, name, value] = /^([^=]+)=(.*)$/s.exec(attribute) ?? [];
  if (name === undefined) throw new Error('Write an attribute as its name and its value, such as customer=42.');
  return { ...rest, attributes: { [name]: value } };
}

/** Gives a way to change the filters in the address. */
export function useSetFilters(to = '.'): (changed: Search, isTyping?: boolean) => void {
  const navigate = useNavigate();
  return (changed, isTyping) =>
    void navigate({ to, search: (old: Search) => ({ ...old, ...changed }), replace: isTyping });
}

/** The address has a moment in UTC, so that a link means the same in every zone. A field has the reader's own time. */
function inField(value: string, { takes }: Filter): string {
  const at = takes === 'time' ? new Date(value) : undefined;
  if (at === undefined || Number.isNaN(at.getTime())) return value;
  return new Date(at.getTime() - 60_000 * at.getTimezoneOffset()).toISOString().slice(0, 16);
}

const TYPING_MS = 250;

interface FieldProps {
  filter: Filter;
  value: string | undefined;
  onChange: ReturnType<typeof useSetFilters>;
}

export function FilterField({ filter, value = '', onChange }: FieldProps): ReactNode {
  const { name, label, takes, placeholder } = filter;
  // `sent` tells a change that came from this field, while more may have been typed, from one that came by Back or a link.
  const [{ typed, sent, seen }, setState] = useState({ typed: inField(value, filter), sent: value, seen: value });
  if (value !== seen) setState({ typed: value === sent ? typed : inField(value, filter), sent: value, seen: value });

  function apply(text: string): void {
    if (text === inField(sent, filter)) return;
    const next = takes === 'time' && text ? new Date(text).toISOString() : text.trim();
    setState({ typed: text, sent: next, seen });
    onChange({ [name]: next || undefined }, takes === 'words');
  }
  const applyTyped = useEffectEvent(() => apply(typed));
  useEffect(() => {
    const timer = takes === 'words' ? setTimeout(() => applyTyped(), TYPING_MS) : undefined;
    return () => clearTimeout(timer);
  }, [typed]);

  return (
    <Field label={label}>
      {typeof takes === 'object' ? (
        <select value={typed} onChange={({ target }) => apply(target.value)}>
          {Object.entries(takes).map(([each, words]) => (
            <option key={each} value={each}>
              {words}
            </option>
          ))}
        </select>
      ) : (
        <input
          {...VERBATIM}
          type={takes === 'time' ? 'datetime-local' : 'search'}
          placeholder={placeholder}
          value={typed}
          onChange={({ target }) => setState({ typed: target.value, sent, seen })}
          onBlur={() => takes !== 'words' && apply(typed)}
          onKeyDown={({ key }) => key === 'Enter' && apply(typed)}
        />
      )}
    </Field>
  );
}

/** The filters of a list. They live in the address, so that a search can be linked to and come back to. */
export function Filters({ of: filters, isFolded }: { of: readonly Filter[]; isFolded?: boolean }): ReactNode {
  const [values, setFilters, isNarrow] = [useFilters(filters), useSetFilters(), useNarrow()];
  const [set, [startsFolded]] = [Object.keys(values), useState(isFolded)];
  const fields = (
    <Form className="filters" role="search" onSubmit={() => {}}>
      {filters.map((filter) => (
        <FilterField key={filter.name} filter={filter} value={values[filter.name]} onChange={setFilters} />
      ))}
      <div className="row">
        {/* Pressing it leaves the field, which applies that. */}
        {filters.some(({ takes }) => takes === undefined) && (
          <button>
            <Icon name="search" /> Search
          </button>
        )}
        {set.length > 0 && (
          <button
            type="button"
            className="quiet"
            onClick={() => setFilters(Object.fromEntries(set.map((name) => [name, undefined])))}
          >
            Clear
          </button>
        )}
      </div>
    </Form>
  );
  if (!startsFolded && (!isNarrow || filters.length < 3)) return fields;
  return (
    <details>
      <summary>Filters{set.length > 0 && ` (${set.length} set)`}</summary>
      {fields}
    </details>
  );
}
