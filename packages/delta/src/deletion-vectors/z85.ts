const ALPHABET = '0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#'

/** `bytes` must be a multiple of four long. */
export function encodeZ85(bytes: Buffer): string {
  let text = ''
  for (let at = 0; at < bytes.length; at += 4) {
    for (let place = 4; place >= 0; place--) text += ALPHABET[Math.floor(bytes.readUInt32BE(at) / 85 ** place) % 85]
  }
  return text
}

export function decodeZ85(text: string): Buffer {
  const digits = [...text].map((char) => ALPHABET.indexOf(char))
  if (digits.length % 5 !== 0 || digits.includes(-1)) throw new Error('its text is not Z85')
  const bytes = Buffer.alloc((digits.length / 5) * 4)
  for (let group = 0; group < digits.length / 5; group++) {
    bytes.writeUInt32BE(
      digits.slice(group * 5, group * 5 + 5).reduce((sum, digit) => sum * 85 + digit),
      group * 4,
    )
  }
  return bytes
}
