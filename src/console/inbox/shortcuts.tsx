import { type ReactNode, useEffect, useEffectEvent } from 'react';
import { Tell } from '../ui/dialog.tsx';

const TYPING = 'input:not([type=checkbox]), textarea, select';

/**
 * Registers handlers by `KeyboardEvent.key`. Shortcuts are off in text fields, while a dialog is open and while a
 * modifier is held.
 */
export function useShortcuts(handlers: Record<string, ((event: KeyboardEvent) => void) | undefined>): void {
  const onKey = useEffectEvent((event: KeyboardEvent) => {
    const { key, target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || (event.shiftKey && !'?/'.includes(key)) || event.isComposing)
      return;
    if ((target instanceof Element && target.matches(TYPING)) || document.querySelector('dialog[open]')) return;
    const handler = handlers[key];
    if (handler === undefined) return;
    event.preventDefault();
    handler(event);
  });
  useEffect(() => {
    const listener = (event: KeyboardEvent): void => onKey(event);
    addEventListener('keydown', listener);
    return () => removeEventListener('keydown', listener);
  }, []);
}

const SHORTCUTS = {
  J: 'Next request',
  K: 'Previous request',
  A: 'Approve',
  D: 'Deny, with a reason',
  E: 'Edit the arguments',
  R: 'Approve and remember',
  W: 'Read the whole of a preview that was cut',
  V: 'Confirm that you have read an edit by someone else',
  '↓ ↑ Space': 'Scroll the request',
  '/': 'Search. Enter gives the keys back to these shortcuts',
  X: 'Tick this request',
  T: 'Tick all that match, or none',
  B: 'Decide the ticked requests together',
  C: 'Clear decided requests from the list',
  'Ctrl Enter': 'Confirm an edit, a denial or a grant',
  Esc: 'Close a dialog',
  '?': 'Show this list',
};

export function ShortcutsDialog({ onClose }: { onClose: () => void }): ReactNode {
  return (
    <Tell title="Keyboard shortcuts" onClose={onClose}>
      <dl className="shortcuts">
        {Object.entries(SHORTCUTS).map(([key, meaning]) => (
          <div key={key}>
            <dt>
              <kbd>{key}</kbd>
            </dt>
            <dd>{meaning}</dd>
          </div>
        ))}
      </dl>
    </Tell>
  );
}
