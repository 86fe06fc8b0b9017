import { cpSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from 'node:fs'
import { open } from 'node:fs/promises'
import { basename, join } from 'node:path'
import { describe, expect, it, onTestFinished, vi } from 'vitest'
import { batchOf, join as joinGroup, newTopic, PLAIN, valuesIn } from '../../../test/contracts/log-support.ts'
import { canMountSmallDisk, onSmallDisk, startChild } from '../../../test/support/child.ts'
import { tempFolder } from '../../../test/support/temp.ts'
import { until } from '../../../test/support/until.ts'
import { ledgerAfter, openLedger } from './ledger.ts'
import { filesIn, openLog } from './support.ts'

const CHILD = new URL('child.ts', import.meta.url)

async function readLedger(folder) {
  const { log, logged } = await openLog(folder)
  try {
    return { state: await (await openLedger(log)).read(), logged }
  } finally {
    await log.close()
  }
}

function copyOf(folder) {
  const copy = tempFolder()
  cpSync(folder, copy, { recursive: true, filter: (path) => basename(path) !== '.lock' })
  return copy
}

/** A folder as a crash leaves it, with two steps in segments and three in the journal, and where each frame ends. */
async function crashedLog() {
  const folder = tempFolder()
  const ends = []
  for (const numbers of [
    [1, 2],
    [3, 4, 5],
  ]) {
    const { log } = await openLog(folder)
    const ledger = await openLedger(log)
    for (const number of numbers) {
      await ledger.step(number, 20)
      ends[number] = statSync(filesIn(folder, '.journal')[0]).size - 16
    }
    const crashed = numbers.includes(5) && copyOf(folder)
    await log.close()
    if (crashed) return { folder: crashed, ends }
  }
}

function flip(path, position) {
  const bytes = readFileSync(path)
  bytes[position] ^= 1 << (position % 8)
  writeFileSync(path, bytes)
}

const namesDamaged = (path) => ({ code: 'CORRUPT_RECORD', message: expect.stringContaining(`${path} is damaged`) })

describe('after a crash', () => {
  it('has every acknowledged transaction and no part of another, wherever SIGKILL strikes', async () => {
    const folder = tempFolder()
    for (let round = 0; round < 9; round++) {
      // With the smallest journal, most of the time goes to checkpoints and compaction, so that is where kills land.
      const writer = startChild(CHILD, ['write', folder, ['1', '30000', '10000000'][round % 3]])
      await until('transactions', () => writer.reports.length > 5 + round * 4)
      await writer.kill()
      // A copy, so that the next child recovers from the kill too.
      const { state } = await readLedger(copyOf(folder))
      expect(state.steps - writer.reports.at(-1)).toBeOneOf([0, 1])
      expect(state).toEqual(ledgerAfter(state.steps))
    }
  })

  it.each([
    ['cut short', (bytes, at) => bytes.subarray(0, at)],
    ['zeros at its end', (bytes, at, { 5: end }) => bytes.subarray(0, end).fill(0, at)],
    ['zeros at its start', (bytes, at, { 4: start, 5: end }) => bytes.subarray(0, end).fill(0, start, at + 1)],
  ])('drops a last write that is %s, and goes on from there', async (_, tear) => {
    const { folder, ends } = await crashedLog()
    for (let at = ends[4]; at < ends[5] - 1; at += 29) {
      const copy = copyOf(folder)
      const [journal] = filesIn(copy, '.journal')
      writeFileSync(journal, tear(readFileSync(journal), at, ends))
      const { log } = await openLog(copy)
      const ledger = await openLedger(log)
      expect(await ledger.read()).toEqual(ledgerAfter(4))
      await ledger.step(5, 1)
      const again = copyOf(copy)
      await log.close()
      expect(await readLedger(again)).toEqual({ state: ledgerAfter(5), logged: [] })
    }
  })

  it('syncs before it acknowledges, once for all the batches of a turn', async () => {
    const folder = tempFolder()
    const { log } = await openLog(folder)
    onTestFinished(() => log.close())
    const places = await newTopic(log, { partitions: 10 })
    const file = await open(join(folder, 'manifest'))
    const handles = Object.getPrototypeOf(file)
    await file.close()
    const events = []
    const { datasync } = handles
    const spy = vi.spyOn(handles, 'datasync').mockImplementation(async function () {
      await datasync.call(this)
      events.push('synced')
    })
    onTestFinished(() => spy.mockRestore())
    const producer = log.producer(PLAIN)
    await Promise.all(places.map((place) => producer.send(batchOf(place, [['k', 'v']])).then(() => events.push('ack'))))
    expect(events).toEqual(['synced', ...places.map(() => 'ack')])
  })

  it.skipIf(!canMountSmallDisk()).each([
    ['journal', '10000000'],
    ['checkpoint', '300000'],
  ])('that a full disk caused in a %s write, has lost nothing', async (_, journalBytes) => {
    const folder = tempFolder()
    const { reports, ended } = startChild(CHILD, ['fill', folder, journalBytes], onSmallDisk(folder, '3m'))
    await ended
    const [{ written }] = reports
    expect(written).toBeGreaterThan(10)
    expect(reports).toEqual([
      { code: 'DISK_FULL', written, readable: ledgerAfter(written), after: ledgerAfter(written + 1) },
    ])
  })
})

describe('damage', () => {
  it.each(['.journal', '.segment', 'manifest'])('anywhere in a %s is an error that names the file', async (ending) => {
    const { folder, ends } = await crashedLog()
    const [original] = filesIn(folder, ending)
    const size = ending === '.journal' ? ends[5] : statSync(original).size
    for (let position = 0; position < size; position += Math.ceil(size / 70)) {
      const copy = copyOf(folder)
      const path = join(copy, basename(original))
      flip(path, position)
      await expect(readLedger(copy), `byte ${position}`).rejects.toMatchObject(namesDamaged(path))
    }
  })

  it.each([
    ['.journal', rmSync],
    ['.segment', rmSync],
    ['.segment', (path) => truncateSync(path, 60)],
    ['manifest', rmSync],
    ['manifest', (path) => truncateSync(path, 0)],
  ])('that removes all or part of a %s is too, and deletes nothing else', async (ending, harm) => {
    const { folder } = await crashedLog()
    const [path] = filesIn(folder, ending)
    harm(path)
    const segments = filesIn(folder, '.segment')
    await expect(readLedger(folder)).rejects.toMatchObject(namesDamaged(path))
    expect(filesIn(folder, '.segment')).toEqual(segments)
  })

  it('is told from a newer format', async () => {
    const { folder } = await crashedLog()
    const path = join(folder, 'manifest')
    writeFileSync(path, readFileSync(path, 'utf8').replace('millrace-log 1', 'millrace-log 2'))
    await expect(openLog(folder)).rejects.toMatchObject({ code: 'UNSUPPORTED_FORMAT' })
  })
})

describe('a folder', () => {
  it('serves one process, and names it to a second', async () => {
    const folder = tempFolder()
    const writer = startChild(CHILD, ['write', folder, '10000000'])
    await until('a transaction', () => writer.reports[0])
    const message = expect.stringContaining(`process ${writer.child.pid}`)
    await expect(openLog(folder)).rejects.toMatchObject({ code: 'DATA_DIR_LOCKED', message })
  })

  it('refuses a second member of a group, and the first goes on', async () => {
    const { log } = await openLog(tempFolder())
    onTestFinished(() => log.close())
    const places = await newTopic(log)
    const first = joinGroup(log, places)
    const second = joinGroup(log, places, { group: first.group })
    const message = expect.stringContaining(first.instanceId)
    expect(await until('a refusal', () => second.seen.errors[0])).toMatchObject({ code: 'DUPLICATE_INSTANCE', message })
    await second.membership.close({ leave: true })
    expect([(await first.lease()).lost, second.seen.assignments]).toEqual([false, []])
  })

  it('keeps topics over a restart, with no name in a path, so that names may differ in case alone', async () => {
    const folder = tempFolder()
    const names = ['orders', 'Orders', '__proto__', 'CON']
    const first = await openLog(folder)
    const places = []
    for (const name of names) {
      places.push(...(await newTopic(first.log, { name, settings: { 'retention.ms': '-1' } })))
      await first.log.producer(PLAIN).send(batchOf(places.at(-1), [['k', name]]))
    }
    await first.log.close()
    expect(filesIn(folder, '').filter((path) => /orders|con/i.test(basename(path)))).toEqual([])
    const { log } = await openLog(folder)
    onTestFinished(() => log.close())
    expect(await Promise.all(places.map((place) => valuesIn(log, place)))).toEqual(names.map((name) => [name]))
    expect(await log.topicSettings(['CON'])).toMatchObject([{ 'retention.ms': '-1' }])
  })
})
