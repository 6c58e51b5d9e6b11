import { type ReactNode, useId, useLayoutEffect, useRef } from 'react';
import { useAction } from '../data/use-action.ts';
import { type Filled, Form, forgetForm } from './fields.tsx';
import { Problem } from './states.tsx';

interface Props {
  title: ReactNode;
  onClose: () => void;
  /** Escape does not close it meanwhile. */
  isBusy?: boolean | undefined;
  children: ReactNode;
}

/** The key or double click that opened it cannot also confirm it. */
export function Dialog({ title, onClose, isBusy, children }: Props): ReactNode {
  const ref = useRef<HTMLDialogElement>(null);
  const id = useId();
  useLayoutEffect(() => {
    const dialog = ref.current;
    dialog?.showModal();
    // Closing it before it is removed gives the focus back.
    return () => dialog?.close();
  }, []);
  return (
    <dialog
      ref={ref}
      aria-labelledby={id}
      onClose={onClose}
      onCancel={(event) => isBusy && event.preventDefault()}
      onKeyDown={(event) => event.repeat && event.key === 'Enter' && event.preventDefault()}
      onClickCapture={(event) => {
        if (event.detail < 2 || !(event.target instanceof Element && event.target.closest('button'))) return;
        event.preventDefault();
        event.stopPropagation();
      }}
    >
      <h2 id={id}>{title}</h2>
      {children}
    </dialog>
  );
}

interface AskProps extends Omit<Props, 'isBusy' | 'children'> {
  /** What is typed is kept under this name until it has been confirmed, however the dialog is closed. */
  keptAs?: string;
  /** A function is given why the last try failed. */
  children: ReactNode | ((problem: string | undefined) => ReactNode);
  verb: string;
  isDestructive?: boolean;
  /** It cannot be confirmed until its fields are there. */
  isLoading?: boolean;
  /** The dialog closes when this succeeds, and shows why if it does not. */
  onConfirm: (form: Filled) => Promise<unknown>;
}

export function Ask(props: AskProps): ReactNode {
  const { title, verb, keptAs, isDestructive, isLoading, onConfirm, onClose, children } = props;
  const { run, isBusy, problem } = useAction(async (form: Filled) => {
    await onConfirm(form);
    if (keptAs !== undefined) forgetForm(keptAs);
    onClose();
  });
  return (
    <Dialog title={title} onClose={onClose} isBusy={isBusy}>
      <Form
        keptAs={keptAs}
        onSubmit={(form) => isLoading || run(form)}
        onKeyDown={(event) => {
          if (event.key === 'Enter' && (event.ctrlKey || event.metaKey) && !event.repeat)
            event.currentTarget.requestSubmit();
        }}
      >
        <div className="body stack">{typeof children === 'function' ? children(problem) : children}</div>
        <footer>
          <Problem text={problem} />
          <button type="button" onClick={onClose} disabled={isBusy}>
            Cancel
          </button>
          <button className={isDestructive ? 'danger' : 'primary'} aria-disabled={isBusy || isLoading === true}>
            {verb}
          </button>
        </footer>
      </Form>
    </Dialog>
  );
}

export function Tell({ title, onClose, children }: Omit<Props, 'isBusy'>): ReactNode {
  return (
    <Dialog title={title} onClose={onClose}>
      <div className="body stack" tabIndex={0}>
        {children}
      </div>
      <footer>
        <button onClick={onClose}>Close</button>
      </footer>
    </Dialog>
  );
}
