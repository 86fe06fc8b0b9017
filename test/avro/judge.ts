import { fileURLToPath } from 'node:url'
import { prerequisite } from '../support/prerequisite.ts'
import { pythonWith } from '../support/python.ts'
import { pythonJudge } from '../support/python-judge.ts'

const python = () =>
  pythonWith([
    'fastavro==1.12.1',
    'cramjam==2.11.0',
    'zstandard==0.25.0',
    'confluent-kafka[avro,json,schemaregistry]==2.16.2',
  ])

const script = (name) => pythonJudge(() => [python(), fileURLToPath(new URL(name, import.meta.url))])

/** Sends a request to judge.py, where each `op` is a function. */
export const askJudge = script('judge.py')
export const askForRandomCases = script('random-cases.py')

export function haveJudge(): boolean {
  let problem = ''
  try {
    python()
  } catch (error) {
    problem = (error as Error).message
  }
  return prerequisite(!problem, 'the tests that fastavro judges', `install Python 3.11 or later with venv. ${problem}`)
}
