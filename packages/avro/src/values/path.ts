import { messageOf } from '#core'

const MAX_STEPS = 12

/** A fault inside a value or schema. The path is gathered as the error travels up, so sound values pay nothing. */
class PathError extends Error {
  readonly #problem: string
  readonly #steps: string[] = []

  constructor(cause: unknown) {
    super('', { cause })
    this.#problem = messageOf(cause)
  }

  under(step: string | number): this {
    if (this.#steps.length === MAX_STEPS) this.#steps.pop()
    this.#steps.unshift(String(step).slice(0, 80))
    this.message = `at ${this.#steps.join('.')}: ${this.#problem}`
    return this
  }
}

export const under = (step: string | number, error: unknown): Error =>
  (error instanceof PathError ? error : new PathError(error)).under(step)
