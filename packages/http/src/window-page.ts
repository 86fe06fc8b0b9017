import { messageOf, parseTime, preview, type View, type WindowKey, windowsOf } from '#core'
import { Refusal } from './refusal.ts'

const DEFAULT_LIMIT = 100
const MAX_LIMIT = 1000

interface WindowPage {
  readonly windows: { start: Date; end: Date; value: unknown }[]
  /** The `from` of the next page. */
  readonly next: Date | null
}

/** One key's windows, in the order of their starts. */
export async function windowPage(
  view: View<unknown, unknown>,
  key: unknown,
  query: URLSearchParams,
): Promise<WindowPage> {
  const { limit, ...starts } = readQuery(query)
  const windows: WindowPage['windows'] = []
  for await (const entry of view.range(windowsOf(key, starts))) {
    const { start, end } = entry.key as WindowKey<unknown>
    // Windows share a start only after their size has changed, but a page that parted them would come again for ever.
    if (windows.length >= limit && start !== windows.at(-1)?.start.getTime()) return { windows, next: new Date(start) }
    windows.push({ start: new Date(start), end: new Date(end), value: entry.value })
  }
  return { windows, next: null }
}

function readQuery(query: URLSearchParams) {
  const invalid = (problem: string) => new Refusal(400, 'INVALID_QUERY', `${problem}.`)
  const unknown = [...query.keys()].find((name) => !['from', 'to', 'limit'].includes(name))
  if (unknown !== undefined) throw invalid(`There is no parameter ${preview(unknown)}. They are from, to and limit`)
  const read = (name: string, parse: (text: string) => number) => {
    const [text, ...more] = query.getAll(name)
    if (more.length > 0) throw invalid(`${name} is given twice`)
    try {
      return text === undefined ? undefined : parse(text)
    } catch (error) {
      throw invalid(`${name}: ${messageOf(error)}`)
    }
  }
  return { from: read('from', parseTime), to: read('to', parseTime), limit: read('limit', parseLimit) ?? DEFAULT_LIMIT }
}

function parseLimit(text: string): number {
  if (/^[1-9]\d*$/.test(text) && Number(text) <= MAX_LIMIT) return Number(text)
  throw new TypeError(`${preview(text)} is not a whole number from 1 to ${MAX_LIMIT}`)
}
