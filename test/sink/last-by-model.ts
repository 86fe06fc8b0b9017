import fc from 'fast-check'

const ZONES = [
  ['Z', 0],
  ['+02:00', 120],
  ['-09:30', -570],
]

/** The same instant is spelt in any of the zones. */
function timeText(second, zone = 0) {
  const [suffix, minutes] = ZONES[zone]
  return new Date(Date.UTC(2024, 0, 1, 0, minutes, second)).toISOString().replace('Z', suffix)
}

const event = fc.record({
  shop: fc.constantFrom('a', 'b', 'a","b'),
  item: fc.integer({ min: 0, max: 5 }),
  second: fc.integer({ min: 0, max: 25 }),
  zone: fc.integer({ min: 0, max: ZONES.length - 1 }),
  version: fc.integer({ min: -12, max: 12 }),
  gone: fc.constantFrom(false, false, true),
  from: fc.constantFrom('k0', 'k1', 'k2', 'k3', 'k4', 'k5', 'k6'),
})

/** Shuffled records with many ties and deletes. Time moves on slowly, so each round has both late rows and new. */
export function roundsOf(seed, rounds, count) {
  let n = 0
  return fc
    .sample(fc.array(event, { minLength: count, maxLength: count }), { seed, numRuns: rounds, unbiased: true })
    .map((events, round) =>
      events.map(({ from, second, zone, version, ...rest }) => [
        from,
        {
          ...rest,
          item: rest.item + Math.floor(round / 2),
          n: n++,
          at: timeText(second + 4 * round, zone),
          version: version + 2 * round,
        },
      ]),
    )
}

export const eventSink = (byTime, byVersion) => ({
  schema: { shop: 'string', item: 'integer', at: 'timestamp', version: 'long', gone: 'boolean', n: 'integer' },
  metadata: { partition: 'partition', offset: 'offset' },
  lastBy: {
    byTime: { location: byTime, key: ['shop', 'item'], orderBy: 'at', deleteWhen: (row) => row.gone },
    byVersion: { location: byVersion, key: 'item', orderBy: 'version', deletionVectors: true },
  },
})

/** What `eventSink` must leave, worked out from the records and from where the appended rows say that they were. */
export function modelOf(records, appended) {
  const rows = new Map(appended.map((row) => [row.n, row]))
  const lastBy = (keyOf, orderOf, isDelete) => {
    const inOrder = records
      .map(([, value]) => ({ value, row: rows.get(value.n) }))
      .sort(
        (a, b) =>
          orderOf(a.value) - orderOf(b.value) ||
          Number(a.row.partition) - Number(b.row.partition) ||
          Number(a.row.offset) - Number(b.row.offset),
      )
    const last = new Map(inOrder.map((each) => [keyOf(each.value), each]))
    return [...last.values()].filter(({ value }) => !isDelete(value)).map(({ row }) => row)
  }
  return {
    byTime: lastBy(
      ({ shop, item }) => `${shop} ${item}`,
      ({ at }) => Date.parse(at),
      ({ gone }) => gone,
    ),
    byVersion: lastBy(
      ({ item }) => item,
      ({ version }) => version,
      () => false,
    ),
  }
}
