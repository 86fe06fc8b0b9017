// Runs under node:test, on the build. No test stops its tester, and the process must still end by itself.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { codec, group, stream } from 'millrace'
import { createTester } from 'millrace/testing'

const clicks = stream('clicks', codec.json())
const counter = group('counter', { table: codec.json(), ttlMs: 60_000, timeoutMs: 600_000 }).on(
  clicks,
  async (ctx, count) => {
    assert.ok(count > 0, 'a count is positive')
    ctx.setValue((ctx.value() ?? 0) + count)
  },
)

async function countAndExpire() {
  const tester = await createTester(counter)
  await tester.send(clicks, 'a', 1)
  await tester.advance(60_000)
  await tester.restart()
  await tester.send(clicks, 'a', 2)
  assert.equal(await tester.get(counter.table, 'a'), 2)
}

test('a tester at rest holds nothing open', async () => {
  const timers = () => process.getActiveResourcesInfo().filter((kind) => kind === 'Timeout').length
  const before = timers()
  await countAndExpire()
  assert.equal(timers(), before)
})

test('it works with mock timers', async (t) => {
  t.mock.timers.enable()
  await countAndExpire()
})

test('an expected failure leaves the exit code alone', async () => {
  const tester = await createTester(counter)
  await assert.rejects(tester.send(clicks, 'a', 0), /a count is positive/)
})
