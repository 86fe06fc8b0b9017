// Emits orders at a steady rate, and writes each down first, for the checker.
import { appendFileSync } from 'node:fs'
import { setTimeout as delay } from 'node:timers/promises'
import { createApp } from 'millrace'
import { accountName, orders } from './bank.mjs'
import { config, kafkaOptions, obey, tell } from './parent.mjs'
import { seeded } from './random.mjs'

const TICK_MS = 100
/** Past this backlog the load drops to a tenth, so that a slow machine can still recover between faults. */
const BACKLOG_SECONDS = 15
const BUSY_ACCOUNTS = 100

const random = seeded(config.seed, 'load')
const someAccount = () => accountName(random.between(0, (random.chance(0.3) ? BUSY_ACCOUNTS : config.accounts) - 1))

function someOrder(id) {
  if (random.chance(0.03)) return { id, kind: 'close' }
  if (random.chance(0.15)) return { id, kind: 'deposit', amount: random.between(1, 600) }
  return { id, kind: 'transfer', amount: random.between(1, 600), to: someAccount() }
}

const app = createApp({ kafka: kafkaOptions(config), dataDir: config.dataDir, ...config.settings })
const emitter = app.emitter(orders)
await app.start()

let sent = 0
let acknowledged = 0
let handled = 0
let finishing = false
const acknowledge = () => acknowledged++

async function keepSending() {
  for (let lastAt = performance.now(); !finishing; ) {
    await emitter.ready()
    const rate = sent - handled > config.rate * BACKLOG_SECONDS ? config.rate / 10 : config.rate
    const due = sent + rate * Math.min((performance.now() - lastAt) / 1000, 1)
    lastAt = performance.now()
    const batch = []
    while (sent < due) batch.push([someAccount(), someOrder(sent++)])
    appendFileSync(config.ledger, batch.map(([key, order]) => `0\t${key}\t${JSON.stringify(order)}\n`).join(''))
    for (const [key, order] of batch) emitter.emit(key, order).then(acknowledge)
    tell('status', { sent, acknowledged })
    await delay(TICK_MS)
  }
}

const sending = keepSending()
obey({
  progress({ order }) {
    handled = Math.max(handled, order)
  },
  async finish() {
    finishing = true
    await sending
    await emitter.flush()
    await app.stop()
    return { sent }
  },
})
await app.done
