import { compile, type JSONValue, TreeInterpreter } from '@jmespath-community/jmespath'
import { messageOf } from '#core'
import type { Row } from '#delta'
import { getOwn, isRecord, setOwn } from '#delta/internal'
import { parseExactJson } from '#sink'
import { FUNCTIONS, type QueryFunction } from './functions.ts'
import { jsonEquals } from './json-values.ts'
import { compareNumbers, isNumeric } from './numbers.ts'

type Node = ReturnType<typeof compile>

const QUOTED = /'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`((?:\\.|[^`\\])*)`/gs
/** Later additions to JMESPath, which the library calculates in doubles. */
const UNSUPPORTED = ['Arithmetic', 'Unary', 'LetExpression', 'Variable']

// The library exports an instance, and not its class.
const LibraryInterpreter = TreeInterpreter.constructor as new () => typeof TreeInterpreter

/**
 * Takes over the steps in which the library would round a number, mistake a property of Object for a field, or follow
 * its own dialect where that differs from the JMESPath that kafka-delta-ingest has.
 */
class ExactInterpreter extends LibraryInterpreter {
  override visit(node: Node, value: JSONValue | Node): JSONValue {
    return (this.#step(node, value as JSONValue) ?? null) as JSONValue
  }

  #step(node: Node, value: JSONValue): unknown {
    switch (node.type) {
      case 'Field':
        return isRecord(value) ? getOwn(value, node.name) : null
      case 'Subexpression':
        return this.visit(node.right, this.visit(node.left, value))
      case 'Slice':
        return Array.isArray(value) ? super.visit(node, value) : null
      case 'Projection': {
        const items = this.visit(node.left, value)
        return Array.isArray(items) ? this.#project(items, node.right) : null
      }
      case 'ValueProjection': {
        const base = this.visit(node.left, value)
        return isRecord(base) ? this.#project(Object.values(base) as JSONValue[], node.right) : null
      }
      case 'MultiSelectList':
        return value === null ? null : super.visit(node, value)
      case 'MultiSelectHash': {
        if (value === null) return null
        const fields: Row = {}
        for (const child of node.children) setOwn(fields, child.name, this.visit(child.value, value))
        return fields
      }
      case 'Comparator':
        return compare(node.name, this.visit(node.left, value), this.visit(node.right, value))
      case 'Function':
        return this.#call(node.name, node.children, value)
      default:
        return super.visit(node, value)
    }
  }

  #project(items: readonly JSONValue[], node: Node): JSONValue[] {
    return items.map((item) => this.visit(node, item)).filter((item) => item !== null)
  }

  #call(name: string, children: readonly Node[], value: JSONValue): unknown {
    const values = children.map((child) =>
      child.type === 'ExpressionReference'
        ? (item: JSONValue) => this.visit(child.child, item)
        : this.visit(child, value),
    )
    try {
      return (FUNCTIONS.get(name) as QueryFunction).call(values)
    } catch (error) {
      throw new Error(`${name}(): ${messageOf(error)}`)
    }
  }
}

function compare(operator: string, left: unknown, right: unknown): boolean | null {
  if (operator === 'EQ' || operator === 'NE') return jsonEquals(left, right) === (operator === 'EQ')
  if (!isNumeric(left) || !isNumeric(right)) return null
  const order = compareNumbers(left, right)
  return order === 0 ? operator.endsWith('E') : operator.startsWith('G') ? order > 0 : order < 0
}

/** Compiles JMESPath. It throws now for all that would fail for every message. */
export function compileQuery(source: string): (message: unknown) => unknown {
  // The library would round a literal's numbers, so it sees only each literal's place in this list.
  const literals: unknown[] = []
  const numbered = source.replace(QUOTED, (whole, json?: string) =>
    json === undefined ? whole : `\`${literals.push(parseExactJson(json.replaceAll('\\`', '`'))) - 1}\``,
  )
  const root = compile(numbered)
  finish(root, literals)
  const interpreter = new ExactInterpreter()
  return (message) => interpreter.search(root, message as JSONValue)
}

function finish(part: unknown, literals: readonly unknown[]): void {
  if (typeof part !== 'object' || part === null) return
  const node = part as Node
  if (node.type === 'Literal') {
    if (typeof node.value === 'number') Object.assign(node, { value: literals[node.value] })
    return
  }
  if (UNSUPPORTED.includes(node.type)) {
    throw new Error('there is no arithmetic, and there are no variables. Put a name such as "user-id" in double quotes')
  }
  if (node.type === 'Function') {
    const known = FUNCTIONS.get(node.name)
    if (known === undefined) throw new Error(`there is no function ${node.name}()`)
    const given = node.children.length
    if (given < known.least || given > known.most) {
      const more = known.most > known.least ? ' or more' : ''
      throw new Error(`the number of arguments to ${node.name}() must be ${known.least}${more}, not ${given}`)
    }
  }
  for (const child of Object.values(part)) finish(child, literals)
}
