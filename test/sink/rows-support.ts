import { join } from 'node:path'
import { codec } from 'millrace'
import { expect } from 'vitest'
import { tempFolder } from '../support/temp.ts'
import { commitsOf, newStream, rig } from './support.ts'

export const ONE = { partitions: 1 }

export const stoppedAt = (key, text, code = 'SINK_FAILED') => ({
  code,
  place: { key },
  message: expect.stringMatching(text),
})

/** Emits text as it is, as a producer in another language would. */
export const asText = (source) => ({ sink: false, from: { ...source, key: codec.string, value: codec.string } })

/** Emits with another value codec. */
export const writtenWith = (source, value) => ({ sink: false, from: { ...source, value } })

export const metadataOf = (location) =>
  commitsOf(location)
    .flat()
    .findLast((action) => action.metaData).metaData

/** A rig with dead letters. `take` runs the sink, and gives the message for each key that it set aside. */
export function lenientRig(options = {}, source = newStream(undefined, ONE)) {
  const parts = rig(source, { deadLetters: { location: join(tempFolder(), 'dead') }, ...options })
  async function take(records = []) {
    await parts.run(records, { sink: false })
    const { app } = await parts.start()
    const letters = {}
    app.on('recordError', ({ error }) => {
      letters[error.place.key] = error.message
    })
    await app.drain()
    await app.stop()
    return letters
  }
  return { ...parts, take }
}
