import { type ChildProcess, fork } from 'node:child_process'
import { closeSync, openSync } from 'node:fs'

const alive = new Set<ChildProcess>()

// A stopped child cannot notice that its parent has gone.
process.on('exit', () => {
  for (const child of alive) child.kill('SIGKILL')
})

export interface ChildOptions {
  program: string
  config: { name: string; [setting: string]: unknown }
  logFile: string
  /** Called when the process ends in any way that was not asked for. */
  onFailure(problem: string): void
}

/** One process of a program in programs/. */
export class Child<Status = Record<string, unknown>> {
  /** Its latest report, unless it has ended or is paused. */
  status: Status | undefined
  /** Its latest report, whatever has become of it. */
  lastStatus: Status | undefined
  readonly name: string
  readonly ended: Promise<void>
  readonly #process: ChildProcess
  #expectedEnd: string | undefined

  constructor({ program, config, logFile, onFailure }: ChildOptions) {
    const log = openSync(logFile, 'a')
    const child = fork(program, [JSON.stringify(config)], { execArgv: [], stdio: ['ignore', log, log, 'ipc'] })
    closeSync(log)
    alive.add(child)
    this.name = config.name
    this.#process = child
    child.on('message', (message: { type: string }) => {
      if (message.type !== 'status') return
      this.lastStatus = message as Status
      if (this.alive) this.status = this.lastStatus
    })
    child.on('error', (error) => onFailure(`${this.name}: ${error.message}`))
    this.ended = new Promise((resolve) => {
      child.once('exit', (code, signal) => {
        alive.delete(child)
        this.status = undefined
        const end = signal ?? `code ${code}`
        if (end !== this.#expectedEnd) onFailure(`${this.name} ended by itself with ${end}. See ${logFile}`)
        resolve()
      })
    })
  }

  get alive(): boolean {
    return alive.has(this.#process)
  }

  tell(type: string, facts: object): void {
    if (this.#process.connected) this.#process.send({ type, ...facts }, () => {})
  }

  ask<Answer>(type: string, request: object = {}): Promise<Answer> {
    return new Promise((resolve, reject) => {
      const listen = (message: { type: string }) => {
        if (message.type !== type) return
        this.#process.off('message', listen)
        resolve(message as Answer)
      }
      this.#process.on('message', listen).send({ type, ...request })
      this.ended.then(() => reject(new Error(`${this.name} ended before it answered "${type}"`)))
    })
  }

  pause(): void {
    this.status = undefined
    this.#process.kill('SIGSTOP')
  }

  resume(): void {
    this.#process.kill('SIGCONT')
  }

  kill(): Promise<void> {
    return this.#end('SIGKILL', 'SIGKILL')
  }

  /** A clean stop, which must end in success. */
  stop(): Promise<void> {
    return this.#end('SIGTERM', 'code 0')
  }

  #end(signal: NodeJS.Signals, expectedEnd: string): Promise<void> {
    this.#expectedEnd = expectedEnd
    this.#process.kill(signal)
    return this.ended
  }
}
