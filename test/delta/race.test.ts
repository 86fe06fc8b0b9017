import { describeRace } from './race.ts'

// `npm run conformance` makes 100 commits each on S3 too.
describeRace({ disk: 100, s3: 10 })
