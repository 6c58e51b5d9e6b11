import { randomBytes } from 'node:crypto';
import { service } from './services.ts';

export const CLIENT = { client_id: 'booth:é 1', client_secret: 'kT9/x+Qz7:Lm2%Wv8&Rb4' };

/** A token endpoint as RFC 6749 describes it. A token is good while it is in `valid`. `more` is added to each answer. */
export async function tokenEndpoint(more: object = { expires_in: 3600 }) {
  const [issued, valid] = [[] as string[], new Set<string>()];
  const state = { isDown: false };
  const { url, requests } = await service(({ method, headers, raw }) => {
    const refuse = (status: number, error: string, error_description?: string) => ({
      status,
      body: { error, error_description },
    });
    if (state.isDown) return { status: 503, body: 'Down for maintenance' };
    if (method !== 'POST' || !headers['content-type'].startsWith('application/x-www-form-urlencoded'))
      return refuse(400, 'invalid_request');
    const login = Buffer.from(headers.authorization.replace(/^Basic /, ''), 'base64').toString();
    const [id, secret] = login.split(':').map((part) => decodeURIComponent(part.replaceAll('+', ' ')));
    if (id !== CLIENT.client_id || secret !== CLIENT.client_secret)
      return refuse(401, 'invalid_client', `${secret} is not the secret, in ${headers.authorization}`);
    const form = new URLSearchParams(raw);
    if (form.get('grant_type') !== 'client_credentials') return refuse(400, 'unsupported_grant_type');
    if (form.get('scope')?.includes('admin')) return refuse(400, 'invalid_scope', 'admin is not granted');
    const token = randomBytes(24).toString('base64url');
    issued.push(token);
    valid.add(token);
    return { headers: { 'cache-control': 'no-store' }, body: { access_token: token, token_type: 'bearer', ...more } };
  });
  return { oauth: { token_url: `${url}/token`, ...CLIENT, scopes: [] as string[] }, issued, valid, state, requests };
}
