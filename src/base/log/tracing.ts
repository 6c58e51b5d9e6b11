import {
  type Attributes,
  context,
  isSpanContextValid,
  ProxyTracerProvider,
  propagation,
  ROOT_CONTEXT,
  type Span,
  SpanStatusCode,
  trace,
} from '@opentelemetry/api';

/** Where a call came from. A held call and a workflow keep it, for the replica that goes on with them. */
export interface Source {
  request_id?: string | undefined;
  traceparent?: string | undefined;
  tracestate?: string | undefined;
}

export interface Traced {
  span: Span;
  /** For whatever follows from the span. */
  source: Source;
}

/** A span that is active, as in a host application, comes before the request's own headers. */
export function sourceOf(stated: Source): Source {
  if (trace.getActiveSpan() === undefined) return stated;
  return carried(context.active(), stated);
}

function carried(from: ReturnType<typeof context.active>, { request_id: id }: Source): Source {
  const carrier: Record<string, string> = {};
  propagation.inject(from, carrier);
  return { request_id: id, traceparent: carrier.traceparent, tracestate: carrier.tracestate };
}

/** Undefined unless the process has an OpenTelemetry SDK. It ignores the active span, which in a background loop is a stranger's. */
export function startSpan(name: string, source: Source = {}): Traced | undefined {
  const provider = trace.getTracerProvider();
  if (provider instanceof ProxyTracerProvider && provider.getDelegateTracer('toolbooth') === undefined)
    return undefined;
  const span = provider.getTracer('toolbooth').startSpan(name, undefined, propagation.extract(ROOT_CONTEXT, source));
  return isSpanContextValid(span.spanContext())
    ? { span, source: carried(trace.setSpan(ROOT_CONTEXT, span), source) }
    : undefined;
}

/** So that the spans of whatever `work` uses come under this one. */
export function inSpan<Value>(traced: Traced | undefined, work: () => Value): Value {
  return traced ? context.with(trace.setSpan(ROOT_CONTEXT, traced.span), work) : work();
}

export function endSpan({ span }: Traced, attributes: Attributes, error: string | null | undefined): void {
  span.setAttributes(attributes);
  if (error) span.setAttribute('error.type', error).setStatus({ code: SpanStatusCode.ERROR });
  span.end();
}
