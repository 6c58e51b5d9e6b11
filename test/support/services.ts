import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { SMTPServer } from 'smtp-server';
import { later } from './cleanup.ts';

type Reply = { status?: number; headers?: object; body?: unknown } | undefined | void;

/** A loopback stand-in for an outside service. `requests` has every one that came. */
export async function service(answer: (request) => Reply | Promise<Reply> = () => {}) {
  const requests = [];
  const server = createServer(async (incoming, response) => {
    const raw = await text(incoming);
    const isJson = incoming.headers['content-type']?.includes('json');
    const request = {
      method: incoming.method,
      path: incoming.url,
      headers: incoming.headers,
      raw,
      body: isJson ? JSON.parse(raw) : undefined,
    };
    requests.push(request);
    const { status = 200, headers = {}, body = '' } = (await answer(request)) ?? {};
    const isPlain = typeof body === 'string' || Buffer.isBuffer(body);
    response.writeHead(status, { 'content-type': isPlain ? 'text/plain' : 'application/json', ...headers });
    response.end(isPlain ? body : JSON.stringify(body));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  later(() => {
    server.closeAllConnections();
    server.close();
  });
  return { url: `http://127.0.0.1:${server.address().port}`, requests };
}

/** A real SMTP server. `refuse` gives the code with which to refuse a recipient. */
export async function mailServer({ refuse = (_to: string): number | undefined => undefined, ...options } = {}) {
  const mails: { to: string[]; raw: string }[] = [];
  const server = new SMTPServer({
    allowInsecureAuth: true,
    disableReverseLookup: true,
    closeTimeout: 1,
    disabledCommands: ['STARTTLS'],
    onAuth: ({ username, password }, _session, done) =>
      password === 'the-mail-password' ? done(null, { user: username }) : done(new Error('Wrong password')),
    onRcptTo({ address }, _session, done) {
      const responseCode = refuse(address);
      done(
        responseCode === undefined ? undefined : Object.assign(new Error('Not now, or not at all'), { responseCode }),
      );
    },
    async onData(stream, { envelope }, done) {
      const raw = await text(stream);
      mails.push({ to: envelope.rcptTo.map(({ address }) => address), raw: raw.replaceAll('=\r\n', '') });
      done();
    },
    ...options,
  });
  // A client that hangs up with a reply unread resets its connection, which a mail server only logs.
  server.on('error', () => {});
  await once(server.listen(0, '127.0.0.1'), 'listening');
  later(() => server.close());
  return { url: `smtp://sender:the-mail-password@127.0.0.1:${server.server.address().port}`, mails };
}
