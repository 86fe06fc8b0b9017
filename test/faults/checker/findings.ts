const EXAMPLES = 3

export interface Violation {
  /** Where, and what is wrong there, such as `receipts: doubled`. */
  rule: string
  count: number
  examples: string[]
}

export class Findings {
  readonly counts: Record<string, number> = {}
  readonly #violations = new Map<string, Violation>()

  get violations(): Violation[] {
    return [...this.#violations.values()]
  }

  count(what: string): void {
    this.counts[what] = (this.counts[what] ?? 0) + 1
  }

  violate(rule: string, example: object): void {
    const violation = this.#violations.get(rule) ?? { rule, count: 0, examples: [] }
    this.#violations.set(rule, violation)
    if (violation.count++ < EXAMPLES) violation.examples.push(JSON.stringify(example))
  }
}
