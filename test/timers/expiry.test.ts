import { codec } from 'millrace'
import { describe, expect, test } from 'vitest'
import { entriesOf } from '../support/world.ts'
import { rig, START } from './rig.ts'

const table = codec.json()
const put = (value, options?) => (ctx) => ctx.setValue(value, options)

describe('an entry with a time to live', () => {
  test('ends as a tombstone, at the time that its last write gave it', async () => {
    const { start, world } = rig()
    const { run, moveTo, view, end, definition } = await start({ table, ttlMs: 100 })
    await run('plain', put(1))
    await run('short', put(1, { ttlMs: 10 }))
    await run('renewed', put(1))
    await run('immortal', put(1))
    await run('immortal', put(2, { ttlMs: Number.POSITIVE_INFINITY }))
    const keysAt = async (time) => {
      await moveTo(time)
      return (await entriesOf(view)).map(([key]) => key)
    }
    expect(await keysAt(9)).toEqual(['immortal', 'plain', 'renewed', 'short'])
    expect(await keysAt(50)).toEqual(['immortal', 'plain', 'renewed'])
    await run('renewed', put(2))
    await run('plain', (ctx) => ctx.value())
    expect(await keysAt(100)).toEqual(['immortal', 'renewed'])
    expect(await keysAt(150)).toEqual(['immortal'])
    await end()
    const ofPlain = (await world.read(definition.table.name)).filter(({ key }) => key === 'plain')
    expect(ofPlain.map(({ value }) => value)).toEqual(['1', null])
  })

  test('is not read once its time has come, though its deletion has yet to run', async () => {
    const { start, clock } = rig()
    const { run } = await start({ table, ttlMs: 100 })
    await run('a', put(1))
    const aroundExpiry = (ctx) => {
      const before = ctx.value()
      clock.moveTo(START + 100)
      const after = ctx.value()
      ctx.setValue(2)
      return [before, after]
    }
    expect(await run('a', aroundExpiry)).toEqual([1, undefined])
    expect(await run('a', (ctx) => ctx.value())).toBe(2)
  })

  test('in event time lives from the stream time, so that a late record does not shorten it', async () => {
    const { run, view } = await rig().start({ table, ttlMs: 100, ttlClock: 'event' })
    await run('other', () => {}, 1000)
    await run('late', put(1), 0)
    await run('other', () => {}, 1099)
    expect(await view.get('late')).toBe(1)
    await run('other', () => {}, 1100)
    expect(await view.get('late')).toBeUndefined()
  })
})

test('entries from before ttlMs stay until they are set again, and none expires once it is removed', async () => {
  const { start } = rig()
  const before = await start({ table })
  await before.run('untouched', put(1))
  await before.run('rewritten', put(1))
  await before.end()

  const during = await start({ table, ttlMs: 100 })
  await during.run('rewritten', put(2))
  await during.moveTo(1000)
  await during.run('last', put(3))
  await during.end()

  const after = await start({ table, timers: { other: {} } })
  await after.moveTo(2000)
  expect(await entriesOf(after.view)).toEqual([
    ['last', 3],
    ['untouched', 1],
  ])
})
