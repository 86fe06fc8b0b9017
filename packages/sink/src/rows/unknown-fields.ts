import type { DataType } from '#delta'
import { isRecord } from '#delta/internal'

type Search = (value: unknown) => void
type Report = (path: string, value: unknown) => void

/** Makes a function that reports each field, at any depth, that has a value and no column. */
export function unknownFieldSearch(type: DataType, report: Report, prefix = ''): Search | undefined {
  if (typeof type === 'string') return undefined
  if (type.type === 'struct') {
    const known = new Map(
      type.fields.map(({ name, type }) => [name, unknownFieldSearch(type, report, `${prefix}${name}.`) ?? null]),
    )
    return (value) => {
      if (!isRecord(value)) return
      for (const name in value) {
        const inner = known.get(name)
        if (inner) inner(value[name])
        else if (inner === undefined && value[name] !== null && value[name] !== undefined) {
          report(prefix + name, value[name])
        }
      }
    }
  }
  const isArray = type.type === 'array'
  const inner = unknownFieldSearch(
    isArray ? type.elementType : type.valueType,
    report,
    `${prefix}${isArray ? 'element' : 'value'}.`,
  )
  if (inner === undefined) return undefined
  return (value) => {
    if (typeof value !== 'object' || value === null) return
    for (const item of value instanceof Map ? value.values() : Object.values(value)) inner(item)
  }
}
