import { stream } from 'millrace'
import { deltaSink } from 'millrace/sink'
import * as debezium from './encodings.ts'
import { codecFor, type Format } from './formats.ts'

interface OrderKey {
  region: string
  id: debezium.Long
}

interface Order extends OrderKey {
  customer: string
  total: string | null
  exchange_rate: debezium.VariableScaleDecimal | null
  due_on: number | null
  pickup_time: debezium.Long | null
  packed_at: debezium.Long | null
  placed_at: debezium.Long | null
  paid_at: string | null
}

/** `r` is a row of the snapshot. A changed primary key comes as `d` and a tombstone for the old, and `c` for the new. */
type Change = { op: 'r' | 'c' | 'u'; after: Order } | { op: 'd'; after: null }

/** Keeps the current state of the table `orders` in Delta, from Debezium's topic for it. */
export function ordersSink(topic: string, format: Format, location: string) {
  const changes = stream(topic, codecFor<Change>(format), { key: codecFor<OrderKey>(format) })
  const total = format.name === 'avro' ? (text: string | null) => text : debezium.decimal(2)
  return deltaSink(changes, {
    location,
    mode: 'mirror',
    // Soon enough to watch. A busy table does better with fewer, larger commits.
    flushIntervalMs: 1000,
    schema: {
      region: 'string',
      id: 'long',
      customer: 'string',
      total: 'decimal(20,2)',
      exchange_rate: 'decimal(38,12)',
      due_on: 'date',
      pickup_time: 'string',
      packed_at: 'timestamp_ntz',
      placed_at: 'timestamp_ntz',
      paid_at: 'timestamp',
    },
    // The key's fields are added to each row. A tombstone never comes here: it deletes its key.
    transform: ({ value: { op, after } }) => {
      if (op === 'd') return { _deleted: true }
      if (!after) throw new Error('this is not a change event of this format')
      return {
        ...after,
        total: total(after.total),
        exchange_rate: debezium.variableScaleDecimal(after.exchange_rate),
        due_on: debezium.date(after.due_on),
        pickup_time: debezium.microTime(after.pickup_time),
        packed_at: debezium.timestamp(after.packed_at),
        placed_at: debezium.microTimestamp(after.placed_at),
      }
    },
    // Needed beside tombstones, which tombstones.on.delete=false turns off.
    deleteWhen: (row) => row._deleted === true,
    ignoreColumns: ['_deleted'],
  })
}
