import { existsSync, readdirSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { codec, MillraceError } from 'millrace'
import { describe, expect, it } from 'vitest'
import { readWithDeltaRs } from '../support/delta-rs.ts'
import { tempFolder } from '../support/temp.ts'
import { commitsOf, newStream, numbered, rig, rowsOf } from './support.ts'

/** Fails the records that `bad` lists, as a codec might before or after it is mended. */
export const failing = (bad) => ({
  transform({ value }) {
    if (bad.includes(value.n)) throw new Error(`no ${value.n}`)
    return value
  },
})

/** Has the commit of the rows fail for good once the dead letters are committed, as if the process had died there. */
export async function dieAfterDeadLetters({ location, start }, records, sink) {
  const { app, emit } = await start({ sink })
  const next = join(location, '_delta_log', `${String(commitsOf(location).length).padStart(20, '0')}.json`)
  app.on('recordError', () => writeFileSync(next, 'not a commit\n'))
  await emit(records)
  await expect(app.drain().catch(() => app.done)).rejects.toMatchObject({ code: 'SINK_FAILED' })
  await app.stop().catch(() => {})
  rmSync(next)
}

export function listsIn(location) {
  const folder = join(location, '_millrace', 'dead-letters')
  return existsSync(folder) ? readdirSync(folder) : []
}

/** Has the next commit of dead letters end with an unknown outcome, after it was made or without that. */
const losingAnswer = (isMade) => async (open, host) => {
  const { log } = host.runtime
  const connect = log.transactionalProducer.bind(log)
  let isLost = false
  log.transactionalProducer = async (...request) => {
    const producer = await connect(...request)
    async function commit(transaction) {
      if (isLost) return producer.commit(transaction)
      isLost = true
      if (isMade) await producer.commit(transaction)
      throw new MillraceError('COMMIT_INTERRUPTED', 'The answer was lost.')
    }
    return { commit, close: () => producer.close() }
  }
  return open(host)
}

/** Dead letters on either log. `readTopic(setup, name)` gives a topic's committed records, with headers as text. */
export function deadLetterScenarios(appOptions, readTopic) {
  describe.each(['table', 'topic'])('with a dead-letter %s', (kind) => {
    function rigged(source, options = {}) {
      const deadLetters = kind === 'table' ? { location: tempFolder() } : { topic: `${source.name}-dead` }
      const setup = rig(source, { deadLetters, ...options }, appOptions)
      const hex = (text, encoding) => (text === null ? null : Buffer.from(text, encoding).toString('hex'))
      const fromRow = (row) => ({
        ...row,
        key: hex(row.key, 'base64'),
        value: hex(row.value, 'base64'),
        headers: Object.fromEntries(row.headers.map(({ key, value }) => [key, hex(value, 'base64')])),
      })
      const fromRecord = ({ key, value, headers }) => {
        const said = (name) => String(headers[`millrace.error.${name}`])
        const own = Object.entries(headers).filter(([name]) => !name.startsWith('millrace.'))
        const place = {
          sink: said('group'),
          topic: said('topic'),
          partition: Number(said('partition')),
          offset: Number(said('offset')),
        }
        const bytes = {
          key: hex(key),
          value: hex(value),
          headers: Object.fromEntries(own.map(([name, value]) => [name, hex(value)])),
        }
        return { ...place, ...bytes, error_code: said('code'), error: said('message') }
      }
      const letters = async () => {
        const all =
          kind === 'table'
            ? (await readWithDeltaRs(deadLetters.location)).map(fromRow)
            : (await readTopic(setup, deadLetters.topic)).map(fromRecord)
        return all.sort((a, b) => a.offset - b.offset)
      }
      return { ...setup, letters, offsets: async () => (await letters()).map(({ offset }) => offset) }
    }
    const single = (options) => newStream(undefined, { partitions: 1, ...options })

    it('keeps the bytes, position and error of each bad record, and writes the others', async () => {
      const source = single()
      const { location, start, run, letters, expectRows } = rigged(source, { schema: { n: 'long' } })
      const raw = await start({ sink: false, from: { ...source, value: codec.bytes } })
      await raw.emitter.emit('a', Buffer.from('{"n":0}'))
      await raw.emitter.emit('b', Buffer.from([0xff, 0]), { headers: { trace: Buffer.from([0xfe]), none: null } })
      await raw.emitter.emit('c', Buffer.from('{"n":1.5}'))
      await raw.app.stop()
      const { heard, counts } = await run()
      await run()
      const place = { sink: source.name, topic: source.name, partition: 0 }
      expect(await letters()).toMatchObject([
        {
          ...place,
          offset: 1,
          key: '62',
          value: 'ff00',
          headers: { trace: 'fe', none: null },
          error_code: 'DECODE_FAILED',
        },
        {
          ...place,
          offset: 2,
          key: '63',
          error_code: 'SINK_FAILED',
          error: expect.stringContaining('cannot hold 1.5'),
        },
      ])
      await expectRows([{ key: 'a', n: 0 }])
      expect(heard.recordError).toMatchObject(
        [1, 2].map((offset) => ({ action: 'dead-letter', error: { place: { offset } } })),
      )
      expect(heard.sinkCommit).toMatchObject([{ records: 3, rows: 1, deadLetters: 2 }])
      expect(counts().deadLetters).toBe(2)
      expect(listsIn(location)).toEqual([])
    })

    if (kind === 'topic') {
      it.each([true, false])('sends each once when the answer to their commit is lost (made: %s)', async (isMade) => {
        const setup = rigged(single(), { ...failing([1, 3]), schema: { n: 'long' } })
        await setup.run(numbered(0, 4), { intercept: losingAnswer(isMade) })
        expect(setup.warnings.map(({ message }) => message).join()).toContain('The answer was lost')
        await setup.run(numbered(4, 5))
        expect(await setup.offsets()).toEqual([1, 3])
        await setup.expectRows([0, 2, 4].map((n) => ({ key: `k${n}`, n })))
        expect(listsIn(setup.location)).toEqual([])
      })
    }

    it('passes a batch that is all bad before there is a table', async () => {
      const { location, run, offsets } = rigged(single({ key: codec.json() }), failing([0, 1]))
      const records = [0, 1, 2].map((n) => [{ id: n }, { n }])
      await run(records.slice(0, 2))
      await run(records.slice(2))
      expect(await offsets()).toEqual([0, 1])
      expect(await readWithDeltaRs(location)).toMatchObject([{ id: 2, n: 2 }])
    })

    it.each(['append', 'mirror'])(
      'puts each record in one place, once, when a replay judges them otherwise (%s)',
      async (mode) => {
        const setup = rigged(single(), { mode, schema: { n: 'long' } })
        await dieAfterDeadLetters(setup, numbered(0, 8), failing([2, 5, 6]))
        await dieAfterDeadLetters(setup, [], failing([1, 5]))
        await setup.expectRows([])
        await setup.run(numbered(8, 10), { sink: failing([0, 6, 9]) })
        expect(await setup.offsets()).toEqual([0, 1, 2, 5, 6, 9])
        await setup.expectRows(rowsOf(numbered(0, 10).filter(([, { n }]) => [3, 4, 7, 8].includes(n))))
      },
    )

    it('judges every record afresh for a table that is rebuilt', async () => {
      const setup = rigged(single(), { schema: { n: 'long' } })
      await dieAfterDeadLetters(setup, numbered(0, 3), failing([1]))
      rmSync(join(setup.location, '_delta_log'), { recursive: true })
      await setup.run()
      await setup.expectRows(rowsOf(numbered(0, 3)))
    })
  })
}
