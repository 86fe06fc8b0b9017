import { randomBytes } from 'node:crypto'
import { rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { silentLogger } from '@millrace/core'
import { lockFolder, openLevelStore } from '@millrace/level'

const [role, folder] = process.argv.slice(2)
const report = (value) => process.stdout.write(`${JSON.stringify(value)}\n`)

function step(store, number, padding) {
  const batch = store.batch()
  batch.put(store.keyspace('a'), `padding/${number}`, padding)
  for (const name of ['a', 'b']) batch.put(store.keyspace(name), 'step', String(number))
  return batch.write()
}

const roles = {
  async lock() {
    report(
      await lockFolder(folder).then(
        () => 'locked',
        ({ code }) => code,
      ),
    )
    process.stdin.resume()
  },

  async write() {
    const store = await openLevelStore(folder, { ...silentLogger, warn: () => report('damaged') })
    for (let number = Number(store.keyspace('a').getText('step') ?? 0) + 1; ; number++) {
      await step(store, number, randomBytes(100_000))
      report(number)
    }
  },

  async fill() {
    writeFileSync(join(folder, 'ballast'), Buffer.alloc(2_000_000))
    const open = () => openLevelStore(join(folder, 'store'), silentLogger)
    const store = await open()
    let written = 0
    let failure
    while (!failure)
      await step(store, written + 1, randomBytes(30_000)).then(
        () => written++,
        (error) => (failure = error),
      )
    rmSync(join(folder, 'ballast'))
    const later = await step(store, 9999, '').catch(({ code }) => code)
    await store.close()
    const kept = Number((await open()).keyspace('b').getText('step'))
    report({ code: failure.code, message: failure.message, later, written, kept })
  },
}

await roles[role]()
