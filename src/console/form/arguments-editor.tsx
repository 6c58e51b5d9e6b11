import { type ReactNode, useId, useState } from 'react';
import { messageOf } from '../../contract/errors.ts';
import { child, isJsonObject } from '../../contract/fields.ts';
import { MASK } from '../../contract/masks.ts';
import { visible } from '../../contract/visible.ts';
import { orNull } from '../data/kept.ts';
import { Field, VERBATIM } from '../ui/fields.tsx';
import { Problem } from '../ui/states.tsx';
import { Text } from '../ui/text.tsx';
import { Control, notesOn, rowsFor } from './controls.tsx';
import {
  argumentsOf,
  type Entry,
  entryOf,
  faultAt,
  firstBlank,
  hasTypedSecret,
  pathTo,
  UNSET,
  variantOf,
} from './entries.ts';
import { editableJson } from './json-text.ts';
import { itemSlot, memberSlot, namesIn, requires, type Slot, takesOthers } from './slots.ts';
import { Small, Switches } from './switches.tsx';

interface Props<Of extends Entry = Entry> {
  entry: Of;
  slot: Slot;
  onChange: (entry: Entry) => void;
  /** Why the last try was refused. Each line that names a field is shown beside that. */
  problem: string | undefined;
  /** In an edit, what the request has in this place. */
  before?: unknown;
}

interface PlaceProps<Of extends Entry = Entry> extends Props<Of> {
  name: string;
  path: string;
}

interface ValueProps extends PlaceProps {
  isRequired: boolean;
  /** For an item of a list, or a field that the schema does not name. */
  onRemove?: (() => void) | undefined;
}

function Value(props: ValueProps): ReactNode {
  const { name, path, entry, slot, isRequired, onChange, problem, before } = props;
  const [id, variant, fault] = [useId(), variantOf(entry, slot), faultAt(problem, path)];
  const isGroup = entry.kind !== 'json' && (variant.kind === 'list' || variant.kind === 'object');
  const marks = [entry.kind === 'json' && 'JSON', slot.isSecret && 'secret', !isRequired && 'optional'];
  const label = (
    <>
      <Text>{name}</Text> <small>{marks.filter(Boolean).join(', ')}</small>
    </>
  );
  const said = (
    <div id={`${id}-said`} className="said">
      {fault && (
        <small className="bad">
          <Text>{fault}</Text>
        </small>
      )}
      {[slot.description ?? [], notesOn(props)].flat().map((note) => (
        <small key={note}>
          <Text>{note}</Text>
        </small>
      ))}
    </div>
  );
  if (!isGroup) {
    const aria = { id, 'aria-describedby': `${id}-said`, 'aria-invalid': fault !== undefined };
    return (
      <div className="field">
        <div className="heading">
          <label htmlFor={id}>{label}</label>
          <Switches {...props} />
        </div>
        <Control {...props} variant={variant} isOverSecret={before === MASK} aria={aria} />
        {said}
      </div>
    );
  }
  const items = entry.kind === 'list' ? entry.items : [];
  const isInPlace = Array.isArray(before) && before.length === items.length;
  const add = (): void =>
    onChange({ kind: 'list', items: [...items, firstBlank(itemSlot(slot, variant, items.length))] });
  return (
    <div className="field" role="group" aria-labelledby={id}>
      <div className="heading">
        <span id={id} className="label">
          {label}
        </span>
        <Switches {...props} />
      </div>
      {said}
      <div className="nested stack">
        {entry.kind === 'kept' && <small>It stays as it is.</small>}
        {entry.kind === 'object' && <Members {...props} entry={entry} />}
        {items.map((item, at) => (
          <Value
            // A field remembers little things about its value, so none may pass to the next item when one is removed.
            key={`${at} of ${items.length}`}
            name={`${name} ${at + 1}`}
            path={pathTo(path, at)}
            entry={item}
            slot={itemSlot(slot, variant, at)}
            isRequired
            problem={problem}
            before={isInPlace ? before[at] : undefined}
            onChange={(next) => onChange({ kind: 'list', items: items.with(at, next) })}
            onRemove={() => onChange({ kind: 'list', items: items.toSpliced(at, 1) })}
          />
        ))}
        {variant.kind === 'list' && entry.kind !== 'kept' && <Small path={path} deed="Add an item" onClick={add} />}
      </div>
    </div>
  );
}

function NewMember({ path, onAdd }: { path: string; onAdd: (name: string) => void }): ReactNode {
  const [name, setName] = useState('');
  function add(): void {
    if (name !== '') onAdd(name);
    setName('');
  }
  return (
    <div className="new-member">
      <input
        {...VERBATIM}
        className="mono"
        aria-label={visible(`Name of a new field: ${path}`)}
        placeholder="Name of a new field"
        value={name}
        onChange={({ target }) => setName(target.value)}
        onKeyDown={(event) => {
          if (event.key !== 'Enter') return;
          event.preventDefault();
          add();
        }}
      />
      <button type="button" aria-label={visible(`Add the field: ${path}`)} onClick={add}>
        Add
      </button>
    </div>
  );
}

function Members({
  path,
  entry,
  slot,
  onChange,
  problem,
  before,
}: PlaceProps<Extract<Entry, { kind: 'object' }>>): ReactNode {
  const [variant, members] = [variantOf(entry, slot), new Map(entry.members)];
  const declared = namesIn(variant);
  // The server puts back a secret that an edit leaves out, so the form cannot be without it.
  const secrets = Object.keys(isJsonObject(before) ? before : {}).filter((name) => child(before, name) === MASK);
  for (const name of secrets) if ((members.get(name) ?? UNSET).kind === 'unset') members.set(name, { kind: 'kept' });
  // The schema for forms lacks the hidden and the bound arguments, which no edit can change or remove.
  const isFixed = (name: string): boolean =>
    !takesOthers(variant) && !declared.includes(name) && child(before, name) !== undefined;
  const names = [...new Set([...declared, ...members.keys()])];
  const set = (name: string, member: Entry): void =>
    onChange({ ...entry, members: [...new Map(members).set(name, member)] });
  const remove = (name: string): void =>
    onChange({ ...entry, members: entry.members.filter(([each]) => each !== name) });
  return (
    <>
      {names
        .filter((name) => !isFixed(name))
        .map((name) => (
          <Value
            key={name}
            name={name}
            path={pathTo(path, name)}
            entry={members.get(name) ?? UNSET}
            slot={memberSlot(slot, variant, name)}
            isRequired={requires(variant, name) || !declared.includes(name)}
            problem={problem}
            onChange={(member) => set(name, member)}
            before={child(before, name)}
            onRemove={declared.includes(name) || secrets.includes(name) ? undefined : () => remove(name)}
          />
        ))}
      {names.filter(isFixed).map((name) => (
        <small key={name}>
          <Text>{`${name} stays ${JSON.stringify(child(before, name))}.`}</Text>
        </small>
      ))}
      {takesOthers(variant) && (
        <NewMember
          path={path || 'arguments'}
          onAdd={(name) => members.has(name) || set(name, firstBlank(memberSlot(slot, variant, name)))}
        />
      )}
    </>
  );
}

/** A field for each argument in a tool's schema, or all of them as JSON. */
export function ArgumentsEditor(props: Props): ReactNode {
  const { entry, slot, onChange } = props;
  const [refusal, setRefusal] = useState<{ of: Entry; problem: string }>();
  const problem = refusal?.of === entry ? refusal.problem : undefined;

  function flip(): void {
    try {
      const given = argumentsOf(entry);
      const isSecret = JSON.stringify(slot.root).includes('"secret":true');
      if (entry.kind === 'json') onChange(entryOf(given, slot));
      else if (hasTypedSecret(entry))
        throw new Error('As JSON, the secret that you typed would show. Empty its field first.');
      else onChange({ kind: 'json', text: editableJson(given), isSecret, instead: isSecret ? entry : undefined });
    } catch (error) {
      setRefusal({ of: entry, problem: messageOf(error) });
    }
  }

  /** Only as fields can the secrets in it be told from the rest, so it is kept in that form too, whenever it can be read. */
  function typeJson(last: Extract<Entry, { kind: 'json' }>, text: string): void {
    const fields = last.isSecret ? orNull(() => entryOf(argumentsOf({ kind: 'json', text }), slot)) : undefined;
    onChange({ ...last, text, instead: fields?.kind === 'object' ? fields : last.instead });
  }

  const forms = slot.variants.filter(({ kind }) => kind === 'object');
  return (
    <>
      {entry.kind === 'object' && forms.length > 1 && (
        <Switches {...props} slot={{ ...slot, isNullable: false }} path="arguments" isRequired />
      )}
      {entry.kind === 'object' && (
        <Members {...props} entry={entry} name="" path="" problem={problem ?? props.problem} />
      )}
      {entry.kind === 'json' && (
        <Field
          label="Arguments as JSON"
          hint={
            entry.isSecret &&
            `A secret that you type here is not hidden.${props.before ? ' One that you leave out keeps its value.' : ''}`
          }
        >
          <textarea
            {...VERBATIM}
            className="mono"
            rows={rowsFor(entry.text)}
            value={entry.text}
            onChange={({ target }) => typeJson(entry, target.value)}
          />
        </Field>
      )}
      <Problem text={problem} />
      <button type="button" className="link" onClick={flip}>
        {entry.kind === 'json' ? 'Edit as fields' : 'Edit as JSON'}
      </button>
    </>
  );
}
