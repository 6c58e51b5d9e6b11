import type { ConfigReport } from '../contract/config.ts';
import type { FastifyPluginAsync } from 'fastify';
import type { ApprovalProvider } from '../approvals/providers.ts';
import type { ToolboothConfig } from '../config/schema.ts';
import type { ApprovalFilter, ApprovalPage, Ballot } from '../contract/approval.ts';
import type { AuditFilter, AuditPage } from '../contract/audit.ts';
import type { Call, CallFilter, CallPage, CallRequest, Envelope } from '../contract/call.ts';
import type { Schemas } from '../contract/catalog.ts';
import type { JsonObject } from '../contract/fields.ts';
import type { PrincipalInput } from '../contract/principal.ts';
import type { Turn, TurnFormatName } from '../contract/turn.ts';
import type { SchemaFilter } from '../providers/export.ts';
import type { Authenticate } from '../http/callers.ts';
import type { AuditSink } from '../delivery/sinks.ts';
import type { Tool } from '../sdk/define-tool.ts';
import type { Workflow } from '../sdk/define-workflow.ts';

export interface ToolboothOptions {
  /** Settings as in `toolbooth.yaml`, or the path of such a file. If absent, the file is found as `serve` finds it. */
  config?: ToolboothConfig | string;
  tools?: readonly (Tool | Workflow)[];
  /** Tools get this as `ctx.dependencies`. */
  dependencies?: Readonly<Record<string, unknown>>;
  /** Approvers in code. Each is asked about every held call where its vote would count. */
  approvalProviders?: readonly ApprovalProvider[];
  /** Each gets a copy of the audit log. */
  auditSinks?: readonly AuditSink[];
  /** Says who an HTTP request is from. It turns local mode off. */
  authenticate?: Authenticate;
}

export interface AsPrincipal {
  /** A principal, or the name of a configured key. If absent, the agent `application`. */
  principal?: PrincipalInput | string;
}

export interface Waiting {
  /** Answer when the call is done, or after this many seconds (0 to 300). */
  wait?: number;
}

export interface ExecuteOptions extends AsPrincipal, Waiting {
  sessionId?: string;
  attributes?: JsonObject;
  idempotencyKey?: string;
  /** Accepts the tool's hidden arguments. Never pass it with arguments that a model wrote. */
  includeHidden?: boolean;
}

export interface DecisionOptions extends Required<AsPrincipal> {
  reason?: string;
  revision?: number;
}

/** A call's outcome is always an envelope. A refused request throws a `RequestError`. */
export interface Toolbooth {
  execute(call: CallRequest, options?: ExecuteOptions): Promise<Envelope>;
  getCall(id: string, options?: AsPrincipal & Waiting): Promise<Call>;
  /** An auditor gets everyone's calls, and any other principal its own. */
  calls(filter?: Partial<CallFilter>, options?: AsPrincipal): Promise<CallPage>;
  /** For an approver or an auditor. */
  approvals(filter: Partial<ApprovalFilter>, options: Required<AsPrincipal>): Promise<ApprovalPage>;
  /** For an auditor. */
  events(filter: Partial<AuditFilter>, options: Required<AsPrincipal>): Promise<AuditPage>;
  /** Runs every call in a model's response, and gives the messages to append. */
  turn(reply: object, options?: Omit<ExecuteOptions, 'includeHidden'> & { format?: TurnFormatName }): Promise<Turn>;
  getTurn(id: string, options?: AsPrincipal & Waiting): Promise<Turn>;
  schemas<Format extends keyof Schemas>(format: Format, options?: AsPrincipal & SchemaFilter): Schemas[Format];
  approve(id: string, options: DecisionOptions & Waiting & Omit<Ballot, 'reason'>): Promise<Envelope>;
  deny(id: string, options: DecisionOptions): Promise<Envelope>;
  /** Reads the configuration's file and the modules again. If they have a fault, it throws that, and nothing changes. */
  reload(): Promise<ConfigReport>;
  /** The HTTP API, for `fastify.register`. */
  readonly plugin: FastifyPluginAsync;
  /** Lets running calls end, then closes the database. */
  close(): Promise<void>;
}
