// The forms of list that the Parquet format's rules of backward compatibility describe.
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { FileEncoder } from '../src/parquet/file-encoder.ts'
import { layoutOf } from '../src/parquet/layout.ts'
import { declareSchema } from '../src/schema/declare.ts'
import { valueEncoder } from '../src/values/encode.ts'
import { dataFiles, tableWith } from './support.ts'

const list = { name: 'v', repetition_type: 'REQUIRED', converted_type: 'LIST', num_children: 1 }
const group = (name, num_children) => ({ name, repetition_type: 'REPEATED', num_children })
const int = (name, repetition_type = 'REQUIRED') => ({ name, type: 'INT32', repetition_type })

test.each([
  ['a repeated field alone', 'int', [1, 2], [int('v', 'REPEATED')]],
  ['two levels', 'int', [1, 2], [list, int('array', 'REPEATED')]],
  ['three levels with other names', 'int', [1, 2], [list, group('bag', 1), int('array')]],
  ['a group named array', 'struct<a: int not null>', [{ a: 1 }, { a: 2 }], [list, group('array', 1), int('a')]],
  ['a tuple', 'struct<a: int not null>', [{ a: 1 }, { a: 2 }], [list, group('v_tuple', 1), int('a')]],
  [
    'a group of several fields',
    'struct<a: int not null, b: int not null>',
    [{ a: 1, b: 2 }],
    [list, group('element', 2), int('a'), int('b')],
  ],
])('%s', async (_, element, items, elements) => {
  const schema = { v: `array<${element} not null> not null` }
  const rows = [{ v: items }, { v: [] }, { v: items.slice(-1) }]
  const table = await tableWith({ schema }, rows)
  // With nothing optional, every form has the same pages, and only the footer differs.
  const layout = layoutOf(declareSchema(schema))
  const parents = elements.filter((each) => !each.type).map(({ name }) => name)
  const names = elements.filter((each) => each.type).map(({ name }) => name)
  const file = new FileEncoder({
    shred: layout.shred,
    elements: [layout.elements[0], ...elements],
    leaves: layout.leaves.map((leaf, index) => ({ ...leaf, path: [...parents, names[index]] })),
  })
  for (const row of rows) file.add(valueEncoder(declareSchema(schema), false, '')(row))
  writeFileSync(join(table.location, dataFiles(table.location)[0]), file.finish())
  expect(await table.toArray()).toEqual(rows)
})
