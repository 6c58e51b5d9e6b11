import { expect, test } from 'vitest';
import { bodyOf, documentOf, json, object, parameter, shopOf } from '../../support/openapi.ts';

const SHOP = documentOf({
  '/orders/{id}': {
    parameters: [parameter('id', 'path')],
    get: { operationId: 'getOrder', parameters: [parameter('expand', 'query', { type: 'boolean', default: true })] },
  },
  '/orders/{id}/refund': {
    post: {
      operationId: 'refund',
      parameters: [parameter('id', 'path')],
      requestBody: bodyOf(
        object({ amount: { type: 'number' }, reason: { type: 'string', default: 'none' } }, { required: ['amount'] }),
      ),
    },
  },
});

test('a read runs at once, and a write waits with its request as the preview', async () => {
  const shop = await shopOf(SHOP, {
    pages: { '/orders/7': json({ id: 7, total: 30 }), '/orders/7/refund': json({ refunded: 5 }, 201) },
    settings: { risks: { get: 'safe' }, headers: { Authorization: 'Bearer the-token-of-the-shop' } },
    config: { policy: { preset: 'balanced' } },
  });
  expect(await shop.bot.call('shop_getOrder', { id: '7' })).toMatchObject({
    status: 'succeeded',
    data: { id: 7, total: 30 },
    output: '{"id":7,"total":30}',
    metadata: { status: 200 },
  });
  const held = await shop.bot.call('shop_refund', { id: '7', amount: 5 });
  expect((await shop.lead.get(`/approvals/${held.id}`)).body.preview).toMatchObject({
    kind: 'http',
    text: `POST ${shop.service.url}/orders/7/refund\nContent-Type: application/json\nAuthorization: (the server's own)\n\n{"amount":5}`,
  });
  expect(shop.service.requests).toHaveLength(1);
  await shop.lead.approve(held.id);
  expect(await shop.bot.outcome(held.id)).toMatchObject({ data: { refunded: 5 }, metadata: { status: 201 } });
  const authorization = 'Bearer the-token-of-the-shop';
  expect(shop.service.requests).toMatchObject([
    { method: 'GET', url: '/orders/7', headers: { authorization } },
    { method: 'POST', body: '{"amount":5}', headers: { authorization, 'idempotency-key': held.id } },
  ]);
  expect(shop.service.requests[0].headers).not.toHaveProperty('idempotency-key');
});
