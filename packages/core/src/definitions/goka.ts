import { isObject } from '../util/options.ts'
import { group } from './group.ts'
import { stream, table } from './topic.ts'

const topicDefaults = { partitioner: 'fnv1a' }
/** Goka reads aborted records, and its recovery never ends on a partition whose last offset is a transaction marker. */
const groupDefaults = { ...topicDefaults, guarantee: 'at-least-once' }

/** `define`, with defaults for the options that are its argument number `position`. */
function withDefaults<Define extends (...args: never[]) => unknown>(
  define: Define,
  position: number,
  defaults: Readonly<Record<string, string>>,
): Define {
  const preset = (...args: unknown[]): unknown => {
    const options = args[position] === undefined ? {} : args[position]
    // Anything else is for `define` to refuse.
    if (isObject(options)) {
      const unset = Object.entries(defaults).filter(([name]) => options[name] === undefined)
      args[position] = { ...options, ...Object.fromEntries(unset) }
    }
    return define(...(args as never[]))
  }
  return preset as unknown as Define
}

/** `stream`, `table` and `group` for topics that Goka also reads or writes. Options that are given still win. */
export const goka = Object.freeze({
  /** A stream with Goka's partitioner. */
  stream: withDefaults(stream, 2, topicDefaults),
  /** A table with Goka's partitioner. That of a Goka group is named `<group>-table`. */
  table: withDefaults(table, 2, topicDefaults),
  /** A group whose table and outputs Goka can read: it has Goka's partitioner, and is at-least-once. */
  group: withDefaults(group, 1, groupDefaults),
})
