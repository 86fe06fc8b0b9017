// Follows two orders through two groups, and prints their traces.
// Run it with: node --import tsx examples/09-tracing/main.ts
import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { SpanKind, SpanStatusCode } from '@opentelemetry/api'
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node'
import { createApp } from 'millrace'
import { billing, ledger, type Order, orders } from './shop.ts'
import { traceHeaders, tracer } from './traced.ts'

// A real program gives its collector's exporter here.
const exporter = new InMemorySpanExporter()
new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register()

const dataDir = await mkdtemp(join(tmpdir(), 'millrace-tracing-'))
const app = createApp({ dataDir, logger: 'error' })
const emitter = app.emitter(orders)
app.processor(billing)
app.processor(ledger)

function place(customer: string, order: Order): Promise<unknown> {
  return tracer.startActiveSpan(`place ${order.id}`, { kind: SpanKind.PRODUCER }, (span) =>
    emitter.emit(customer, order, { headers: traceHeaders() }).finally(() => span.end()),
  )
}

function printChildren(parentId: string | undefined, indent: string): void {
  for (const span of exporter.getFinishedSpans()) {
    if (span.parentSpanContext?.spanId !== parentId) continue
    console.log(`${indent}${span.name}${span.status.code === SpanStatusCode.ERROR ? ' (failed)' : ''}`)
    printChildren(span.spanContext().spanId, `${indent}  `)
  }
}

try {
  await app.start()
  await place('user-1', { id: 'order-1', cents: 1250 })
  await place('user-2', { id: 'order-2', cents: 0 })
  await app.drain()
  printChildren(undefined, '')
} finally {
  await app.stop()
  await rm(dataDir, { recursive: true })
}
