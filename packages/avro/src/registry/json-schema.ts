import type { AnySchema, Options } from 'ajv'
import { isObject, preview } from '#core'
import type { Resolved } from './client.ts'

/** Throws for a value that the schema does not allow. */
export type Validate = (value: unknown) => void
export type CompileSchema = (schema: Resolved) => Validate

// Registries' schemas have keywords of their own, such as connect.index. `format` is an annotation, as in draft 2019.
const OPTIONS: Options = {
  strict: false,
  validateFormats: false,
  validateSchema: false,
  logger: false,
  ownProperties: true,
}

/** Ajv is loaded only by apps that validate. */
export async function loadCompiler(): Promise<CompileSchema> {
  const [{ Ajv }, { Ajv2019 }, { Ajv2020 }] = await Promise.all([
    import('ajv'),
    import('ajv/dist/2019.js'),
    import('ajv/dist/2020.js'),
  ])
  return ({ text, references }) => {
    const schema: AnySchema = JSON.parse(text)
    const draft = isObject(schema) ? String(schema.$schema) : ''
    if (/draft-0[0-4]/.test(draft)) {
      throw new TypeError(`${preview(draft)} is too old to validate with. Use draft 6 or later, or validate: false`)
    }
    // One for each schema, since the versions of a subject share their $id.
    const ajv = new (draft.includes('2020-12') ? Ajv2020 : draft.includes('2019-09') ? Ajv2019 : Ajv)(OPTIONS)
    const base = isObject(schema) && typeof schema.$id === 'string' ? schema.$id : ''
    for (const { name, text } of references) ajv.addSchema(JSON.parse(text), ajv.opts.uriResolver.resolve(base, name))
    const check = ajv.compile(schema)
    if ('$async' in check) throw new TypeError('$async is not JSON Schema, and codecs are synchronous')
    return (value) => {
      if (!check(value)) throw new TypeError(ajv.errorsText(check.errors?.slice(0, 5), { dataVar: 'value' }))
    }
  }
}
