import type { ReactNode } from 'react';
import type { SignInOffer, SignInStart } from '../../contract/access.ts';
import { Check, Field, Form } from '../ui/fields.tsx';
import { Logo } from '../ui/icon.tsx';
import { Problem } from '../ui/states.tsx';
import { useAction } from '../data/use-action.ts';
import { goToProvider, presentPage } from './provider.ts';

interface Props {
  offer: SignInOffer | undefined;
  problem: string | undefined;
  onSignIn: (key: string, isKept: boolean) => Promise<void>;
}

function ProviderButton({ offer, terminal }: { offer: SignInOffer } & Pick<SignInStart, 'terminal'>): ReactNode {
  const { run, isBusy, problem } = useAction(() =>
    goToProvider(offer, terminal ? { terminal } : { next: presentPage() }),
  );
  return (
    <>
      <Problem text={problem} />
      <button type="button" className="primary" disabled={isBusy} autoFocus={!terminal} onClick={() => run()}>
        Continue with {offer.provider}
      </button>
    </>
  );
}

export function SignIn({ offer, problem, onSignIn }: Props): ReactNode {
  const { run, isBusy } = useAction(onSignIn);
  const hasProvider = Boolean(offer?.provider);
  return (
    <main className="sign-in">
      <Form className="card stack" onSubmit={(form) => run(form.text('key'), form.has('keep'))}>
        <Logo />
        <h1>Sign in to Toolbooth</h1>
        <Problem text={problem} />
        {offer?.provider && (
          <>
            <ProviderButton offer={offer} />
            <p className="muted">Or use a key.</p>
          </>
        )}
        <Field label="Key">
          <input
            name="key"
            type="password"
            autoComplete="current-password"
            required
            pattern=".*\S.*"
            autoFocus={!hasProvider}
          />
        </Field>
        <Check name="keep" label="Keep me signed in on this device" />
        <button className={hasProvider ? undefined : 'primary'} disabled={isBusy}>
          Sign in
        </button>
        {!hasProvider && (
          <p className="muted">
            Ask an admin for a key. On the server itself, <code>toolbooth keys show admin</code> prints one.
          </p>
        )}
      </Form>
    </main>
  );
}

/** It takes a click, so that an agent which runs `toolbooth login` is not handed the sign-in of whoever sits at the browser. */
export function TerminalSignIn({ offer, terminal }: { offer: SignInOffer } & Pick<SignInStart, 'terminal'>): ReactNode {
  return (
    <main className="sign-in">
      <div className="card stack">
        <Logo />
        <h1>Sign in a terminal</h1>
        <p>
          A program on this computer asks to act as you, and to decide requests in your name. Continue only if you have
          just run <code>toolbooth login</code> yourself.
        </p>
        <ProviderButton offer={offer} terminal={terminal} />
      </div>
    </main>
  );
}
