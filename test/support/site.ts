import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { text } from 'node:stream/consumers';
import { later } from './cleanup.ts';

type Page = (response: ServerResponse, request: IncomingMessage) => unknown;

export const page =
  (type: string, body: string | Uint8Array, status = 200, headers = {}): Page =>
  (response) =>
    response.writeHead(status, { 'content-type': type, ...headers }).end(body);

export const redirect = (status: number, location: string): Page => page('text/plain', 'Moved', status, { location });

/** A web site on loopback that notes every request. `/echo` repeats the request's headers. */
export async function webSite(pages: Record<string, Page> = {}, otherwise = page('text/plain', 'No such page', 404)) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const { method, url, headers } = request;
    requests.push({ method, url, headers, body: await text(request) });
    const echo = page('application/json', JSON.stringify(headers), 200, { 'set-cookie': 'session=opened' });
    const found = { '/echo': echo, ...pages }[url.replace(/\?.*/, '')] ?? otherwise;
    found(response, request);
  }).listen(0, '127.0.0.1');
  later(() => server.close().closeAllConnections());
  await once(server, 'listening');
  const { port } = server.address();
  return { requests, port, host: `127.0.0.1:${port}`, url: `http://127.0.0.1:${port}` };
}
