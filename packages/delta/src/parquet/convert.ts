import type { SchemaElement } from 'hyparquet'
import { decimalShape, isDecimal, isFloating, isIntegral, isTimestamp, type PrimitiveType } from '../schema/types.ts'
import { rescaleExactly } from '../values/decimal.ts'
import { asBuffer, type Stored, type Whole, whole } from '../values/stored.ts'
import { joinMicros } from '../values/time.ts'

/** Turns a value as a page holds it into the stored form of the table's type, which may be wider. */
export type Convert = (raw: unknown) => Stored

const JULIAN_DAY_OF_1970 = 2_440_588

function signedBigEndian(bytes: Uint8Array): bigint {
  return bytes.length === 0 ? 0n : BigInt.asIntN(bytes.length * 8, BigInt(`0x${asBuffer(bytes).toString('hex')}`))
}

function wholeConverter({ type, converted_type, logical_type }: SchemaElement): (raw: unknown) => Whole {
  const unsigned = converted_type?.startsWith('UINT') || (logical_type?.type === 'INTEGER' && !logical_type.isSigned)
  if (type === 'INT32') return unsigned ? (raw) => (raw as number) >>> 0 : (raw) => raw as number
  return type === 'INT64' ? (raw) => whole(raw as bigint) : (raw) => whole(signedBigEndian(raw as Uint8Array))
}

function timestampConverter({ type, converted_type, logical_type }: SchemaElement): Convert | undefined {
  if (type === 'INT32') return (raw) => joinMicros(raw as number, 0)
  if (type === 'INT96') {
    return (raw) =>
      joinMicros(Number((raw as bigint) >> 64n) - JULIAN_DAY_OF_1970, Number(BigInt.asIntN(64, raw as bigint) / 1000n))
  }
  if (type !== 'INT64') return undefined
  const unit = logical_type?.type === 'TIMESTAMP' ? logical_type.unit : converted_type?.replace('TIMESTAMP_', '')
  if (unit === 'MILLIS') return (raw) => whole((raw as bigint) * 1000n)
  if (unit === 'NANOS') return (raw) => whole(((raw as bigint) - ((raw as bigint) < 0n ? 999n : 0n)) / 1000n)
  return (raw) => whole(raw as bigint)
}

/** A page's values are views of one piece of memory, and a Buffer for each would cost as much as decoding it. */
function textConverter(): Convert {
  let memory: ArrayBufferLike | undefined
  let page: Buffer = Buffer.alloc(0)
  return (raw) => {
    const { buffer, byteOffset, length } = raw as Uint8Array
    if (buffer !== memory) {
      memory = buffer
      page = Buffer.from(buffer)
    }
    return page.toString(undefined, byteOffset, byteOffset + length)
  }
}

/** Gives undefined where the file's type cannot be read as the table's. */
export function converterOf(element: SchemaElement, type: PrimitiveType): Convert | undefined {
  const integer = element.type === 'INT32' || element.type === 'INT64'
  const bytes = element.type === 'BYTE_ARRAY' || element.type === 'FIXED_LEN_BYTE_ARRAY'
  if (type === 'string') return bytes ? textConverter() : undefined
  if (type === 'binary') return bytes ? (raw) => raw as Uint8Array : undefined
  if (type === 'boolean') return element.type === 'BOOLEAN' ? (raw) => raw as boolean : undefined
  if (type === 'date') return element.type === 'INT32' ? (raw) => raw as number : undefined
  if (isTimestamp(type)) return timestampConverter(element)
  if (isFloating(type)) return integer || element.type === 'FLOAT' || element.type === 'DOUBLE' ? Number : undefined
  const fileScale = element.logical_type?.type === 'DECIMAL' ? element.logical_type.scale : (element.scale ?? 0)
  if (isIntegral(type)) return integer && fileScale === 0 ? wholeConverter(element) : undefined
  if (!isDecimal(type) || !(integer || bytes)) return undefined
  const unscaled = wholeConverter(element)
  const { scale } = decimalShape(type)
  if (scale === fileScale) return unscaled
  return (raw) => {
    const value = rescaleExactly({ unscaled: BigInt(unscaled(raw)), scale: fileScale }, scale)
    if (value === undefined) throw new Error(`column "${element.name}" has more decimal places than ${type}`)
    return whole(value)
  }
}
