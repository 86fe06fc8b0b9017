import {
  context,
  propagation,
  ROOT_CONTEXT,
  type Span,
  SpanKind,
  SpanStatusCode,
  type TextMapGetter,
  trace,
} from '@opentelemetry/api'
import type { RunInfo, Wrap } from 'millrace'

export const tracer = trace.getTracer('millrace-example')

/** A header is bytes, or an array when its name is repeated, and a propagator wants text. */
const fromHeaders: TextMapGetter<RunInfo['headers']> = {
  keys: (headers) => Object.keys(headers),
  get: (headers, name) => [headers[name]].flat().at(-1)?.toString(),
}

/** One span for each run of a handler. Its parent comes from the record, and it is the parent of what the run emits. */
export const traced: Wrap = (run, info) => {
  const parent = propagation.extract(ROOT_CONTEXT, info.headers, fromHeaders)
  const attributes = {
    'messaging.system': 'kafka',
    'messaging.consumer.group.name': info.group,
    'messaging.destination.name': info.name,
    'messaging.destination.partition.id': String(info.partition),
    'messaging.kafka.offset': info.offset,
    'millrace.attempt': info.attempt,
  }
  return tracer.startActiveSpan(`process ${info.name}`, { kind: SpanKind.CONSUMER, attributes }, parent, (span) => {
    propagation.inject(context.active(), info.outputHeaders)
    return within(span, run)
  })
}

/** Not `async`, so that a synchronous handler stays free of promises. */
function within(span: Span, run: () => unknown): unknown {
  const fail = (error: unknown): never => {
    span.recordException(error instanceof Error ? error : String(error))
    span.setStatus({ code: SpanStatusCode.ERROR })
    span.end()
    throw error
  }
  try {
    const result = run()
    return result instanceof Promise ? result.then(() => span.end(), fail) : span.end()
  } catch (error) {
    return fail(error)
  }
}

/** The active span as headers, for a record that an emitter writes. */
export function traceHeaders(): Record<string, string> {
  const headers = {}
  propagation.inject(context.active(), headers)
  return headers
}
