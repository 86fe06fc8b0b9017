// Feeds the counter. It goes round and round the keys, in an order that scatters them over the store.
import { setTimeout as delay } from 'node:timers/promises'
import { codec, createApp, stream } from 'millrace'
import { config, kafkaOptions, obey } from './parent.mjs'

/** A prime above any key count in use, so a round visits each key once. */
const STRIDE = 15_485_863
const TRICKLE_TICK_MS = 10

const app = createApp({ kafka: kafkaOptions(config), dataDir: config.dataDir, ...config.settings })
const emitter = app.emitter(stream('ticks', codec.json()))
const started = app.start()
let sent = 0

async function send(count) {
  await started
  for (const end = sent + count; sent < end; sent++) {
    if (sent % 1000 === 0) await emitter.ready()
    emitter.emit(`key-${((sent % config.keys) * STRIDE) % config.keys}`, Math.floor(sent / config.keys))
  }
}

async function trickle(rate) {
  for (;;) await Promise.all([send((rate * TRICKLE_TICK_MS) / 1000), delay(TRICKLE_TICK_MS)])
}

obey({
  round: () => send(config.keys).then(() => emitter.flush()),
  trickle: ({ rate }) => void trickle(rate),
})
