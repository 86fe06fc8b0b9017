// Debezium's default encodings of SQL types, turned into what Delta columns take. JSON and Avro differ only in that
// JSON has bytes as base64, and a long as a number when it is small.

export type Long = number | bigint
export type Bytes = string | Buffer
export interface VariableScaleDecimal {
  scale: number
  value: Bytes
}

/** Leaves NULL as it is. */
const orNull =
  <From, To>(convert: (value: From) => To) =>
  (value: From | null): To | null =>
    value === null ? null : convert(value)

/** The unscaled value is big-endian two's complement. A decimal column takes text such as '1990e-2' exactly. */
function decimalText({ scale, value }: VariableScaleDecimal): string {
  const bytes = typeof value === 'string' ? Buffer.from(value, 'base64') : value
  return `${BigInt.asIntN(bytes.length * 8, BigInt(`0x${bytes.toString('hex')}`))}e${-scale}`
}

/** NUMERIC(p, s) in JSON, where the scale is not in the value. Avro has a logical type, and needs nothing. */
export const decimal = (scale: number) => orNull((value: string) => decimalText({ scale, value }))

/** NUMERIC without a scale: io.debezium.data.VariableScaleDecimal. */
export const variableScaleDecimal = orNull(decimalText)

/** DATE: io.debezium.time.Date, in days. */
export const date = orNull((days: number) => new Date(days * 86_400_000))

/** TIMESTAMP(0) to TIMESTAMP(3): io.debezium.time.Timestamp. A timestamp column takes microseconds as a bigint. */
export const timestamp = orNull((millis: Long) => BigInt(millis) * 1000n)

/** TIMESTAMP(4) to TIMESTAMP(6): io.debezium.time.MicroTimestamp. */
export const microTimestamp = orNull((micros: Long) => BigInt(micros))

/** TIME(4) to TIME(6): io.debezium.time.MicroTime. Delta has no type for it, so it becomes text. */
export const microTime = orNull((micros: Long) => {
  const seconds = Math.floor(Number(micros) / 1e6)
  const clock = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60, seconds % 60]
  return `${clock.map((part) => String(part).padStart(2, '0')).join(':')}.${String(Number(micros) % 1e6).padStart(6, '0')}`
})
