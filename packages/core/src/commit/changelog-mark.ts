/**
 * Travels with a task's offsets, and says how far its changelog must reach to match them. Without it a takeover would
 * have to trust one high watermark, which a deposed leader answers too low.
 */
export interface ChangelogMark {
  readonly topicId: string
  readonly offset: number
}

export const formatMark = ({ topicId, offset }: ChangelogMark): string => `millrace:1:${offset}:${topicId}`

/** Offsets that were committed or reset by another program have no mark. */
export function parseMarks(notes: readonly string[]): ChangelogMark[] {
  return notes.flatMap((note) => {
    const [, offset, topicId] = /^millrace:1:(\d+):(.+)$/.exec(note) ?? []
    return topicId === undefined ? [] : [{ topicId, offset: Number(offset) }]
  })
}
