import { inspect } from 'node:util'

/** A number with more digits than a double holds. As text it has them all, and in arithmetic it is the nearest double. */
export class ExactNumber extends Number {
  readonly text: string

  constructor(text: string) {
    super(text)
    this.text = text
  }

  override toString(): string {
    return this.text
  }

  /** A string, because `JSON.stringify` would round a number. */
  toJSON(): string {
    return this.text
  }

  [inspect.custom](): string {
    return this.text
  }
}
