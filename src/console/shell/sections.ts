import { hasRole, type Identity, type Role } from '../../contract/principal.ts';
import type { IconName } from '../ui/icon.tsx';

export interface Section {
  path: string;
  title: string;
  icon: IconName;
  roles: Role[];
  /** A person who has signed in has it whatever their roles. */
  isPersonal?: true;
  /** A page of the section whose address starts otherwise. */
  also?: string;
}

const SECTIONS: readonly Section[] = [
  { path: '/inbox', title: 'Inbox', icon: 'inbox', roles: ['approver', 'auditor'], isPersonal: true },
  { path: '/calls', title: 'Calls', icon: 'calls', roles: ['agent', 'auditor'], also: '/conversation' },
  { path: '/dashboard', title: 'Dashboard', icon: 'chart', roles: ['auditor'] },
  { path: '/tools', title: 'Tools', icon: 'tools', roles: ['agent', 'approver', 'auditor'], also: '/arena' },
  { path: '/audit', title: 'Audit', icon: 'log', roles: ['auditor'] },
  { path: '/budgets', title: 'Budgets', icon: 'gauge', roles: ['auditor'] },
  { path: '/drafts', title: 'Drafts', icon: 'draft', roles: ['auditor'], also: '/processes' },
  { path: '/system', title: 'System', icon: 'server', roles: ['auditor'] },
  { path: '/keys', title: 'My keys', icon: 'key', roles: [], isPersonal: true },
  { path: '/admin', title: 'Admin', icon: 'shield', roles: ['approver'] },
];

export function sectionsFor(me: Identity): Section[] {
  return SECTIONS.filter(
    ({ roles, isPersonal }) => (isPersonal && me.via === 'sign_in') || (roles.length > 0 && hasRole(me, ...roles)),
  ).map((section) => (section.path === '/admin' && !hasRole(me, 'admin') ? { ...section, title: 'Grants' } : section));
}

/** The section that an address belongs to, if this person has it. */
export function sectionAt(pathname: string, me: Identity): Section | undefined {
  const start = `/${pathname.split('/')[1]}`;
  return sectionsFor(me).find(({ path, also }) => start === path || start === also);
}
