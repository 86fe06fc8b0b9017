import type { EmitOptions } from '../definitions/context.ts'
import type { AnyTopic } from '../definitions/topic.ts'
import { asMillraceError, MillraceError } from '../errors.ts'
import type { AddressedRecord } from '../produce/destination.ts'
import type { RecordCursor } from '../records/cursor.ts'
import { decodeHeaders, type RecordHeaders } from '../records/headers.ts'
import type { TableReader } from '../tables/table-reader.ts'
import { preview } from '../util/preview.ts'
import type { GroupEdges } from './edges.ts'
import type { TaskTable } from './task-table.ts'

/** What one task's handlers can reach. */
export interface TaskScope {
  readonly edges: GroupEdges
  readonly table: TaskTable | undefined
  readonly joins: ReadonlyMap<string, TableReader>
}

/** What one run of a handler has done. It is the record's own until the handler succeeds. */
export class Effects {
  live = true
  /** The key's id in the group table. */
  readonly id: string
  changed = false
  /** When `changed`: the new value, or undefined for a delete. */
  packed: string | undefined = undefined
  records: AddressedRecord[] | undefined = undefined
  /** State could not be read. That is no fault of the record, so neither a `catch` nor the error policy may hide it. */
  fault: MillraceError | undefined = undefined

  constructor(id: string) {
    this.id = id
  }

  write(record: AddressedRecord): void {
    if (this.records === undefined) this.records = [record]
    else this.records.push(record)
  }
}

/** The `Context` of one run of a handler, without its types. */
export class RecordContext {
  readonly key: unknown
  readonly topic: string
  readonly partition: number
  readonly offset: number
  readonly timestamp: number
  readonly #scope: TaskScope
  readonly #effects: Effects
  readonly #bytes: Buffer
  readonly #headersStart: number
  readonly #headersEnd: number
  #headers: RecordHeaders | undefined

  constructor(scope: TaskScope, effects: Effects, cursor: RecordCursor, key: unknown) {
    this.key = key
    this.topic = cursor.fetched.topic
    this.partition = cursor.fetched.partition
    this.offset = cursor.offset
    this.timestamp = cursor.timestamp
    this.#scope = scope
    this.#effects = effects
    this.#bytes = cursor.bytes
    this.#headersStart = cursor.headersStart
    this.#headersEnd = cursor.recordEnd
  }

  get headers(): RecordHeaders {
    this.#headers ??= decodeHeaders(this.#bytes.subarray(this.#headersStart, this.#headersEnd))
    return this.#headers
  }

  value(): unknown {
    const table = this.#table('value')
    const { id, changed, packed } = this.#effects
    try {
      return table.format.fromPacked(id, changed ? packed : table.get(id))
    } catch (error) {
      throw this.#fault(error)
    }
  }

  setValue(value: unknown): void {
    const table = this.#table('setValue')
    const encoded = table.format.values.encode(value)
    this.#change(table, encoded === null ? undefined : table.format.values.pack(encoded))
  }

  delete(): void {
    this.#change(this.#table('delete'), undefined)
  }

  join(table: AnyTopic): unknown {
    const reader = this.#edge('join', 'joins', this.#scope.joins, table)
    return this.#read(reader, reader.format.keys.idOfRead(this.key))
  }

  lookup(table: AnyTopic, key: unknown): unknown {
    const reader = this.#edge('lookup', 'lookups', this.#scope.edges.lookups, table)
    return this.#read(reader, reader.format.keys.idOf(key))
  }

  emit(output: AnyTopic, key: unknown, value: unknown, options?: EmitOptions): void {
    const destination = this.#edge('emit', 'outputs', this.#scope.edges.outputs, output)
    this.#effects.write(destination.record(key, value, options, this.timestamp))
  }

  loopback(key: unknown, value: unknown, options?: EmitOptions): void {
    this.#checkLive('loopback')
    const { loop } = this.#scope.edges
    if (loop === undefined) throw this.#undeclared('ctx.loopback() needs a loop. Add "loop: codec" to the options')
    this.#effects.write(loop.record(key, value, options, this.timestamp))
  }

  #change(table: TaskTable, packed: string | undefined): void {
    table.checkSize(this.#effects.id, packed)
    this.#effects.changed = true
    this.#effects.packed = packed
  }

  #read(reader: TableReader, id: string): unknown {
    try {
      return reader.get(id)
    } catch (error) {
      throw this.#fault(error)
    }
  }

  #fault(error: unknown): MillraceError {
    this.#effects.fault ??= asMillraceError(error)
    return this.#effects.fault
  }

  #table(method: string): TaskTable {
    this.#checkLive(method)
    const { table } = this.#scope
    if (table === undefined) throw this.#undeclared(`ctx.${method}() needs a table. Add "table: codec" to the options`)
    return table
  }

  #edge<Edge>(method: string, option: string, edges: ReadonlyMap<string, Edge>, topic: AnyTopic | undefined): Edge {
    this.#checkLive(method)
    const edge = edges.get(topic?.name as string)
    if (edge !== undefined) return edge
    throw this.#undeclared(
      typeof topic?.name === 'string'
        ? `ctx.${method}() was given ${topic.name}, which is not declared. Add it to "${option}"`
        : `ctx.${method}() takes one of the definitions in "${option}", but got ${preview(topic)}`,
    )
  }

  #undeclared(problem: string): MillraceError {
    const { group } = this.#scope.edges
    return new MillraceError('UNDECLARED_EDGE', `${problem} of group ${group}.`, { group })
  }

  #checkLive(method: string): void {
    if (this.#effects.live) return
    const { topic, partition, offset } = this
    throw new MillraceError(
      'CONTEXT_EXPIRED',
      `ctx.${method}() was called after the handler of ${topic} partition ${partition} offset ${offset} had ended. Make the handler async, and await the work that uses ctx.`,
      { group: this.#scope.edges.group, topic, partition, offset },
    )
  }
}
