import type { Transporter } from 'nodemailer';
import { isLoopback } from '../base/loopback.ts';
import { messageOf } from '../contract/errors.ts';
import { child, namesOf } from '../base/values.ts';
import { head } from '../base/text/cut.ts';
import { DeliveryError } from './post.ts';

/** Some servers hold back their greeting on purpose, and RFC 5321 gives one ten minutes to answer the final dot. */
const [GREETING_SECONDS, ANSWER_SECONDS] = [60, 600];
/** The time that one mail needs, from connecting to the last answer. */
export const MAIL_SECONDS: number = 2 * GREETING_SECONDS + ANSWER_SECONDS;

/** A password never travels in the clear to another machine, unless the URL's own query says that it may. */
export async function openMailer(address: string): Promise<Transporter> {
  const { createTransport } = await import('nodemailer');
  const url = new URL(address);
  const isLocal = isLoopback(url.hostname);
  const timeouts = {
    connectionTimeout: GREETING_SECONDS * 1000,
    greetingTimeout: GREETING_SECONDS * 1000,
    socketTimeout: ANSWER_SECONDS * 1000,
  };
  const usual = { requireTLS: url.password !== '' && !isLocal, ignoreTLS: isLocal, ...timeouts };
  for (const [name, value] of Object.entries(usual))
    if (!url.searchParams.has(name)) url.searchParams.set(name, String(value));
  // A pool would send a message again when its connection is lost.
  url.searchParams.delete('pool');
  return createTransport(url.href);
}

/** Only text: nodemailer takes an object in the place of `text` as a file or a URL to read. */
export interface Mail {
  from: string;
  to: string[];
  cc: string[];
  subject: string;
  text: string;
  messageId: string;
}

/** Sends once. It succeeds if the server takes the mail for anyone, and otherwise throws a `DeliveryError`. */
export async function sendMail(
  address: string,
  mail: Mail,
  signal: AbortSignal,
): Promise<{ accepted: string[]; rejected: string[] }> {
  const mailer = await openMailer(address);
  let hasLeft = false;
  // The message is read only once the server has asked for it, and a server discards one that has no end.
  mailer.use('stream', ({ message }, done) => {
    message.processFunc((stream) => stream.once('end', () => (hasLeft = true)));
    done();
  });
  const options = { ...mail, signal, headers: { 'Auto-Submitted': 'auto-generated' } };
  try {
    const sent: unknown = await mailer.sendMail({ ...options, disableFileAccess: true, disableUrlAccess: true });
    return { accepted: namesOf(child(sent, 'accepted')), rejected: namesOf(child(sent, 'rejected')) };
  } catch (error) {
    const status = Number(child(error, 'responseCode'));
    const isRefusal = child(error, 'command') === 'DATA' && status >= 400;
    throw new DeliveryError(head(messageOf(error), 500), {
      mayHaveArrived: hasLeft && !isRefusal,
      isAboutContent: child(error, 'code') === 'EMESSAGE' && !(status < 500),
    });
  }
}
