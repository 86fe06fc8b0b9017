import { type ErrorCode, MillraceError, preview } from '#core'
import { type Answer, Connection } from './connection.ts'
import { isReference, type RegistryOptions, type SchemaReference } from './options.ts'

const SCHEMA_NOT_FOUND = 40403
const MAX_REFERENCES = 1000

/** A schema with all that it refers to, each reference after those that it uses. */
export interface Resolved {
  /** `AVRO`, `JSON` or `PROTOBUF`. */
  readonly type: string
  readonly text: string
  readonly references: readonly { readonly name: string; readonly text: string }[]
}

interface Stored {
  readonly type: string
  readonly text: string
  readonly references: readonly SchemaReference[]
}

const subjectPath = (subject: string): string => `/subjects/${encodeURIComponent(subject)}`

/** Confluent's REST API. What an id or a version stands for never changes, so each is fetched once. */
export class RegistryClient {
  readonly name: string
  readonly #connection: Connection
  readonly #cache = new Map<string, Promise<Stored | undefined>>()

  constructor(options: RegistryOptions) {
    this.#connection = new Connection(options)
    this.name = this.#connection.name
  }

  /** Undefined only when the registry says that it has no such schema. A proxy's 404 must not condemn a message. */
  async byId(id: number, signal: AbortSignal): Promise<Resolved | undefined> {
    const stored = await this.#get(`/schemas/ids/${id}`, signal)
    return stored && { ...stored, references: await this.resolve(stored.references, signal) }
  }

  async resolve(references: readonly SchemaReference[], signal: AbortSignal): Promise<Resolved['references']> {
    const resolved: { name: string; text: string }[] = []
    const seen = new Set<string>()
    const visit = async ({ name, subject, version }: SchemaReference): Promise<void> => {
      if (seen.has(name)) return
      if (seen.add(name).size > MAX_REFERENCES) throw new RangeError(`a schema has over ${MAX_REFERENCES} references`)
      // A version that was deleted softly still serves the schemas that refer to it.
      const stored = await this.#get(`${subjectPath(subject)}/versions/${version}?deleted=true`, signal)
      if (stored === undefined) {
        const missing = `version ${version} of the subject ${preview(subject)}`
        throw new MillraceError('INVALID_DEFINITION', `A schema refers to ${missing}, which ${this.name} lacks.`)
      }
      for (const inner of stored.references) await visit(inner)
      resolved.push({ name, text: stored.text })
    }
    for (const reference of references) await visit(reference)
    return resolved
  }

  /** The id of a schema in a subject. With `register`, it is added if the subject lacks it. */
  async idOf(subject: string, schema: Stored, register: boolean, signal: AbortSignal): Promise<number> {
    const { type, text, references } = schema
    const body = { schema: text, ...(type !== 'AVRO' && { schemaType: type }), ...(references[0] && { references }) }
    // Looked up first, so that a schema which is already there needs no right to write.
    const found = await this.#connection.request(subjectPath(subject), body, signal)
    if (found.status !== 404 || !register) {
      return this.#idIn(found, `the schema under the subject ${preview(subject)}. Register it, or set register: true`)
    }
    const added = await this.#connection.request(`${subjectPath(subject)}/versions`, body, signal)
    return this.#idIn(added, `the schema as a new version of the subject ${preview(subject)}`, 'accept')
  }

  async latestId(subject: string, signal: AbortSignal): Promise<number> {
    const answer = await this.#connection.request(`${subjectPath(subject)}/versions/latest`, undefined, signal)
    return this.#idIn(
      answer,
      `a schema under the subject ${preview(subject)}. Register one, or give the codec a schema`,
    )
  }

  #idIn(answer: Answer, what: string, verb = 'find'): number {
    const { id } = answer.body
    if (answer.status !== 200) throw this.#refusal('INVALID_DEFINITION', `did not ${verb} ${what}`, answer)
    if (typeof id === 'number' && Number.isInteger(id)) return id
    throw this.#refusal('CONNECTION_FAILED', 'gave no schema id', answer)
  }

  /** Requests at the same time share one. Neither a failure nor an absence is remembered. */
  #get(path: string, signal: AbortSignal): Promise<Stored | undefined> {
    const cached = this.#cache.get(path)
    if (cached) return cached
    const fetching = this.#fetch(path, signal)
    const forget = () => this.#cache.delete(path)
    fetching.then((stored) => stored ?? forget(), forget)
    this.#cache.set(path, fetching)
    return fetching
  }

  async #fetch(path: string, signal: AbortSignal): Promise<Stored | undefined> {
    const answer = await this.#connection.request(path, undefined, signal)
    const { error_code: code, schema, schemaType, references } = answer.body
    const absent = path.startsWith('/subjects/') ? answer.status === 404 : code === SCHEMA_NOT_FOUND
    if (absent) return undefined
    const list = references ?? []
    if (typeof schema !== 'string' || !Array.isArray(list) || !list.every(isReference)) {
      throw this.#refusal('CONNECTION_FAILED', `gave no schema for ${path}`, answer)
    }
    return { type: String(schemaType ?? 'AVRO'), text: schema, references: list }
  }

  #refusal(code: ErrorCode, problem: string, { status, body }: Answer): MillraceError {
    const said = typeof body.message === 'string' ? JSON.stringify(body.message.slice(0, 1000)) : preview(body)
    return new MillraceError(code, `T${this.name.slice(1)} ${problem}. It answered HTTP ${status} ${said}.`)
  }
}
