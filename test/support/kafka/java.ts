import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { cacheFolder } from '../cache.ts'
import { mavenClasspath } from '../maven.ts'
import { commandWorks, prerequisite } from '../prerequisite.ts'

export const KAFKA_VERSION = process.env.MILLRACE_KAFKA_VERSION ?? '4.1.2'
export const JAVA_LOGGER = 'org.slf4j:slf4j-simple:1.7.36'

const jarFolder = () => join(cacheFolder('kafka'), KAFKA_VERSION)

/** Whether brokers can be started on this machine's Java. Says what to install when they cannot. */
export function canRunLocalKafka(suites: string): boolean {
  // `--release 17` is refused by an older JDK.
  const present =
    commandWorks('javac', '--release', '17', '-version') && (existsSync(jarFolder()) || commandWorks('mvn', '-version'))
  return prerequisite(present, suites, 'install a JDK (17 or later) and Maven.')
}

/** Kafka's jars, downloaded on first use, and the given Java source file, compiled against them. */
export function kafkaClasspath(source?: URL): Promise<string> {
  return mavenClasspath(jarFolder(), [`org.apache.kafka:kafka_2.13:${KAFKA_VERSION}`, JAVA_LOGGER], source)
}
