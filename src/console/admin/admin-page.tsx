import { useParams } from '@tanstack/react-router';
import type { ReactNode } from 'react';
import { hasRole } from '../../contract/principal.ts';
import { useSession } from '../session/session.ts';
import { Page, Tabs } from '../ui/page.tsx';
import { Grants } from './grants.tsx';
import { Keys } from './keys.tsx';
import { Pauses } from './pauses.tsx';
import { Policy } from './policy.tsx';
import { SignIns } from './sign-ins.tsx';

const KEYS = { name: 'keys', title: 'Keys', View: Keys };
const PARTS = [
  KEYS,
  { name: 'sign-ins', title: 'Sign-ins', View: SignIns },
  { name: 'grants', title: 'Grants', View: Grants },
  { name: 'pauses', title: 'Pauses', View: Pauses },
  { name: 'policy', title: 'Policy', View: Policy },
];

export function AdminPage(): ReactNode {
  const { part } = useParams({ strict: false });
  if (!hasRole(useSession().me, 'admin')) {
    return (
      <Page title="Grants">
        <Grants />
      </Page>
    );
  }
  const { name, View } = PARTS.find((each) => each.name === part) ?? KEYS;
  const tabs = Object.fromEntries(PARTS.map((each) => [`/admin/${each.name}`, each.title]));
  return (
    <Page title="Admin" actions={<Tabs label="Admin" tabs={tabs} current={`/admin/${name}`} />}>
      <View />
    </Page>
  );
}

export function MyKeysPage(): ReactNode {
  return (
    <Page title="My keys">
      <Keys owner={useSession().me.name} />
    </Page>
  );
}
