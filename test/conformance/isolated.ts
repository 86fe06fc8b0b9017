import { commandWorks } from '../support/prerequisite.ts'

/**
 * A command prefix for a network namespace with only loopback, as Presto and Spark open ports on every interface. With
 * a process namespace too, whatever the command starts ends when it does.
 */
export const ISOLATED = [
  'unshare',
  '--map-root-user',
  '--net',
  '--pid',
  '--fork',
  '--kill-child',
  '--mount-proc',
  'sh',
  '-c',
  'ip link set lo up && exec "$@"',
  'sh',
]

export const canIsolate = () => commandWorks(ISOLATED[0], ...ISOLATED.slice(1), 'true')
