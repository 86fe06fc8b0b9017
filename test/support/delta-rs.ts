import { fileURLToPath } from 'node:url'
import { prerequisite } from './prerequisite.ts'
import { pythonWith } from './python.ts'
import { pythonJudge } from './python-judge.ts'

// The default is the release that gave the outside tables' expected rows; 1.7 refuses tables with type widening.
export const deltaRsPython = () =>
  pythonWith([`deltalake==${process.env.MILLRACE_DELTALAKE ?? '1.5.0'}`, 'pyarrow==27.0.0'])

/** Sends a request to delta-rs.py, where each `op` is a function. */
export const askDeltaRs = pythonJudge(() => [deltaRsPython(), fileURLToPath(new URL('delta-rs.py', import.meta.url))])

let available: boolean | undefined

export function haveDeltaRs(): boolean {
  let problem = ''
  try {
    if (available === undefined) deltaRsPython()
  } catch (error) {
    problem = (error as Error).message
  }
  available ??= prerequisite(
    !problem,
    'the tests that delta-rs judges',
    `install Python 3.11 or later with venv and pip. ${problem}`,
  )
  return available
}

export interface DeltaRsReadOptions {
  version?: number
  /** A condition in DataFusion's SQL. */
  where?: string
  /** delta-rs's `storage_options`, for a table on S3. */
  storage?: Record<string, string>
}

/**
 * A table's rows in no particular order, in the form of `millrace delta scan --format jsonl`: whole numbers are numbers
 * (bigints past 2^53), and decimals, dates, timestamps and binary values are strings.
 */
export function readWithDeltaRs(
  location: string,
  options: DeltaRsReadOptions = {},
): Promise<Record<string, unknown>[]> {
  return askDeltaRs({ op: 'read', location, ...options })
}

export function txnWithDeltaRs(
  location: string,
  appId: string,
  storage?: Record<string, string>,
): Promise<number | bigint | null> {
  return askDeltaRs({ op: 'txn', location, app_id: appId, storage })
}
