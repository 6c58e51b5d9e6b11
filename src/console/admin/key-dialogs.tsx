import type { ReactNode } from 'react';
import type { Key } from '../../contract/access.ts';
import { ROLES } from '../../contract/principal.ts';
import { PRESETS } from '../../contract/risk.ts';
import { useAction } from '../data/use-action.ts';
import { useSession } from '../session/session.ts';
import { Ask, Tell } from '../ui/dialog.tsx';
import { Amounts, Check, Field, type Filled, Options } from '../ui/fields.tsx';
import { Problem } from '../ui/states.tsx';
import { Text } from '../ui/text.tsx';

interface Props {
  onSecret: (key: Key) => void;
  onClose: () => void;
}

/** Several keys may share a name. One that an earlier release made has no prefix. */
export const markOf = ({ prefix, id }: Key): string => (prefix ? `${prefix}…` : `…${id.slice(-8)}`);

export const keyInWords = (key: Key): string => `the key ${markOf(key)} for ${key.name}`;

const DAY = 86_400;

function Days({ hint }: { hint: string }): ReactNode {
  return (
    <Field label="Days until it expires" hint={hint}>
      <input name="days" type="number" min={1} max={3660} step={1} />
    </Field>
  );
}

const secondsIn = (form: Filled): number | undefined =>
  form.text('days') ? Number(form.text('days')) * DAY : undefined;

/** With `owner`, it is a key for that person's own agent, which takes its rights from them. */
export function NewKey({ owner, onSecret, onClose }: Props & { owner: string | undefined }): ReactNode {
  const { client } = useSession();
  async function make(form: Filled): Promise<void> {
    const listed = (name: string): string[] =>
      form
        .text(name)
        .split(/\s*,\s*/)
        .filter(Boolean);
    const tools = form.text('tools') ? listed('tools') : undefined;
    const common = { name: form.text('name'), tools, expires_seconds: secondsIn(form) };
    if (owner !== undefined) return onSecret(await client.createKey({ ...common, owner }));
    const roles = ROLES.filter((role) => form.all('role').includes(role));
    if (roles.length === 0) throw new Error('Tick at least one role.');
    const preset = PRESETS.find((each) => each === form.text('preset'));
    onSecret(
      await client.createKey({
        ...common,
        roles,
        groups: listed('groups'),
        preset,
        owner: form.text('owner') || undefined,
      }),
    );
  }
  const isOwn = owner !== undefined;
  return (
    <Ask title="New key" verb="Make the key" keptAs={`new key ${isOwn}`} onConfirm={make} onClose={onClose}>
      <Field
        label="Name"
        hint={
          isOwn ? (
            <Text>{`Its calls are recorded under ${owner}/ and this name.`}</Text>
          ) : (
            'Calls and votes are recorded under it.'
          )
        }
      >
        <input
          name="name"
          required
          autoComplete="off"
          autoCapitalize="off"
          placeholder={isOwn ? 'laptop' : 'support-bot'}
        />
      </Field>
      {!isOwn && (
        <>
          <fieldset className="row">
            <legend>Roles</legend>
            {ROLES.map((role) => (
              <Check key={role} name="role" value={role} label={role} defaultChecked={role === 'agent'} />
            ))}
          </fieldset>
          <Field label="Groups" hint="Optional, with commas between. A rule can ask for approvers from a group.">
            <input name="groups" autoCapitalize="off" />
          </Field>
          <Field label="Owner" hint="Optional. The person that this agent acts for.">
            <input name="owner" autoCapitalize="off" />
          </Field>
          <Field label="Preset">
            <select name="preset">
              <Options none="The server’s" of={PRESETS} />
            </select>
          </Field>
        </>
      )}
      <Field label="Tools" hint="Names or selectors, such as billing.*, with commas between. Every tool if empty.">
        <input name="tools" autoCapitalize="off" />
      </Field>
      <Days hint={isOwn ? 'If empty, as many as the server allows.' : 'If empty, it never does.'} />
    </Ask>
  );
}

const GRACES = { 'One hour': 3600, 'One day': DAY, 'One week': 7 * DAY, 'Not at all': 0 };

export function RotateKey({ of: key, onSecret, onClose }: Props & { of: Key }): ReactNode {
  const { client } = useSession();
  const rotate = (form: Filled): Promise<void> =>
    client
      .rotateKey(key.id, { grace_seconds: Number(form.text('grace')), expires_seconds: secondsIn(form) })
      .then(onSecret);
  return (
    <Ask title={<Text>{`Rotate ${keyInWords(key)}?`}</Text>} verb="Rotate" onConfirm={rotate} onClose={onClose}>
      <p>
        It gets a new secret, and keeps its held calls and remembered approvals. If it has leaked, revoke it instead.
      </p>
      <Field label="The old secret goes on working">
        <select name="grace">
          <Amounts of={GRACES} />
        </select>
      </Field>
      <Days hint="If empty, its expiry stays as it is." />
    </Ask>
  );
}

export function Secret({ name, secret, onClose }: { name: string; secret: string; onClose: () => void }): ReactNode {
  const {
    run,
    value = 'Copy',
    problem,
  } = useAction(async () => navigator.clipboard.writeText(secret).then(() => 'Copied'));
  return (
    <Tell title={<Text>{`The key for ${name}`}</Text>} onClose={onClose}>
      <Field label="Secret" hint="Copy it now. It cannot be shown again.">
        <input className="mono" readOnly value={secret} onFocus={({ target }) => target.select()} />
      </Field>
      <Problem text={problem && 'The browser would not copy it. Select it and copy it yourself.'} />
      <button className="primary" onClick={() => run()}>
        {value}
      </button>
    </Tell>
  );
}
