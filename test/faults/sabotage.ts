import type { Patch } from './build.ts'

export interface Sabotage {
  patches: Patch[]
  /** The faults that the broken rule guards against. A sabotaged run injects these unless told otherwise. */
  faults: string[]
}

/** Ways to break a copy of the build, each of which the checker must notice. */
export const sabotages: Record<string, Sabotage> = {
  // Offsets are committed as no member of the group, and survivors leave a lost member's producer alone.
  fencing: {
    faults: ['zombie'],
    patches: [
      {
        file: 'kafka/group/lease.js',
        find: /\{ \.\.\.request, \.\.\.member \}/,
        replacement: "{ ...request, ...member, memberId: '', generation: -1, instanceId: null }",
      },
      {
        file: 'kafka/protocol/transaction-apis.js',
        find: /instanceId: string,/,
        replacement: 'instanceId: nullableString,',
      },
      { file: 'core/worker/group-member.js', find: /log\.fence\(.*?\)/, replacement: 'Promise.resolve()' },
      // A zombie moves offsets back. In a trimmed loop that stops the instances before the checker has its say.
      { file: 'core/task/loop-trimmer.js', find: /await log\.trim\(/, replacement: 'void (' },
    ],
  },
  // The store is written before the transaction.
  'commit-order': {
    faults: ['commit-timeout'],
    patches: [
      {
        file: 'core/commit/committer.js',
        find: /(const offsets = sealed\.flatMap.*?)(const changed = sealed\.flatMap.*?await batch\.write\(\);\s*\})/s,
        replacement: '$2\n$1',
      },
    ],
  },
  // A sink commits whatever offsets the Delta table has.
  'txn-condition': {
    faults: ['s3-blind-append'],
    patches: [
      {
        file: 'sink/table/marks.js',
        find: /transaction\.expectTxn\(this\.#appId\(partition\), offset\);/,
        replacement: '',
      },
      {
        file: 'sink/committer.js',
        find: /target\.marks\.offset\(snapshot, owner\.partition\) === owner\.written/,
        replacement: 'true',
      },
    ],
  },
}
