import { describeRace } from '../delta/race.ts'

describeRace({ disk: 100, s3: 100 })
