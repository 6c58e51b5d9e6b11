export type { Approval } from '../contract/approval.ts';
export type { AuditEvent } from '../contract/audit.ts';
export type { BudgetAccount } from '../contract/budget.ts';
export type { Call, Envelope } from '../contract/call.ts';
export type { ConfigReport } from '../contract/config.ts';
export { NoAnswerError, RequestError } from '../contract/errors.ts';
export type { Turn } from '../contract/turn.ts';
export { type Client, createClient } from './client.ts';
export type { ClientOptions } from './transport.ts';
