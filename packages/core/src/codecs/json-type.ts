type NeverJson =
  | bigint
  | symbol
  | ((...args: never[]) => unknown)
  | Date
  | RegExp
  | ReadonlyMap<unknown, unknown>
  | ReadonlySet<unknown>
  | ArrayBufferView
  | Promise<unknown>

/** The parts of T that JSON cannot hold; `never` if there are none. The depth limit ends recursive types. */
type NonJsonParts<T, Depth extends unknown[] = []> = unknown extends T
  ? never
  : Depth['length'] extends 8
    ? never
    : T extends string | number | boolean | null | undefined
      ? never
      : T extends NeverJson
        ? T
        : T extends readonly (infer Item)[]
          ? NonJsonParts<Item, [...Depth, 0]>
          : { [Field in keyof T]-?: NonJsonParts<T[Field], [...Depth, 0]> }[keyof T]

/** What `codec.json` may be called on: anything when T is JSON, else nothing, with the reason as the type's name. */
export type JsonCheck<T> = [NonJsonParts<T>] extends [never]
  ? unknown
  : 'JSON cannot hold this type: replace each Date, bigint, Map, Set, byte array and function in it'
