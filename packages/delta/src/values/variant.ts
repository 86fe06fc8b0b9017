import { DeltaError } from '../errors.ts'
import type { Stored } from './stored.ts'

export function decodeVariant(_value: Stored[]): unknown {
  throw new DeltaError('UNSUPPORTED', 'Columns of the type variant are not supported. Select the other columns.')
}
