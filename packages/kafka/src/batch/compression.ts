import { type Compression, MillraceError, messageOf } from '#core'
import type { Codec } from './codec.ts'

/** By the number in a batch's attributes. */
export const COMPRESSIONS: readonly Compression[] = ['none', 'gzip', 'snappy', 'lz4', 'zstd']

const plain: Codec = { compress: (records) => records, decompress: (records) => records }

const modules: Record<Compression, () => Promise<{ codec: Codec }>> = {
  none: async () => ({ codec: plain }),
  gzip: () => import('./gzip.ts'),
  snappy: () => import('./snappy.ts'),
  lz4: () => import('./lz4.ts'),
  zstd: () => import('./zstd.ts'),
}

const loaded: Partial<Record<Compression, Codec>> = {}

export function checkCompression(compression: Compression): void {
  if (COMPRESSIONS.includes(compression)) return
  throw new MillraceError('INVALID_ARGUMENT', `Unknown compression ${compression}. Use ${COMPRESSIONS.join(', ')}.`)
}

/** Each library is loaded when the first batch needs it. */
export async function loadCodec(compression: Compression): Promise<Codec> {
  try {
    loaded[compression] ??= (await modules[compression]()).codec
    return loaded[compression]
  } catch (cause) {
    throw new MillraceError(
      'UNSUPPORTED_FORMAT',
      `Cannot load the ${compression} library: ${messageOf(cause)}. Install again on this platform, with optional dependencies.`,
      { cause },
    )
  }
}
