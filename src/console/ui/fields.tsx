import {
  type ComponentProps,
  cloneElement,
  type ReactElement,
  type ReactNode,
  useId,
  useLayoutEffect,
  useRef,
} from 'react';
import { keep, readKept } from '../data/kept.ts';

export interface Filled {
  /** Trimmed, and empty if there is no such field. */
  text: (name: string) => string;
  all: (name: string) => string[];
  has: (name: string) => boolean;
}

interface FormProps extends Omit<ComponentProps<'form'>, 'onSubmit'> {
  /** The button that was pressed counts as a field. */
  onSubmit: (form: Filled) => void;
  /** What is typed into its named fields is kept under this name. */
  keptAs?: string | undefined;
}

export const forgetForm = (keptAs: string): void => keep(`form ${keptAs}`, undefined);

function refill(form: HTMLFormElement, typed: readonly [string, unknown][]): void {
  for (const field of form.querySelectorAll<HTMLInputElement>(':is(input, select, textarea)[name]')) {
    const values = typed.flatMap(([name, value]) => (name === field.name && typeof value === 'string' ? value : []));
    if (field.type === 'checkbox') field.checked = values.includes(field.value);
    else field.value = values[0] ?? field.value;
  }
}

export function Form({ onSubmit, onInput, keptAs, ...rest }: FormProps): ReactNode {
  const ref = useRef<HTMLFormElement>(null);
  useLayoutEffect(() => {
    const typed = keptAs === undefined ? undefined : readKept<[string, unknown][]>(`form ${keptAs}`);
    if (ref.current && typed) refill(ref.current, typed);
  }, [keptAs]);
  return (
    <form
      {...rest}
      ref={ref}
      onInput={(event) => {
        if (keptAs !== undefined) keep(`form ${keptAs}`, [...new FormData(event.currentTarget)]);
        onInput?.(event);
      }}
      onSubmit={(event) => {
        event.preventDefault();
        const data = new FormData(event.currentTarget, event.nativeEvent.submitter);
        const all = (name: string): string[] => data.getAll(name).filter((value) => typeof value === 'string');
        onSubmit({ all, text: (name) => all(name)[0]?.trim() ?? '', has: (name) => data.has(name) });
      }}
    />
  );
}

interface FieldProps {
  label: ReactNode;
  hint?: ReactNode;
  children: ReactElement<{ id?: string; 'aria-describedby'?: string | undefined }>;
}

export function Field({ label, hint, children }: FieldProps): ReactNode {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {cloneElement(children, { id, 'aria-describedby': hint ? `${id}-hint` : undefined })}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

export function Check({ label, ...rest }: { label: ReactNode } & ComponentProps<'input'>): ReactNode {
  return (
    <label className="check">
      <input type="checkbox" {...rest} /> {label}
    </label>
  );
}

/** For a `select`: words that stand for themselves, after the choice of none. */
export function Options({ none, of }: { none: string; of: readonly string[] }): ReactNode {
  return ['', ...of].map((word) => (
    <option key={word} value={word}>
      {word || none}
    </option>
  ));
}

/** For a `select`: numbers, by the words for them. */
export function Amounts({ of }: { of: Readonly<Record<string, number>> }): ReactNode {
  return Object.entries(of).map(([words, amount]) => (
    <option key={words} value={amount}>
      {words}
    </option>
  ));
}

/** For a field whose text is taken letter for letter. */
export const VERBATIM = { spellCheck: false, autoCapitalize: 'off', autoCorrect: 'off', autoComplete: 'off' } as const;
