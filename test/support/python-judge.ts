import { spawn } from 'node:child_process'
import type { Socket } from 'node:net'
import { createInterface } from 'node:readline'
import { fileURLToPath } from 'node:url'
import { parse, stringify } from 'lossless-json'

const exactNumber = (text: string) =>
  /^-?\d+$/.test(text) && !Number.isSafeInteger(Number(text)) ? BigInt(text) : Number(text)

/** Parses JSON, with a bigint for each whole number that a double would round. */
export const parseExactly = (json: string) => parse(json, null, exactNumber)

/** A Python script that answers each line of JSON with one. It is started on first use, and ends with this process. */
export function pythonJudge(command: () => string[], env: Record<string, string> = {}) {
  let ask: ((request: object) => Promise<unknown>) | undefined

  function start() {
    const [program, ...args] = command()
    const child = spawn(program, args, {
      env: {
        ...process.env,
        AWS_EC2_METADATA_DISABLED: 'true',
        TZ: 'UTC',
        PYTHONPATH: fileURLToPath(new URL('.', import.meta.url)),
        ...env,
      },
    })
    const waiting: { resolve(value: unknown): void; reject(error: Error): void }[] = []
    const handles = [child, ...(child.stdio.slice(0, 3) as Socket[])]
    let errors = ''
    child.stderr.on('data', (chunk) => {
      errors = (errors + chunk).slice(-4000)
    })
    child.stdin.on('error', () => {})
    child.on('close', () => {
      ask = undefined
      for (const request of waiting) request.reject(new Error(`${args.at(-1)} ended: ${errors}`))
    })
    createInterface({ input: child.stdout }).on('line', (line) => {
      if (!line.startsWith('{"')) return
      const reply = parseExactly(line) as { result?: unknown; error?: string }
      const request = waiting.shift()
      if (waiting.length === 0) for (const handle of handles) handle.unref()
      if (reply.error === undefined) request?.resolve(reply.result)
      else request?.reject(new Error(reply.error))
    })
    return (request: object) =>
      new Promise((resolve, reject) => {
        for (const handle of handles) handle.ref()
        waiting.push({ resolve, reject })
        child.stdin.write(`${stringify(request)}\n`)
      })
  }

  return <T>(request: object) => {
    ask ??= start()
    return ask(request) as Promise<T>
  }
}
