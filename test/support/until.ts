import { setTimeout as delay } from 'node:timers/promises'

/** Waits for a condition and gives its first truthy result. The time limit only turns a hang into a message. */
export async function until<T>(what: string, probe: () => T | Promise<T>, limitMs = 90_000): Promise<NonNullable<T>> {
  const deadline = Date.now() + limitMs
  for (let pause = 2; ; pause = Math.min(pause * 2, 100)) {
    const result = await probe()
    if (result) return result
    if (Date.now() > deadline) throw new Error(`Gave up waiting for ${what}`)
    await delay(pause)
  }
}
