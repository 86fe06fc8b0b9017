import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { SpanStatusCode } from '@opentelemetry/api'
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node'
import { createTester } from 'millrace/testing'
import { beforeEach, expect, test } from 'vitest'
import { billing, ledger, orders } from '../../examples/09-tracing/shop.ts'

const exporter = new InMemorySpanExporter()
new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register()
beforeEach(() => exporter.reset())

const idOf = (span) => span.spanContext().spanId
const parentOf = (span) => span.parentSpanContext?.spanId
const byName = (spans) => Object.fromEntries(spans.map((span) => [span.name, span]))

test('each order keeps its own trace through both groups', async () => {
  const tester = await createTester([billing, ledger], { partitions: 4 })
  const origins = ['1', '2', '3'].map((digit) => ({ traceId: digit.repeat(32), spanId: digit.repeat(16) }))
  await tester.sendAll(
    origins.map(({ traceId, spanId }, index) => ({
      topic: orders,
      key: `user-${index}`,
      value: { id: `order-${index}`, cents: 100 },
      headers: { traceparent: `00-${traceId}-${spanId}-01` },
    })),
  )
  expect(exporter.getFinishedSpans()).toHaveLength(9)
  for (const { traceId, spanId } of origins) {
    const spans = byName(exporter.getFinishedSpans().filter((span) => span.spanContext().traceId === traceId))
    expect(parentOf(spans['process orders'])).toBe(spanId)
    expect(parentOf(spans['charge card'])).toBe(idOf(spans['process orders']))
    expect(parentOf(spans['process payments'])).toBe(idOf(spans['process orders']))
    expect(spans['process payments'].attributes['messaging.consumer.group.name']).toBe('ledger')
  }
})

test('a record with a damaged context begins a trace, and a failure marks its span', async () => {
  const tester = await createTester([billing, ledger])
  await tester.send(orders, 'user-1', { id: 'order-1', cents: 0 }, { headers: { traceparent: ['junk', null] } })
  const { 'process orders': span, 'process payments': next } = byName(exporter.getFinishedSpans())
  expect([parentOf(span), span.status.code, next]).toEqual([undefined, SpanStatusCode.ERROR, undefined])
  expect(await tester.read(billing.deadLetters)).toHaveLength(1)
})

test('the program prints its traces', async () => {
  const { stdout } = await promisify(execFile)(process.execPath, ['--import', 'tsx', 'examples/09-tracing/main.ts'])
  expect(stdout.split('\n')).toEqual([
    'place order-1',
    '  process orders',
    '    charge card',
    '    process payments',
    'place order-2',
    '  process orders (failed)',
    '    charge card',
    '',
  ])
})
