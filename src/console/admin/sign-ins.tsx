import { type ReactNode, useState } from 'react';
import { useList } from '../data/use-list.ts';
import { useSession } from '../session/session.ts';
import { Ask } from '../ui/dialog.tsx';
import { Field } from '../ui/fields.tsx';
import { Filters } from '../ui/filters.tsx';
import { NONE_ENDED, Records, SHOW, useIsActive } from '../ui/records.tsx';
import { Empty } from '../ui/states.tsx';
import { Time } from '../ui/text.tsx';

export function SignIns(): ReactNode {
  const { client } = useSession();
  const [isRemoving, setRemoving] = useState(false);
  const active = useIsActive();
  const list = useList(['sign-ins', active], {
    load: (after: string | undefined, signal) => client.signIns({ active, after, signal }),
    itemsOf: (page) => page.sign_ins,
  });
  return (
    <>
      <div className="heading">
        <p className="lead">Who is signed in with your company’s identity provider.</p>
        <button onClick={() => setRemoving(true)}>Remove a person</button>
      </div>
      <Filters of={[SHOW]} />
      <Records
        label="Sign-ins"
        list={list}
        columns={{
          Person: (each) => each.name,
          Address: (each) => each.email,
          In: (each) => (each.client === 'cli' ? 'A terminal' : 'A browser'),
          Since: (each) => <Time at={each.created_at} />,
          Until: (each) => <Time at={each.revoked_at ?? each.expires_at} />,
        }}
        empty={
          !active ? (
            NONE_ENDED
          ) : (
            <Empty icon="key" title="Nobody is signed in">
              With <code>auth.oidc</code>, people sign in with your company’s identity provider.
            </Empty>
          )
        }
        verb="End"
        warningOf={({ name }) =>
          `${name} is signed out at once, and can sign in again. The keys of their agents go on working.`
        }
        end={active ? (id) => client.endSignIn(id) : undefined}
      />
      {isRemoving && (
        <Ask
          title="Remove a person who has left?"
          verb="Remove"
          keptAs="remove a person"
          isDestructive
          onClose={() => setRemoving(false)}
          onConfirm={(form) => client.removePerson(form.text('name'))}
        >
          <p>
            Their sign-ins end, the keys that they made are revoked, and they can no longer decide in Slack. Remove them
            at the identity provider too, or they can sign in again.
          </p>
          <Field label="Name or mail address">
            <input name="name" required autoComplete="off" autoCapitalize="off" />
          </Field>
        </Ask>
      )}
    </>
  );
}
