const STOP_SIGNALS = ['SIGINT', 'SIGTERM'] as const

/** Calls `stop` on the first signal, and leaves a second one to end the process as usual. Gives the way to undo it. */
export function onStopSignal(stop: () => void): () => void {
  const forget = () => {
    for (const signal of STOP_SIGNALS) process.off(signal, onSignal)
  }
  const onSignal = () => {
    forget()
    stop()
  }
  for (const signal of STOP_SIGNALS) process.on(signal, onSignal)
  return forget
}

const failures: (() => boolean)[] = []

/** A program that never asked about a fatal error must not look as if it succeeded. */
export function failExitUnlessSeen(seen: () => boolean): void {
  if (seen()) return
  if (failures.push(seen) > 1) return
  process.on('beforeExit', () => {
    if (!failures.every((wasSeen) => wasSeen())) process.exitCode ??= 1
  })
}
