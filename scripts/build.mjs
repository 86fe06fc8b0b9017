// Plain JavaScript, because it runs on a fresh clone before anything is installed.
import { spawnSync } from 'node:child_process'
import { statSync } from 'node:fs'
import { fileURLToPath } from 'node:url'

const root = new URL('..', import.meta.url)
const changedAt = (path) => statSync(new URL(path, root), { throwIfNoEntry: false })?.mtimeMs ?? 0

function run(command, stdout) {
  const result = spawnSync(command, {
    cwd: fileURLToPath(root),
    shell: true,
    stdio: ['ignore', stdout, stdout],
    env: { ...process.env, TURBO_TELEMETRY_DISABLED: '1' },
  })
  if (result.status === 0) return
  process.stderr.write(`${result.stdout ?? ''}${result.stderr ?? ''}"${command}" failed.\n`)
  process.exit(result.status ?? 1)
}

if (changedAt('node_modules/.package-lock.json') < changedAt('package-lock.json')) {
  console.error('Installing dependencies...')
  run('npm ci --include=dev --ignore-scripts', process.stderr)
}
run('npx --no -- turbo run build', 'pipe')
