import { fileURLToPath } from 'node:url'
import { readWithDeltaRs } from '../../support/delta-rs.ts'

export const cwd = fileURLToPath(new URL('../../..', import.meta.url))
export const EXAMPLE = ['--import', 'tsx', 'examples/02-debezium/main.ts']

const order = (region, id, customer, total, more = {}) => ({
  ...{ region, id, customer, total },
  ...{ exchange_rate: null, due_on: null, pickup_time: null, packed_at: null, placed_at: null, paid_at: null },
  ...more,
})

// What orders.sql leaves in PostgreSQL, by customer.
export const FINAL_ROWS = [
  order('eu', 1, 'Harbour Books', '21.50', {
    exchange_rate: '1.084200000000',
    due_on: '2024-03-08',
    pickup_time: '09:30:00.000000',
    packed_at: '2024-02-28T16:00:00.123000',
    placed_at: '2024-02-27T08:15:30.123456',
    paid_at: '2024-02-27T08:16:00.654321Z',
  }),
  order('us', 9007199254740993n, 'Long Haul', '123456789012345678.91', {
    exchange_rate: '123456.123456789012',
    due_on: '9999-12-31',
    pickup_time: '00:00:00.000000',
    placed_at: '9999-12-31T23:59:59.999999',
  }),
  order('us', 1, 'Mill & Co', '-0.05', {
    exchange_rate: '-0.000000000001',
    due_on: '1969-12-31',
    pickup_time: '23:59:59.999999',
    packed_at: '1969-12-31T23:59:59.999000',
    placed_at: '1969-12-31T23:59:59.999999',
    paid_at: '1969-12-31T23:59:59.999999Z',
  }),
  order('ca', 7, 'North Yard', '12.00'),
  order('us', 9007199254740992n, 'Quarry Ltd again', '-1.29'),
]

export const rowsAt = async (location) =>
  (await readWithDeltaRs(location)).sort((a, b) => (a.customer < b.customer ? -1 : 1))
