/** Turns values into bytes and back. `encode` and `decode` are synchronous, and fail by throwing. */
export interface Codec<T> {
  /** Must not change the bytes afterwards. `null` is a tombstone. */
  encode(value: T): Uint8Array | null
  /** The bytes may be a view of a whole fetch: copy what you keep of them. */
  decode(bytes: Buffer): T
  /** Set by `codec.nullable`: a tombstone, or an absent key, is the value `null`. */
  readonly nullable?: boolean
  /** For a key codec: the one form of a key in stores, mirrors and URLs. The default is its bytes in base64url. */
  readonly keyText?: KeyText<T>
  /** Names what `prepare` must load before these bytes can be decoded, such as a schema id. */
  needs?(bytes: Buffer): string | undefined
  /**
   * Awaited at start, and before bytes with a new need are used. Retried when it rejects, except that at start a
   * `MillraceError` for a wrong definition or refused credentials stops the app.
   */
  prepare?(request: PrepareRequest): Promise<void> | Promise<PrepareResult | undefined>
  /** The schema of the values, or of what `decode` gives for these bytes, for a sink to derive columns from. */
  describe?(bytes?: Buffer): CodecSchema
}

export interface KeyText<K> {
  /** Equal keys give equal text, whatever schema they were written with. */
  format(key: K): string
  parse(text: string): K
}

/** What a codec's `prepare` is asked to load, and for which topic. */
export interface PrepareRequest {
  readonly topic: string
  readonly part: 'key' | 'value'
  /** Empty at start. */
  readonly needs: readonly string[]
  /** True at start if the app will encode for this topic. */
  readonly writes?: boolean
  /** With `writes`: values are only checked and their bytes dropped, so change nothing outside. */
  readonly dryRun?: boolean
  readonly signal: AbortSignal
}

/** What a codec's `prepare` may answer. */
export interface PrepareResult {
  /** Needs that do not exist, so that `decode` will throw. They are asked for again when they next turn up. */
  readonly missing: readonly string[]
}

export interface CodecSchema {
  /** `string`, `bytes`, `long` or `json` for the built-in codecs. */
  readonly format: string
  readonly schema?: unknown
  /** For `json`: how many bytes of header come before the text. */
  readonly textStart?: number
}

export function isCodec(value: unknown): value is Codec<unknown> {
  const candidate = value as Partial<Codec<unknown>> | null | undefined
  return typeof candidate?.encode === 'function' && typeof candidate.decode === 'function'
}
