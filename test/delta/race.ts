import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { createInterface } from 'node:readline'
import { fileURLToPath } from 'node:url'
import { DeltaTable } from 'millrace/delta'
import { describe, expect, onTestFinished, test } from 'vitest'
import { haveDeltaRs, readWithDeltaRs } from '../support/delta-rs.ts'
import { haveS3, startS3 } from '../support/s3.ts'
import { tempFolder } from '../support/temp.ts'
import { range } from './support.ts'

const WRITERS = 8
const RACER = fileURLToPath(new URL('racer.mjs', import.meta.url))

/** Runs a writer to its end, or kills it somewhere in the commit that follows its `killAfter`th. */
async function runWriter(args: string[], env, acknowledged: number[], killAfter = Number.POSITIVE_INFINITY) {
  const child = spawn(process.execPath, [RACER, ...args], {
    env: { ...process.env, ...env },
    stdio: ['ignore', 'pipe', 'inherit'],
  })
  onTestFinished(() => void child.kill('SIGKILL'))
  let seen = 0
  createInterface({ input: child.stdout }).on('line', (line) => {
    acknowledged.push(Number(line.split(' ')[1]))
    if (++seen === killAfter) setTimeout(() => child.kill('SIGKILL'), Math.random() * 15)
  })
  const [code, signal] = await once(child, 'close')
  return signal ?? code
}

async function race(location: string, commits: number, s3?) {
  const acknowledged: number[] = []
  const endings = await Promise.all(
    range(0, WRITERS).map(async (writer) => {
      const run = (killAfter?: number) =>
        runWriter([location, `w${writer}`, String(commits)], s3?.env, acknowledged, killAfter)
      return writer % 2 === 0 ? [await run()] : [await run(1), await run(Math.ceil(commits / 5)), await run()]
    }),
  )
  expect(endings.map((each) => each.at(-1))).toEqual(range(0, WRITERS).map(() => 0))
  expect(endings.flat().filter((ending) => ending === 'SIGKILL').length).toBeGreaterThanOrEqual(WRITERS / 2)
  expect(endings.flat().filter((ending) => ending !== 0 && ending !== 'SIGKILL')).toEqual([])
  expect(new Set(acknowledged).size).toBe(acknowledged.length)

  const table = await DeltaTable.open(location, { storage: s3?.storage })
  expect((await table.describe()).version).toBe(WRITERS * commits)
  const expected = range(0, WRITERS)
    .flatMap((writer) => range(0, commits).map((sequence) => `w${writer} ${sequence}`))
    .sort()
  for (const rows of [await table.toArray(), await readWithDeltaRs(location, { storage: s3?.deltaRs })]) {
    expect(rows.map(({ writer, sequence }) => `${writer} ${sequence}`).sort()).toEqual(expected)
  }
}

export function describeRace(commits: { disk: number; s3: number }) {
  describe.skipIf(!haveDeltaRs())(
    'eight processes race from an empty location, and half are killed twice',
    { timeout: 900_000 },
    () => {
      test(`on disk, ${commits.disk} commits each lose and double nothing`, () => race(tempFolder(), commits.disk))

      test.skipIf(!haveS3())(`on S3, ${commits.s3} commits each lose and double nothing`, async () => {
        const s3 = await startS3()
        onTestFinished(s3.stop)
        await race(s3.newLocation(), commits.s3, s3)
      })
    },
  )
}
