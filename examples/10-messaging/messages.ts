import { codec, stream } from 'millrace'

export interface Message {
  from: string
  to: string
  text: string
}

/** Keyed by sender: all that users send. */
export const sent = stream('messages-sent', codec.json<Message>())
/** Keyed by recipient: what the filter lets through. */
export const delivered = stream('messages-delivered', codec.json<Message>())
