import { Link } from '@tanstack/react-router';
import type { ReactNode } from 'react';
import type { JsonObject } from '../../contract/fields.ts';
import { hasRole } from '../../contract/principal.ts';
import type { Search } from '../address.ts';
import { useSession } from '../session/session.ts';
import { Text } from './text.tsx';
import { gistOf } from './values.tsx';

/** As much of a call as says which conversation it is in. */
interface Spoken {
  principal: string | null;
  session_id: string | null;
  attributes?: JsonObject;
}

export function CallLink({ id, children }: { id: string; children: ReactNode }): ReactNode {
  return (
    <Link to="/calls/$id" params={{ id }}>
      {typeof children === 'string' ? <Text>{children}</Text> : children}
    </Link>
  );
}

export function CallerLink({ name }: { name: string }): ReactNode {
  const { me } = useSession();
  return (
    <Link to={hasRole(me, 'auditor') ? '/calls' : '/conversation'} search={{ principal: name }}>
      <Text>{name}</Text>
    </Link>
  );
}

/** Null for a call with no session, which a table or a list of facts then leaves out. */
export function sessionLink({ principal, session_id: session }: Spoken): ReactNode {
  return (
    session && (
      <Link to="/conversation" search={{ principal: principal ?? undefined, session_id: session }}>
        <Text>{session}</Text>
      </Link>
    )
  );
}

/** Each attribute that can be searched for, as `name=value`. */
function termsOf(attributes: JsonObject = {}): string[] {
  return Object.entries(attributes).flatMap(([name, value]) =>
    typeof value === 'object' || name.includes('=') || name === ''
      ? []
      : `${name}=${typeof value === 'string' ? value : JSON.stringify(value)}`,
  );
}

/** Links to all that was done for each of a call's attributes, such as its customer. */
export function attributeLinks({ attributes }: Spoken): ReactNode {
  const terms = termsOf(attributes);
  if (terms.length === 0) return null;
  return (
    <span className="row">
      {terms.map((attribute) => (
        <Link key={attribute} to="/conversation" search={{ attribute }}>
          <Text>{gistOf(attribute, undefined, 80)}</Text>
        </Link>
      ))}
    </span>
  );
}

/** The conversation of a call is its session or, if it has none, its first attribute. It opens at that call. */
export function conversationOf(call: Spoken & { id: string }): Search {
  const { id, principal, session_id: session, attributes } = call;
  const narrowed = session === null ? { attribute: termsOf(attributes)[0] } : { session_id: session };
  return { principal: principal ?? undefined, ...narrowed, at: id };
}
