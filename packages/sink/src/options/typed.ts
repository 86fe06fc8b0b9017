import type { Row } from '#delta'
import type { LastByOptions } from './last-by.ts'
import type { SinkRecord } from './rows.ts'
import type { DeltaSinkOptions } from './spec.ts'

/** The columns that a key or a value gives: an object's fields, or else one column of this name. */
type ColumnsOf<T, Name extends string> = unknown extends T
  ? object
  : T extends readonly unknown[] | Uint8Array | Date
    ? Record<Name, T>
    : T extends object
      ? T
      : Record<Name, T>

/** What a record gives in place of a transform's rows. A tombstone gives none of its value's columns. */
export type ValueColumns<V> = ColumnsOf<NonNullable<V>, 'value'> & object

/** What a transform may give. It is inferred whole, so that the rows may have several shapes. */
export type Output = object | null | undefined

type RowIn<Out> = Out extends readonly (infer Item)[] ? Item : NonNullable<Out>

/** The row that `deleteWhen` sees. Options may add columns, so any other name is `unknown`. */
type Shaped<Out, K> = NoInfer<RowIn<Out>> & ColumnsOf<NonNullable<K>, 'key'> & Row

/** A sink's options, with `deleteWhen` typed from the source's values, or from the rows that `transform` gives. */
export interface TypedOptions<V, K, Out>
  extends Omit<DeltaSinkOptions<V, K>, 'transform' | 'deleteWhen' | 'lastBy'>,
    LastByOptions<Shaped<Out, K>> {
  /** Gives no row, one or many in place of the value. It may run more than once for a record. */
  readonly transform?: (record: SinkRecord<V, K>) => Out
  /** For a mirror: a row for which this is true deletes its key, as a tombstone does. */
  readonly deleteWhen?: (row: Shaped<Out, K>) => boolean
}
