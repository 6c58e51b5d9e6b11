import type { IncomingHttpHeaders } from 'node:http';

/** Whether a name or address, with no port, can only mean this machine. */
export function isLoopback(host: string | undefined): boolean {
  return /^(?:localhost|(?:::ffff:)?127(?:\.\d{1,3}){3}|::1|\[::1\])$/i.test(host ?? '');
}

const FORWARDING = /^(?:forwarded|via|x-forwarded-.*|.*-(?:real|client|connecting)-ip)$/;

/**
 * Why a request that reached a loopback port may still come from elsewhere, or undefined if nothing suggests that.
 * A proxy or tunnel adds a forwarding header, and a web page that rebinds its DNS name keeps that name in Host.
 */
export function whyNotLocal(headers: IncomingHttpHeaders, remoteAddress: string | undefined): string | undefined {
  if (!isLoopback(remoteAddress)) return 'it came from another machine';
  if (!isLoopback(headers.host?.replace(/:\d+$/, ''))) return 'its Host header is not a loopback name';
  const forwarding = Object.keys(headers).find((name) => FORWARDING.test(name));
  return forwarding === undefined ? undefined : `it has the forwarding header ${forwarding}`;
}
