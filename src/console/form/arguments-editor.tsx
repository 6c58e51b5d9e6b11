import { type ReactNode, useState } from 'react';
import type { ToolDetail } from '../../contract/catalog.ts';
import { messageOf } from '../../contract/errors.ts';
import type { JsonObject } from '../../contract/fields.ts';
import { visible } from '../../contract/visible.ts';
import { Field } from '../ui/fields.tsx';
import { Problem } from '../ui/states.tsx';
import { Text } from '../ui/text.tsx';
import { type FormEntry, entriesOf, valuesOf } from './entries.ts';
import { editableJson, parseObject } from './json-text.ts';

/** A field for each argument, or all of them as JSON. */
export type Draft = FormEntry[] | string;

export const argumentsOf = (draft: Draft): JsonObject =>
  typeof draft === 'string' ? parseObject(draft, 'Arguments') : valuesOf(draft);

const VERBATIM = { spellCheck: false, autoCapitalize: 'off', autoCorrect: 'off', autoComplete: 'off' } as const;

const rowsFor = (text: string): number => Math.min(16, text.split('\n', 16).length);

function EntryField({ entry, onType }: { entry: FormEntry; onType: (typed: string) => void }): ReactNode {
  const { name, kind, typed, isRequired, choices = [], isSecret, description, fallback } = entry;
  const control = { value: typed, onChange: (event: { target: { value: string } }) => onType(event.target.value) };
  const shown = (value: unknown): string => visible(typeof value === 'string' ? value : JSON.stringify(value));
  const placeholder = fallback == null ? undefined : `Default: ${shown(fallback)}`;
  const label = (
    <>
      <Text>{name}</Text>{' '}
      <small>{[kind === 'json' && 'JSON', !isRequired && 'optional'].filter(Boolean).join(', ')}</small>
    </>
  );
  return (
    <Field label={label} hint={description && <Text>{description}</Text>}>
      {kind === 'choice' ? (
        <select {...control}>
          <option value="">{placeholder ?? 'Not set'}</option>
          {choices.map((choice, at) => (
            <option key={at} value={editableJson(choice)}>
              {shown(choice)}
            </option>
          ))}
        </select>
      ) : kind === 'number' || (kind === 'text' && isSecret) ? (
        <input
          {...control}
          {...VERBATIM}
          className="mono"
          type={isSecret ? 'password' : 'text'}
          placeholder={placeholder}
        />
      ) : (
        <textarea {...control} {...VERBATIM} className="mono" rows={rowsFor(typed)} placeholder={placeholder} />
      )}
    </Field>
  );
}

interface Props {
  draft: Draft;
  onChange: (draft: Draft) => void;
  tool?: ToolDetail;
}

export function ArgumentsEditor({ draft, onChange, tool }: Props): ReactNode {
  const [problem, setProblem] = useState<string>();
  const isJson = typeof draft === 'string';

  function change(next: () => Draft): void {
    try {
      onChange(next());
      setProblem(undefined);
    } catch (error) {
      setProblem(messageOf(error));
    }
  }
  const flipped = (): Draft => (isJson ? entriesOf(argumentsOf(draft), tool) : editableJson(argumentsOf(draft)));

  return (
    <>
      {isJson ? (
        <Field label="Arguments as JSON">
          <textarea
            {...VERBATIM}
            className="mono"
            rows={rowsFor(draft) + 1}
            value={draft}
            onChange={({ target }) => change(() => target.value)}
          />
        </Field>
      ) : (
        draft.map((entry, at) => (
          <EntryField
            key={entry.name}
            entry={entry}
            onType={(typed) => change(() => draft.with(at, { ...entry, typed }))}
          />
        ))
      )}
      <Problem text={problem} />
      <button type="button" className="link" onClick={() => change(flipped)}>
        {isJson ? 'Edit as fields' : 'Edit as JSON'}
      </button>
    </>
  );
}
