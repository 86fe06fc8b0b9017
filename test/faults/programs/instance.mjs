// One instance of the bank: its group, a view of the accounts and its Delta sinks.
import { appendFileSync, writeFileSync } from 'node:fs'
import { createApp } from 'millrace'
import { accountName, accounts, bank } from './bank.mjs'
import { createTables, processorsOf, sinksOf } from './lake.mjs'
import { config, kafkaOptions, obey, tell } from './parent.mjs'
import { seeded } from './random.mjs'

const REPORT_EVERY_MS = 200
const SIGHTINGS_PER_REPORT = 10

const app = createApp({ kafka: kafkaOptions(config), dataDir: config.dataDir, ...config.settings })
const view = app.view(accounts)
const lastOrders = {}
const onOrder = (partition, id) => {
  lastOrders[partition] = id
}
app.processor(bank({ guarantee: config.guarantee, onOrder }))
const sinks = sinksOf(config.tables)
if (config.tables.create) await createTables(sinks)
for (const sink of processorsOf(sinks)) app.processor(sink)

const line = (key, value) => `0\t${key}\t${JSON.stringify(value ?? null)}\n`

const random = seeded(config.name)
async function noteSightings() {
  let lines = ''
  for (let count = 0; count < SIGHTINGS_PER_REPORT && view.ready; count++) {
    const key = accountName(random.between(0, 199))
    lines += line(key, await view.get(key))
  }
  appendFileSync(config.sightings, lines)
}

setInterval(() => {
  const { state, processors } = app.status()
  tell('status', { state, processors, lastOrders })
  noteSightings()
}, REPORT_EVERY_MS)

obey({
  async drain({ viewFile }) {
    await app.drain()
    let lines = ''
    for await (const { key, value } of view.range()) lines += line(key, value)
    writeFileSync(viewFile, lines)
  },
})

await app.run()
process.exit(0)
