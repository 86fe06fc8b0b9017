import { type Field, type RecordType, shortName, type Type, type UnionType } from '../schema/model.ts'

const PROMOTIONS: Partial<Record<Type['type'], readonly Type['type'][]>> = {
  int: ['long', 'float', 'double'],
  long: ['float', 'double'],
  float: ['double'],
  string: ['bytes'],
  bytes: ['string'],
}

/** The specification's test of whether data of one type may be read as another. It does not look inside. */
export function matches(writer: Type, reader: Type): boolean {
  if (writer.type !== reader.type) return PROMOTIONS[writer.type]?.includes(reader.type) ?? false
  if (writer.type === 'fixed' && reader.type === 'fixed' && writer.size !== reader.size) return false
  if (!('name' in writer && 'name' in reader)) return true
  return [reader.name, ...reader.aliases].some((name) => shortName(name) === shortName(writer.name))
}

/** The closest branch, as in Java. The first that matches would read a long as a double, though a long is on offer. */
export function branchFor(writer: Type, { branches }: UnionType): Type | undefined {
  const matching = branches.filter((branch) => matches(writer, branch))
  const same = matching.filter((branch) => branch.type === writer.type)
  return (
    same.find((branch) => 'name' in branch && 'name' in writer && branch.name === writer.name) ?? same[0] ?? matching[0]
  )
}

/** The reader's field for each name that the writer has: by name, or else by alias. */
export function fieldsByWrittenName(writer: RecordType, reader: RecordType): Map<string, Field> {
  const written = new Set(writer.fields.map(({ name }) => name))
  const fields = new Map(reader.fields.filter(({ name }) => written.has(name)).map((field) => [field.name, field]))
  for (const field of reader.fields) {
    if (written.has(field.name)) continue
    const alias = field.aliases.find((name) => written.has(name) && !fields.has(name))
    if (alias !== undefined) fields.set(alias, field)
  }
  return fields
}
