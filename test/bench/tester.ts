// What a unit test costs: start a tester, send ten records one by one, and read the table and the output.
import assert from 'node:assert/strict'
import { codec, group, stream } from 'millrace'
import { createTester } from 'millrace/testing'

const TESTS = Number(process.argv[2] ?? 500)
const RECORDS = 10

const input = stream('input', codec.json<number>())
const totals = stream('totals', codec.json<number>())
const sums = group('sums', { table: codec.json<number>(), outputs: [totals] }).on(input, (ctx, number) => {
  const total = (ctx.value() ?? 0) + number
  ctx.setValue(total)
  ctx.emit(totals, ctx.key, total)
})

const times: number[] = []
const cpuBefore = process.cpuUsage()
while (times.length < TESTS) {
  const start = performance.now()
  const tester = await createTester(sums)
  for (let sent = 0; sent < RECORDS; sent++) await tester.send(input, 'key', 1)
  assert.equal(await tester.get(sums.table, 'key'), RECORDS)
  assert.equal((await tester.read(totals)).length, RECORDS)
  times.push(performance.now() - start)
}
const { user, system } = process.cpuUsage(cpuBefore)
const [first = 0] = times
times.sort((a, b) => a - b)
const quantile = (share: number) => times[Math.floor(share * (TESTS - 1))]?.toFixed(1)
console.log(
  `${TESTS} tests: the first ${first.toFixed(1)} ms, median ${quantile(0.5)} ms, 99th percentile ${quantile(0.99)} ms`,
)
console.log(`Processor time: ${((user + system) / 1000 / TESTS).toFixed(1)} ms a test`)
