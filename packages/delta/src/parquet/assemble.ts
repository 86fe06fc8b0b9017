import type { SchemaTree } from 'hyparquet'
import { DeltaError } from '../errors.ts'
import { COLUMN_ID } from '../schema/mapping.ts'
import {
  type DataType,
  type MapType,
  type StructField,
  type StructType,
  typeName,
  VARIANT_STRUCT,
} from '../schema/types.ts'
import type { Stored, StoredRow } from '../values/stored.ts'
import { ColumnCursor } from './column-cursor.ts'
import { type Convert, converterOf } from './convert.ts'

type Read = () => Stored

/** A node of the file's schema, with the levels at which it is present. */
interface Node {
  tree: SchemaTree
  path: SchemaTree[]
  definition: number
  repetition: number
}

const readNull: Read = () => null
const isRepeated = (tree: SchemaTree) => tree.element.repetition_type === 'REPEATED'

function descend(parent: Node, tree: SchemaTree): Node {
  return {
    tree,
    path: [...parent.path, tree],
    definition: parent.definition + Number(tree.element.repetition_type !== 'REQUIRED'),
    repetition: parent.repetition + Number(isRepeated(tree)),
  }
}

function mismatch(node: Node, type: DataType): never {
  const held = node.tree.element.type ?? 'a group'
  throw new Error(`column "${node.tree.path.join('.')}" is ${held}, which cannot be read as ${typeName(type)}`)
}

/** Rebuilds rows of a wanted schema from a file's columns. Columns that the file lacks are null. */
export class Assembler {
  /** The columns that must be opened for each row group. */
  readonly cursors: ColumnCursor[] = []
  readonly readRow: () => StoredRow
  readonly #byId: boolean

  constructor(root: SchemaTree, wanted: StructType, byId: boolean) {
    this.#byId = byId
    if (byId && root.children.every((child) => child.element.field_id === undefined)) {
      throw new Error('the table maps columns by id, and this file has no field ids')
    }
    this.readRow = this.#fields({ tree: root, path: [root], definition: 0, repetition: 0 }, wanted)
  }

  #find(parent: SchemaTree, wanted: StructField): SchemaTree | undefined {
    const id = wanted.metadata[COLUMN_ID]
    if (this.#byId && id !== undefined) return parent.children.find((child) => child.element.field_id === id)
    return (
      parent.children.find((child) => child.element.name === wanted.name) ??
      parent.children.find((child) => child.element.name.toLowerCase() === wanted.name.toLowerCase())
    )
  }

  #fields(node: Node, type: StructType): () => StoredRow {
    const reads = type.fields.map((wanted) => {
      const child = wanted.type === 'void' ? undefined : this.#find(node.tree, wanted)
      return child ? this.#child(node, child, wanted.type) : readNull
    })
    return () => {
      const values = new Array<Stored>(reads.length)
      for (let i = 0; i < reads.length; i++) values[i] = (reads[i] as Read)()
      return values
    }
  }

  #child(parent: Node, tree: SchemaTree, type: DataType): Read {
    const node = descend(parent, tree)
    if (!isRepeated(tree)) return this.#value(node, type)
    // The oldest form of a list: a repeated field with no group around it.
    if (typeof type === 'string' || type.type !== 'array') return mismatch(node, type)
    return this.#repeated(node, () => this.#value(node, type.elementType))
  }

  #value(node: Node, type: DataType): Read {
    if (type === 'variant') {
      if (!node.tree.children.some(({ element }) => element.name === 'typed_value'))
        return this.#value(node, VARIANT_STRUCT)
      const column = node.tree.path.join('.')
      throw new DeltaError(
        'UNSUPPORTED',
        `Cannot read "${column}": it needs the table feature variantShredding. Select the other columns.`,
      )
    }
    if (node.tree.element.logical_type?.type === 'NULL') return this.#presence(node, readNull)
    if (typeof type === 'string') {
      return this.#leaf(node, converterOf(node.tree.element, type) ?? mismatch(node, type), type === 'string')
    }
    if (node.tree.children.length === 0) return mismatch(node, type)
    const from = this.cursors.length
    const present = type.type === 'struct' ? this.#fields(node, type) : this.#collection(node, type)
    if (this.cursors.length === from) return this.#presence(node, present)
    return this.#unlessAbsent(from, node.definition, present, readNull)
  }

  #collection(node: Node, type: Exclude<DataType, string | StructType>): Read {
    const [tree] = node.tree.children
    if (!tree || !isRepeated(tree)) return mismatch(node, type)
    const entry = descend(node, tree)
    if (type.type === 'map') return this.#repeated(entry, () => this.#pair(entry, type))
    const [only, ...others] = tree.children
    // In a two-level list, the repeated node is itself the element.
    const twoLevel =
      others.length > 0 || tree.element.name === 'array' || tree.element.name === `${node.tree.element.name}_tuple`
    return this.#repeated(entry, () =>
      !only || twoLevel ? this.#value(entry, type.elementType) : this.#child(entry, only, type.elementType),
    )
  }

  #pair(entry: Node, type: MapType): Read {
    const [key, value] = entry.tree.children
    const readKey = key ? this.#child(entry, key, type.keyType) : mismatch(entry, type)
    const readValue = value ? this.#child(entry, value, type.valueType) : readNull
    return () => [readKey(), readValue()]
  }

  #repeated(entry: Node, plan: () => Read): Read {
    const from = this.cursors.length
    const readItem = plan()
    const first = this.cursors[from] as ColumnCursor
    const readItems = () => {
      const items = [readItem()]
      while (first.repetition === entry.repetition) items.push(readItem())
      return items
    }
    return this.#unlessAbsent(from, entry.definition, readItems, () => [])
  }

  #unlessAbsent(from: number, definition: number, present: Read, absent: Read): Read {
    const cursors = this.cursors.slice(from)
    const first = cursors[0] as ColumnCursor
    return () => {
      if (first.definition >= definition) return present()
      for (const cursor of cursors) cursor.skip()
      return absent()
    }
  }

  #leaf(node: Node, convert: Convert, readsText = false): Read {
    const { definition } = node
    const cursor = new ColumnCursor(node.path, definition, convert, readsText)
    this.cursors.push(cursor)
    return () => {
      if (cursor.definition === definition) return cursor.take()
      cursor.skip()
      return null
    }
  }

  /** Where no wanted column lies under a node, any column there still tells whether the node is null. */
  #presence(node: Node, present: Read): Read {
    let leaf = node
    while (leaf.tree.children[0]) leaf = descend(leaf, leaf.tree.children[0])
    const discard = this.#leaf(leaf, readNull)
    const cursor = this.cursors.at(-1) as ColumnCursor
    return () => {
      const defined = cursor.definition >= node.definition
      do discard()
      while (cursor.repetition > node.repetition)
      return defined ? present() : null
    }
  }
}
