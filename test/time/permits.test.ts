import { expect, test } from 'vitest'
import { Permits } from '../../packages/core/src/task/permits.ts'

function holderOf(permits) {
  const holder = {
    held: 0,
    granted: () => holder.held++,
    takeAll() {
      while (permits.acquire(holder)) holder.held++
    },
    releaseAll() {
      for (let left = holder.held; left > 0; left--) {
        holder.held--
        permits.release(holder)
      }
    },
  }
  return holder
}

test('a task that gives back all its permits at once keeps its share, until it has nothing to start', () => {
  const permits = new Permits(8)
  const [quick, slow] = [holderOf(permits), holderOf(permits)]
  quick.takeAll()
  slow.takeAll()
  expect([quick.held, slow.held]).toEqual([8, 0])
  for (const _ of [1, 2]) {
    quick.releaseAll()
    slow.takeAll()
    quick.takeAll()
    expect([quick.held, slow.held]).toEqual([4, 4])
  }
  permits.rest(quick)
  quick.releaseAll()
  slow.takeAll()
  expect(slow.held).toBe(8)
  permits.leave(slow)
  permits.release(slow)
  quick.takeAll()
  expect(quick.held).toBe(8)
})
