import { isThenable } from '../task/wrap.ts'

/** Calls `next` once `result` is there. Only a result that is a promise costs one. */
export const after = (result: unknown, next: () => unknown): unknown =>
  isThenable(result) ? Promise.resolve(result).then(next) : next()

/** Calls `step` for each item, each after the one before has ended. */
export function inTurn<Item>(items: readonly Item[], step: (item: Item) => unknown): unknown {
  for (const [index, item] of items.entries()) {
    const result = step(item)
    if (isThenable(result)) return finish(result, items.slice(index + 1), step)
  }
  return undefined
}

async function finish<Item>(begun: PromiseLike<unknown>, rest: readonly Item[], step: (item: Item) => unknown) {
  await begun
  for (const item of rest) await step(item)
}
