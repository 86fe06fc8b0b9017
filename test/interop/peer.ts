import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { createInterface } from 'node:readline'
import { onTestFinished } from 'vitest'

/** Another program, which talks in lines and stops when its input ends. It does not outlive the test. */
export function startPeer([command, ...args]: string[]) {
  const child = spawn(command, args)
  let log = ''
  child.stderr.on('data', (chunk) => (log += chunk))
  // A peer that has ended is reported with its log, by whatever waits for it.
  child.stdin.on('error', () => {})
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]()
  const closed = once(child, 'close')

  const nextLine = async (): Promise<string> => {
    const { value, done } = await lines.next()
    if (!done) return value
    throw new Error(`${command} ended with ${await closed}:\n${log}`)
  }
  const ended = async () => {
    const [code] = await closed
    if (code !== 0) throw new Error(`${command} ended with ${await closed}:\n${log}`)
  }
  const kill = async () => {
    child.kill('SIGKILL')
    await closed
  }
  onTestFinished(kill)
  return {
    ended,
    kill,
    async ready() {
      while ((await nextLine()) !== 'ready');
    },
    /** Sends a line of JSON, and gives the one that answers it. */
    async ask(question: unknown) {
      child.stdin.write(`${JSON.stringify(question)}\n`)
      return JSON.parse(await nextLine())
    },
    stop() {
      child.stdin.end()
      return ended()
    },
  }
}
