import { type MouseEvent, type ReactNode, useRef } from 'react';
import { visible } from '../../contract/visible.ts';
import { blankOf, type Entry, UNSET, variantOf } from './entries.ts';
import type { Slot, Variant } from './slots.ts';

interface Props {
  path: string;
  entry: Entry;
  slot: Slot;
  isRequired: boolean;
  onChange: (entry: Entry) => void;
  onRemove?: (() => void) | undefined;
}

export function Small({ path, deed, onClick }: { path: string; deed: string; onClick: () => void }): ReactNode {
  /** The button may be gone after its deed, and the focus would then fall out of the form. */
  function act({ currentTarget }: MouseEvent): void {
    const field = currentTarget.closest('.switches')?.closest<HTMLElement>('.field');
    const around = deed === 'Remove' ? field?.parentElement : field;
    around?.setAttribute('tabindex', '-1');
    around?.focus({ preventScroll: true });
    onClick();
  }
  return (
    <button type="button" className="link" aria-label={visible(`${deed}: ${path}`)} onClick={act}>
      {deed}
    </button>
  );
}

/** The ways to change what sort of value it is, or to have none. */
export function Switches({ path, entry, slot, isRequired, onChange, onRemove }: Props): ReactNode {
  const variant = variantOf(entry, slot);
  const isGroup = variant.kind === 'list' || variant.kind === 'object';
  const isEmptyText = entry.kind === 'text' && entry.text === '';
  const variants = slot.variants.includes(variant) ? slot.variants : [...slot.variants, variant];
  const start = (): void => onChange(blankOf(variant, slot));
  // What was typed before a switch comes back with the switch back, and the latest comes first.
  const left = useRef<[title: string, entry: Entry][]>([]);
  function leaveFor(next: Entry): void {
    if (entry.kind !== 'null') left.current.unshift([variant.title, entry]);
    onChange(next);
  }
  const lastOf = (wanted: Variant): Entry =>
    left.current.find(([title, each]) => title === wanted.title && each.kind !== 'unset')?.[1] ?? blankOf(wanted, slot);
  return (
    <span className="switches">
      {variants.length > 1 && entry.kind !== 'json' && (
        <select
          aria-label={visible(`Type: ${path}`)}
          value={variants.indexOf(variant)}
          onChange={({ target }) => leaveFor(lastOf(variants[Number(target.value)] ?? variant))}
        >
          {variants.map(({ title }, at) => (
            <option key={at} value={at}>
              {visible(title)}
            </option>
          ))}
        </select>
      )}
      {slot.isNullable && variant.kind !== 'choice' && (
        <label className="check">
          <input
            type="checkbox"
            aria-label={visible(`Null: ${path}`)}
            checked={entry.kind === 'null'}
            onChange={({ target }) =>
              leaveFor(
                target.checked
                  ? { kind: 'null' }
                  : (left.current[0]?.[1] ?? (isRequired ? blankOf(variant, slot) : UNSET)),
              )
            }
          />
          null
        </label>
      )}
      {variant.kind === 'object' && entry.kind === 'unset' && <Small path={path} deed="Fill in" onClick={start} />}
      {isGroup && entry.kind === 'kept' && <Small path={path} deed="Replace" onClick={start} />}
      {!isRequired && (entry.kind === 'list' || entry.kind === 'object' || isEmptyText) && (
        <Small path={path} deed="Leave out" onClick={() => onChange(UNSET)} />
      )}
      {onRemove && <Small path={path} deed="Remove" onClick={onRemove} />}
    </span>
  );
}
