import { request as httpRequest, type IncomingMessage } from 'node:http'
import { request as httpsRequest } from 'node:https'
import { unescape as decodeLeniently } from 'node:querystring'
import { abortable, isObject, MillraceError, messageOf, preview, withDeadline } from '#core'
import type { RegistryOptions } from './options.ts'

const MAX_ANSWER_BYTES = 16 * 1024 * 1024
const MEDIA_TYPE = 'application/vnd.schemaregistry.v1+json'

/** What the registry itself said: a success, or a refusal with one of its error codes. */
export interface Answer {
  readonly status: number
  readonly body: Record<string, unknown>
}

/** HTTP to a registry. It uses node:http because `fetch` on Node 20 takes no TLS options. */
export class Connection {
  /** For messages: without credentials. */
  readonly name: string
  readonly #options: RegistryOptions
  readonly #urls: readonly URL[]
  #preferred = 0

  constructor(options: RegistryOptions) {
    this.#options = options
    this.#urls = [options.url].flat().map((url) => new URL(url))
    this.name = `the schema registry at ${this.#urls.map(baseOf).join(', ')}`
  }

  /** Rejects when no node gives an answer. */
  async request(path: string, body: object | undefined, signal: AbortSignal): Promise<Answer> {
    const first = this.#preferred
    let failure: unknown
    for (let tried = 0; tried < this.#urls.length; tried++) {
      const index = (first + tried) % this.#urls.length
      try {
        const answer = await this.#ask(this.#urls[index] as URL, path, body, signal)
        this.#preferred = index
        return answer
      } catch (error) {
        signal.throwIfAborted()
        failure = error
      }
    }
    throw failure
  }

  async #ask(url: URL, path: string, body: object | undefined, signal: AbortSignal): Promise<Answer> {
    const { timeoutMs = 10_000 } = this.#options
    const where = `The schema registry at ${baseOf(url)}`
    const { status, text } = await withDeadline(timeoutMs, signal, (deadline) =>
      abortable(this.#exchange(url, path, body, deadline), deadline).catch((cause) => {
        const problem = deadline.aborted ? `no answer within ${timeoutMs} ms` : messageOf(cause) || cause.code
        throw new MillraceError('CONNECTION_FAILED', `${where} cannot be reached: ${problem}.`, { cause })
      }),
    )
    const json = parsed(text)
    const said = `HTTP ${status} ${preview(json?.message ?? text)}`
    if (status === 401) throw new MillraceError('AUTHENTICATION_FAILED', `${where} refuses the credentials: ${said}.`)
    if (status === 403) throw new MillraceError('NOT_AUTHORIZED', `${where} does not allow ${path}: ${said}.`)
    const refusal = [400, 404, 409, 422].includes(status) && typeof json?.error_code === 'number'
    if (json && (status === 200 || refusal)) return { status, body: json }
    throw new MillraceError('CONNECTION_FAILED', `${where} answered ${path} with ${said}.`)
  }

  async #exchange(url: URL, path: string, body: object | undefined, signal: AbortSignal) {
    const { tls, headers } = this.#options
    const authorization = await this.#authorization(url)
    const options = {
      ...tls,
      // As an option, because a URL would take a subject named ".." for a step up.
      path: url.pathname.replace(/\/+$/, '') + path,
      method: body ? 'POST' : 'GET',
      headers: {
        accept: `${MEDIA_TYPE}, application/json`,
        ...(body && { 'content-type': MEDIA_TYPE }),
        ...headers,
        ...(authorization && { authorization }),
      },
      agent: false,
      signal,
    }
    const send = url.protocol === 'https:' ? httpsRequest : httpRequest
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      send(url.origin, options, resolve)
        .on('error', reject)
        .end(body && JSON.stringify(body))
    })
    const chunks: Buffer[] = []
    let size = 0
    for await (const chunk of response) {
      size += chunk.length
      if (size > MAX_ANSWER_BYTES) throw new RangeError(`its answer is longer than ${MAX_ANSWER_BYTES >> 20} MiB`)
      chunks.push(chunk)
    }
    return { status: response.statusCode ?? 0, text: Buffer.concat(chunks).toString() }
  }

  async #authorization(url: URL): Promise<string | undefined> {
    const { auth } = this.#options
    if (auth && 'token' in auth) return `Bearer ${typeof auth.token === 'string' ? auth.token : await auth.token()}`
    if (auth === undefined && url.username === '') return undefined
    const pair = auth ? `${auth.username}:${auth.password}` : decodeLeniently(`${url.username}:${url.password}`)
    return `Basic ${Buffer.from(pair).toString('base64')}`
  }
}

const baseOf = (url: URL): string => url.origin + url.pathname.replace(/\/+$/, '')

function parsed(text: string): Record<string, unknown> | undefined {
  try {
    const json = JSON.parse(text)
    return isObject(json) ? json : undefined
  } catch {
    return undefined
  }
}
