import { spawn } from 'node:child_process'
import { createInterface } from 'node:readline'
import { kafkaClasspath } from '../../../../test/support/kafka/java.ts'

/** Kafka's Java client, in a process that ends when its input does. One question at a time. */
export async function startJudge() {
  const classpath = await kafkaClasspath(new URL('Judge.java', import.meta.url))
  const flags = ['-XX:+UseSerialGC', '-XX:TieredStopAtLevel=1', '-Dorg.slf4j.simpleLogger.defaultLogLevel=error']
  const child = spawn('java', [...flags, '-cp', classpath, 'Judge'], { stdio: ['pipe', 'pipe', 'inherit'] })
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]()
  return {
    async ask(ask, question) {
      child.stdin.write(`${JSON.stringify({ ask, ...question })}\n`)
      const answer = JSON.parse((await lines.next()).value)
      if (answer.error) throw new Error(`Java: ${answer.error}`)
      return answer
    },
    close: () => void child.stdin.end(),
  }
}
