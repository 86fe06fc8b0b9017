import { basename } from 'node:path'
import type { TableDescription } from '#delta'

export type Engine = 'presto' | 'trino' | 'spark'

const quoted = (text: string, quote: string) => quote + text.replaceAll(quote, quote + quote) + quote
const sparkString = (text: string) => `'${text.replace(/['\\]/g, '\\$&')}'`

/** Each engine reads the columns from the table's log, so these never go out of date. */
const STATEMENTS: Record<Engine, (name: string, url: string) => string> = {
  presto: (name, url) =>
    `CREATE TABLE delta.default.${quoted(name, '"')} (unused integer) WITH (external_location = ${quoted(url, "'")});`,
  trino: (name, url) =>
    `CALL delta.system.register_table(schema_name => 'default', table_name => ${quoted(name, "'")}, table_location => ${quoted(url, "'")});`,
  spark: (name, url) =>
    `CREATE TABLE ${quoted(name, '`')} USING DELTA LOCATION ${sparkString(url.replace(/^s3:/, 's3a:'))};`,
}

/** Without an engine, the statements of all three. */
export function registrationSql(table: TableDescription, engine?: Engine, name?: string): string {
  const tableName = name ?? basename(table.location).toLowerCase().replace(/\W/g, '_')
  const url = table.location.startsWith('s3://') ? table.location : `file://${table.location}`
  const { reader } = table.protocol
  const statement = (each: Engine) => {
    const warning =
      each === 'presto' && reader > 1 ? `-- This table needs reader version ${reader}; Presto 0.284 has only 1.\n` : ''
    return `${warning}${STATEMENTS[each](tableName, url)}\n`
  }
  if (engine) return statement(engine)
  return `-- Presto\n${statement('presto')}\n-- Trino\n${statement('trino')}\n-- Spark\n${statement('spark')}`
}
