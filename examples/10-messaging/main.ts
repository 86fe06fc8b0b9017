import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { getRequestListener } from '@hono/node-server'
import { Command } from 'commander'
import { createApp } from 'millrace'
import { brokers, port } from '../01-flights/flags.ts'
import { blocker, blockRequests } from './blocker.ts'
import { collector } from './collector.ts'
import { detector } from './detector.ts'
import { filter } from './filter.ts'
import { sent } from './messages.ts'
import { service } from './service.ts'
import { translations, translator } from './translator.ts'

const flags = new Command('node --import tsx examples/10-messaging/main.ts')
  .description('A messaging service with feeds, blocks, a dictionary and a spam detector.')
  .option('--data-dir <DIR>', 'folder for all data', '.millrace/messaging')
  .option('--port <N>', 'HTTP port; 0 picks a free one', port, 8080)
  .option('--brokers <HOST:PORT>', 'use Apache Kafka in place of the embedded log', brokers)
  .parse()
  .opts<{ dataDir: string; port: number; brokers?: string[] }>()

// On Kafka, the service and each group could as well be programs of their own, and scale apart.
const app = createApp({ kafka: flags.brokers && { brokers: flags.brokers }, dataDir: flags.dataDir, logger: 'warn' })
for (const group of [collector, blocker, translator, filter, detector]) app.processor(group)
const routes = service({
  messages: app.emitter(sent),
  blocks: app.emitter(blockRequests),
  words: app.emitter(translations),
  feeds: app.view(collector.table),
})
const server = createServer(getRequestListener(routes.fetch))

async function listen(): Promise<void> {
  await app.start()
  await once(server.listen(flags.port, '127.0.0.1'), 'listening')
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`
  console.log(`Serving on ${url}. Press Ctrl-C to stop. Try:\n`)
  console.log(`  curl --json '{"to":"user-2","text":"hello"}' ${url}/users/user-1/messages`)
  console.log(`  curl ${url}/users/user-2/feed`)
}

try {
  await Promise.all([app.run(), listen()])
} catch (error) {
  const { state } = app.status()
  // An error that stopped the app has been logged, and a signal during the start is no error.
  if (state === 'running') console.error(`Cannot listen on port ${flags.port}: ${error}. Choose another with --port.`)
  if (state === 'running' || state === 'failed') process.exitCode = 1
} finally {
  server.close()
  server.closeAllConnections()
  await app.stop()
}
