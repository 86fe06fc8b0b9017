export const upTo = (count: number): number[] => Array.from({ length: count }, (_, index) => index)

export const sum = (values: readonly number[]): number => values.reduce((total, value) => total + value, 0)

/** An element that is known to be there, as in a log's answer to a list of questions. */
export function at<T>(items: readonly T[], index: number): T {
  const item = items[index]
  if (item === undefined) throw new RangeError(`no element ${index} among ${items.length}`)
  return item
}
