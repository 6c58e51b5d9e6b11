import { useNavigate } from '@tanstack/react-router';
import { type ReactNode, useEffect, useEffectEvent, useRef, useState } from 'react';
import type { Inbox } from '../../contract/approval.ts';
import { visible } from '../../contract/visible.ts';
import { serverUrl } from '../address.ts';
import { orNull } from '../data/kept.ts';
import { useSession } from '../session/session.ts';
import { Tell } from '../ui/dialog.tsx';
import { plural } from '../ui/format.ts';
import { Icon } from '../ui/icon.tsx';

const WANTED = `toolbooth notifications ${serverUrl}`;

const isOn = (): boolean =>
  'Notification' in window &&
  Notification.permission === 'granted' &&
  orNull(() => localStorage.getItem(WANTED)) !== null;

/** Tells a person who is in another window of each request that they can decide. A lock screen may show it, so it has no arguments. */
export function useNotifications(inbox: Inbox | undefined): void {
  const [{ client }, navigate] = [useSession(), useNavigate()];
  const last = useRef<{ newest: string; decidable: number }>(undefined);

  const notify = useEffectEvent(async (id: string | undefined, waiting: number) => {
    const asked = id === undefined ? undefined : await client.getApproval(id).catch(() => undefined);
    const title = asked ? visible(`${asked.principal} asks to run ${asked.tool_name}`) : 'A request is waiting for you';
    // Some phones have the class, and refuse to make one. Tabs that share a tag show one notification between them.
    const shown = orNull(
      () => new Notification(title, { body: `${plural(waiting, 'request')} to decide`, tag: id ?? WANTED }),
    );
    shown?.addEventListener('click', () => {
      window.focus();
      void navigate({ to: '/inbox/{-$id}', params: { id } });
    });
  });

  useEffect(() => {
    if (inbox === undefined) return;
    const [before, { decidable }, newest] = [last.current, inbox, inbox.newest ?? ''];
    const isNew = before !== undefined && newest > before.newest;
    last.current = { decidable, newest: isNew ? newest : (before?.newest ?? newest) };
    // An escalation brings an older request.
    const isMore = before !== undefined && decidable > before.decidable;
    if ((isNew || isMore) && isOn() && !document.hasFocus()) void notify(isNew ? newest : undefined, decidable);
  }, [inbox]);
}

export function NotificationSwitch(): ReactNode {
  const [state, setState] = useState<'on' | 'off' | 'refused'>(isOn() ? 'on' : 'off');
  if (!('Notification' in window)) return null;
  async function flip(): Promise<void> {
    const isWanted = state !== 'on';
    if (isWanted) await Notification.requestPermission();
    orNull(() => (isWanted ? localStorage.setItem(WANTED, 'on') : localStorage.removeItem(WANTED)));
    setState(isOn() ? 'on' : isWanted ? 'refused' : 'off');
  }
  return (
    <>
      <button
        className="quiet"
        aria-label="Notify me"
        aria-pressed={state === 'on'}
        title="Notify me of new requests"
        onClick={() => void flip()}
      >
        <Icon name="bell" />
        <span className="desk-only">{state === 'on' ? 'Notifying' : 'Notify me'}</span>
      </button>
      {state === 'refused' && (
        <Tell title="The browser allows no notifications" onClose={() => setState('off')}>
          <p>
            Allow them in its settings for this site, and try again. A browser offers that only over HTTPS, or on
            localhost.
          </p>
        </Tell>
      )}
    </>
  );
}
