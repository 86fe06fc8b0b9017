import { MillraceError } from '#core'
import type { Address, Settings } from '../config.ts'
import { PassingFault } from '../protocol/faults.ts'

export const CHECK_LISTENER = 'Check that it is a Kafka listener, and the network on the way.'

const CERTIFICATE_CODE = /CERT|UNABLE_TO_VERIFY|UNKNOWN_CA|INVALID_CA|INVALID_PURPOSE/

/** Says why a socket closed, with the likeliest cause. `error` is absent when the broker closed it. */
export function socketFault(address: Address, { ssl, sasl }: Settings, error: Error | undefined): Error {
  if (error instanceof MillraceError || error instanceof PassingFault) return error
  const { code = '', reason = error?.message || code } = (error ?? {}) as { code?: string; reason?: string }
  if (CERTIFICATE_CODE.test(code)) {
    const message = code.includes('ALERT')
      ? `${address} refused this client's certificate: ${reason}. Check kafka.ssl.cert and kafka.ssl.key.`
      : `The certificate of ${address} is not accepted: ${reason}. Check kafka.ssl.ca and the host name.`
    return new MillraceError('AUTHENTICATION_FAILED', message)
  }
  const dropped = error === undefined || /^(ECONNRESET|EPIPE|ERR_SSL_.*)$/.test(code)
  const message = error ? `The connection to ${address} failed: ${reason}.` : `${address} closed the connection.`
  const settings = `TLS ${ssl ? 'on' : 'off'}, SASL ${sasl ? 'on' : 'off'}`
  const advice = dropped
    ? `Check that it is a Kafka listener, and that its security fits kafka.ssl and kafka.sasl (${settings}).`
    : 'Check the address, and that the broker is running.'
  return connectionFault(message, advice)
}

export function connectionFault(message: string, advice: string): PassingFault {
  return new PassingFault(message, 'refresh', undefined, new MillraceError('CONNECTION_FAILED', `${message} ${advice}`))
}
