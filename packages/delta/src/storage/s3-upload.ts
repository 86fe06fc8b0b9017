import {
  AbortMultipartUploadCommand,
  type CompletedPart,
  CompleteMultipartUploadCommand,
  CreateMultipartUploadCommand,
  DeleteObjectCommand,
  HeadObjectCommand,
  PutObjectCommand,
  type S3Client,
  UploadPartCommand,
} from '@aws-sdk/client-s3'
import { retrying } from './s3-client.ts'
import type { Upload } from './storage.ts'

/** All parts but the last are exactly this large, which some servers insist on. */
const PART_BYTES = 8 * 2 ** 20

/** One PUT for a small file, and a multipart upload once there is more than a part. */
export class S3Upload implements Upload {
  readonly #client: S3Client
  readonly #object: { Bucket: string; Key: string }
  readonly #parts: CompletedPart[] = []
  #pending: Buffer = Buffer.alloc(0)
  #uploadId: string | undefined

  constructor(client: S3Client, object: { Bucket: string; Key: string }) {
    this.#client = client
    this.#object = object
  }

  async write(bytes: Buffer): Promise<void> {
    let rest = this.#pending.length > 0 ? Buffer.concat([this.#pending, bytes]) : bytes
    for (; rest.length > PART_BYTES; rest = rest.subarray(PART_BYTES))
      await this.#sendPart(rest.subarray(0, PART_BYTES))
    this.#pending = rest
  }

  async finish(lastBytes: Buffer): Promise<void> {
    await this.write(lastBytes)
    const Body = this.#pending
    this.#pending = Buffer.alloc(0)
    if (!this.#uploadId)
      return void (await retrying(() => this.#client.send(new PutObjectCommand({ ...this.#object, Body }))))
    await this.#sendPart(Body)
    const completion = { ...this.#object, UploadId: this.#uploadId, MultipartUpload: { Parts: this.#parts } }
    try {
      await retrying(() => this.#client.send(new CompleteMultipartUploadCommand(completion)))
    } catch (error) {
      // After a lost reply the upload is unknown, as it is complete. The key is unique, so an object there is this one.
      await this.#client.send(new HeadObjectCommand(this.#object)).catch(() => Promise.reject(error))
    }
    this.#uploadId = undefined
  }

  async abort(): Promise<void> {
    if (this.#uploadId)
      await this.#client.send(new AbortMultipartUploadCommand({ ...this.#object, UploadId: this.#uploadId }))
    else await this.#client.send(new DeleteObjectCommand(this.#object))
  }

  async #sendPart(Body: Buffer): Promise<void> {
    this.#uploadId ??= (
      await retrying(() => this.#client.send(new CreateMultipartUploadCommand(this.#object)))
    ).UploadId
    const part = { ...this.#object, UploadId: this.#uploadId, PartNumber: this.#parts.length + 1, Body }
    const { ETag } = await retrying(() => this.#client.send(new UploadPartCommand(part)))
    this.#parts.push({ ETag, PartNumber: part.PartNumber })
  }
}
