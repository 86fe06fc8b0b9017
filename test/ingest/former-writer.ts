import { fileURLToPath } from 'node:url'
import { deltaRsPython } from '../support/delta-rs.ts'
import { pythonJudge } from '../support/python-judge.ts'

export const askFormerWriter = pythonJudge(() => [
  deltaRsPython(),
  fileURLToPath(new URL('former-writer.py', import.meta.url)),
])
