import { describe, expect, test } from 'vitest'
import { haveDeltaRs } from '../support/delta-rs.ts'
import { tempFolder } from '../support/temp.ts'
import { expectFiguresInDelta, expectFiguresThroughFaults, startExample } from './flights.ts'

describe.skipIf(!haveDeltaRs())('the flights example on the embedded log', () => {
  test('gives the right figures, and counts nothing twice when run again', async () => {
    const dataDir = tempFolder()
    for (const expected of ['Flights loaded: 20,000 of 20,000', 'already holds 20,000 flights']) {
      const { code, output } = await startExample('--once', '--data-dir', dataDir).ended
      expect(output).toContain(expected)
      expect(output).toMatch(/DFW +Dallas-Fort Worth +1,103 +1,027 +10,462/)
      expect(code).toBe(0)
      await expectFiguresInDelta(dataDir)
    }
  })

  test('gives the same figures after kills and deleted stores', () => expectFiguresThroughFaults([]))
})

test('the example refuses a wrong flag and a folder in use, without a stack trace', async () => {
  const dataDir = tempFolder()
  const first = startExample('--data-dir', dataDir, '--port', '0')
  await first.printed(/Airports loaded/)
  const outcomes = await Promise.all([
    startExample('--port', 'x').ended,
    startExample('--once', '--data-dir', dataDir).ended,
  ])
  expect(outcomes).toMatchObject([
    { code: 1, output: expect.stringContaining('Give a number from 0 to 65535') },
    { code: 1, output: expect.stringContaining(`The folder ${dataDir} is in use by process`) },
  ])
  for (const { output } of outcomes) expect(output).not.toMatch(/ {4}at /)
  expect(await first.kill('SIGINT')).toMatchObject({ code: 0 })
})
