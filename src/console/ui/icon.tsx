import type { ReactNode } from 'react';
import logo from '../logo.svg';

const RING = 'M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 0 0 0-12.5';
const SHIELD = 'M8 1.75l5.25 2V8c0 3-2.25 5.1-5.25 6.25C5 13.1 2.75 11 2.75 8V3.75z';

const PATHS = {
  inbox: 'M2 9l1.75-6h8.5L14 9v4H2zM2 9h3.5l1 1.75h3l1-1.75H14',
  calls: 'M2.5 5h10M10 2.5L12.5 5L10 7.5M13.5 11h-10M6 8.5L3.5 11L6 13.5',
  chart: 'M2.5 2.5v11h11M6 10.5V8M9 10.5V4.5M12 10.5v-4',
  tools: 'M2 5.5h12V13H2zM5.5 5.5V3h5v2.5M2 9h12M6 8v2M10 8v2',
  log: 'M3.5 2h9v12h-9zM6 5.25h4M6 8h4M6 10.75h2',
  key: 'M5.25 8a2.75 2.75 0 1 0 0 5.5a2.75 2.75 0 0 0 0-5.5M7.25 8.75L13 3M11 5l2 2',
  lock: 'M3.5 7h9v6.5h-9zM5.5 7V5a2.5 2.5 0 0 1 5 0v2',
  leave: 'M6.5 2.5H3v11h3.5M6.5 8H14M11.25 5.25L14 8l-2.75 2.75',
  check: 'M3 8.5l3.25 3.25L13 4.75',
  cross: 'M4 4l8 8M12 4l-8 8',
  clock: `${RING}M8 4.75V8l2.25 1.5`,
  ban: `${RING}M3.6 3.6l8.8 8.8`,
  info: `${RING}M8 7.5V11M8 5v.1`,
  question: `${RING}M6.25 6.5a1.75 1.75 0 1 1 2.5 1.6Q8 8.5 8 9.1M8 11.25v.1`,
  warning: 'M8 2.25L14.5 13.5h-13zM8 6.5v3M8 11.5v.1',
  shield: `${SHIELD}M5.75 8l1.5 1.5l3-3`,
  exposed: `${SHIELD}M6.25 6l3.5 3.5M9.75 6l-3.5 3.5`,
  play: 'M5 3l8 5l-8 5z',
  pause: `${RING}M6.5 5.75v4.5M9.5 5.75v4.5`,
  gauge: 'M3.25 12.75a6.25 6.25 0 1 1 9.5 0M8 8.75l2.5-3M8 8.75v.1',
  draft: 'M8.5 13.5h-5v-11h6l3 3V7M9.5 2.5v3h3M10.5 13.5l.4-1.9l2.6-2.6L15 10.5l-2.6 2.6z',
  server: 'M2.5 2.5h11V7h-11zM2.5 9h11v4.5h-11zM5 4.75v.1M5 11.25v.1',
  more: 'M3 8h.5M7.75 8h.5M12.5 8h.5',
  bell: 'M3 11.5h10l-1.25-2V6.25a3.75 3.75 0 0 0-7.5 0V9.5zM6.75 13.75h2.5',
  talk: 'M2.5 3h11v8H7l-3 2.5V11H2.5zM5.25 5.75h5.5M5.25 8.25h3.5',
  back: 'M10 3L5 8l5 5',
  search: 'M7 2.5a4.5 4.5 0 1 0 0 9a4.5 4.5 0 0 0 0-9M10.25 10.25l3.25 3.25',
  download: 'M8 2.5v8M4.75 7.25L8 10.5l3.25-3.25M3 13.5h10',
} as const;

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }): ReactNode {
  return (
    <svg className="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}

export function Logo(): ReactNode {
  return <img className="logo" src={logo} alt="" />;
}
